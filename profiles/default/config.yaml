# Code reaches Snakemake as a fingerprint among each rule's params, so reinstalling or editing a comment reruns nothing.
rerun-triggers: [mtime, params, input]
rerun-incomplete: true
