from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.api.quench import frames_per_chunk, quench
    from waterorder.studies.local_order.jobs.snapshots import read_block

    quench(
        read_block(snakemake.input.snapshots, task.ranges, frames_per_chunk(1), task.supplied),
        potential=next(iter(snakemake.input.model), task.potential),
        output=snakemake.output.inherent,
        tolerance=task.tolerance_mev_per_angstrom,
        threads=1,
        **task.model_dump(include={"method", "max_evaluations", "precision", "solute"}, exclude_defaults=True),
    )
