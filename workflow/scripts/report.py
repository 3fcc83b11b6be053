from waterorder.runtime import job

with job(threads=snakemake.threads, log=snakemake.log[0]):
    from waterorder.report.document import write_report

    write_report(snakemake.input.chapters, snakemake.output.page)
