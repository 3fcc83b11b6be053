"""What is wrong with a data set, frame by frame, before any time is spent on it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from waterorder.core.cell import widths
from waterorder.core.errors import InputError, suggestion
from waterorder.fitting.bond_physics import Survey, energy_per_work, has_false_virials, median, surveyed
from waterorder.fitting.data import Labelled, elements_of

Policy = Literal["stop", "drop", "keep-outliers", "keep"]

BOND_TO_HYDROGEN = (0.68, 1.45)  # Å: the median in any frame, from H₂ to H₂S
STIFFNESS = (10.0, 150.0)  # eV/Å² of O-H bonds in any frame. At any level of theory it is near 40,
USUAL_STIFFNESS = (27.0, 62.0)  # and so is the median over frames, unless great pressure stretches the bonds
_UNSTRETCHED = 1.005  # Å
_MOST_SCATTER = 20  # of the energies, over that of the O-H bonds' share. Ice and liquid together reach 12.
_LONE = 4.5  # Å from its images
_OUTLYING_SIGMAS, _OUTLYING_ENERGY = 8, 0.05  # and eV/atom
_OUTLYING_FORCE_RATIO, _OUTLYING_FORCE = 6, 15.0  # and eV/Å
_ZEROS_DIFFER = 0.3  # eV/atom: about twice what lies between ice and vapour
_LISTED = 12
_TOLERATED: dict[Policy, set[str]] = {
    "stop": set(),
    "keep-outliers": {"outlier"},
    "keep": {"outlier", "misread"},
    "drop": {"outlier", "misread", "fatal"},
}

logger = logging.getLogger("waterorder")


class Fault(NamedTuple):
    frames: np.ndarray  # a mask
    cause: str
    # No fit could run on a fatal one. A misread one would give wrong numbers. An outlier may be right.
    kind: Literal["fatal", "misread", "outlier"]


def checked(systems: Sequence[Labelled], bad_frames: Policy = "stop") -> list[Labelled]:
    """The systems without virials that are none, and without bad frames if those are to be dropped.

    "keep" only warns of all that can be computed, and "keep-outliers" of outliers. Lone atoms are left out.
    """
    if bad_frames not in _TOLERATED:
        raise InputError(f"`bad_frames={bad_frames}` is not known. {suggestion(bad_frames, _TOLERATED)}")
    kept, lines, false_virials, kinds = [], [], [], set()
    for system in _without_lone_atoms(systems):
        faults, survey = _faults(system)
        bad = np.any([fault.frames for fault in faults], axis=0)
        for frames, cause, kind in faults:
            if frames.any():
                lines.append(f"{system.name}, {_named(system.numbers[frames], len(system))}: {cause}")
                kinds.add(kind)
        if has_false_virials(system.take(~bad), survey.bond_virial[~bad]):
            false_virials.append(system.name)
            system = replace(system, virials=None)
        kept.append(system.take(~bad) if bad_frames == "drop" and bad.any() else system)
    kept = [system for system in kept if len(system)]
    report = "\n  ".join([*lines[:_LISTED], *([f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else [])])
    if kinds - _TOLERATED[bad_frames] or (lines and not kept):
        fatal = "fatal" in kinds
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


def _faults(system: Labelled) -> tuple[list[Fault], Survey]:
    arrays = [system.positions, system.energies, system.forces] + ([] if system.cells is None else [system.cells])
    finite = np.all([(abs(array.reshape(len(system), -1)) < 1e12).all(axis=1) for array in arrays], axis=0)
    flat = np.zeros(len(system), bool)
    if system.cells is not None:
        flat[finite] = abs(np.linalg.det(system.cells[finite])) < 1e-3
    survey = surveyed(system, finite & ~flat)
    too_long, too_short = survey.bond > BOND_TO_HYDROGEN[1], survey.bond < BOND_TO_HYDROGEN[0]
    lengths = too_long | too_short
    overlap = (survey.overlap <= 1) & ~lengths
    swapped = (survey.valence > 1.5) & ~lengths
    stiffness = np.where(lengths | overlap | swapped, np.nan, survey.stiffness)
    forces = (stiffness < STIFFNESS[0]) | (stiffness > STIFFNESS[1])
    usual = np.isfinite(stiffness) & ~forces & (survey.bond < _UNSTRETCHED)
    if usual.sum() > 1 and not USUAL_STIFFNESS[0] < np.median(stiffness[usual]) < USUAL_STIFFNESS[1]:
        forces |= np.isfinite(stiffness)
    faults = [
        Fault(~finite, "a position, cell, energy or force is NaN or infinite.", "fatal"),
        Fault(flat, "the cell has no volume. For clusters use `cell=none`.", "fatal"),
        Fault(overlap, "atoms overlap: two are within 0.5 Å, or 1 Å if neither is hydrogen.", "fatal"),
        Fault(too_short, _wrong_lengths(survey.bond[too_short]), "fatal"),
        Fault(too_long, _wrong_lengths(survey.bond[too_long]), "misread"),
        Fault(swapped, "each hydrogen holds two other atoms. Are the elements swapped (see `types`)?", "misread"),
        Fault(
            forces,
            f"the forces give O-H bonds a stiffness of {median(survey.stiffness[forces]):.3g}, not about 40 eV/Å². "
            "They are in other units (see `force_unit`), are gradients, or belong to other atoms.",
            "misread",
        ),
    ]
    sound = ~np.any([fault.frames for fault in faults], axis=0)
    faults += _outliers(system, sound, survey)
    rest = ~np.any([fault.frames for fault in faults], axis=0)
    if cause := _disagreement(system.take(rest), Survey._make(measure[rest] for measure in survey)):
        faults.append(Fault(rest, f"{cause} Are they in another unit (see `energy_unit` and `force_unit`)?", "misread"))
    return faults, survey


def _disagreement(system: Labelled, survey: Survey) -> str:
    """How the energies fail to fit the forces, where the frames allow to tell."""
    if abs((ratio := energy_per_work(system)) - 1) > 0.25:
        return f"between frames the energies change by {ratio:.3g} times the work of the forces."
    # Few frames may vary little by chance. In a hartree, or per atom, they vary dozens of times too little.
    if len(system) >= 5 and system.energies.std() < min(0.02 * len(system), 0.4) * survey.stretch_energy.std():
        return "the energies vary too little for these forces, as if in hartree or per atom."
    if system.cells is not None and len(system) >= 5:
        volumes = abs(np.linalg.det(system.cells))
        alike = np.isfinite(survey.stiffness) & (abs(volumes / np.median(volumes) - 1) < 0.05)
        limit = _MOST_SCATTER * max(np.sqrt(24 / max(alike.sum(), 1)), 1)
        if alike.sum() >= 5 and system.energies[alike].std() > limit * survey.stretch_energy[alike].std() > 0:
            return "the energies vary too much for these forces, as if in kcal/mol or kJ/mol."
    return ""


def _without_lone_atoms(systems: Sequence[Labelled]) -> list[Labelled]:
    """Other programs take their energy zeros from such frames. To a fit they would be outliers of hundreds of eV."""
    kept = [
        system
        for system in systems
        if len(system.symbols) > 1 or (system.cells is not None and widths(system.cells[0]).min() < _LONE)
    ]
    if systems and not kept:
        raise InputError("The data holds nothing but lone atoms.")
    if count := sum(map(len, systems)) - sum(map(len, kept)):
        logger.warning(f"{count} frames of a lone atom are left out: a model takes its energy zeros from the others.")
    return kept


def _wrong_lengths(bonds: np.ndarray) -> str:
    return f"bonds to hydrogen are {median(bonds):.3g} long, not about 1 Å. For other units see `length_unit`."


def _outliers(system: Labelled, sound: np.ndarray, survey: Survey) -> list[Fault]:
    if sound.sum() < 3:
        return []
    energies, largest = system.energies / len(system.symbols), np.linalg.norm(system.forces, axis=-1).max(axis=1)
    # A hot frame has a high energy for a good reason, which its forces show.
    allowance = 4 * abs(survey.stretch_energy - median(survey.stretch_energy[sound])) / len(system.symbols)
    departure = abs(energies - np.median(energies[sound]))
    limit = max(_OUTLYING_SIGMAS * 1.4826 * np.median(departure[sound]), _OUTLYING_ENERGY)
    high = sound & (departure > limit + np.nan_to_num(allowance))
    strong = sound & (largest > max(_OUTLYING_FORCE_RATIO * np.median(largest[sound]), _OUTLYING_FORCE))
    return [
        Fault(
            high, f"an outlier: the energy is {1000 * median(departure[high]):.0f} meV/atom from the median.", "outlier"
        ),
        Fault(strong, f"an outlier: the largest force is {median(largest[strong]):.3g} eV/Å.", "outlier"),
    ]


def _named(numbers: np.ndarray, total: int) -> str:
    if len(numbers) == 1:
        return f"frame {numbers[0]}"
    listed = ", ".join(map(str, numbers[:_LISTED]))
    return f"frames {listed}" + (f", ... ({len(numbers)} of {total})" if len(numbers) > _LISTED else "")
