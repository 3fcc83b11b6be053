from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import water_frames, write_frames
    from waterorder.studies.data_size.labelling import sample

    write_frames(water_frames(*sample(task)), snakemake.output.frames, task.settings())
