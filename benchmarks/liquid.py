"""The physics of a long TTM3-F run at default settings: energy drift, kinetic-energy distribution, liquid figures."""

from kernels import ROOM, liquid, started  # isort: skip (it sets the threads, so it comes first)

from unittest.mock import patch

import jax
import numpy as np
from scipy import stats

from waterorder.core import units
from waterorder.core.compiling import compiled
from waterorder.dynamics.integrators import VelocityVerlet
from waterorder.potentials import four_site
from waterorder.potentials.interaction import interaction


def joined(chunks) -> dict[str, np.ndarray]:
    chunks = list(chunks)
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def with_error(values: np.ndarray, digits: int) -> str:
    means = [block.mean() for block in np.array_split(values, 5)]
    return f"{values.mean():.{digits}f} ± {stats.sem(means):.{digits}f}"


@compiled
def monomer_energy_and_dipole(potential, positions, cell):
    molecules, _ = potential.molecules(positions)
    found = []
    with patch.object(four_site, "interaction", lambda *given: found.append(interaction(*given)) or found[0]):
        potential(positions, cell, potential.start(positions, cell))
    dipoles = (molecules.sites[:, :3] * molecules.charges).sum(axis=1) + found[0].induced.dipoles
    return molecules.energy, jax.numpy.linalg.norm(dipoles, axis=0).mean()


positions, cell = liquid(128)
simulation = started("ttm3f", positions, cell)
run = joined(simulation.record(80_000, 50))
with jax.enable_x64():
    monomer, dipole = np.array(
        [monomer_energy_and_dipole(simulation.potential, frame, cell) for frame in run["coordinates"][::4]]
    ).T
atoms = run["coordinates"].reshape(-1, 128, 3, 3)
bonds = np.linalg.norm(atoms[:, :, 1:] - atoms[:, :, :1], axis=-1).mean(axis=(1, 2))
first, second = np.triu_indices(128, 1)
separations = atoms[:, first, 0] - atoms[:, second, 0]
counts, edges = np.histogram(
    np.linalg.norm(separations - np.round(separations / cell[0, 0]) * cell[0, 0], axis=-1), np.arange(2, 4.01, 0.04)
)
g = counts / (len(atoms) * len(first) / np.linalg.det(cell) * 4 / 3 * np.pi * np.diff(edges**3))
radii, peak = (edges[1:] + edges[:-1]) / 2, g.argmax()
dip = peak + g[peak:].argmin()
canonical = stats.gamma(simulation.state.counts.freedoms / 2, scale=units.BOLTZMANN * ROOM)

simulation.integrator = VelocityVerlet(0.5)
free = joined(simulation.record(20_000, 10))
drift = np.polyfit(free["time"] / 1e4, 1000 * free["conserved_energy"] / 128, 1)[0]

print(f"""| quantity | value |
|---|---|
| potential energy per molecule (kcal/mol) | {with_error(run["energy"] / 128 / units.KCAL_PER_MOL, 2)} |
| of which monomer | {with_error(monomer / 128 / units.KCAL_PER_MOL, 2)} |
| molecular dipole (D) | {with_error(dipole / units.DEBYE, 3)} |
| O-H length (Å) | {with_error(bonds, 4)} |
| g_OO, first peak | {g[peak]:.2f} at {radii[peak]:.2f} Å |
| g_OO, first minimum | {g[dip]:.2f} at {radii[dip]:.2f} Å |
| kinetic energy, mean over canonical | {with_error(run["kinetic_energy"] / canonical.mean(), 4)} |
| kinetic energy, spread over canonical | {run["kinetic_energy"].std() / canonical.std():.3f} |
| NVE drift (meV per molecule in 10 ps) | {drift:+.3f} |""")
