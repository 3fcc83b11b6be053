from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.local_order.jobs.own_trajectories import import_inherent, import_thermal

    target, settings = snakemake.output.frames, snakemake.params.settings
    if snakemake.input.thermal:
        import_inherent(settings["source"], snakemake.input.thermal[0], target, settings)
    else:
        import_thermal(settings["source"], target, settings)
