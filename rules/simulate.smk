rule simulate:
    """One segment of molecular dynamics, resumed exactly from the one before."""
    input:
        previous=lambda w: plan.previous_restart(w.temperature, w.phase, w.segment),
        model=plan.model_files(),
    output:
        frames="results/trajectories/T{temperature}/{phase}_{segment}.nc",
        restart="results/restart/T{temperature}/{phase}_{segment}.nc",
    log:
        "logs/simulate/T{temperature}/{phase}_{segment}.log",
    priority: 1  # the chains are the longest path
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: plan.md_cost(w.temperature, w.phase, w.segment)),
        **GPU,
    params:
        settings=lambda w: plan.md_settings(w.temperature, w.phase, w.segment),
        model=plan.model_checksum(),
        code=code("simulate.py", without=plan.unused_code()),
    script:
        "../workflow/scripts/simulate.py"


rule import_trajectory:
    """Read the user's frames once, whatever their format, and keep the water."""
    input:
        thermal=lambda w: [f"results/imported/thermal/T{w.temperature}.nc"] if w.structure == "inherent" else [],
    output:
        frames="results/imported/{structure}/T{temperature}.nc",
    log:
        "logs/import/{structure}/T{temperature}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(seconds=1e-4 * plan.samples(w.temperature), megabytes=1000)),
    params:
        settings=lambda w: plan.import_settings(w.temperature, w.structure),
        code=code("import_trajectory.py", *READERS),
    script:
        "../workflow/scripts/import_trajectory.py"
