"""Inherent structures: the local energy minima that thermal snapshots relax to."""

from waterorder.quench.batch import quench_batch
from waterorder.quench.driver import METHODS, Quenched, quench

__all__ = ["METHODS", "Quenched", "quench", "quench_batch"]
