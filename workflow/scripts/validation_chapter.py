from pathlib import Path

from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.validation.chapter import write_chapter

    chapter = Path(snakemake.output.chapter)
    write_chapter(dict(snakemake.input.items()), snakemake.params.settings, chapter.parents[1], chapter)
