from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.data_size.chapter import write_chapter

    write_chapter(snakemake.input.fits, snakemake.input.data, snakemake.params.settings, snakemake.output.chapter)
