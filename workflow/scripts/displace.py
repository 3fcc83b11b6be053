from waterorder.runtime import job

with job(snakemake):
    import numpy as np

    from waterorder.io.frames import frame_writer
    from waterorder.stages.blocks import read_block

    settings = snakemake.params.settings
    rng = np.random.default_rng(settings["seed"])
    with frame_writer(snakemake.output.displaced, settings) as append:
        for frames in read_block(snakemake.input.snapshots, snakemake.params.ranges):
            frames["coordinates"] += rng.normal(0, settings["displacement"], frames["coordinates"].shape)
            append(frames)
