rule quench:
    """Relax one block of snapshots to their inherent structures."""
    input:
        snapshots=lambda w: unimported(plan.quench_source(state(w), w.block).files),
        model=lambda w: plan.model_files(STATES[state(w)].potential),
    output:
        inherent="results/inherent/{state}/{block}.nc",
    log:
        "logs/quench/{state}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: plan.quench_cost(state(w), w.block)),
        **GPU,
    params:
        **task(lambda w: plan.quench_task(state(w), w.block)),
    script:
        "../workflow/scripts/quench.py"


rule displace:
    """Add a little noise to a few snapshots, to see whether they still quench to the same labels."""
    input:
        snapshots=lambda w: unimported(plan.source("thermal", state(w), w.block).files),
    output:
        displaced="results/displaced/{state}/{block}.nc",
    log:
        "logs/displace/{state}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(megabytes=500)),
    params:
        **task(lambda w: plan.displace_task(state(w), w.block)),
    script:
        "../workflow/scripts/displace.py"
