from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.labelled.reading import read_systems
    from waterorder.io.netcdf import read_dataset
    from waterorder.studies.data_size.analysis import analyse
    from waterorder.studies.data_size.chapter import write_chapter

    files = snakemake.input
    found = analyse({name: read_dataset(files[name]) for name in task.fits}, [*map(read_systems, files.data)], task)
    write_chapter(found, task, snakemake.output.chapter)
