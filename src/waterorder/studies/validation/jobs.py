"""The simulations that test a potential, in segments. A breakdown is a result, which later segments pass on."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from waterorder.core import limits
from waterorder.dynamics import launch
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.dynamics.simulation import BreakdownError, Simulation
from waterorder.io.arrays import read_arrays, write_arrays
from waterorder.io.models.naming import named
from waterorder.observables import spectrum
from waterorder.observables.blocks import Samples, UnavailableError
from waterorder.observables.motion import centres_of, displacements
from waterorder.observables.structure import Pairs, density_of

SPECTRUM_TIME = 10_000.0  # fs at the end of each segment in which the vibrations are followed
_PAIR_SPACING = 25.0  # fs, at most, between the frames of g(r)
_SETTLING_STEPS = 4000
_CONDENSED = (0.5, 1.6)  # g/cm³


def make_start(settings: Mapping[str, Any]) -> Samples:
    """The box from which every model starts a run."""
    rng = np.random.default_rng(settings["seed"])
    box = NewBox(settings["molecules"], settings["density_g_cm3"], ice=settings["phase"] == "ice")
    if box.ice:
        made = launch.new_box(box, 0.0, rng)
    else:
        made = launch.settled_box(box, settings["temperature_k"], rng, _SETTLING_STEPS)
    return {"positions": made.positions, "cell": np.asarray(made.cell)}


def run_segment(
    settings: Mapping[str, Any], model: str, start: str | Path, previous: str | Path | None, output: str | Path
) -> None:
    before = None if previous is None else read_arrays(previous)
    write_arrays(simulate_segment(settings, model, read_arrays(start), before), output, settings)


def simulate_segment(settings: Mapping[str, Any], model: str, start: Samples, previous: Samples | None) -> Samples:
    """A segment's samples, with either its checkpoint (`restart_*`) or `breakdown_time` in fs and `breakdown_cause`."""
    if previous is not None and "breakdown_time" in previous:
        return {name: previous[name] for name in ("breakdown_time", "breakdown_cause")}
    sampler = _Sampler(settings, start)
    try:
        simulation = _simulation(settings, model, start, previous)
        origin = simulation.frame()["conserved_energy"] if previous is None else previous["restart_origin"]
        for number in range(*settings["frames"]):
            sampler.advance(simulation, number)
            _watch(simulation, float(origin))
            sampler.take(simulation, number)
    except BreakdownError as failure:
        return sampler.samples() | {
            "breakdown_time": np.array([failure.time]),
            "breakdown_cause": np.array([failure.cause]),
        }
    restart = {f"restart_{name}": array for name, array in simulation.checkpoint().items()}
    return sampler.samples() | restart | {"restart_origin": np.array(origin)}


def _simulation(settings: Mapping[str, Any], model: str, start: Samples, previous: Samples | None) -> Simulation:
    ice, pressure = settings["phase"] == "ice", settings["pressure_bar"]
    run = Run(
        Structure(start["positions"], start["cell"], fresh=ice),
        settings["temperature_k"],
        ensemble="nvt" if pressure is None else "npt",
        timestep=settings["timestep_fs"],
        thermostat_time=settings["thermostat_time_fs"],
        pressure=pressure or 0.0,
        per_axis=ice,
        seed=settings["seed"],
        precision=settings["precision"],
    )
    if previous is None:
        return launch.begin(run, named(model))
    saved = {name.removeprefix("restart_"): array for name, array in previous.items() if name.startswith("restart_")}
    return launch.resume(run, named(model), saved)


def _watch(simulation: Simulation, origin: float) -> None:
    """Raise on the slow failures, which a thermostat and a barostat hide from each single step."""
    frame = simulation.frame()
    molecules = len(frame["coordinates"]) // 3
    if not abs(frame["conserved_energy"] - origin) < limits.RUNAWAY_ENERGY * molecules:
        raise BreakdownError(simulation.step, simulation.integrator.timestep, "the conserved energy ran away")
    if simulation.barostat and not _CONDENSED[0] < density_of(molecules, frame["cell"]) < _CONDENSED[1]:
        raise BreakdownError(simulation.step, simulation.integrator.timestep, "the box boiled away or collapsed")


class _Sampler:
    """Frames are numbered from the start of the run, and those of the equilibration are not sampled."""

    def __init__(self, settings: Mapping[str, Any], start: Samples) -> None:
        self._start, self._ice = start, settings["phase"] == "ice"
        self._liquid = settings["pressure_bar"] is None
        self._every, self._first = settings["every"], settings["equilibration_frames"]
        timestep = settings["timestep_fs"]
        self._spacing = self._every * timestep
        self._stride = max(n for n in range(1, int(spectrum.SPACING / timestep) + 1) if self._every % n == 0)
        multiples = range(self._stride, int(_PAIR_SPACING / timestep) + 1, self._stride)
        self._pair_stride = max(n for n in multiples if self._every % n == 0)
        self._vibrating = settings["frames"][1] - SPECTRUM_TIME / self._spacing
        self._pairs, self._vibrations = Pairs(), spectrum.Vibrations(self._stride * timestep)
        self._rows: list[dict[str, Any]] = []

    def advance(self, simulation: Simulation, number: int) -> None:
        if not self._liquid or number < self._first:
            simulation.advance(self._every)
            return
        stride = self._stride if number >= self._vibrating else self._pair_stride
        for _ in range(self._every // stride):
            simulation.advance(stride)
            molecules = np.asarray(simulation.state.positions).reshape(-1, 3, 3)
            if number >= self._vibrating:
                self._vibrations.add(molecules, None)
            if simulation.step % self._pair_stride == 0:
                self._pairs.add(molecules, self._start["cell"])

    def take(self, simulation: Simulation, number: int) -> None:
        if number < self._first:
            return
        frame = simulation.frame()
        molecules, cell = frame["coordinates"].reshape(-1, 3, 3), frame["cell"]
        row = {"time": frame["time"], "conserved_energy": frame["conserved_energy"] / len(molecules)}
        if self._liquid:
            row["centres"] = centres_of(molecules)
        else:
            row["density"] = density_of(len(molecules), cell)
        if self._ice:
            strayed = displacements(self._start["positions"][::3], self._start["cell"], molecules[:, 0], cell, False)
            row["lattice_msd"] = strayed.var(axis=0).sum()
        self._rows.append(row)

    def samples(self) -> Samples:
        samples = {name: np.array([row[name] for row in self._rows]) for name in (self._rows or [{}])[0]}
        if "centres" in samples:
            samples |= {"centre_spacing": np.array([self._spacing]), "bulk_cell": self._start["cell"][None]}
            with suppress(UnavailableError):  # too little of this segment was production
                samples |= self._vibrations.samples()
        return samples | self._pairs.samples()
