from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.frames import frame_writer
    from waterorder.stages.blocks import read_block
    from waterorder.stages.quench import inherent_structures

    snapshots = read_block(snakemake.input.snapshots, snakemake.params.ranges)
    with frame_writer(snakemake.output.inherent, snakemake.params.settings) as append:
        for frames in inherent_structures(snapshots, **snakemake.params.settings):
            append(frames)
