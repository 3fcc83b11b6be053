rule describe:
    """The descriptors of every molecule in one block of thermal or inherent frames."""
    input:
        frames=lambda w: plan.source(w.structure, w.temperature, w.block).files,
    output:
        shard="results/descriptors/{structure}/T{temperature}/{block}.nc",
    log:
        "logs/describe/{structure}/T{temperature}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.descriptors(plan.samples(w.temperature, w.block))),
    params:
        ranges=lambda w: plan.source(w.structure, w.temperature, w.block).ranges,
        code=code("describe.py"),
    script:
        "../workflow/scripts/describe.py"
