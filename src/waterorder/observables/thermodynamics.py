"""Numbers that each frame has: their means, and the drift of the energy."""

from collections.abc import Callable, Iterator

import numpy as np

from waterorder.core import series, units
from waterorder.observables.blocks import Evidence, Samples, Variables
from waterorder.observables.moment import Moment, Stretch, times_of
from waterorder.observables.motion import lattice_of

_DRIFT_BLOCKS = 8


def density(moment: Moment) -> float | None:
    """Of all the atoms, in g/cm³."""
    return None if moment.cell is None else moment.mass / (lattice_of(moment.cell).volume * units.GRAM_PER_CM3)


def quantum_kinetic_energy(moment: Moment) -> float | None:
    """Of a ring polymer's atoms, in meV per molecule."""
    total = moment.scalars.get("quantum_kinetic_energy")
    return None if total is None else 1000 * total / len(moment.molecules)


class Series:
    def __init__(self, name: str, of_frame: Callable[[Moment], float | None]) -> None:
        self._name, self._of_frame = name, of_frame
        self._values: list[float] = []

    def add(self, moment: Moment) -> None:
        if (value := self._of_frame(moment)) is not None:
            self._values.append(value)

    def samples(self) -> Samples:
        return {self._name: np.array(self._values)} if self._values else {}


def average(name: str, label: str, units: str, evidence: Evidence) -> Iterator[Variables]:
    """What is held fixed has no error, however short the run."""
    values = evidence.samples[name]
    if np.ptp(values) <= 1e-7 * abs(values[0]):
        yield evidence.variables(name, series.Measured(values[0], 0.0, 0.0, 0.0, len(values)), units)
        return
    yield evidence.variables(name, evidence.mean(name), units)
    if f"{name}_run" not in evidence.samples:
        change = series.trend(values, evidence.memory * len(values))
        if change.p_value < 0.01:
            evidence.notes.append(f"The {label} is not steady: it changes by {change.value:+.3g} {units} over the run.")


class Energies:
    """Each frame's `time`, and its `conserved_energy` in eV per molecule, or else its potential plus kinetic energy."""

    def __init__(self) -> None:
        self._ticks: list[float] = []
        self._stretches: list[Stretch] = []
        self._energies: list[float] = []

    def add(self, moment: Moment) -> None:
        total = moment.scalars.get("energy", np.nan) + moment.scalars.get("kinetic_energy", np.nan)
        self._energies.append(moment.scalars.get("conserved_energy", total) / len(moment.molecules))
        self._ticks.append(moment.tick)
        self._stretches.append(moment.stretch)

    def samples(self) -> Samples:
        return {"time": times_of(self._ticks, self._stretches), "conserved_energy": np.array(self._energies)}


def energy_drift(evidence: Evidence) -> Iterator[Variables]:
    """The mean rate of change between block means, without the jumps at breaks.

    The energy wanders like a random walk, and so has no correlation time. It is the changes that are independent.
    """
    changes = np.diff([1000 * evidence.samples["conserved_energy"], evidence.samples["time"] / 1000])
    walk = changes[:, np.isfinite(changes[0]) & (changes[1] > 0)].cumsum(axis=1)
    if walk.shape[1] >= 2 * _DRIFT_BLOCKS - 1:
        energies, times = np.diff([block.mean(axis=1) for block in np.array_split(walk, _DRIFT_BLOCKS, 1)], axis=0).T
        rates = energies / times
        spread = rates.std(ddof=1)
        # Neighbouring changes of a walk's block means share a block, which adds a half to the variance of their mean.
        error = series.allowance(len(rates)) * spread * np.sqrt(1.5 / len(rates))
        found = series.Measured(rates.mean(), error, 1.0, spread, len(rates))
        yield evidence.variables("energy_drift", found, "meV/molecule/ps")
