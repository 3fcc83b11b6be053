from pathlib import Path

from waterorder.runtime import job

with job(snakemake):
    from waterorder.report.validation import write_chapter

    chapter = Path(snakemake.output.chapter)
    write_chapter(dict(snakemake.input.items()), snakemake.params.settings, chapter.parents[1], chapter)
