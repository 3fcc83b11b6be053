from waterorder.runtime import job

with job(snakemake):
    from waterorder.stages.simulate import run_segment

    previous = next(iter(snakemake.input.previous), None)
    settings = dict(snakemake.params.settings)
    settings["potential"] = next(iter(snakemake.input.model), settings["potential"])
    run_segment(settings, previous, snakemake.output.frames, snakemake.output.restart)
