from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.data_size.jobs import fit

    files = snakemake.output
    write_dataset(fit(snakemake.input.data, task, files.model), files.scores, task.settings())
