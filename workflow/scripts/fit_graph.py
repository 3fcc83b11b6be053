from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.classify.graph.learning import train
    from waterorder.io.models.graph_network import write_model
    from waterorder.studies.local_order.jobs.quenched_runs import read_runs

    runs = read_runs(dict(snakemake.input.items()), task.ranges)
    options = task.model_dump(exclude={"ranges", "origins", "temperatures"})
    write_model(train(runs, **options), snakemake.output.model, options)
