from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import load_water
    from waterorder.io.labelled.reading import write_systems
    from waterorder.studies.validation.active_learning.jobs import labelled

    folder = snakemake.log[0].removesuffix(".log")
    system = labelled(load_water(snakemake.input.frames), task, folder)
    write_systems([system], snakemake.output.labelled, task.settings())
