from waterorder.pipeline.job import job

with job(snakemake):
    import xarray as xr

    from waterorder.descriptors import describe_frames
    from waterorder.descriptors.sets import NUMERIC, PAPER
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.snapshots import read_block

    chunks = read_block(snakemake.input.frames, snakemake.params.ranges)
    names = NUMERIC if snakemake.wildcards.structure == "thermal" else PAPER
    shard = xr.concat([describe_frames(frames, names) for frames in chunks], "frame")
    write_dataset(
        shard, snakemake.output.shard, {"files": list(snakemake.input.frames), "frames": snakemake.params.ranges}
    )
