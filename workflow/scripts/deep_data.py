from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.labelled.reading import write_systems
    from waterorder.studies.data_size.jobs import gather

    settings = snakemake.params.settings
    write_systems(gather(list(snakemake.input), settings), snakemake.output.data, settings)
