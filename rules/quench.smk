rule quench:
    """Relax one block of snapshots to their inherent structures."""
    input:
        snapshots=lambda w: plan.quench_source(w.temperature, w.block).files,
        model=plan.model_files(),
    output:
        inherent="results/inherent/T{temperature}/{block}.nc",
    log:
        "logs/quench/T{temperature}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: plan.quench_cost(w.temperature, w.block)),
        **GPU,
    params:
        settings=lambda w: plan.quench_settings(w.block),
        ranges=lambda w: plan.quench_source(w.temperature, w.block).ranges,
        model=plan.model_checksum(),
        code=code("quench.py", without=plan.unused_code()),
    script:
        "../workflow/scripts/quench.py"


rule displace:
    """Add a little noise to a few snapshots, to see whether they still quench to the same labels."""
    input:
        snapshots=lambda w: plan.source("thermal", w.temperature, w.block).files,
    output:
        displaced="results/displaced/T{temperature}/{block}.nc",
    log:
        "logs/displace/T{temperature}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(megabytes=500)),
    params:
        settings=lambda w: plan.displacement_settings(w.temperature, w.block),
        ranges=lambda w: plan.source("thermal", w.temperature, w.block).ranges,
        code=code("displace.py"),
    script:
        "../workflow/scripts/displace.py"
