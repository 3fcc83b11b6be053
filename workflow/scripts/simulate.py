from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.api.simulate import carry_out
    from waterorder.studies.local_order.jobs.batches import made_in_a_batch

    potential, previous = next(iter(snakemake.input.model), task.potential), next(iter(snakemake.input.previous), None)
    settings, files = task.settings() | {"potential": potential}, snakemake.output
    batch = snakemake.params.get("batch")
    if not (batch and batch.segments and made_in_a_batch(batch, potential, [files.frames, files.restart])):
        carry_out(task.run(), potential, settings, files.frames, previous=previous, restart=files.restart)
