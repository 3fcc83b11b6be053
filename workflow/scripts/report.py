from waterorder.runtime import job

with job(snakemake):
    from waterorder.report.document import write_report

    write_report(snakemake.input.chapters, snakemake.output.page)
