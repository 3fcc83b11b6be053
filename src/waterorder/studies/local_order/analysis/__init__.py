"""Every number of the local-order study. Each analysis takes a `study.Study`, and returns tables as Datasets."""
