from pathlib import Path

from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.local_order.chapter.contents import write_chapter
    from waterorder.studies.local_order.chapter.study import read_study

    chapter = Path(snakemake.output.chapter)
    write_chapter(read_study(dict(snakemake.input.items()), **snakemake.params.settings), chapter.parents[1], chapter)
