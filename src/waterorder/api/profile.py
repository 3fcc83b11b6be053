"""Where the order is: `waterorder.profile`."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import xarray as xr

from waterorder.api.arguments import (
    Progress,
    Reading,
    no_progress,
    protect,
    reader_options,
    recorded_settings,
    require_choice,
    require_range,
)
from waterorder.api.averages import Averages, ratio, too_short, with_errors
from waterorder.api.curve_files import Panel, curve_files
from waterorder.api.quantities import Source, listed
from waterorder.core import units
from waterorder.core.cell import volume, widths
from waterorder.core.errors import InputError
from waterorder.descriptors.binning import Shells, Slices
from waterorder.io.molecules import Described, Found, Numbers

_FEWEST = 20  # values in a bin, for an error
# For each curve, a numerator and a denominator in each bin, which add up over the frames.
Terms = dict[str, tuple[Any, Any]]


def profile(
    frames: Any,
    of: str | Iterable[str] = "density",
    *,
    along: Literal["x", "y", "z"] | None = None,
    around: str | Iterable[str] | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    width: float | None = None,
    reach: float | None = None,
    centre: bool = False,
    partners: bool = False,
    potential: Any = None,
    model: str | Path | None = None,
    inherent: Any = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """The means of values per molecule, or the `density`, along an axis or against the distance from chosen atoms.

    It holds `NAME`, `NAME_error` and `count`. Around atoms it adds, for each kind, `g_KIND` and `coordination_KIND`,
    and the `coordination_number_KIND` of the first shell. The keywords are the options of `waterorder profile`.
    """
    options, wanted, kinds = reader_options(reading), listed(of), listed(around or ())
    if (along is None) == (not kinds):
        raise InputError("Give either `along` or `around`.")
    if (reach and along) or (centre and kinds):
        raise InputError("`centre` goes with `along`, and `reach` with `around`.")
    width = (0.5 if along else 0.1) if width is None else width
    require_range("width", width, 0.009, 100)
    require_range("reach", 10 if reach is None else reach, 0, 100)
    protect([output, plot], [*(frames if isinstance(frames, list) else [frames]), model, inherent, *options.values()])
    settings = recorded_settings(trajectory=frames, of=wanted, along=along, around=kinds, centre=centre, **options)
    with curve_files(output, plot, settings | {"partners": partners}) as finish:
        source = Source.of(frames, options, potential=potential, model=model, inherent=inherent, partners=partners)
        job = source.job([name for name in wanted if name != "density"], progress, allow_none=True)
        job = job._replace(surfaces=bool(job.names))
        numbers, first = Numbers.of(job.names, only=wanted), source.trajectory.sample(1)[0]
        if along:
            require_choice("along", along, ["x", "y", "z"])
            if first.cell is None or not np.linalg.det(first.cell):
                raise InputError("A profile along an axis needs a cell of three vectors. Give one with `cell`.")
            axis = "xyz".index(along)
            slices = Slices(axis, max(round(widths(first.cell)[axis] / width), 1))
            reduce = partial(_along, slices, centre, numbers)
        else:
            shells = Shells.reaching(width, reach, [first.search_cell()])
            reduce = partial(_around, shells, kinds, numbers)
        averages, count = Averages(), 0
        for frame in job.results(threads, progress, "Profiling", reduce):
            terms, count = np.empty((len(frame.reduced), 2, len(frame.reduced["count"][0]))), count + 1
            for term, (numerator, denominator) in zip(terms, frame.reduced.values(), strict=True):
                term[0], term[1] = numerator, denominator
            bulk = numbers.from_values(np.where(frame.interfacial, np.nan, frame.values)) if numbers.keys else None
            averages.add(terms, bulk)
        results, needed, panels = _results(
            averages, list(frame.reduced), numbers, along or "distance", "density" in wanted
        )
        for kind in kinds:
            results |= _first_shell(averages, list(frame.reduced), kind, results["distance"][1])
        if kinds:
            top = 3 * max(results[f"coordination_number_{kind}"][1] for kind in kinds) or None
            panels.append(Panel("g(r) of the oxygens", {f"g_{kind}": kind for kind in kinds}))
            panels.append(
                Panel("oxygens within the distance", {f"coordination_{kind}": kind for kind in kinds}, top=top)
            )
        return finish(
            xr.Dataset(results, attrs={"frames": count, "found": frame.found, **job.about}), too_short(needed), panels
        )


def _results(
    averages: Averages, curves: Sequence[str], numbers: Numbers, axis: str, density: bool
) -> tuple[dict[str, Any], dict[str, float], list[Panel]]:
    """The variables, how much longer the run must be for each one's errors, and the panels of the means."""
    meanings = dict(zip(numbers.keys, zip(numbers.units, numbers.long_names, strict=True), strict=True))
    meanings |= {"density": ("g cm^-3", "density of the water")} if density else {}
    total = dict(zip(curves, averages.total(), strict=True))
    text = "distance from the chosen atoms" if axis == "distance" else axis
    results: dict[str, Any] = {
        axis: (axis, ratio(total["place"]), {"units": "Å", "long_name": text}),
        "count": (axis, total["count"][0].astype(int), {"units": "1", "long_name": "molecules, over all frames"}),
    }
    needed = {}
    for place, name in enumerate(curves):
        if name in meanings or name not in ("place", "count", "density"):
            found = averages.measured(ratio, place, numbers.keys.index(name) if name in numbers.keys else -1)
            if name in numbers.keys:
                found = found._replace(error=np.where(total[name][1] >= _FEWEST, found.error, np.nan))
            results |= with_errors(name, found, (axis,), *meanings.get(name, ("1", name.replace("_", " of ", 1))))
            needed[name] = found.needed
    # The mean of a few stray molecules would set the scale.
    filled = total["count"][0] >= min(_FEWEST, total["count"][0].max() / 10)
    return results, needed, [Panel(name, {name: ""}, drawn=filled | (name == "density")) for name in meanings]


