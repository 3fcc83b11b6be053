from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.arrays import write_arrays
    from waterorder.studies.validation.jobs import make_start

    write_arrays(make_start(snakemake.params.settings), snakemake.output.box, snakemake.params.settings)
