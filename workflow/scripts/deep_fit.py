from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.data_size.jobs import fit

    fit(snakemake.input.data, snakemake.params.settings, snakemake.output.model, snakemake.output.scores)
