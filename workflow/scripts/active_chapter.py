from pathlib import Path

from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.studies.validation.active_learning.chapter import write_chapter

    chapter, files = Path(snakemake.output.chapter), snakemake.input
    write_chapter(files.scores, files.explorations, snakemake.params.settings, chapter.parents[1], chapter)
