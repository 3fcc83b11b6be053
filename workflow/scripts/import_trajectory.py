from waterorder.runtime import job

with job(threads=snakemake.threads, log=snakemake.log[0]):
    from waterorder.stages.own_trajectories import import_inherent, import_thermal

    source, target, settings = snakemake.input.source, snakemake.output.frames, snakemake.params.settings
    if snakemake.input.thermal:
        import_inherent(source, snakemake.input.thermal[0], target, settings)
    else:
        import_thermal(source, target, settings)