def _first_shell(averages: Averages, curves: Sequence[str], kind: str, distances: np.ndarray) -> dict[str, Any]:
    """Up to the lowest density between the highest peak and half as far again."""
    place = curves.index(f"coordination_{kind}")
    density = np.diff(ratio(averages.total()[place]), prepend=0) / distances**2
    peak = density.argmax()
    window = np.convolve(density, [1, 2, 1], "same")[peak:-1][distances[peak:-1] <= 1.5 * distances[peak]]
    end = peak + (window.argmin() if len(window) else 0)
    found, radius = averages.measured(ratio, (place, slice(None), end)), distances[end] + distances[0]
    return with_errors(f"coordination_number_{kind}", found, (), "1", f"oxygens within {radius:.2f} Å of {kind}")


def _means(places: np.ndarray, size: int, numbers: Numbers, frame: Described) -> Terms:
    def counted(weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(places, weights, size)[:size]

    rows = zip(numbers.keys, numbers.from_values(frame.values), strict=True)
    return {"count": (counted(), 1)} | {
        name: (counted(np.nan_to_num(row)), counted(~np.isnan(row))) for name, row in rows
    }


def _mass(found: Found) -> float:
    """Of a molecule, in g/cm³ times Å³."""
    mass = units.WATER_MASS if found.hydrogens is None else found.frame.masses[found.water.atoms].sum(axis=1).mean()
    return mass / units.GRAM_PER_CM3


def _along(slices: Slices, centred: bool, numbers: Numbers, frame: Described, found: Found) -> Terms:
    assert frame.cell is not None
    terms = _means(slices.of(found.oxygens, frame.cell, centred), slices.size, numbers, frame)
    terms["density"] = terms["count"][0] * _mass(found), volume(frame.cell) / slices.size
    return terms | {"place": ((np.arange(slices.size) + 0.5) * slices.thickness(frame.cell), 1)}


def _around(shells: Shells, kinds: Sequence[str], numbers: Numbers, frame: Described, found: Found) -> Terms:
    with found.frame.blamed():
        atoms = {kind: found.frame.positions[found.others_called(kind)] for kind in kinds}
    places, pairs = shells.around(found.oxygens, found.cell, atoms)
    terms = _means(places, shells.size, numbers, frame)
    terms["density"] = sum(pairs.values()) * _mass(found), sum(map(len, atoms.values())) * shells.volumes
    for kind, counts in pairs.items():
        ideal = shells.ideal(len(atoms[kind]) * len(found.oxygens), frame.cell if all(frame.periodic) else None)
        terms[f"g_{kind}"] = counts * ideal.astype(bool), ideal
        terms[f"coordination_{kind}"] = counts.cumsum(), len(atoms[kind])
    return terms | {"place": (shells.centres, 1)}
