from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.labelled.download import fetch
    from waterorder.io.labelled.reading import write_systems

    settings = snakemake.params.settings
    system, checksums = fetch(settings["source"], settings["part"])
    write_systems([system], snakemake.output.labelled, settings | {"sha256": checksums})
