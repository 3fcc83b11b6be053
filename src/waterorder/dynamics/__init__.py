"""Molecular dynamics of water with any potential."""

from waterorder.dynamics.simulation import Simulation
from waterorder.dynamics.start import start_box, warm_up

__all__ = ["Simulation", "start_box", "warm_up"]
