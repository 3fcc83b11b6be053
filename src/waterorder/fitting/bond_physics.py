"""Measures of labelled frames that physics fixes at any level of theory, so that they betray a wrong unit."""

from typing import NamedTuple

import numpy as np

from waterorder.fitting.data import Labelled
from waterorder.neighbours import nearest, shortest_images
from waterorder.potentials.deep.expansion import closest

MORSE = (5.0, 2.2, 0.97)  # eV, 1/Å and Å of an O-H bond
_THERMAL_SPREAD = 0.018  # Å: bonds that differ by less may do so in a minimum, where they feel no force
_SMALL_STEP = 0.1  # Å: up to such a move of any atom, the trapezoid rule gives the work


class Survey(NamedTuple):
    """Measures of each frame. They are NaN where the frame does not allow them."""

    overlap: np.ndarray  # the shortest distance, as a share of the least that we allow
    bond: np.ndarray  # the median distance from a hydrogen to its nearest atom
    valence: np.ndarray  # other atoms bonded to a hydrogen, per hydrogen
    stiffness: np.ndarray  # -d(force along O-H)/d(length)
    stretch_energy: np.ndarray  # eV that the forces along O-H imply
    bond_virial: np.ndarray  # Σ bond ⊗ force over the hydrogens: most of the virial's scatter


def surveyed(system: Labelled, usable: np.ndarray) -> Survey:
    survey = Survey._make(np.full((len(system), *shape), np.nan) for shape in (*[()] * 5, (3, 3)))
    symbols = np.array(system.symbols)
    hydrogen = symbols == "H"
    limits = closest(["H", "X"])
    for frame in np.flatnonzero(usable):
        positions, cell = system.positions[frame], None if system.cells is None else system.cells[frame]
        partner, vector, distance = (column[:, 0] for column in nearest(positions, cell, 1))
        heavy = nearest(positions[~hydrogen], cell, 1).distance if not hydrogen.all() else np.nan
        survey.overlap[frame] = np.fmin.reduce(np.append(distance / limits[0, 0], heavy / limits[1, 1]))
        if not hydrogen.any() or len(symbols) == 1:
            continue
        survey.bond[frame] = np.median(distance[hydrogen])
        survey.valence[frame] = np.sum(~hydrogen & hydrogen[partner] & (distance < 1.15)) / hydrogen.sum()
        bonded = hydrogen & (symbols[partner] == "O") & (distance > 0)
        forces, lengths = system.forces[frame, bonded], distance[bonded]
        outward = -np.sum(forces * vector[bonded], axis=1) / lengths
        depth, steepness, _ = MORSE
        survey.stretch_energy[frame] = (
            depth / 4 * np.sum((np.sqrt((1 + 2 * outward / (depth * steepness)).clip(0)) - 1) ** 2)
        )
        survey.bond_virial[frame] = -vector[bonded].T @ forces
        harmonic = abs(lengths - 1) < 0.15
        stretch = lengths[harmonic] - median(lengths[harmonic])
        if len(stretch) >= 16 and 1.4826 * np.median(abs(stretch)) > _THERMAL_SPREAD:
            stretch -= stretch.mean()
            survey.stiffness[frame] = -stretch @ outward[harmonic] / (stretch @ stretch)
    return survey


def energy_per_work(system: Labelled) -> float:
    """The change of energy between frames that lie close together, over the work that their forces do: it must be 1.

    It is NaN unless there are such frames, and the two are clearly in proportion.
    """
    changes, works = [], []
    for frame in range(min(len(system) - 1, 500)):
        cell = None if system.cells is None else system.cells[frame]
        moves = shortest_images(system.positions[frame + 1] - system.positions[frame], cell)
        strain = 0 if system.cells is None else abs(system.cells[frame + 1] - cell).max()
        if max(abs(moves).max(), 10 * strain) < _SMALL_STEP:
            changes.append(system.energies[frame + 1] - system.energies[frame])
            works.append(-np.sum(moves * (system.forces[frame] + system.forces[frame + 1])) / 2)
    product, squares = np.dot(changes, works), np.dot(works, works)
    in_proportion = len(works) >= 3 and abs(product) > 0.98 * np.sqrt(squares * np.dot(changes, changes))
    return float(product / squares) if in_proportion and squares > 1e-4 * len(works) else np.nan


def has_false_virials(system: Labelled, bond_virials: np.ndarray) -> bool:
    """Whether the shear parts fail to follow those of the O-H bonds or, where those say little, all are tiny."""
    if system.virials is None or not (known := np.isfinite(system.virials).all(axis=(1, 2))).any():
        return False
    labels, estimates = (
        (array + array.mT) / 2 - np.trace(array, axis1=1, axis2=2)[:, None, None] * np.eye(3) / 3
        for array in (system.virials[known], np.nan_to_num(bond_virials[known]))
    )
    scale = np.sqrt(len(system.symbols))  # eV: the scatter of a virial whose forces are near 1 eV/Å
    if np.sqrt(np.mean(estimates**2)) > 0.05 * scale:
        return not 0.4 < np.sum(labels * estimates) / np.sum(estimates**2) < 2.5
    return bool(np.sqrt(np.mean(system.virials[known] ** 2)) < 0.01 * scale * system.forces.std())


def median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else np.nan
