"""A deep model as a `Potential`: any atom order, any cell or none, with a neighbour list that it keeps up itself."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Scalar

from waterorder.core.cell import volume, widths
from waterorder.core.compiling import renewed
from waterorder.core.errors import InputError
from waterorder.core.machine_code import available
from waterorder.potentials.contract import Cell, Field, Positions, Potential, Status
from waterorder.potentials.deep.expansion import closest
from waterorder.potentials.deep.forces import evaluate
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.deep.tabulating import Kernel, single_precision
from waterorder.potentials.description import Precision
from waterorder.potentials.search import Neighbours, Search, inverse, wrap

SKIN = 0.6  # Å
# In single precision the list may at worst miss a pair in this last share of the switching range, where s(r) has fallen
# to 3e-4 of 1/r. That takes the two fastest atoms meeting head on.
_SLACK = 0.03
_CHUNKS = {"cpu": 128}  # centres at a time, which keeps the work in cache. On a GPU it only bounds the memory.
_HEADROOM = 1.12  # of the buffers over what one configuration needs
_SHRINKAGE = 0.97  # of the cell, before the grid must change

_SYMBOLS = (
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr Nb "
    "Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au "
    "Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu"
)
ELEMENTS = dict(enumerate(_SYMBOLS.split(), start=1))


class Listing(NamedTuple):
    """The carry: a neighbour list and the configuration that it was made for."""

    neighbours: Neighbours
    positions: Positions
    cell: Array
    complete: Scalar


class DeepPotential(Potential):
    model: Kernel
    order: Int[Array, " atom"]  # sorts the atoms by type
    offset: Scalar  # eV
    search: Search = eqx.field(static=True)

    def start(self, positions: Positions, cell: Cell) -> Listing:
        """An incomplete list, so that the first call makes its own."""
        atoms, types = len(self.order), len(self.search.counts)
        codes = tuple(jnp.zeros((atoms, slots), jnp.int32) for slots in self.search.slots)
        neighbours = Neighbours(jnp.zeros((atoms, 3)), codes, *jnp.zeros((2, types), jnp.int32))
        return Listing(neighbours, jnp.zeros((atoms, 3)), jnp.eye(3), jnp.zeros((), bool))

    def __call__(self, positions: Positions, cell: Cell, carry: Listing, *, virial: bool = False) -> Field:
        search, positions = self.search, jnp.asarray(positions)[self.order]
        form, is_tabulated = self.model.form, not isinstance(self.model, DeepModel)
        margin = SKIN + is_tabulated * _SLACK * (form.cutoff - form.smooth_from)
        is_stale = ~carry.complete | ~(_closing(carry, positions, cell, search) < margin)
        listing = renewed(carry, is_stale, lambda: _list(search, positions, cell))
        box = listing.cell if cell is None else cell
        wrapped, chunk = wrap(positions, box, listing.neighbours.wraps), _CHUNKS.get(jax.default_backend(), 2048)
        with jax.default_matmul_precision("highest"):
            sites, strain = evaluate(self.model, search, wrapped, box, listing.neighbours.codes, chunk)
        energy = sites.energies.astype(jnp.float64).sum() + self.offset
        forces = jnp.zeros_like(positions).at[self.order].set(sites.forces.astype(jnp.float64))
        limits = np.repeat(closest(form.elements), search.counts, axis=0) * is_tabulated
        faults = {
            Status.NOT_FINITE: ~jnp.isfinite(energy + forces.sum() + positions.sum()),
            Status.OVERFLOW: ~listing.complete & jnp.isfinite(positions.sum()),
            Status.TOO_MANY_NEIGHBOURS: (sites.neighbours > np.array(form.sel)).any(),
            Status.OVERLAP: (sites.nearest < limits**2).any(),
        }
        status = sum(jnp.where(fault, jnp.int32(flag), 0) for flag, fault in faults.items())
        return Field(energy, forces, listing, jnp.int32(status), strain.astype(jnp.float64) if virial else None)

    def enlarged(self, positions: np.ndarray, cell: np.ndarray | None) -> "DeepPotential":
        old = self.search
        search, _ = _fitted(old.counts, old.radius, np.asarray(positions)[np.asarray(self.order)], cell, _SHRINKAGE**3)
        slots = np.maximum(search.slots, 1.15 * np.array(old.slots))
        room = np.maximum(search.room, 1.15 * np.array(old.room))
        return dataclasses.replace(self, search=search.sized(slots, room))


def build(
    model: DeepModel, numbers: Any, positions: np.ndarray, cell: np.ndarray | None, precision: Precision = "single"
) -> DeepPotential:
    """Fit a model to one system, whose atoms are given by atomic number.

    Double precision runs the networks on every pair. Single precision uses their expansion wherever that holds.
    """
    form = model.form
    types = types_of([ELEMENTS.get(int(number), str(number)) for number in numbers], form.elements)
    order = np.argsort(types, kind="stable")
    counts = tuple(np.bincount(types, minlength=len(form.elements)).tolist())
    if not np.isfinite(positions).all():
        raise InputError("A position is not a finite number.")
    search, nearest = _fitted(counts, form.cutoff + SKIN, np.asarray(positions)[order], cell, _SHRINKAGE)
    with jax.enable_x64():
        kernel = single_precision(model, nearest, available()) if precision == "single" else jax.device_put(model)
        return DeepPotential(kernel, jnp.asarray(order), jnp.asarray(np.dot(counts, model.offsets)), search)


def types_of(symbols: Sequence[str], elements: Sequence[str]) -> np.ndarray:
    if unknown := sorted(set(symbols) - set(elements)):
        raise InputError(f"The model knows {', '.join(elements)}, but the atoms include {', '.join(unknown)}.")
    return np.array([elements.index(symbol) for symbol in symbols])


def enclosure(positions: Any, least: Any, radius: float) -> Any:
    """The edges of a box in which a cluster cannot reach its images."""
    return (positions.max(axis=0) - positions.min(axis=0) + 1.01 * radius).clip(least)


def _list(search: Search, positions: Array, cell: Cell) -> Listing:
    if cell is None:
        cell = jnp.diag(enclosure(positions, search.radius * np.array(search.bins), search.radius))
    neighbours = search.find(positions, cell)
    return Listing(neighbours, positions, cell, search.holds(neighbours) & search.covers(cell))


def _closing(listing: Listing, positions: Array, cell: Cell, search: Search) -> Array:
    """How much nearer an unlisted pair can have come, by motion or by a change of cell."""
    deformation = jnp.eye(3) if cell is None else inverse(listing.cell) @ cell
    moved = jnp.sqrt(jnp.sum((positions - listing.positions @ deformation) ** 2, axis=1).max())
    return 2 * moved + jnp.linalg.norm(deformation - jnp.eye(3)) * search.radius


def _fitted(
    counts: tuple[int, ...], radius: float, positions: np.ndarray, cell: np.ndarray | None, shrinkage: float
) -> tuple[Search, np.ndarray]:
    """A search with room for this configuration, and the shortest distance between each two types."""
    box = np.diag(enclosure(positions, radius, radius)) if cell is None else np.asarray(cell)
    search = Search.plan(counts, radius, shrinkage * widths(box), volume(box))
    inside = positions @ np.linalg.inv(box) % 1 @ box
    search, found, nearest = search.survey(inside, box, np.ones(len(positions), bool))
    return search.sized(_HEADROOM * found.most, np.maximum(1.3 * found.crowd, search.room)), nearest
