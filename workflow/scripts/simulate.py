from waterorder.runtime import job

with job(snakemake):
    from waterorder.stages.simulate import run_segment

    previous = next(iter(snakemake.input.previous), None)
    run_segment(snakemake.params.settings, previous, snakemake.output.frames, snakemake.output.restart)
