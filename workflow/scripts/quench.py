from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.api.quench import frames_per_chunk, inherent_structures
    from waterorder.io.frames import delivered
    from waterorder.studies.local_order.jobs.snapshots import read_block

    snapshots = read_block(snakemake.input.snapshots, task.ranges, frames_per_chunk())
    options = task.model_dump(include={"precision", "method", "tolerance_mev_per_angstrom", "max_evaluations"})
    options["potential"] = next(iter(snakemake.input.model), task.potential)
    delivered(inherent_structures(snapshots, **options), snakemake.output.inherent, task.settings() | options)
