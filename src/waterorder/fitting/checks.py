"""What is wrong with a data set, frame by frame, before any time is spent on it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from waterorder.core.errors import InputError
from waterorder.fitting.data import Labelled, elements_of
from waterorder.neighbours import nearest
from waterorder.potentials.deep.expansion import closest

Policy = Literal["stop", "drop", "keep"]

BOND_TO_HYDROGEN = (0.68, 1.45)  # Å: the median in any frame, from H₂ to H₂S
STIFFNESS = (10.0, 150.0)  # eV/Å² of O-H bonds, which is near 40 at any level of theory
_MORSE = (5.0, 2.2)  # eV and 1/Å of an O-H bond
_THERMAL_SPREAD = 0.018  # Å: bonds that differ by less may do so in a minimum, where they feel no force
_OUTLYING_SIGMAS, _OUTLYING_ENERGY = 8, 0.05  # and eV/atom
_OUTLYING_FORCE_RATIO, _OUTLYING_FORCE = 6, 15.0  # and eV/Å
_ZEROS_DIFFER = 0.3  # eV/atom: about twice what lies between ice and vapour
_LISTED = 12

logger = logging.getLogger("waterorder")


class Fault(NamedTuple):
    frames: np.ndarray  # a mask
    cause: str
    fatal: bool = False  # whether a fit could not even run on it


class _Survey(NamedTuple):
    """Measures of each frame. They are NaN where the frame does not allow them."""

    overlap: np.ndarray  # the shortest distance, as a share of the least that we allow
    bond: np.ndarray  # the median distance from a hydrogen to its nearest atom
    valence: np.ndarray  # other atoms bonded to a hydrogen, per hydrogen
    stiffness: np.ndarray  # -d(force along O-H)/d(length)
    stretch_energy: np.ndarray  # eV that the forces along O-H imply
    bond_virial: np.ndarray  # Σ bond ⊗ force over the hydrogens: most of the virial's scatter


def checked(systems: Sequence[Labelled], bad_frames: Policy = "stop") -> list[Labelled]:
    """The systems without virials that are none, and without bad frames if those are to be dropped.

    "keep" only warns of frames that are odd but usable.
    """
    kept, lines, false_virials, fatal = [], [], [], False
    for system in systems:
        faults, survey = _faults(system)
        bad = np.any([fault.frames for fault in faults], axis=0)
        for frames, cause, is_fatal in faults:
            if frames.any():
                lines.append(f"{system.name}, {_named(system.numbers[frames], len(system))}: {cause}")
                fatal |= is_fatal
        if _has_false_virials(system.take(~bad), survey.bond_virial[~bad]):
            false_virials.append(system.name)
            system = replace(system, virials=None)
        kept.append(system.take(~bad) if bad_frames == "drop" and bad.any() else system)
    kept = [system for system in kept if len(system)]
    report = "\n  ".join([*lines[:_LISTED], *([f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else [])])
    if lines and (bad_frames == "stop" or (bad_frames == "keep" and fatal) or not kept):
        remedy = "" if not kept else f"\nMend them, or set `bad_frames=drop`{'' if fatal else ' or `bad_frames=keep`'}."
        raise InputError(f"The data has bad frames (counted from 0):\n  {report}{remedy}")
    if lines:
        logger.warning(f"{'Left out' if bad_frames == 'drop' else 'Kept'} these frames (counted from 0):\n  {report}")
    if false_virials:
        others = f" and {len(false_virials) - 1} more" if len(false_virials) > 1 else ""
        logger.warning(
            f"The virials of {false_virials[0]}{others} do not fit the forces: they look like a stress, or have "
            "another sign or unit than -dE/dε in eV. They are left out of the fit."
        )
    return kept


def require_one_zero(systems: Sequence[Labelled]) -> None:
    """Refuse systems whose energies cannot come from one level of theory."""
    elements = elements_of(systems)
    shares = np.array([[system.symbols.count(name) / len(system.symbols) for name in elements] for system in systems])
    typical = np.array([np.median(system.energies) / len(system.symbols) for system in systems])
    # Only like compositions are compared: a lone atom is far from any sum of the energies of bound ones.
    for share in np.unique(shares.round(6), axis=0):
        members = np.flatnonzero((shares.round(6) == share).all(axis=1))
        low, high = members[np.argsort(typical[members])[[0, -1]]]
        if typical[high] - typical[low] > _ZEROS_DIFFER and share.max() < 1:
            raise InputError(
                f"{systems[low].name} has energies near {typical[low]:.2f} eV/atom, but {systems[high].name} near "
                f"{typical[high]:.2f}. One fit needs one level of theory, one energy zero and one unit."
            )


def _faults(system: Labelled) -> tuple[list[Fault], _Survey]:
    arrays = [system.positions, system.energies, system.forces] + ([] if system.cells is None else [system.cells])
    finite = np.all([(abs(array.reshape(len(system), -1)) < 1e12).all(axis=1) for array in arrays], axis=0)
    flat = np.zeros(len(system), bool)
    if system.cells is not None:
        flat[finite] = abs(np.linalg.det(system.cells[finite])) < 1e-3
    survey = _survey(system, finite & ~flat)
    too_long, too_short = survey.bond > BOND_TO_HYDROGEN[1], survey.bond < BOND_TO_HYDROGEN[0]
    lengths = too_long | too_short
    overlap = (survey.overlap <= 1) & ~lengths
    swapped = (survey.valence > 1.5) & ~lengths
    forces = ((survey.stiffness < STIFFNESS[0]) | (survey.stiffness > STIFFNESS[1])) & ~(lengths | overlap | swapped)
    faults = [
        Fault(~finite, "a position, cell, energy or force is NaN or infinite.", True),
        Fault(flat, "the cell has no volume. For clusters use `cell=none`.", True),
        Fault(overlap, "atoms overlap: two are within 0.5 Å, or 1 Å if neither is hydrogen.", True),
        Fault(too_short, _wrong_lengths(survey.bond[too_short]), True),
        Fault(too_long, _wrong_lengths(survey.bond[too_long])),
        Fault(swapped, "each hydrogen holds two other atoms. Are the elements swapped (see `types`)?"),
        Fault(
            forces,
            f"the forces give O-H bonds a stiffness of {_median(survey.stiffness[forces]):.3g}, not about 40 eV/Å². "
            "They are in other units (see `energy_unit`), are gradients, or belong to other atoms.",
        ),
    ]
    sound = ~np.any([fault.frames for fault in faults], axis=0)
    return [*faults, *_outliers(system, sound, survey)], survey


def _wrong_lengths(bonds: np.ndarray) -> str:
    return f"bonds to hydrogen are {_median(bonds):.3g} long, not about 1 Å. For other units see `length_unit`."


def _outliers(system: Labelled, sound: np.ndarray, survey: _Survey) -> list[Fault]:
    if sound.sum() < 3:
        return []
    energies, largest = system.energies / len(system.symbols), np.linalg.norm(system.forces, axis=-1).max(axis=1)
    # A hot frame has a high energy for a good reason, which its forces show.
    allowance = 4 * abs(survey.stretch_energy - _median(survey.stretch_energy[sound])) / len(system.symbols)
    departure = abs(energies - np.median(energies[sound]))
    limit = max(_OUTLYING_SIGMAS * 1.4826 * np.median(departure[sound]), _OUTLYING_ENERGY)
    high = sound & (departure > limit + np.nan_to_num(allowance))
    strong = sound & (largest > max(_OUTLYING_FORCE_RATIO * np.median(largest[sound]), _OUTLYING_FORCE))
    rest = sound & ~high & ~strong
    still = rest.sum() >= 20 and system.energies[rest].std() < 0.4 * survey.stretch_energy[rest].std()
    return [
        Fault(high, f"an outlier: the energy is {1000 * _median(departure[high]):.0f} meV/atom from the median."),
        Fault(strong, f"an outlier: the largest force is {_median(largest[strong]):.3g} eV/Å."),
        Fault(rest & still, "the energies vary too little for these forces. Are they in hartree, or per atom?"),
    ]


def _survey(system: Labelled, usable: np.ndarray) -> _Survey:
    survey = _Survey._make(np.full((len(system), *shape), np.nan) for shape in (*[()] * 5, (3, 3)))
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
        depth, steepness = _MORSE
        survey.stretch_energy[frame] = (
            depth / 4 * np.sum((np.sqrt((1 + 2 * outward / (depth * steepness)).clip(0)) - 1) ** 2)
        )
        survey.bond_virial[frame] = -vector[bonded].T @ forces
        harmonic = abs(lengths - 1) < 0.15
        stretch = lengths[harmonic] - _median(lengths[harmonic])
        if len(stretch) >= 16 and 1.4826 * np.median(abs(stretch)) > _THERMAL_SPREAD:
            stretch -= stretch.mean()
            survey.stiffness[frame] = -stretch @ outward[harmonic] / (stretch @ stretch)
    return survey


def _has_false_virials(system: Labelled, bond_virials: np.ndarray) -> bool:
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


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else np.nan


def _named(numbers: np.ndarray, total: int) -> str:
    if len(numbers) == 1:
        return f"frame {numbers[0]}"
    listed = ", ".join(map(str, numbers[:_LISTED]))
    return f"frames {listed}" + (f", ... ({len(numbers)} of {total})" if len(numbers) > _LISTED else "")
