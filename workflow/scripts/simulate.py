from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.api.simulate import carry_out
    from waterorder.dynamics.run import NewBox, Run

    settings, files = dict(snakemake.params.settings), snakemake.input
    settings["potential"] = next(iter(files.model), settings["potential"])
    run = Run(
        NewBox(settings["molecules"], settings["density_g_cm3"]),
        settings["temperature_k"],
        timestep=settings["timestep_fs"],
        thermostat_time=settings["thermostat_time_fs"],
        **{key: settings[key] for key in ("steps", "every", "seed", "precision")},
    )
    previous, restart = next(iter(files.previous), None), snakemake.output.restart
    carry_out(run, settings["potential"], settings, snakemake.output.frames, previous=previous, restart=restart)
