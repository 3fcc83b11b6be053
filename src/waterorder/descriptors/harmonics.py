"""Bond-orientational order: Steinhardt's parameters, their Lechner-Dellago averages, and CHILL+."""

import math
from functools import cache

import numpy as np

from waterorder.core.loops import kernel
from waterorder.descriptors.frame import Frame
from waterorder.descriptors.shell import CONTACT

CHILL_LABELS = ("other", "hexagonal", "cubic", "interfacial_ice", "hydrate", "interfacial_hydrate")  # as in OVITO


def steinhardt(frame: Frame, degree: int, count: int) -> np.ndarray:
    """q_l of degree l over the `count` nearest oxygens."""
    return _norm(frame.once(_nearest_moments, degree, count)) / count


def averaged_steinhardt(frame: Frame, degree: int, count: int) -> np.ndarray:
    """q_l from the mean q_lm of a molecule and its `count` nearest oxygens (Lechner and Dellago)."""
    moments = frame.once(_nearest_moments, degree, count)
    summed = moments.copy()
    _add_neighbours(moments, frame.at_least(count).index, count, summed)
    return _norm(summed) / (count * (count + 1))


def chill_plus(frame: Frame) -> dict[str, np.ndarray]:
    """The numbers of staggered and eclipsed contacts, and the index in CHILL_LABELS (Nguyen and Molinero)."""
    found = frame.past(CONTACT)
    contacts = (found.distance < CONTACT).sum(axis=1)
    moments = _moments(frame, 3, contacts)
    staggered, eclipsed = np.zeros((2, len(contacts)), np.int64)
    _count_contacts(moments, _norm(moments), found.index, contacts, staggered, eclipsed)
    label = np.where(contacts == 4, _chill_table()[np.minimum(staggered, 4), np.minimum(eclipsed, 4)], 0)
    return {"label": label, "staggered": staggered, "eclipsed": eclipsed}


@cache
def _chill_table() -> np.ndarray:
    """The label of a molecule with four contacts, by its numbers of staggered and eclipsed ones."""
    table, code = np.zeros((5, 5), np.int8), CHILL_LABELS.index
    table[2] = table[3, 0] = code("interfacial_ice")
    table[3, 1], table[4, 0] = code("hexagonal"), code("cubic")
    table[:, 3], table[:, 4] = code("interfacial_hydrate"), code("hydrate")
    return table


def _norm(moments: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("im,im->i", moments, moments))


def _nearest_moments(frame: Frame, degree: int, count: int) -> np.ndarray:
    return _moments(frame, degree, np.full(len(frame.oxygens), count))


def _moments(frame: Frame, degree: int, counts: np.ndarray) -> np.ndarray:
    """Real spherical harmonics (molecule, 2l + 2) summed over the nearest oxygens. One direction has norm 1."""
    found, moments = frame.at_least(max(counts.max(), 1)), np.zeros((len(counts), 2 * degree + 2))
    _sum_harmonics(found.vector, found.distance, counts, _legendre(degree), moments)
    return moments


@cache
def _legendre(degree: int) -> np.ndarray:
    """Row m holds the m-th derivative of the Legendre polynomial, Schmidt-normalised, by rising power of z."""
    plain = np.zeros(degree + 1)
    for k in range(degree // 2 + 1):
        plain[degree - 2 * k] = (-1) ** k * math.comb(degree, k) * math.comb(2 * degree - 2 * k, degree) / 2**degree
    table = np.zeros((degree + 1, degree + 1))
    for m in range(degree + 1):
        table[m, : len(plain)] = plain * math.sqrt((2 if m else 1) / math.perm(degree + m, 2 * m))
        plain = plain[1:] * np.arange(1, len(plain))
    return table


@kernel
def _sum_harmonics(
    vector: np.ndarray, distance: np.ndarray, counts: np.ndarray, legendre: np.ndarray, moments: np.ndarray
) -> None:
    orders = len(legendre)
    for i in range(len(counts)):
        for k in range(counts[i]):
            scale = 1 / distance[i, k]
            x, y, z = vector[i, k, 0] * scale, vector[i, k, 1] * scale, vector[i, k, 2] * scale
            real, imaginary = 1.0, 0.0  # (x + iy)^m
            for m in range(orders):
                polynomial = 0.0
                for power in range(orders - m - 1, -1, -1):
                    polynomial = polynomial * z + legendre[m, power]
                moments[i, 2 * m] += polynomial * real
                moments[i, 2 * m + 1] += polynomial * imaginary
                real, imaginary = real * x - imaginary * y, real * y + imaginary * x


@kernel
def _add_neighbours(moments: np.ndarray, index: np.ndarray, count: int, summed: np.ndarray) -> None:
    for i in range(len(moments)):
        for k in range(count):
            for m in range(moments.shape[1]):
                summed[i, m] += moments[index[i, k], m]  # a missing neighbour has made the sum NaN already


@kernel
def _count_contacts(
    moments: np.ndarray,
    norms: np.ndarray,
    index: np.ndarray,
    contacts: np.ndarray,
    staggered: np.ndarray,
    eclipsed: np.ndarray,
) -> None:
    for i in range(len(moments)):
        for k in range(contacts[i]):
            j = index[i, k]
            if min(norms[i], norms[j]) < 1e-9:  # at a centre of symmetry q_3m is rounding noise, with no direction
                continue
            correlation = 0.0
            for m in range(moments.shape[1]):
                correlation += moments[i, m] * moments[j, m]
            correlation /= norms[i] * norms[j]
            staggered[i] += correlation <= -0.8
            eclipsed[i] += -0.35 <= correlation <= 0.25
