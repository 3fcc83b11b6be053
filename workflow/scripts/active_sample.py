from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.frames import write_frames
    from waterorder.studies.validation.active_learning.batches import sampled

    write_frames(sampled(snakemake.params.settings), snakemake.output.frames, snakemake.params.settings)
