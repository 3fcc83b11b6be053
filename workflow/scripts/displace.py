from waterorder.pipeline.job import job

with job(snakemake):
    from waterorder.io.frames import frame_writer
    from waterorder.studies.local_order.jobs.displace import displaced
    from waterorder.studies.local_order.jobs.snapshots import read_block

    settings = snakemake.params.settings
    with frame_writer(snakemake.output.displaced, settings) as append:
        for frames in displaced(read_block(snakemake.input.snapshots, snakemake.params.ranges), **settings):
            append(frames)
