from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.frames import write_frames
    from waterorder.studies.validation.active_learning.exploration import explored

    settings = snakemake.params.settings
    write_frames(explored(settings, snakemake.input.committee), snakemake.output.frames, settings)
