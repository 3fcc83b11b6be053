rule simulate:
    """One segment of molecular dynamics, resumed exactly from the one before."""
    input:
        previous=lambda w: plan.previous_restart(state(w), w.phase, w.segment),
        model=lambda w: plan.model_files(STATES[state(w)].potential),
    output:
        frames="results/trajectories/{state}/{phase}_{segment}.nc",
        restart="results/restart/{state}/{phase}_{segment}.nc",
    log:
        "logs/simulate/{state}/{phase}_{segment}.log",
    # The chains are the longest path. On a GPU their early segments go first, so that the states keep in step.
    priority: lambda w: 1 + SHARED_GPU * (2 * MAX_SEGMENTS - MAX_SEGMENTS * PHASES.index(w.phase) - int(w.segment))
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: md_cost(plan.md_task(state(w), w.phase, w.segment))),
        **GPU,
    params:
        **task(lambda w: plan.md_task(state(w), w.phase, w.segment)),
        batch=lambda w: plan.batch(state(w), w.phase, w.segment) if SHARED_GPU else Batch(),
    script:
        "../workflow/scripts/simulate.py"


rule import_trajectory:
    """Read the user's frames once, whatever their format, without their repeats."""
    output:
        frames="results/imported/{structure}/{state}.nc",
    log:
        "logs/import/{structure}/{state}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(seconds=1e-4 * plan.samples(state(w)), megabytes=1000)),
    params:
        **task(lambda w: plan.import_task(state(w), w.structure)),
    script:
        "../workflow/scripts/import_trajectory.py"
