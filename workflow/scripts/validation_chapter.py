from waterorder.pipeline.job import job

with job(snakemake) as study:
    from waterorder.io.netcdf import read_dataset
    from waterorder.studies.validation.analysis import analyse, real_water
    from waterorder.studies.validation.chapter import write_chapter
    from waterorder.studies.validation.probes import probed

    files = snakemake.input
    segments = {name: {run: files[f"{name}/{run}"] for run in study.runs(name)} for name in study.models}
    probes = {name: probed(files.get(f"{name}.dp") or model.source) for name, model in study.models.items()}
    fits = {name: read_dataset(files[name], []) for names in study.series.values() for name in names}
    write_chapter(analyse(study, segments, real_water(study.section), probes, fits), study, snakemake.output.chapter)
