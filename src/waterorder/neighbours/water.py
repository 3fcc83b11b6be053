"""Which atoms of a frame are water, and whether their distances are possible.

A molecule is an oxygen that is the nearest oxygen of exactly two hydrogens within 1.25 Å. In a frame without any
hydrogen, as with the one-site model mW, it is any oxygen that is not bonded to another element.
"""

from typing import NamedTuple

import numpy as np

from waterorder.core.bonding import in_file_order, made_whole
from waterorder.core.cell import inverse
from waterorder.core.errors import InputError
from waterorder.neighbours import nearest, within
from waterorder.neighbours.clashes import may_clash

BOND = 1.25  # Å, the longest O-H bond
SITE = 1.0  # Å: virtual sites lie nearer to their oxygen than this (the six-site model's lone pairs, at 0.89)
SOLUTE_RANGE = 4.0  # Å
_COVALENT = 1.8  # Å: an oxygen nearer than this to another element is bonded to it
_USUAL_BOND = (0.85, 1.15)  # Å, limits of the median
_FEW_HYDROGENS = 12  # so few bonds may well be stretched together
_USUAL_CONTACT = (2.2, 3.5)  # Å, limits of the median distance to the nearest oxygen
_CLOSEST = {"O-H": 0.55, "O-O": 1.9, "other": 1.0}  # Å

_CLOSE_PACKED = 1.3  # the eighth neighbour over the nearest: 1.2 in a simple liquid, and 1.4 or more in water

_CHECK = "Check the `cell` and its orientation, and the elements (`types`). Check that any `topology` is this run's."


class ScaleError(InputError):
    """Lengths are `ratio` times those of water. Whoever knows the unit that was assumed can name the right one."""

    def __init__(self, message: str, ratio: float = 0.0) -> None:
        super().__init__(message)
        self.ratio = ratio


class Water(NamedTuple):
    atoms: np.ndarray  # (molecule, 3) places of O, H, H in the frame; (molecule, 1) for a one-site model
    positions: np.ndarray  # (molecule, 3 or 1, 3), each molecule whole
    sites: np.ndarray  # places of the water's virtual sites
    others: np.ndarray  # places of all remaining atoms
    next_to_other: np.ndarray  # per molecule: one of `others` is within SOLUTE_RANGE
    hydrogen_counts: np.ndarray  # how many oxygens hold 0, 1, 2, ... hydrogens


class Bonded(NamedTuple):
    atoms: np.ndarray  # (molecule, 3) places of O, H, H
    positions: np.ndarray  # (molecule, 3, 3), each molecule whole
    counts: np.ndarray  # per oxygen: how many hydrogens it holds
    reach: np.ndarray  # per hydrogen: the distance to its nearest oxygen
    bonds: np.ndarray  # (molecule, 2) lengths


def find_water(positions: np.ndarray, numbers: np.ndarray, cell: np.ndarray | None) -> Water:
    """Find the molecules among atoms with these atomic numbers (0 for no element). Refuse impossible geometry."""
    oxygens, hydrogens = np.flatnonzero(numbers == 8), np.flatnonzero(numbers == 1)
    if not len(oxygens):
        raise InputError("no atom is an oxygen. Say which are with `types`, as in `types=1=O,2=H`.")
    if len(hydrogens):
        atoms, whole, counts = _molecules(positions, oxygens, hydrogens, cell)
    else:
        if len(heavy := np.flatnonzero((numbers != 8) & (numbers != 0))):
            gap = nearest(positions[oxygens], cell, 1, positions[heavy]).distance[:, 0]
            oxygens = oxygens[(gap > _COVALENT) | (gap < SITE)]
            if not len(oxygens):
                raise InputError(f"no water was found: there is no hydrogen, and every oxygen is bonded. {_CHECK}")
        atoms, whole, counts = oxygens[:, None], positions[oxygens, None], np.zeros(0, int)
    _check_contacts(whole, cell)

    left = np.ones(len(numbers), bool)
    left[atoms] = False
    rest = np.flatnonzero(left)
    next_to_other, is_site = np.zeros(len(atoms), bool), np.zeros(len(rest), bool)
    if len(rest):
        gap, near, beside = _gaps(positions, rest, atoms[:, 0], cell)
        is_site = _sites(numbers[rest], gap, len(atoms))
        next_to_other[beside[~is_site[near]]] = True
    return Water(atoms, whole, rest[is_site], rest[~is_site], next_to_other, counts)


