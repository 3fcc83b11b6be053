from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.api.quench import frames_per_chunk, inherent_structures
    from waterorder.io.frames import frame_writer
    from waterorder.studies.local_order.jobs.snapshots import read_block

    snapshots = read_block(snakemake.input.snapshots, snakemake.params.ranges, frames_per_chunk())
    settings = dict(snakemake.params.settings)
    settings["potential"] = next(iter(snakemake.input.model), settings["potential"])
    with frame_writer(snakemake.output.inherent, settings) as append:
        for frames in inherent_structures(snapshots, **settings):
            append(frames)
