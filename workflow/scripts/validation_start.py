from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.arrays import write_arrays
    from waterorder.studies.validation.jobs import make_start

    write_arrays(make_start(task), snakemake.output.box, task.settings())
