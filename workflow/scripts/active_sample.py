from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.frames import write_frames
    from waterorder.stages.active_labels import sampled

    write_frames(sampled(snakemake.params.settings), snakemake.output.frames, snakemake.params.settings)
