from waterorder.pipeline.job import job

with job(snakemake):
    import waterorder

    waterorder.observe(list(snakemake.input.frames), output=snakemake.output.properties)
