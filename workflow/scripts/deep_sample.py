from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.frames import water_frames, write_frames
    from waterorder.studies.data_size.labelling import sample

    write_frames(water_frames(*sample(snakemake.params.settings)), snakemake.output.frames, snakemake.params.settings)
