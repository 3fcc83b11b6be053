from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.studies.local_order.jobs.own_trajectories import import_inherent, import_thermal

    settings = {"reading": task.reading, "spacing_fs": task.origin.spacing_fs}
    if snakemake.input.thermal:
        import_inherent(task.source, snakemake.input.thermal[0], snakemake.output.frames, settings)
    else:
        import_thermal(task.source, snakemake.output.frames, settings)
