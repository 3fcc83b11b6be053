from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.labelled import write_systems
    from waterorder.stages.study import gather

    settings = snakemake.params.settings
    write_systems(gather(list(snakemake.input), settings), snakemake.output.data, settings)
