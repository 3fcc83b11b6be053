from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.api.simulate import carry_out

    potential, previous = next(iter(snakemake.input.model), task.potential), next(iter(snakemake.input.previous), None)
    settings, files = task.settings() | {"potential": potential}, snakemake.output
    carry_out(task.run(), potential, settings, files.frames, previous=previous, restart=files.restart)
