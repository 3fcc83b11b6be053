"""Repulsion and dispersion. In a box, Ewald's method sums the inverse powers over all images."""

from typing import Any, NamedTuple

from waterorder.core.lanes import exp, where
from waterorder.potentials.ewald_split import Powers, Split

# Among a molecule's sites: H, H, M, and then O unless that is M.
OXYGENS, HYDROGENS, ATOMS = (-1,), (0, 1), (0, 1, -1)


def lennard_jones(sigma: float, epsilon: float) -> Powers:
    return (4 * epsilon * sigma**12, 12), (-4 * epsilon * sigma**6, 6)


class VanDerWaals(NamedTuple):
    """φ(r) = A exp(-b r) + Σ c r⁻ⁿ, in eV, between any two of the `sites` that are in different molecules."""

    powers: Powers
    sites: tuple[int, ...] = OXYGENS
    amplitude: float = 0.0
    decay: float = 0.0

    def listed(self, squared: Any, inverse: Any, same: Any, split: Split | None) -> tuple[Any, Any]:
        """φ and -1/r dφ/dr, less their smooth parts. Within a molecule, `inverse` is zero."""
        wall = where(same, 0, self.amplitude * exp(-self.decay * squared * inverse)) if self.amplitude else 0
        energy = wall + sum(c * inverse**n for c, n in self.powers)
        push = sum(n * c * inverse**n for c, n in self.powers) * inverse**2
        push = push + self.decay * wall * inverse if self.amplitude else push
        return (energy, push) if split is None else (split.rest(energy, squared, 0), split.rest(push, squared, 1))
