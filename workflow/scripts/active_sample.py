from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import write_frames
    from waterorder.studies.validation.active_learning.jobs import sampled

    write_frames(sampled(task), snakemake.output.frames, task.settings())
