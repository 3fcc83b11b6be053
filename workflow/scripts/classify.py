from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.classify.trials import evaluate
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.shards import Shards

    accuracies = evaluate(Shards(dict(snakemake.input.items())), task.states, **task.model_dump(exclude={"states"}))
    write_dataset(accuracies, snakemake.output.accuracies, task.settings())
