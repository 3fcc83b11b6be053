from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.analysis.liquid import observed

    files = list(snakemake.input.frames)
    write_dataset(observed(files), snakemake.output.properties, {"files": files})
