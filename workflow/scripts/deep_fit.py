from waterorder.runtime import job

with job(snakemake):
    from waterorder.stages.study import fit

    fit(snakemake.input.data, snakemake.params.settings, snakemake.output.model, snakemake.output.scores)
