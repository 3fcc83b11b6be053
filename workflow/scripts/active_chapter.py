from pathlib import Path

from waterorder.runtime import job

with job(snakemake):
    from waterorder.report.active import write_chapter

    chapter, files = Path(snakemake.output.chapter), snakemake.input
    write_chapter(files.scores, files.explorations, snakemake.params.settings, chapter.parents[1], chapter)
