from waterorder.runtime import job

with job(snakemake):
    from waterorder.classify.evaluate import evaluate
    from waterorder.io.netcdf import write_dataset
    from waterorder.shards import Shards

    settings = snakemake.params.settings
    write_dataset(evaluate(Shards(dict(snakemake.input.items())), **settings), snakemake.output.accuracies, settings)