def bonded_molecules(
    positions: np.ndarray, oxygens: np.ndarray, hydrogens: np.ndarray, cell: np.ndarray | None, longest: float = BOND
) -> Bonded:
    """Give each hydrogen to its nearest oxygen, if that is no farther than `longest`. It judges nothing."""
    if len(hydrogens) == 2 * len(oxygens):
        atoms = in_file_order(oxygens, hydrogens)
        if (whole := made_whole(positions, atoms, cell)) is not None:
            arms = whole[:, 1:] - whole[:, :1]
            lengths = np.sqrt(np.einsum("ijk,ijk->ij", arms, arms))
            return Bonded(atoms, whole, np.full(len(oxygens), 2), lengths.ravel(), lengths)
    owner, vector, length = (column[:, 0] for column in nearest(positions[hydrogens], cell, 1, positions[oxygens]))
    bonded = np.flatnonzero(length <= longest)
    counts = np.bincount(owner[bonded], minlength=len(oxygens))
    bonded = bonded[counts[owner[bonded]] == 2]
    bonds = bonded[np.argsort(owner[bonded], kind="stable")].reshape(-1, 2)
    atoms = np.column_stack([oxygens[counts == 2], hydrogens[bonds]])
    whole = positions[atoms]
    joined = whole[:, :1] - vector[bonds]
    whole[:, 1:] = np.where(abs(joined - whole[:, 1:]) > 1e-6, joined, whole[:, 1:])  # uncut ones keep their digits
    return Bonded(atoms, whole, counts, length, length[bonds])


def _molecules(
    positions: np.ndarray, oxygens: np.ndarray, hydrogens: np.ndarray, cell: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    atoms, whole, counts, length, bonds = bonded_molecules(positions, oxygens, hydrogens, cell)
    longest = _USUAL_BOND[1] if len(hydrogens) > _FEW_HYDROGENS else BOND
    if not len(bonds) or not _USUAL_BOND[0] < _median(bonds) <= longest or counts.max() > 4:
        raise _why_no_water(len(oxygens), length)
    if length.min() < _CLOSEST["O-H"]:
        raise InputError(f"a hydrogen is only {length.min():.2f} Å from an oxygen, an impossible contact. {_CHECK}")
    if np.any(counts != 2):  # of two molecules on top of each other, neither counts as water
        closest = nearest(positions[oxygens[counts != 2]], cell, 2, positions[oxygens]).distance[:, 1].min()
        if closest < _CLOSEST["other"]:
            raise InputError(f"two oxygens are only {closest:.2f} Å apart, an impossible contact. {_CHECK}")
    _check_strays(positions, hydrogens[length > 1.6], len(oxygens) + len(hydrogens) == len(positions), cell)
    return atoms, whole, np.bincount(counts)


def _median(values: np.ndarray) -> float:
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])


def _why_no_water(oxygens: int, lengths: np.ndarray) -> InputError:
    if not _USUAL_BOND[0] < (typical := _median(lengths)) < _USUAL_BOND[1]:
        cause = f"no water was found: a typical hydrogen is {typical:.3g} Å from its nearest oxygen, not about 1 Å."
        return ScaleError(f"{cause} {_CHECK}", typical / 0.97)
    if oxygens > 1.5 * len(lengths):
        return InputError(f"no water was found among {oxygens} O and {len(lengths)} H. Are O and H swapped in `types`?")
    return InputError(f"the {oxygens} O and {len(lengths)} H do not form water molecules. {_CHECK}")


