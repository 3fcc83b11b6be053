from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.labelled.download import fetch
    from waterorder.io.labelled.reading import write_systems

    system, checksums = fetch(task.source, task.part)
    write_systems([system], snakemake.output.labelled, task.settings() | {"sha256": checksums})
