"""Hydrogen bonds, and the descriptors that look at one pair of molecules at a time."""

from typing import NamedTuple

import numpy as np

from waterorder.core.errors import InputError
from waterorder.core.loops import helper, kernel
from waterorder.descriptors.frame import Frame
from waterorder.neighbours import Nearest

BOND_LENGTH = 3.5  # Å, from oxygen to oxygen
BOND_COSINE = 3**0.5 / 2  # 30° between O-H and O-O, at the donor (Luzar and Chandler)
MOST_BONDS = 16  # per molecule. It keeps the count of 12-step walks, at most 16^12, inside 64 bits.


class Bonds(NamedTuple):
    """Which of each molecule's nearest oxygens it is bonded to, as masks over (molecule, neighbour)."""

    found: Nearest
    donated: np.ndarray
    accepted: np.ndarray
    counts: np.ndarray  # (3, molecule): neighbours that it donates to, accepts from, and either


def hydrogen_bonds(frame: Frame) -> Bonds:
    found = frame.past(BOND_LENGTH)
    donated, accepted = np.zeros((2, *found.index.shape), bool)
    bonds = Bonds(found, donated, accepted, np.zeros((3, len(found.index)), np.int64))
    _find_bonds(*found, frame.arms, *bonds[1:])
    if bonds.counts.max() > MOST_BONDS:
        raise InputError(
            f"Molecule {bonds.counts[2].argmax()} has {bonds.counts.max()} hydrogen bonds, which is impossible in "
            f"water (the limit is {MOST_BONDS}). Check the cell, and that lengths are in Å."
        )
    return bonds


def bond_counts(frame: Frame) -> np.ndarray:
    """The numbers of bonds donated and accepted."""
    return frame.once(hydrogen_bonds).counts[:2].T


def zeta(frame: Frame) -> np.ndarray:
    """The distance to the nearest molecule not bonded, minus that to the farthest one bonded (Russo and Tanaka)."""
    found, donated, accepted, counts = frame.once(hydrogen_bonds)
    bonded, rows = donated | accepted, np.arange(len(donated))
    nearest_free = found.distance[rows, bonded.argmin(axis=1)]
    farthest_bonded = found.distance[rows, -1 - bonded[:, ::-1].argmax(axis=1)]
    return np.where(counts[2] > 0, nearest_free - farthest_bonded, np.nan)


def bridge_angles(frame: Frame) -> np.ndarray:
    """O-H···O angles with the six nearest molecules, in degrees, at the pair's hydrogen nearest the other oxygen."""
    found, products = frame.at_least(6), np.full((2, 6, len(frame.oxygens)), np.nan)
    _bridge_products(found.index, found.vector, frame.arms, products)
    return np.degrees(np.arctan2(*products)).T


@helper
def _points_along(arms: np.ndarray, i: int, x: float, y: float, z: float, length: float) -> bool:
    along = False
    for h in range(arms.shape[1]):
        ax, ay, az = arms[i, h, 0], arms[i, h, 1], arms[i, h, 2]
        along |= ax * x + ay * y + az * z > BOND_COSINE * length * np.sqrt(ax * ax + ay * ay + az * az)
    return along


@kernel
def _find_bonds(
    index: np.ndarray,
    vector: np.ndarray,
    distance: np.ndarray,
    arms: np.ndarray,
    donated: np.ndarray,
    accepted: np.ndarray,
    counts: np.ndarray,
) -> None:
    for i in range(len(index)):
        for k in range(index.shape[1]):
            if not distance[i, k] < BOND_LENGTH:
                break
            x, y, z = vector[i, k, 0], vector[i, k, 1], vector[i, k, 2]
            donated[i, k] = _points_along(arms, i, x, y, z, distance[i, k])
            accepted[i, k] = _points_along(arms, index[i, k], -x, -y, -z, distance[i, k])
            counts[0, i] += donated[i, k]
            counts[1, i] += accepted[i, k]
            counts[2, i] += donated[i, k] | accepted[i, k]


@kernel
def _bridge_products(index: np.ndarray, vector: np.ndarray, arms: np.ndarray, products: np.ndarray) -> None:
    for i in range(len(index)):
        for k in range(products.shape[1]):
            if index[i, k] < 0:
                break
            closest = np.inf
            for h in range(2 * arms.shape[1]):
                owner, sign = (index[i, k], -1.0) if h & 1 else (i, 1.0)
                # From the hydrogen: a to its own oxygen, b to the other.
                ax, ay, az = -arms[owner, h >> 1, 0], -arms[owner, h >> 1, 1], -arms[owner, h >> 1, 2]
                bx, by, bz = ax + sign * vector[i, k, 0], ay + sign * vector[i, k, 1], az + sign * vector[i, k, 2]
                if bx * bx + by * by + bz * bz < closest:
                    closest = bx * bx + by * by + bz * bz
                    cx, cy, cz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
                    products[0, k, i] = np.sqrt(cx * cx + cy * cy + cz * cz)
                    products[1, k, i] = ax * bx + ay * by + az * bz
