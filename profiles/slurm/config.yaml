# snakemake --profile profiles/slurm, or waterorder run --profile slurm. See docs/cluster.md.
# Each rule works out its own threads, memory and run time from the config; memory and time double on a retry.
executor: slurm
jobs: 200
retries: 2
latency-wait: 60
keep-going: true

# Descriptor jobs take seconds, so they are submitted eight at a time.
groups:
  describe: descriptors
group-components:
  descriptors: 8
