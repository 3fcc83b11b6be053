from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.validation.active_learning.jobs import fit

    files = snakemake.input
    scores = fit(files.data, {"thermal": files.thermal, "widened": files.widened}, task, snakemake.output.model)
    write_dataset(scores, snakemake.output.scores, task.settings())
