from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.frames import delivered
    from waterorder.studies.local_order.jobs.own_trajectories import imported

    delivered(imported(task.entry, task.structure), snakemake.output.frames, task.settings())
