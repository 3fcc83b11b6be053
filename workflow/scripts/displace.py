from waterorder.runtime import job

with job(snakemake):
    from waterorder.io.frames import frame_writer
    from waterorder.stages.blocks import read_block
    from waterorder.stages.displace import displaced

    settings = snakemake.params.settings
    with frame_writer(snakemake.output.displaced, settings) as append:
        for frames in displaced(read_block(snakemake.input.snapshots, snakemake.params.ranges), **settings):
            append(frames)
