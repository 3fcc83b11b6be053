from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.netcdf import write_dataset
    from waterorder.studies.local_order.jobs.shards import shard_of
    from waterorder.studies.local_order.jobs.snapshots import read_block

    files = list(snakemake.input.frames)
    shard = shard_of(read_block(files, task.ranges), snakemake.wildcards.structure)
    write_dataset(shard, snakemake.output.shard, {"files": files, "frames": task.ranges})
