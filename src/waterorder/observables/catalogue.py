"""Every observable. The mean of a number that each frame has takes one function and one `averaged` entry."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, Protocol

from waterorder.observables import diffusion, paths, scattering, spectrum, structure, thermodynamics
from waterorder.observables.blocks import Evidence, Samples, Variables
from waterorder.observables.moment import Moment


class Collector(Protocol):
    def add(self, moment: Moment) -> None: ...

    def samples(self) -> Samples: ...


class Observable(NamedTuple):
    subject: str  # names it in a note
    sample: str  # that it needs
    collector: Callable[[], Collector]
    results: Callable[[Evidence], Iterator[Variables]]  # what it has yielded is kept if the rest is unavailable
    labels: Mapping[str, str]  # of the single numbers that are printed


def averaged(name: str, label: str, units: str, of_frame: Callable[[Moment], float | None]) -> Observable:
    """The mean of a function of one frame, which gives None where it does not apply."""
    results = partial(thermodynamics.average, name, label, units)
    return Observable(label, name, partial(thermodynamics.Series, name, of_frame), results, {name: label})


CATALOGUE = {
    "density": averaged("density", "density", "g/cm3", thermodynamics.density),
    "pairs": Observable("g(r)", "pairs", structure.Pairs, structure.pair_distributions, structure.LABELS),
    "structure_factor": Observable("S(k)", "waves", scattering.Waves, scattering.structure_factors, {}),
    "paths": Observable("diffusion coefficient", "centres", paths.Paths, diffusion.self_diffusion, diffusion.LABELS),
    "vibrations": Observable("spectrum", "power", spectrum.Vibrations, spectrum.vibrational_spectrum, spectrum.LABELS),
    "quantum_kinetic_energy": averaged(
        "quantum_kinetic_energy", "quantum kinetic energy", "meV/molecule", thermodynamics.quantum_kinetic_energy
    ),
    "energy": Observable(
        "energy drift",
        "conserved_energy",
        thermodynamics.Energies,
        thermodynamics.energy_drift,
        {"energy_drift": "energy drift"},
    ),
}
