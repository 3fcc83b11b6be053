from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.frames import load_water
    from waterorder.io.labelled.reading import write_systems
    from waterorder.studies.validation.active_learning.batches import labelled

    settings, folder = snakemake.params.settings, snakemake.log[0].removesuffix(".log")
    write_systems([labelled(load_water(snakemake.input.frames), settings, folder)], snakemake.output.labelled, settings)
