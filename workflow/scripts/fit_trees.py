from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.classify.trees import fit_and_predict
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.shards import Shards

    settings = snakemake.params.settings
    predictions = fit_and_predict(Shards(dict(snakemake.input.items())), **settings)
    write_dataset(predictions, snakemake.output.predictions, settings)
