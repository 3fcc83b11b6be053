from pathlib import Path

from waterorder.runtime import job

with job(snakemake):
    from waterorder.report.local_order import write_chapter
    from waterorder.report.study import read_study

    chapter = Path(snakemake.output.chapter)
    write_chapter(read_study(dict(snakemake.input.items()), **snakemake.params.settings), chapter.parents[1], chapter)
