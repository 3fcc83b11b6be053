from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.frames import load_water
    from waterorder.io.labelled.reading import write_systems
    from waterorder.studies.data_size.labelling import label

    settings = snakemake.params.settings
    start, stop = settings["frames"]
    frames = load_water(snakemake.input.frames, frames=f"{start}:{stop}")
    folder = snakemake.log[0].removesuffix(".log")
    system = label(settings["name"], frames.coordinates.values, frames.cell.values, settings["labeller"], start, folder)
    write_systems([system], snakemake.output.labelled, settings)
