"""Descriptors of the distances and angles to the nearest oxygens."""

import numpy as np

from waterorder.core.loops import kernel
from waterorder.descriptors.frame import Frame

LSI_CUTOFF = 3.7  # Å
LD_THRESHOLD = 0.13  # Å²: a molecule whose inherent LSI is above this is low-density
CONTACT = 3.5  # Å: the first minimum of g_OO(r)


def nth_distance(frame: Frame, k: int) -> np.ndarray:
    """r_k, the distance to the k-th nearest oxygen."""
    return frame.at_least(k).distance[:, k - 1]


def angles(frame: Frame) -> np.ndarray:
    """The six angles between the four nearest oxygens, in degrees, in the order 12, 13, 14, 23, 24, 34."""
    return np.degrees(np.arctan2(*frame.once(_sines_and_cosines))).T


def tetrahedral_order(frame: Frame) -> np.ndarray:
    """q = 1 - 3/8 Σ (cos θ_jk + 1/3)² over the six angles (Errington and Debenedetti)."""
    return 1 - 3 / 8 * ((frame.once(_sines_and_cosines)[1] + 1 / 3) ** 2).sum(axis=0)


def translational_order(frame: Frame) -> np.ndarray:
    """S_k = 1 - 1/3 Σ (r_k - m)² / 4m² over the four nearest oxygens, whose mean distance is m (Chau and Hardwick)."""
    r = frame.nearest(4).distance.T.copy()
    return 1 - ((r / (r.sum(axis=0) / 4) - 1) ** 2).sum(axis=0) / 12


def local_structure(frame: Frame) -> dict[str, np.ndarray]:
    """The local structure index in Å² (Shiratani and Sasai), and the number n of neighbours inside its cutoff.

    It is the variance of the n gaps r_(k+1) - r_k, the last of which ends beyond the cutoff. NaN where n = 0.
    """
    return structure_index(frame.past(LSI_CUTOFF).distance, LSI_CUTOFF)


def structure_index(distances: np.ndarray, cutoff: float) -> dict[str, np.ndarray]:
    """The same from sorted distances over (molecule, neighbour). The index is NaN where none is beyond the cutoff."""
    index, count = np.empty(len(distances)), np.empty(len(distances), np.int64)
    _gap_variance(distances, cutoff, index, count)
    return {"index": index, "count": count}


def communicability(frame: Frame) -> np.ndarray:
    """Row sums of exp(B), where B joins oxygens in contact (node total communicability; Faccio et al.)."""
    found = frame.past(CONTACT)
    total, term, following = np.ones((3, len(frame.oxygens)))
    _exponential_series(found.index, (found.distance < CONTACT).sum(axis=1), total, term, following)
    return total


def _sines_and_cosines(frame: Frame) -> np.ndarray:
    found, result = frame.at_least(4), np.empty((2, 6, len(frame.oxygens)))
    _pair_products(found.vector, found.distance, result)
    return result


@kernel
def _pair_products(vector: np.ndarray, distance: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(vector)):
        pair = 0
        for j in range(3):
            for k in range(j + 1, 4):
                ax, ay, az = vector[i, j, 0], vector[i, j, 1], vector[i, j, 2]
                bx, by, bz = vector[i, k, 0], vector[i, k, 1], vector[i, k, 2]
                cx, cy, cz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
                scale = 1 / (distance[i, j] * distance[i, k])
                result[0, pair, i] = np.sqrt(cx * cx + cy * cy + cz * cz) * scale
                result[1, pair, i] = (ax * bx + ay * by + az * bz) * scale
                pair += 1


@kernel
def _gap_variance(distance: np.ndarray, cutoff: float, variance: np.ndarray, count: np.ndarray) -> None:
    for i in range(len(distance)):
        n = 0
        while n + 1 < distance.shape[1] and distance[i, n] < cutoff:
            n += 1
        mean, squares = (distance[i, n] - distance[i, 0]) / n, 0.0
        for k in range(n):
            deviation = distance[i, k + 1] - distance[i, k] - mean
            squares += deviation * deviation
        variance[i], count[i] = squares / n if n and distance[i, n] >= cutoff else np.nan, n


@kernel
def _exponential_series(
    index: np.ndarray, contacts: np.ndarray, total: np.ndarray, term: np.ndarray, following: np.ndarray
) -> None:
    # No term is negative, so the Taylor series loses nothing to cancellation.
    power, converged = 0, False
    while not converged:
        power, converged = power + 1, True
        for i in range(len(total)):
            value = 0.0
            for k in range(contacts[i]):
                value += term[index[i, k]]
            following[i] = value / power
            total[i] += following[i]
            converged &= following[i] < 1e-14 * total[i]
        term, following = following, term
