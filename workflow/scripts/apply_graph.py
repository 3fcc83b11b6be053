from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.classify.graph.runs import predict_runs
    from waterorder.io.models.graph_network import read_model
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.quenched_runs import read_runs

    model = read_model(next(iter(snakemake.input.model), task.shipped), allow_untrained=True)
    runs = read_runs(dict(snakemake.input.items()), task.ranges, {})
    write_dataset(predict_runs(model, runs, task.splitting), snakemake.output.predictions, task.settings())
