"""The two halves of `correlate`: what each frame adds to the sums over distance and over time, and their results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from waterorder.api.averages import Averages, ratio, with_errors
from waterorder.api.curve_files import Panel
from waterorder.core.errors import InputError
from waterorder.core.series import Measured
from waterorder.descriptors import Frame, in_space, in_time
from waterorder.descriptors.binning import Shells
from waterorder.io.molecules import Described, Found, Numbers
from waterorder.io.trajectories.continuity import Stretch

_KINDS = ("ld", "hd")
_AT_SURFACES = 0.02  # the share of molecules beyond which the cell's density is not the liquid's


class Moment(NamedTuple):
    """One frame's part."""

    values: np.ndarray  # (quantity, molecule)
    pairs: np.ndarray
    kinds: tuple[np.ndarray, np.ndarray] | None  # the pairs and the clusters of the two kinds
    contacts: in_time.Contacts | None
    at_surface: float


def moment_of(numbers: Numbers, shells: Shells, bonds: bool, frame: Described, found: Found) -> Moment:
    if bonds and found.hydrogens is None:
        raise InputError("hbond needs hydrogens, and this water has none. Leave it out.")
    values, kinds = numbers.from_values(frame.values), None
    with found.frame.blamed():
        pairs = in_space.pair_sums(found.oxygens, found.cell, values, shells) if len(values) else np.zeros(0)
    if "ld" in numbers.keys:
        place = numbers.keys.index("ld")
        clusters = in_space.cluster_sizes(found.oxygens, found.cell, values[place])
        kinds = in_space.kind_pairs(pairs[place], shells, found.cell), clusters
    contacts = in_time.Contacts.of(Frame(found.oxygens, found.hydrogens, found.cell, 10)) if bonds else None
    return Moment(values, pairs, kinds, contacts, found.at_surface.mean() if kinds else 0.0)


@dataclass
class Results:
    variables: dict[str, Any] = field(default_factory=dict)
    needed: dict[str, float] = field(default_factory=dict)  # how much longer the run must be for each one's errors
    panels: list[Panel] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, found: Measured, axis: str, text: str, units: str = "1") -> None:
        self.variables |= with_errors(name, found, (axis,) if axis else (), units, text)
        self.needed[name] = found.needed

    def add_axis(self, name: str, values: np.ndarray, text: str, units: str) -> None:
        self.variables[name] = name, values, {"units": units, "long_name": text}


class InSpace:
    def __init__(self, numbers: Numbers, shells: Shells) -> None:
        self._names, self._shells, self.frames, self._at_surface = numbers.keys, shells, 0, 0.0
        self._pairs, self._kinds, self._clusters = Averages(), Averages(), Averages()

    def add(self, moment: Moment) -> None:
        self.frames, self._at_surface = self.frames + 1, self._at_surface + moment.at_surface
        self._pairs.add(moment.pairs, moment.values)
        for averages, term in zip((self._kinds, self._clusters), moment.kinds or (), strict=False):
            averages.add(term, moment.values[[self._names.index("ld")]])

    def results(self) -> Results:
        results = Results()
        if self._names:
            results.add_axis("r", self._shells.centres, "distance", "Å")
            results.panels.append(Panel("correlation", {f"{name}_space": name for name in self._names}))
        for place, name in enumerate(self._names):
            found = self._pairs.measured(lambda sums: in_space.correlation(sums)[1:], place, place)
            results.add(f"{name}_space", found, "r", f"correlation of {name} between two molecules")
        if "ld" in self._names:
            self._add_kinds(results)
        return results

    def _add_kinds(self, results: Results) -> None:
        if self._at_surface > _AT_SURFACES * self.frames:
            results.notes.append("The water has surfaces, so the cell's density is not its own, and no g(r) is given.")
        else:
            curves = {"g_ld_ld": "LD-LD", "g_ld_hd": "LD-HD", "g_hd_hd": "HD-HD"}
            for place, (name, text) in enumerate(curves.items()):
                results.add(name, self._kinds.measured(ratio, place, 0), "r", f"g(r) of {text} pairs")
            results.panels.append(Panel("g(r)", curves))
        size = 1 + np.flatnonzero(self._clusters.total()[:, :-1].any(axis=0)).max(initial=0)
        results.add_axis(
            "size", in_space.SIZES[:size], "molecules in the cluster, from this number up to the next", "1"
        )
        for place, kind in enumerate(_KINDS):
            shares = self._clusters.measured(lambda counts: counts[:size] / counts[:-1].sum(), place, 0)
            results.add(f"{kind}_clusters", shares, "size", f"share of the {kind.upper()} molecules in such clusters")
            largest = self._clusters.measured(lambda counts: counts[-1] / counts[:-1].sum(), place, 0)
            results.add(
                f"{kind}_largest_cluster", largest, "", f"share of the {kind.upper()} molecules in the largest one"
            )
        results.panels.append(
            Panel("share of the kind", {f"{k}_clusters": k.upper() for k in _KINDS}, logarithmic=True)
        )


