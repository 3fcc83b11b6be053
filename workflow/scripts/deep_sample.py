from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.frames import water_frames, write_frames
    from waterorder.stages.label import sample

    write_frames(water_frames(*sample(snakemake.params.settings)), snakemake.output.frames, snakemake.params.settings)
