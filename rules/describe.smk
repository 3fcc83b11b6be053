rule describe:
    """The descriptors of every molecule in one block of thermal or inherent frames."""
    input:
        frames=lambda w: plan.source(w.structure, state(w), w.block).files,
    output:
        shard="results/descriptors/{structure}/{state}/{block}.nc",
    log:
        "logs/describe/{structure}/{state}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.descriptors(plan.samples(state(w), w.block))),
    params:
        **task(lambda w: plan.describe_task(w.structure, state(w), w.block)),
    script:
        "../workflow/scripts/describe.py"
