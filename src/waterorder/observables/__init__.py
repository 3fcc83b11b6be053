"""Properties of a whole trajectory, each with its standard error.

Frames are first reduced, one at a time, to `Samples`: arrays that grow slowly and can be joined across the segments of
a run. `summary.summarise` turns those into results.
"""
