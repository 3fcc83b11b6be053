from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.classify.trials import evaluate
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.shards import Shards

    settings = snakemake.params.settings
    write_dataset(evaluate(Shards(dict(snakemake.input.items())), **settings), snakemake.output.accuracies, settings)
