from waterorder.pipeline.job import job

with job(snakemake) as task:
    from pathlib import Path

    from waterorder.classify.graph.learning import train
    from waterorder.io.models.graph_network import write_model
    from waterorder.studies.local_order.jobs.quenched_runs import read_runs

    runs, target = read_runs(dict(snakemake.input.items()), task.ranges, task.supplied), Path(snakemake.output.model)
    options = task.model_dump(exclude={"ranges", "origins"}) | {"temperatures": [task.temperatures[n] for n in runs]}
    checkpoint = target.with_name(".model.resume.npz")
    write_model(train(runs, **options, potential=task.potential, checkpoint=checkpoint), target, options)
    checkpoint.unlink(missing_ok=True)
