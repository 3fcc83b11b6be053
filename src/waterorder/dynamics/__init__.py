"""Molecular dynamics with any potential. `run` describes a run, and `simulation` carries it out."""
