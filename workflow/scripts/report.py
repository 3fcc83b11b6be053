from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.pipeline.document import write_answers, write_report
    from waterorder.pipeline.ledger import warnings_behind

    write_report(snakemake.input.chapters, snakemake.output.page, warnings_behind(snakemake.input.chapters))
    write_answers(snakemake.input.chapters, snakemake.output.answers)
