from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.labelled import write_systems
    from waterorder.io.labelled_download import fetch

    settings = snakemake.params.settings
    system, checksums = fetch(settings["source"], settings["part"])
    write_systems([system], snakemake.output.labelled, settings | {"sha256": checksums})
