from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.validation.active_learning.fit import fit

    tests = {"thermal": snakemake.input.thermal, "widened": snakemake.input.widened}
    fit(snakemake.input.data, tests, snakemake.params.settings, snakemake.output.model, snakemake.output.scores)
