"""V4, the fourth strongest of a molecule's pair energies (Montes de Oca et al., J. Chem. Phys. 152, 244503)."""

import numpy as np

from waterorder.core import units
from waterorder.core.loops import kernel
from waterorder.neighbours import within
from waterorder.potentials.rigid_models import RIGID_MODELS, RigidModel

RANGE = 5.5  # Å, between oxygens
# Between molecules, q-TIP4P/F is TIP4P/2005.
PAIRWISE = RIGID_MODELS | {"qtip4pf": RIGID_MODELS["tip4p2005"]}


def fourth_pair_energy(molecules: np.ndarray, cell: np.ndarray | None, model: RigidModel) -> np.ndarray:
    """In eV, from Lennard-Jones and bare Coulomb terms. Molecules are whole, over (molecule, O H H, 3)."""
    pairs, atoms = within(molecules[:, 0], cell, RANGE), molecules - molecules[:, :1]
    charged = atoms.copy()
    charged[:, 0] = model.hydrogen_weight * atoms[:, 1:].mean(axis=1)
    charge = model.charge * np.array([-2, 1, 1])
    sigma = np.array([model.sigma, model.hydrogen_sigma, model.hydrogen_sigma])
    epsilon = units.KJ_PER_MOL * np.array([model.epsilon, model.hydrogen_epsilon, model.hydrogen_epsilon])
    terms = (
        units.HARTREE * units.BOHR * np.outer(charge, charge),
        (sigma[:, None] + sigma) / 2,
        np.outer(epsilon, epsilon),
    )
    energies = np.full((len(molecules), 4), np.inf)
    _lowest(pairs.centre, pairs.index, pairs.vector, atoms, charged, terms[0], terms[1], np.sqrt(terms[2]), energies)
    return np.where(np.isinf(energies[:, -1]), np.nan, energies[:, -1])


@kernel
def _lowest(
    centre: np.ndarray,
    other: np.ndarray,
    vector: np.ndarray,
    atoms: np.ndarray,
    charged: np.ndarray,
    coulomb: np.ndarray,
    sigma: np.ndarray,
    epsilon: np.ndarray,
    lowest: np.ndarray,
) -> None:
    """Keep each molecule's lowest pair energies, in rising order."""
    for pair in range(len(centre)):
        i, j, energy = centre[pair], other[pair], 0.0
        for a in range(3):
            for b in range(3):
                between_atoms = between_charges = 0.0
                for x in range(3):
                    between_atoms += (vector[pair, x] + atoms[j, b, x] - atoms[i, a, x]) ** 2
                    between_charges += (vector[pair, x] + charged[j, b, x] - charged[i, a, x]) ** 2
                sixth = (sigma[a, b] ** 2 / between_atoms) ** 3
                energy += coulomb[a, b] / np.sqrt(between_charges) + 4 * epsilon[a, b] * sixth * (sixth - 1)
        for place in range(lowest.shape[1]):
            lowest[i, place], energy = min(lowest[i, place], energy), max(lowest[i, place], energy)
