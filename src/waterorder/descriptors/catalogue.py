"""Every descriptor: its name, the function that computes it, and what it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from waterorder.core.errors import InputError, suggestion
from waterorder.descriptors import bond_network as network
from waterorder.descriptors import bonds, harmonics, rings, shell, voronoi
from waterorder.descriptors.sets import LOOP_SIZES, OOO_PAIRS


@dataclass(frozen=True)
class Descriptor:
    """`function(frame, *arguments)` gives one value per molecule, or a table or dict in which `column` picks them."""

    function: Callable[..., Any]
    units: str
    long_name: str
    arguments: tuple[Any, ...] = ()
    column: int | str | None = None
    dtype: type = np.float64
    hydrogens: bool = False  # whether it needs them
    periodic: bool = False  # whether it needs a cell
    neighbours: int = 0  # how many it expects to ask for, so that one search serves all descriptors
    labels: tuple[str, ...] = ()  # if its values are codes: the text for 0, 1, ...

    @property
    def attrs(self) -> dict[str, Any]:
        """The CF attributes of the values that `compute` returns."""
        attrs: dict[str, Any] = {"units": self.units, "long_name": self.long_name}
        if self.labels:
            attrs["flag_values"] = np.arange(len(self.labels), dtype=self.dtype)
            attrs["flag_meanings"] = " ".join(self.labels)
        return attrs


_SHELL: dict[str, Any] = {"neighbours": 12}  # nearly always reaches past 3.7 Å
_BONDED: dict[str, Any] = _SHELL | {"hydrogens": True}


def _voronoi(column: str, units: str, name: str, dtype: type = np.float64) -> Descriptor:
    return Descriptor(voronoi.voronoi_cells, units, f"Voronoi {name}", column=column, dtype=dtype, periodic=True)


def _count(function: Callable[..., Any], column: int | str, name: str, needs: dict[str, Any]) -> Descriptor:
    return Descriptor(function, "1", name, column=column, dtype=np.int64, **needs)


CATALOGUE: dict[str, Descriptor] = {
    "voro_volume": _voronoi("volume", "Å^3", "volume"),
    "voro_area": _voronoi("area", "Å^2", "surface area"),
    "voro_rho": _voronoi("rho", "Å^-3", "number density"),
    "voro_eta": _voronoi("eta", "1", "asphericity"),
    **{f"voro_{part}": _voronoi(part, "1", part, np.int64) for part in ("faces", "edges", "vertices")},
    "q": Descriptor(shell.tetrahedral_order, "1", "orientational tetrahedral order", neighbours=4),
    "sk": Descriptor(shell.translational_order, "1", "translational tetrahedral order", neighbours=4),
    "lsi": Descriptor(shell.local_structure, "Å^2", "local structure index", column="index", **_SHELL),
    "lsi_n": _count(shell.local_structure, "count", f"neighbours within {shell.LSI_CUTOFF} Å", _SHELL),
    **{
        f"d{k}": Descriptor(shell.nth_distance, "Å", f"distance to neighbour {k}", (k,), neighbours=k)
        for k in range(1, 18)
    },
    **{
        f"ooo_{pair}": Descriptor(
            shell.angles, "degree", f"O-O-O angle, neighbours {pair[0]} and {pair[1]}", column=i, neighbours=4
        )
        for i, pair in enumerate(OOO_PAIRS)
    },
    **{
        f"oho_{i + 1}": Descriptor(
            bonds.bridge_angles, "degree", f"O-H-O angle with neighbour {i + 1}", column=i, hydrogens=True, neighbours=6
        )
        for i in range(6)
    },
    "n_donated": _count(bonds.bond_counts, 0, "hydrogen bonds donated", _BONDED),
    "n_accepted": _count(bonds.bond_counts, 1, "hydrogen bonds accepted", _BONDED),
    **{f"walk_local_{n}": _count(network.closed_walks, n, f"directed loops of {n} bonds", _BONDED) for n in LOOP_SIZES},
    **{f"ring_{n}": _count(rings.ring_counts, n, f"shortest-path rings of {n} members", _BONDED) for n in LOOP_SIZES},
    "zeta": Descriptor(bonds.zeta, "Å", "gap between bonded and non-bonded neighbours", **_BONDED),
    "psi": Descriptor(network.psi, "Å", "shortest distance to a molecule four bonds away", **_BONDED),
    "ntc": Descriptor(shell.communicability, "1", "node total communicability", **_SHELL),
    **{
        f"q{degree}{bar}_k{k}": Descriptor(
            function, "1", f"{name} q{degree}, {k} neighbours", (degree, k), neighbours=k
        )
        for degree, k in ((3, 4), (4, 12), (6, 12))
        for bar, function, name in (
            ("", harmonics.steinhardt, "Steinhardt"),
            ("bar", harmonics.averaged_steinhardt, "averaged Steinhardt"),
        )
    },
    "chill_plus": Descriptor(
        harmonics.chill_plus,
        "1",
        "CHILL+ class",
        column="label",
        dtype=np.int8,
        labels=harmonics.CHILL_LABELS,
        **_SHELL,
    ),
    "chill_staggered": _count(harmonics.chill_plus, "staggered", "CHILL+ staggered contacts", _SHELL),
    "chill_eclipsed": _count(harmonics.chill_plus, "eclipsed", "CHILL+ eclipsed contacts", _SHELL),
}


def resolve(names: Iterable[str] | None, hydrogens: bool, periodic: bool = True) -> tuple[str, ...]:
    """Check names, or a string of them with commas between, against what the input has. None means all it allows."""
    if names is None:
        return tuple(n for n, e in CATALOGUE.items() if (hydrogens or not e.hydrogens) and (periodic or not e.periodic))
    if isinstance(names, str):
        names = filter(None, map(str.strip, names.split(",")))
    names = tuple(dict.fromkeys(names))
    if not names:
        raise InputError("The list of descriptors is empty. Name some, such as q,lsi, or leave it out to get all.")
    for name in names:
        if name not in CATALOGUE:
            raise InputError(f"There is no descriptor '{name}'. {_hint(name)}")
        if CATALOGUE[name].hydrogens and not hydrogens:
            raise InputError(f"The descriptor '{name}' needs hydrogens, and this water has none. Leave it out.")
        if CATALOGUE[name].periodic and not periodic:
            raise InputError(f"The descriptor '{name}' needs a periodic cell, and a cluster has none. Leave it out.")
    return names


def _hint(name: str) -> str:
    if (local := name.replace("walk_", "walk_local_")) in CATALOGUE:
        return f"Walks around the box depend on its size and are not offered. Did you mean '{local}'?"
    return f"Did you mean '{name.lower()}'?" if name.lower() in CATALOGUE else suggestion(name.lower(), CATALOGUE)
