"""Cubic boxes of liquid water to start from."""

from pathlib import Path

import numpy as np

from waterorder.core import limits, units
from waterorder.core.system import by_molecule
from waterorder.dynamics.simulation import Simulation

# 128 TTM3-F molecules at seven temperatures, made by tools/make_start_boxes.py.
EQUILIBRATED = Path(__file__).with_name("start_boxes.npz")

_MOLECULE = np.array([[0, 0, 0], [0.77, 0.59, 0], [-0.77, 0.59, 0]])


def start_box(
    molecules: int, density: float, temperature: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and a cell at a density in g/cm³: the nearest equilibrated box if one fits, else a random packing."""
    edge = np.cbrt(molecules * units.WATER_MASS / (density * units.GRAM_PER_CM3))
    with np.load(EQUILIBRATED) as boxes:
        stored = by_molecule(boxes["positions"][np.argmin(abs(boxes["temperatures"] - temperature))])
        stretch = edge / boxes["edge"] - 1
    if len(stored) == molecules and abs(stretch) < 0.02:
        return (stored + stretch * stored[:, :1]).reshape(-1, 3), edge * np.eye(3)
    return random_packing(molecules, edge, rng), edge * np.eye(3)


def random_packing(molecules: int, edge: float, rng: np.random.Generator) -> np.ndarray:
    """Randomly turned molecules whose oxygens were pushed apart as soft spheres."""
    from scipy.spatial import KDTree
    from scipy.spatial.transform import Rotation

    diameter = min(3.1, edge / np.cbrt(molecules)) / edge
    centres = rng.random((molecules, 3))
    for _ in range(150):
        first, second = KDTree(centres, boxsize=1).query_pairs(diameter, output_type="ndarray").T
        separations = (centres[first] - centres[second] + 0.5) % 1 - 0.5
        pushes = 0.4 * separations * (diameter / np.linalg.norm(separations, axis=1, keepdims=True) - 1)
        np.add.at(centres, first, pushes)
        np.add.at(centres, second, -pushes)
        centres = (centres + 1) % 1
    turns = Rotation.from_quat(rng.normal(size=(molecules, 4))).as_matrix()
    return (edge * centres[:, None] + _MOLECULE @ turns).reshape(-1, 3)


def warm_up(simulation: Simulation, temperature: float, rng: np.random.Generator) -> None:
    """Bring every mode of a fresh box to the temperature by redrawing the velocities often. The clock stays at 0.

    A global thermostat would take many picoseconds to pass the heat of bad contacts to the O-H stretches. This takes
    2000 steps of at most 0.5 fs, and does not replace equilibration of the structure.
    """
    integrator = simulation.integrator
    simulation.integrator = integrator._replace(timestep=min(integrator.timestep, limits.INNER_STEP))
    for steps in [7] * 50 + [33] * 50:
        simulation.draw_velocities(temperature, rng)
        simulation.advance(steps)
    simulation.draw_velocities(temperature, rng)
    simulation.integrator, simulation.step = integrator, 0
