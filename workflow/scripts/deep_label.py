from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import load_water
    from waterorder.io.labelled.reading import write_systems
    from waterorder.studies.data_size.labelling import label

    folder = snakemake.log[0].removesuffix(".log")
    frames = load_water(snakemake.input.frames, frames=slice(*task.frames))
    system = label(task.name, frames.coordinates.values, frames.cell.values, task.labeller, task.frames[0], folder)
    write_systems([system], snakemake.output.labelled, task.settings())