class InTime:
    """For the stretches that have one spacing."""

    def __init__(self, numbers: Numbers, bonds: bool) -> None:
        self._names, self._bonds, self._sums = numbers.keys, bonds, Averages()
        self._last: tuple[int, bytes] | None = None
        self.frames = self.longest = self._length = 0

    @property
    def spacing(self) -> float:
        """In fs, or 0 if the end of the run has cast doubt on it."""
        return self._longest.spacing or 0

    def add(self, frame: Described, stretch: Stretch) -> None:
        # When a proton hops, other oxygens are water, and molecules cannot be followed across.
        if (key := (stretch.number, frame.source_index.tobytes())) != self._last:
            self._last, self._history, self._length = key, in_time.History(), 0
        self.frames, self._length = self.frames + 1, self._length + 1
        if self._length > self.longest:
            self.longest, self._longest = self._length, stretch
        now, term = frame.reduced, np.zeros((len(in_time.LAGS), len(self._names) + 1, 3))
        for lag, (values, contacts) in self._history.origins((now.values, now.contacts)):
            in_time.add_products(values, now.values, term[lag])
            if contacts:
                in_time.add_bonds(*contacts, *now.contacts, term[lag, -1])
        self._sums.add(term, now.values)

    def results(self) -> Results:
        results, frames = Results(), in_time.LAGS[self.longest // 2 >= in_time.LAGS]
        lags = frames * self.spacing
        results.add_axis("lag", lags, "lag", "fs")

        def add(name: str, place: int, function: Callable[[np.ndarray], Any], text: str, curve: bool = True) -> None:
            found = self._sums.measured(lambda sums: function(sums.T), (slice(len(lags)), place), place, memory)
            if curve:  # a lag that is longer than a block ties the blocks together
                error = np.where(frames * found.blocks <= self.frames, found.error, np.nan)
                results.add(name, found._replace(error=error), "lag", text)
            elif np.isfinite(found.value):
                results.add(name, found, "", text, "fs")
            else:
                results.notes.append(f"There is no {name}: it needs frames that are closer together, or a longer run.")

        curves = dict(zip(self._names, enumerate([in_space.correlation] * len(self._names)), strict=True))
        for name, (place, function) in (curves | ({"hbond": (-1, _share(1))} if self._bonds else {})).items():
            decay = partial(_decay, lags, function)
            memory = np.nan_to_num(decay(self._sums.total()[: len(lags), place].T) / self.spacing)
            add(f"{name}_time", place, function, f"correlation of {name} with its earlier self")
            add(f"{name}_decay_time", place, decay, f"time in which {name}_time falls to 1/e", curve=False)
        if self._bonds:
            add("hbond_near_time", -1, _share(2), "share of the bonds whose molecules are near but not bonded")
            lifetime = lambda sums: in_time.bond_lifetime(lags, *sums[1:] / sums[0])  # noqa: E731
            add("hbond_lifetime", -1, lifetime, "Luzar and Chandler's 1/k", curve=False)
        drawn = {f"{name}_time": name for name in [*self._names, *["hbond"] * self._bonds]}
        results.panels.append(Panel("correlation", drawn, logarithmic=True))
        return results


def _share(row: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda sums: sums[row] / sums[0]


def _decay(lags: np.ndarray, curve: Callable[[np.ndarray], np.ndarray], sums: np.ndarray) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return in_time.decay_time(lags, curve(sums))
