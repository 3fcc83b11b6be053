"""Which potential made some frames, from our own files' records, a topology's charges, or the molecules' shape."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waterorder.core.bonding import bonds_and_angles
from waterorder.core.errors import InputError
from waterorder.io.models.naming import named
from waterorder.io.trajectories.trajectory import Frame, Trajectory
from waterorder.neighbours import nearest
from waterorder.neighbours.water import find_water
from waterorder.potentials.description import Description
from waterorder.potentials.registry import BUILT_IN
from waterorder.potentials.rigid_models import RIGID_MODELS

# Rounding to 0.01 Å, as xtc and gro do, scatters a rigid molecule's bonds by 0.004 Å and its angle by 0.4°.
_RIGID_BOND, _RIGID_ANGLE = 0.006, 0.6
# How far programs' versions of one model differ.
_BOND, _ANGLE, _SITE, _CHARGE = 0.001, 0.1, 0.0003, 0.0002
_ERRORS = 4.0  # standard errors of a mean that are allowed beyond that


class Origin(NamedTuple):
    candidates: tuple[str, ...]  # the potentials that may have made the frames
    evidence: str  # ends a sentence that begins with the model and "from"
    rigid: bool = False  # whether the water was seen to be rigid

    def only(self, name: str) -> Description:
        """The one candidate for the frames of this name, or else a question."""
        if len(self.candidates) == 1:
            return named(self.candidates[0])
        if not self.candidates:
            raise InputError(
                f"Cannot tell which model made {name} from {self.evidence}. Name it with `potential`, or another model "
                "whose quench you want."
            )
        titles = _listed([f"{BUILT_IN[each].title} ({each})" for each in self.candidates])
        advice = "" if "charge" in self.evidence else " A `topology` with charges, such as a tpr, tells most apart."
        raise InputError(
            f"Several models could have made {name}, to judge from {self.evidence}: {titles}. "
            f"Say which with `potential`.{advice}"
        )


class Choice(NamedTuple):
    potential: Description
    reason: str  # which it is and why, in words


def chosen_potential(source: Any, potential: Any = None, **options: Any) -> Choice:
    """The given potential, or without one that which made the frames. The options are those of `Trajectory`."""
    trajectory = Trajectory(source, **options)
    return choose(origin_of(trajectory), trajectory.name, potential)


def choose(origin: Origin, name: str, potential: Any) -> Choice:
    if potential is None:
        found = origin.only(name)
        return Choice(found, f"{found.title}, from {origin.evidence}")
    given = named(potential)
    # A file may well hold the very model that was recognised, so only built-in models are known to differ.
    known = (origin.candidates or origin.rigid) and {given.name, *origin.candidates} <= BUILT_IN.keys()
    if not known or given.name in origin.candidates:
        return Choice(given, f"{given.title}, as requested")
    made = _listed([BUILT_IN[each].title for each in origin.candidates] or ["another rigid model"])
    logging.getLogger("waterorder").warning(
        f"{name} was made with {made}, to judge from {origin.evidence}. A quench with {given.title} finds another "
        "low-density share than that model's own."
    )
    return Choice(given, f"{given.title}, as requested, though the frames were made with {made}")


def origin_of(trajectory: Trajectory) -> Origin:
    # A run's first frame is often its input, which its constraints or its bonds have not yet shaped.
    *_, frame = islice(trajectory, 2)
    recorded = frame.settings.get("potential")
    if isinstance(recorded, str):
        return _of_record(recorded)
    with frame.blamed():
        return _of_molecules(frame)


def _of_record(name: str) -> Origin:
    try:
        files = named(name).files
    except InputError:  # it was an object in Python
        return Origin((), f"its record of {name}")
    # A calculator's description names code to run, which a file that one was sent must not bring about.
    if any(not Path(file).is_file() or file.endswith((".yaml", ".yml")) for file in files):
        return Origin((), f"its record of {name}, which is missing or is a calculator")
    return Origin((name,), "the file's own record")


def _of_molecules(frame: Frame) -> Origin:
    cell = frame.search_cell()
    water = find_water(frame.positions, frame.numbers, cell)
    if water.atoms.shape[1] == 1:
        return Origin((), "oxygens alone")
    oxygens, arms = water.positions[:, 0], water.positions[:, 1:] - water.positions[:, :1]
    bonds, angles = bonds_and_angles(arms)
    if bonds.std() > _RIGID_BOND or angles.std() > _RIGID_ANGLE or len(oxygens) == 1:
        return Origin((), "its flexible molecules")

    seen = [f"O-H {bonds.mean():.4f} Å", f"H-O-H {angles.mean():.2f}°"]
    models = {
        name: model
        for name, model in RIGID_MODELS.items()
        if _fits(bonds, model.geometry.bond, _BOND) and _fits(angles, model.geometry.angle, _ANGLE)
    }
    if len(water.sites) == len(oxygens):
        to_site, bisector = nearest(oxygens, cell, 1, frame.positions[water.sites]).vector[:, 0], arms.sum(axis=1)
        along = np.einsum("ij,ij->i", to_site, bisector) / np.linalg.norm(bisector, axis=1)  # rounding biases a length
        seen.append(f"O-M {along.mean():.4f} Å")
        models = {name: model for name, model in models.items() if _fits(along, model.m_distance, _SITE)}
    elif len(water.sites):
        seen.append(f"{len(water.sites) / len(oxygens):.3g} extra sites each")
        models = {}
    if frame.charges is not None and (charges := frame.charges[water.atoms[:, 1:]]).all():
        seen.append(f"a charge of {charges.mean():.5g} on H")
        models = {name: model for name, model in models.items() if _fits(charges, model.charge, _CHARGE)}
    return Origin(tuple(models), f"its rigid molecules ({', '.join(seen)})", rigid=True)


def _fits(values: np.ndarray, expected: float, tolerance: float) -> bool:
    return bool(abs(values.mean() - expected) <= tolerance + _ERRORS * values.std() / values.size**0.5)


def _listed(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
