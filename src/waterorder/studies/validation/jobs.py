"""The simulations that test a potential, in segments. A breakdown is a result, which later segments pass on."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from waterorder.core import limits
from waterorder.dynamics import launch
from waterorder.dynamics.run import NewBox, Run, Structure
from waterorder.dynamics.simulation import BreakdownError, Simulation
from waterorder.io.models.naming import named
from waterorder.neighbours import nearest
from waterorder.observables import spectrum
from waterorder.observables.blocks import Samples
from waterorder.observables.moment import Moment
from waterorder.observables.motion import displacements
from waterorder.observables.sampler import Sampler
from waterorder.observables.verdicts import FUSED
from waterorder.settings.validation_runs import FRAME_SPACING
from waterorder.studies.validation.probes import low_density
from waterorder.studies.validation.tasks import Segment, Start

_SPECTRUM_FRAMES = 100  # at the end of each segment, in which the vibrations are followed
_PAIR_SPACING = 25.0  # fs, at most, between the frames of g(r)
_FORGETTING_TIME = 10_000.0  # fs: quenches begin once the liquid has lost the structure of its start
QUENCH_SPACING = 1000.0  # fs
_SETTLING_STEPS = 4000
_STUCK_FRAMES = 3  # in a row, in which a hydrogen touches another. Those of sound TTM3-F part within 60 fs.
_CONDENSED = (0.5, 1.6)  # g/cm³


class _Watch:
    """For what a thermostat and a barostat hide from each single step, or what a faulty model finds quite stable."""

    def __init__(self, simulation: Simulation, origin: Any) -> None:
        self._simulation, self._origin = simulation, origin  # the conserved energy at the start
        self._touching: Any = 0  # for how many frames each hydrogen has touched another

    def failure(self, frame: Mapping[str, Any]) -> str | None:
        system, cell, origin = self._simulation.system, frame["cell"], self._origin
        if not abs(frame.get("conserved_energy", origin) - origin) < limits.RUNAWAY_ENERGY * system.molecules:
            return "the conserved energy ran away"
        if self._simulation.barostat and not _CONDENSED[0] < system.density(cell) < _CONDENSED[1]:
            return "the box boiled away or collapsed"
        oxygens, hydrogens = (nearest(frame["coordinates"][system.numbers == z], cell, 1).distance for z in (8, 1))
        if oxygens.min() < FUSED["g_oo"]:
            return f"two oxygens came closer than {FUSED['g_oo']:g} Å"
        self._touching = (self._touching + 1) * (hydrogens < FUSED["g_hh"])
        return (
            f"two hydrogens stayed closer than {FUSED['g_hh']:g} Å" if self._touching.max() >= _STUCK_FRAMES else None
        )


def make_start(task: Start) -> Samples:
    rng, box = np.random.default_rng(task.seed), NewBox(task.molecules, task.density_g_cm3, ice=task.phase == "ice")
    made = launch.new_box(box, 0, rng) if box.ice else launch.settled_box(box, task.temperature_k, rng, _SETTLING_STEPS)
    return {"positions": made.positions, "cell": np.asarray(made.cell)}


def run_segment(
    task: Segment,
    potential: Any,
    box: Samples,
    before: Samples,
    progress: Callable[[float], None] = lambda picoseconds: None,
) -> Samples:
    """A segment's samples, with its checkpoint (`restart_*`), or `breakdown_time` in fs and `breakdown_cause`.

    `before` is the segment that it continues, and is empty for the first.
    """
    if "breakdown_time" in before:
        return {name: before[name] for name in ("breakdown_time", "breakdown_cause")}
    potential, sampler, strayed, snapshots = named(potential), Sampler(), [], []
    try:
        simulation = _simulation(task, potential, box, before)
        origin = before["restart_origin"] if before else simulation.frame().get("conserved_energy", 0.0)
        watch = _Watch(simulation, origin)
        for number in range(*task.frames):
            frame, time = _next_frame(simulation, task, number, sampler, watch), (number + 1) * FRAME_SPACING
            progress(FRAME_SPACING / 1000)
            if number < task.equilibration_frames:
                continue
            if task.phase == "ice":
                sites, places = map(simulation.system.oxygens, (box["positions"], frame["coordinates"]))
                strayed.append(displacements(sites, box["cell"], places, frame["cell"], False).var(axis=0).sum())
            if task.pressure_bar is None and time > _FORGETTING_TIME and time % QUENCH_SPACING == 0:
                snapshots.append(frame["coordinates"])
        saved = simulation.checkpoint() | {"origin": np.array(origin)}
        samples = {f"restart_{name}": array for name, array in saved.items()}
    except BreakdownError as failure:
        samples = {"breakdown_time": np.array([failure.time]), "breakdown_cause": np.array([failure.cause])}
    if strayed:
        samples["lattice_msd"] = np.array(strayed)
    if snapshots:
        samples["low_density"] = low_density(snapshots, box["cell"], potential, task.precision)
    return samples | sampler.samples()


def _simulation(task: Segment, potential: Any, box: Samples, before: Samples) -> Simulation:
    run = Run(
        Structure(box["positions"], box["cell"], fresh=task.phase == "ice"),
        task.temperature_k,
        ensemble="nvt" if task.pressure_bar is None else "npt",
        timestep=task.timestep_fs,
        thermostat_time=task.thermostat_time_fs,
        pressure=task.pressure_bar or 0.0,
        per_axis=task.phase == "ice",
        seed=task.seed,
        precision=task.precision,
        beads=task.beads,
    )
    saved = {name.removeprefix("restart_"): array for name, array in before.items() if name.startswith("restart_")}
    return launch.resume(run, potential, saved) if saved else launch.begin(run, potential)


def _next_frame(
    simulation: Simulation, task: Segment, number: int, sampler: Sampler, watch: _Watch
) -> Mapping[str, Any]:
    """Advance to a frame, counted from the start of the run, and after the equilibration sample on the way."""

    def stride(spacing: float, unit: int = 1) -> int:
        return max(n for n in range(unit, int(spacing / task.timestep_fs) + 1, unit) if task.every % n == 0)

    sampled, liquid = number >= task.equilibration_frames, task.pressure_bar is None
    strides = dict.fromkeys(["energy", "paths", *([] if liquid else ["density"])], task.every) if sampled else {}
    if sampled and liquid:
        strides["pairs"] = stride(_PAIR_SPACING, stride(spectrum.SPACING))
        if task.beads == 1 and number >= task.frames[1] - _SPECTRUM_FRAMES:
            strides["vibrations"] = stride(spectrum.SPACING)
    steps = min(strides.values(), default=task.every)
    for taken in range(steps, task.every + 1, steps):
        simulation.advance(steps)
        frame = simulation.frame()
        if taken == task.every and (cause := watch.failure(frame)):
            raise BreakdownError(simulation.step, task.timestep_fs, cause)
        sampler.add(Moment.of(simulation.system, frame), only=[name for name in strides if taken % strides[name] == 0])
    return frame
