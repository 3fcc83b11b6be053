"""Inherent structures: the local energy minima that thermal snapshots relax to."""

from waterorder.minimise.batch import quench_batch
from waterorder.minimise.driver import METHODS, Quenched, quench

__all__ = ["METHODS", "Quenched", "quench", "quench_batch"]
