"""The published parameters of rigid water models with three or four sites."""

import math
from typing import NamedTuple

from waterorder.core.geometry import Geometry


class RigidModel(NamedTuple):
    """Lennard-Jones sites and fixed charges. The negative charge is on M, which lies on the bisector."""

    title: str
    geometry: Geometry
    m_distance: float  # Å from O; zero in a three-site model
    charge: float  # e, of each hydrogen
    sigma: float  # Å, between oxygens
    epsilon: float  # kJ/mol
    hydrogen_sigma: float = 0.0  # these mix with the oxygen's by the Lorentz-Berthelot rule
    hydrogen_epsilon: float = 0.0

    @property
    def hydrogen_weight(self) -> float:
        """M = O + weight (mean of the hydrogens - O)."""
        return self.m_distance / (self.geometry.bond * math.cos(math.radians(self.geometry.angle / 2)))


_GAS, _TETRAHEDRAL = Geometry(0.9572, 104.52), Geometry(1.0, 109.47)

RIGID_MODELS = {
    "spc": RigidModel("SPC", _TETRAHEDRAL, 0.0, 0.41, 3.16557, 0.650194),
    "spce": RigidModel("SPC/E", _TETRAHEDRAL, 0.0, 0.4238, 3.16557, 0.650194),
    "tip3p": RigidModel("TIP3P", _GAS, 0.0, 0.417, 3.15061, 0.636386),
    "tip3pcharmm": RigidModel("CHARMM TIP3P", _GAS, 0.0, 0.417, 3.150574, 0.6363864, 0.400014, 0.192464),
    "tip3pfb": RigidModel("TIP3P-FB", Geometry(1.011811, 108.1484), 0.0, 0.42422435, 3.177965, 0.652144),
    "opc3": RigidModel("OPC3", Geometry(0.978882, 109.47), 0.0, 0.447585, 3.174270, 0.683691),
    "tip4p": RigidModel("TIP4P", _GAS, 0.15, 0.52, 3.15365, 0.648520),
    "tip4pew": RigidModel("TIP4P-Ew", _GAS, 0.125, 0.52422, 3.16435, 0.680946),
    "tip4p2005": RigidModel("TIP4P/2005", _GAS, 0.1546, 0.5564, 3.1589, 0.774908),
    "tip4pice": RigidModel("TIP4P/Ice", _GAS, 0.1577, 0.5897, 3.1668, 0.882164),
    "tip4pfb": RigidModel("TIP4P-FB", _GAS, 0.10527, 0.52586811, 3.165552, 0.749279),
    "tip4pd": RigidModel("TIP4P-D", _GAS, 0.1546, 0.58, 3.1650, 0.93655),
    "opc": RigidModel("OPC", Geometry(0.872433, 103.6), 0.1594, 0.679142, 3.166552, 0.890359),
}
