from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.studies.validation.jobs import run_segment

    files = snakemake.input
    potential = task.potential.potential if task.potential else files.model[0]
    run_segment(task, potential, files.start, next(iter(files.previous), None), snakemake.output.samples)
