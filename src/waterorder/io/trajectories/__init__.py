"""Reading trajectories: a module for each format, and `trajectory` over them all."""
