from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.classify.trees import fit_and_predict
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.shards import Shards

    shards = Shards(dict(snakemake.input.items()))
    predictions = fit_and_predict(shards, task.states, **task.model_dump(exclude={"states"}))
    write_dataset(predictions, snakemake.output.predictions, task.settings())
