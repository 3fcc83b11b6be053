from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import read_scalars
    from waterorder.io.netcdf import read_dataset
    from waterorder.studies.validation.active_learning.analysis import analyse
    from waterorder.studies.validation.active_learning.chapter import write_chapter

    files = snakemake.input
    found = analyse([*map(read_dataset, files.scores)], [*map(read_scalars, files.explorations)], task)
    write_chapter(found, task, snakemake.output.chapter)
