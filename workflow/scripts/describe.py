from waterorder.runtime import job

with job(snakemake):
    import xarray as xr

    from waterorder.descriptors import PAPER, describe_frames
    from waterorder.io.netcdf import write_dataset
    from waterorder.stages.blocks import read_block

    chunks = read_block(snakemake.input.frames, snakemake.params.ranges)
    shard = xr.concat([describe_frames(frames, PAPER) for frames in chunks], "frame")
    write_dataset(
        shard, snakemake.output.shard, {"files": list(snakemake.input.frames), "frames": snakemake.params.ranges}
    )
