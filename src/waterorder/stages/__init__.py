"""What the commands and the workflow's scripts have in common: kernels applied to frames and files."""
