from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.validation.jobs import run_segment

    settings, files = snakemake.params.settings, snakemake.input
    model, previous = settings["potential"] or files.model[0], next(iter(files.previous), None)
    run_segment(settings, model, files.start, previous, snakemake.output.samples)
