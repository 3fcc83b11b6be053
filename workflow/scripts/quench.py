from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.frames import frame_writer
    from waterorder.stages.blocks import read_block
    from waterorder.stages.quench import frames_per_chunk, inherent_structures

    snapshots = read_block(snakemake.input.snapshots, snakemake.params.ranges, frames_per_chunk())
    settings = dict(snakemake.params.settings)
    settings["potential"] = next(iter(snakemake.input.model), settings["potential"])
    with frame_writer(snakemake.output.inherent, settings) as append:
        for frames in inherent_structures(snapshots, **settings):
            append(frames)
