"""What real water has at about one bar, and where that is known."""

import numpy as np

from waterorder.observables.blocks import Variables, measured

# Ambient g_OO by X-rays (Skinner et al., J. Chem. Phys. 138, 074506), and g_OH and g_HH by neutrons and X-rays (Soper,
# ISRN Phys. Chem. 2013, 279463): height, its error and place in Å. Two errors are half the gap between those sources.
EXTREMA = {
    "g_oo_first_peak": (2.57, 0.05, 2.80),
    "g_oo_first_minimum": (0.84, 0.02, 3.47),
    "g_oo_second_peak": (1.12, 0.005, 4.51),
    "g_oh_first_peak": (1.04, 0.0, 1.86),
    "g_oh_second_peak": (1.48, 0.0, 3.27),
    "g_hh_first_peak": (1.34, 0.0, 2.43),
    "g_hh_second_peak": (1.17, 0.0, 3.84),
}
CURVE_DOUBT = 8.6  # %: the deviation of the two sources' g_OO from each other
AMBIENT = (290.0, 305.0)  # K, where those hold
ICE_DENSITY = 0.91672  # g/cm³ at melting (IAPWS 2006)
NEAR_MELTING = (263.0, 274.0)  # K
DENSITY_MAXIMUM = 277.13  # K
DIMER = (-0.218, 2.91)  # eV and Å: the well of the dimer by coupled-cluster theory, from the S22 set in ase.data
DENSITIES = {
    253.15: 0.99355,
    273.15: 0.99984,
    277.15: 0.99997,
    298.15: 0.99705,
    313.15: 0.99222,
    333.15: 0.98320,
    353.15: 0.97180,
    373.15: 0.95836,
}


def liquid_density(temperature: float) -> Variables:
    if not min(DENSITIES) <= temperature <= max(DENSITIES):
        return {}
    return measured(
        "density", np.polynomial.Polynomial.fit(list(DENSITIES), list(DENSITIES.values()), 5)(temperature), 0.0, "g/cm3"
    )


def ice_density(temperature: float) -> Variables:
    return measured("density", ICE_DENSITY, 0.0, "g/cm3") if NEAR_MELTING[0] <= temperature <= NEAR_MELTING[1] else {}


def liquid(temperature: float) -> Variables:
    """The peaks of g(r), and D by the fit of Holz et al. (Phys. Chem. Chem. Phys. 2, 4740)."""
    variables = Variables()
    if AMBIENT[0] <= temperature <= AMBIENT[1]:
        for name, (height, error, place) in EXTREMA.items():
            variables |= measured(name, height, error, "1") | measured(f"{name}_r", place, 0.0, "angstrom")
    if 273 <= temperature <= 373.15:
        variables |= measured("diffusion_corrected", 16.35 * (temperature / 215.05 - 1) ** 2.063, 0.0, "1e-9 m2/s")
    return variables
