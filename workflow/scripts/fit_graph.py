from waterorder.runtime import job

with job(snakemake):
    from waterorder.classify.graph.training import train
    from waterorder.io.order_model import write_model
    from waterorder.stages.quenched_runs import read_runs

    settings = snakemake.params.settings
    runs = read_runs(dict(snakemake.input.items()), snakemake.params.ranges)
    write_model(train(runs, **settings), snakemake.output.model, settings)
