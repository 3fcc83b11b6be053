from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.labelled.reading import write_systems
    from waterorder.studies.data_size.jobs import gather

    write_systems(gather(list(snakemake.input), task), snakemake.output.data, task.settings())
