from waterorder.runtime import job

with job(snakemake):
    from waterorder.report.deep_potential import write_chapter

    write_chapter(snakemake.input.fits, snakemake.input.data, snakemake.params.settings, snakemake.output.chapter)
