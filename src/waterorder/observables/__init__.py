"""Properties of a whole trajectory, each with its standard error.

A `sampler.Sampler` reduces frames, one `Moment` at a time, to `Samples`: arrays of bounded size that can be joined
across the segments of a run. `summary.summarise` turns those into results. Both go by `catalogue.CATALOGUE`.
"""
