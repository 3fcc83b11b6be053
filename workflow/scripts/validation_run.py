from waterorder.pipeline.job import job

with job(snakemake) as task:
    from waterorder.io.arrays import read_arrays, write_arrays
    from waterorder.studies.validation.jobs import run_segment

    files = snakemake.input
    potential = task.potential.potential if task.potential else files.model[0]
    before = read_arrays(files.previous[0]) if files.previous else {}
    samples = run_segment(task, potential, read_arrays(files.start), before)
    write_arrays(samples, snakemake.output.samples, task.settings())