def _check_strays(positions: np.ndarray, unbound: np.ndarray, only_o_and_h: bool, cell: np.ndarray | None) -> None:
    """A wrong cell tears apart the molecules that the boundary cuts, and leaves their hydrogens far from any atom."""
    if not len(unbound):
        return
    distance = nearest(positions[unbound], cell, 2, positions).distance[:, 1]
    # Among only O and H, one so far from any oxygen must belong to H2. Otherwise it may sit on a metal.
    if strays := np.count_nonzero(distance > (1.1 if only_o_and_h else 2.4)):
        raise InputError(
            f"{strays} hydrogen{' is' if strays == 1 else 's are'} bonded to nothing, as happens when the cell is "
            f"wrong and molecules at its boundary are torn apart. {_CHECK}"
        )


def _check_contacts(molecules: np.ndarray, cell: np.ndarray | None) -> None:
    if cell is None and len(molecules) == 1:
        return
    if molecules.shape[1] > 1 and not may_clash(molecules[:, 0], cell, _CLOSEST["O-O"]):
        return
    distance = nearest(molecules[:, 0], cell, 1).distance[:, 0]
    typical = _median(distance)
    # Bonds to hydrogen already vouch for the scale, so that a vapour passes.
    if molecules.shape[1] == 1 and not _USUAL_CONTACT[0] < typical < _USUAL_CONTACT[1]:
        beads = "If these are coarse-grained beads, each of several molecules, they have no local order of water. "
        packed = _median(nearest(molecules[:, 0], cell, 8).distance[:, -1]) < _CLOSE_PACKED * typical
        raise ScaleError(
            f"there is no hydrogen, and a typical oxygen is {typical:.3g} Å from its nearest neighbour, where water "
            f"has about 2.7 Å. {beads * (typical > _USUAL_CONTACT[1])}{_CHECK}",
            0.0 if packed else typical / 2.7,
        )
    if distance.min() < _CLOSEST["O-O"]:
        raise InputError(f"two water oxygens are only {distance.min():.2f} Å apart, an impossible contact. {_CHECK}")


def _gaps(
    positions: np.ndarray, rest: np.ndarray, oxygens: np.ndarray, cell: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each of the `rest` to the nearest oxygen within SOLUTE_RANGE, and the places in both of such pairs.

    A virtual site follows its own oxygen. It needs no search, and is in no pair.
    """
    owners = oxygens[np.searchsorted(oxygens, rest) - 1]
    vectors = np.take(positions, rest, axis=0) - np.take(positions, owners, axis=0)
    if cell is not None:
        vectors -= np.rint(vectors @ inverse(cell)) @ cell
    gap = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if not len(far := np.flatnonzero(gap > _CLOSEST["O-O"] / 2)):
        return gap, far, far
    pairs, gap[far] = within(positions[rest[far]], cell, SOLUTE_RANGE, positions[oxygens]), np.inf
    np.minimum.at(gap, far[pairs.centre], pairs.distance)
    return gap, far[pairs.centre], pairs.index


def _sites(numbers: np.ndarray, gap: np.ndarray, molecules: int) -> np.ndarray:
    """Which atoms, `gap` from the nearest water oxygen, are virtual sites.

    Programs guess elements for such sites, so an element counts too if each molecule has it at an impossible distance.
    """
    is_site = (gap < SITE) & (numbers == 0)
    for number in np.unique(numbers[(gap < SITE) & (numbers != 0)]):
        close = (gap < SITE) & (numbers == number)
        if np.count_nonzero(close) >= molecules:
            is_site |= close
    closest = gap[~is_site & (numbers != 0)].min(initial=np.inf)
    if closest < _CLOSEST["other"]:
        raise InputError(f"an atom is only {closest:.2f} Å from a water oxygen, an impossible contact. {_CHECK}")
    return is_site


def composition(water: Water, numbers: np.ndarray) -> str:
    """The atoms that are not water, in words: "4 Na, 4 Cl, 2 O, 4 H (1 OH, 1 H3O)"."""
    from ase.data import chemical_symbols

    counts = np.bincount(numbers[water.others])
    names = ["of no known element", *chemical_symbols[1:]]
    text = ", ".join(f"{counts[number]} {names[number]}" for number in np.flatnonzero(counts)[::-1])
    groups = {1: "OH", 3: "H3O", 4: "H4O"}
    held = [f"{count} {groups[n]}" for n, count in enumerate(water.hydrogen_counts) if count and n in groups]
    return f"{text} (among them {' and '.join(held)})" if held else text
