from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.classify.graph.learning import train
    from waterorder.io.models.graph_network import write_model
    from waterorder.studies.local_order.jobs.quenched_runs import read_runs

    settings = snakemake.params.settings
    runs = read_runs(dict(snakemake.input.items()), snakemake.params.ranges)
    write_model(train(runs, **settings), snakemake.output.model, settings)
