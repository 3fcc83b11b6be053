from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import delivered
    from waterorder.studies.local_order.jobs.snapshots import displaced, read_block

    frames = displaced(
        read_block(snakemake.input.snapshots, task.ranges, supplied=task.supplied), task.displacement, task.seed
    )
    delivered(frames, snakemake.output.displaced, task.settings())
