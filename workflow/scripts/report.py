from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.pipeline.document import write_answers, write_report

    write_report(snakemake.input.chapters, snakemake.output.page)
    write_answers(snakemake.input.chapters, snakemake.output.answers)
