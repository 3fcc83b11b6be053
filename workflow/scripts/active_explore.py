from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import write_frames
    from waterorder.studies.validation.active_learning.jobs import explored

    write_frames(explored(task, snakemake.input.committee), snakemake.output.frames, task.settings())
