from pathlib import Path

from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.studies.local_order.analysis.results import analyse
    from waterorder.studies.local_order.analysis.study import read_study
    from waterorder.studies.local_order.chapter.contents import write_chapter

    write_chapter(analyse(read_study(dict(snakemake.input.items()), task)), task, Path(snakemake.output.chapter))
