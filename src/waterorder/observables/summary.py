"""From the samples of a run to every property that they allow, and a note on each that they do not."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from waterorder.observables.blocks import Evidence, Samples, Variables, noting
from waterorder.observables.catalogue import CATALOGUE
from waterorder.observables.paths import renewal_time


def join(parts: Sequence[Samples]) -> Samples:
    """The samples of consecutive segments as those of one run."""
    parts = [_upgraded(part) for part in parts]
    fewest = min((part["centres"].shape[1] for part in parts if "centres" in part), default=0)
    for part in (part for part in parts if "centres" in part):  # a long one follows every 2nd or 4th molecule
        part["centres"] = part["centres"][:, :: 2 ** round(np.log2(part["centres"].shape[1] / fewest))]
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.concatenate([part[name] for part in parts if name in part]) for name in names}


def _upgraded(part: Samples) -> Samples:
    """A copy. Version 0.1 kept the paths' drift and not their times, and the spectrum by groups of molecules."""
    part = dict(part)
    if "centre_spacing" in part:
        part |= {"centres": part["centres"] - part["centres"].mean(axis=1, keepdims=True), "centre_time": part["time"]}
    if np.ndim(part.get("power", 0)) == 3:
        part["power"] = part["power"].sum(axis=1)
    return part


def pool(runs: Sequence[Samples]) -> Samples:
    """The samples of independent runs. Each `NAME` gains `NAME_run`, the run of each of its rows."""
    numbers = [
        {f"{name}_run": np.full(len(rows), number) for name, rows in run.items()} for number, run in enumerate(runs)
    ]
    return join(runs) | join(numbers)


def summarise(
    samples: Samples, notes: Sequence[str] = (), fluidity: float | None = None, axes: str = "xyz"
) -> xr.Dataset:
    """The properties, each beside its `_error`. The attribute `notes` has a line for each caveat.

    Where the run is too short the error is NaN, and the property's attribute `needs_ps` says how long it must be.
    The attribute `renewal_ps` is the structure's correlation time that the errors allow for, or zero if none is known.
    """
    gaps = np.diff(samples.get("time", []))
    evidence = Evidence(samples, _memory(samples), gaps[gaps > 0].sum() or np.nan, fluidity, axes, list(notes))
    variables, short = Variables(), dict[str, float]()
    for observable in CATALOGUE.values():
        if observable.sample in samples:
            own = Variables()
            with noting(evidence.notes, observable.subject):
                for found in observable.results(evidence):
                    own |= found
            if needed := [attributes["needs_times"] for *_, attributes in own.values() if "needs_times" in attributes]:
                short[observable.subject] = np.max(needed)
            variables |= own
    if short:
        evidence.notes.append(_too_short(short, evidence.duration))
    renewal = float(np.nan_to_num(evidence.memory * evidence.duration)) / 1000
    return xr.Dataset(variables, attrs={"notes": "\n".join(evidence.notes), "axes": axes, "renewal_ps": renewal})


def _memory(samples: Samples) -> float:
    """The structure's correlation time as a share of all the frames. Of several runs, the longest shows it."""
    if "centres" not in samples:
        return 0.0
    paths = samples["centres"]
    runs = samples.get("centres_run", np.zeros(len(paths), int))
    return renewal_time(paths[runs == np.bincount(runs).argmax()]) / len(paths)


def _too_short(needed: dict[str, float], duration: float) -> str:
    note, subjects = "Values without ± have no error, since the run is too short for one.", dict[str, list[str]]()
    for subject, times in needed.items():
        if np.isfinite(times):
            length = f"{np.ceil(times * duration / 1000):.0f} ps" if duration > 0 else f"{times:.1f} times the frames"
            subjects.setdefault(length, []).append(subject)
    listed = "; ".join(f"{length} for the {', '.join(names)}" for length, names in subjects.items())
    return f"{note} It takes at least {listed}." if subjects else note
