from waterorder.runtime import job

with job(snakemake):
    from waterorder.classify.graph.runs import predict_runs
    from waterorder.io.netcdf import write_dataset
    from waterorder.io.order_model import read_model
    from waterorder.models import SHIPPED
    from waterorder.stages.quenched_runs import read_runs

    settings = snakemake.params.settings
    model = read_model(next(iter(snakemake.input.model), SHIPPED), allow_untrained=True)
    runs = read_runs(dict(snakemake.input.items()), snakemake.params.ranges)
    write_dataset(predict_runs(model, runs, **settings), snakemake.output.predictions, settings)
