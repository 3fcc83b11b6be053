"""What two molecules do to each other, as terms for a sum over pairs.

The sites H, H and M bear charges, and M may bear a point dipole. A molecule's values are its three charges, unless
they are fixed, and then its dipole. `d` points from a site of the second molecule to one of the first.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from waterorder.core.lanes import rsqrt, where
from waterorder.potentials.electrostatics import Coulomb
from waterorder.potentials.ewald_split import Split
from waterorder.potentials.pairs import Molecule, Term
from waterorder.potentials.van_der_waals import VanDerWaals

M = 2
Sums = tuple[list[Any], list[Any], list[Any]]


def charge_field(coulomb: Coulomb) -> Term:
    """At M, from the charges."""

    def function(first: Molecule, second: Molecule, same: Any) -> Sums:
        at_first, at_second = [0] * 3, [0] * 3
        for a, b in ((M, 0), (M, 1), (M, M), (0, M), (1, M)):
            d, squared, inverse = _separation(first.sites[a], second.sites[b], same)
            k = coulomb.kernels(a, b, squared, inverse, range(1, 2))
            if a == M:
                at_first = [total + second.values[b] * k[1] * x for total, x in zip(at_first, d, strict=True)]
            if b == M:
                at_second = [total - first.values[a] * k[1] * x for total, x in zip(at_second, d, strict=True)]
        return at_first, at_second, []

    return Term(function, (3, 0))


def dipole_field(coulomb: Coulomb) -> Term:
    """At M, from the dipoles, for molecules that are given as M and its dipole alone."""

    def function(first: Molecule, second: Molecule, same: Any) -> Sums:
        d, squared, inverse = _separation(first.sites[0], second.sites[0], same)
        k = coulomb.kernels(M, M, squared, inverse, range(1, 3))

        def field(dipole: Sequence[Any]) -> list[Any]:
            along = k[2] * _dot(dipole, d)
            return [along * x - k[1] * mu for x, mu in zip(d, dipole, strict=True)]

        return field(second.values), field(first.values), []

    return Term(function, (3, 0))


class Forces(NamedTuple):
    """A molecule gains the forces on its sites, and the potential at its charges unless they are fixed. The totals are
    the energy and, if asked for, the virial."""

    coulomb: Coulomb
    constant: float  # Coulomb's
    charge: float | None  # of each hydrogen, if it is fixed; else the molecules have dipoles too
    van_der_waals: Sequence[tuple[VanDerWaals, Split | None]]
    virial: bool

    def term(self, sites: int) -> Term:
        return Term(self.function, (3 * sites + (0 if self.charge else 3), 10 if self.virial else 1))

    def function(self, first: Molecule, second: Molecule, same: Any) -> Sums:
        count = len(first.sites)
        on_first, on_second, totals = ([0] * self.term(count).sizes[n] for n in (0, 0, 1))
        for a, b in product(range(count), repeat=2):
            d, squared, inverse = _separation(first.sites[a], second.sites[b], same)
            parts = [
                (*term.listed(squared, inverse, same, split), None)
                for term, split in self.van_der_waals
                if {a, b} <= {site % count for site in term.sites}
            ]
            if max(a, b) <= M:
                k = self.coulomb.kernels(a, b, squared, inverse, range(2 if self.charge else 2 + (a == M) + (b == M)))
                *part, at_first, at_second = self._electric(first, second, a, b, d, k)
                parts.append(tuple(part))
                if not self.charge:
                    on_first[3 * count + a] += self.constant * at_first
                    on_second[3 * count + b] += self.constant * at_second
            if not parts:
                continue
            energies, pushes, sideways = zip(*parts, strict=True)
            totals[0], push = totals[0] + sum(energies), sum(pushes)
            for c in range(3):
                force = push * d[c] + sum(vector[c] for vector in sideways if vector)
                on_first[3 * a + c] += force
                on_second[3 * b + c] -= force
                for row in range(3 * self.virial):
                    totals[1 + 3 * row + c] += d[row] * force
        return on_first, on_second, totals

    def _electric(self, first: Molecule, second: Molecule, a: int, b: int, d: list[Any], k: dict[int, Any]) -> Any:
        """The energy, the force on the first site as a multiple of d and a remainder, and the potential at both sites.

        The energy is Σ g[n] K[n], and so the force is d Σ g[n] K[n+1] - Σ K[n] ∇g[n].
        """
        if self.charge:
            strength = self.constant * self.charge**2 * (-2) ** ((a == M) + (b == M))
            return strength * k[0], strength * k[1], None, None, None
        own, other = [self.constant * value for value in first.values], second.values
        g, at_first, at_second = [own[a] * other[b], 0, 0], other[b] * k[0], first.values[a] * k[0]
        own_along, other_along, of_own, of_other = _dot(own[3:], d), _dot(other[3:], d), 0, 0
        if b == M:
            g[1] += own[a] * other_along
            at_first, of_other = at_first + k[1] * other_along, -own[a] * k[1]
        if a == M:
            g[1] -= other[b] * own_along
            at_second, of_own = at_second - k[1] * own_along * (1 / self.constant), other[b] * k[1]
        if a == b == M:
            g[1], g[2] = g[1] + _dot(own[3:], other[3:]), -own_along * other_along
            of_own, of_other = of_own + k[2] * other_along, of_other + k[2] * own_along
        energy, push = (sum(g[n] * k[n + up] for n in range(len(k) - 1)) for up in (0, 1))
        dipoles = [(of_own, own)] * (a == M) + [(of_other, other)] * (b == M)
        remainder = [sum(factor * values[3 + c] for factor, values in dipoles) for c in range(3)]
        return energy, push, remainder, at_first, at_second


def _separation(first: Sequence[Any], second: Sequence[Any], same: Any) -> tuple[list[Any], Any, Any]:
    """d, its square, and its inverse length, which is zero within a molecule."""
    d = [a - b for a, b in zip(first, second, strict=True)]
    squared = _dot(d, d)
    return d, squared, where(same, 0, rsqrt(squared))


def _dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
