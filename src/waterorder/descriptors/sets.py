"""The feature sets of arXiv:1707.04593, as selections of descriptors. Inherent structures use them without `lsi`."""

OOO_PAIRS = ("12", "13", "14", "23", "24", "34")
LOOP_SIZES = range(3, 13)

_VORONOI = ("voro_rho", "voro_eta", "voro_faces", "voro_edges", "voro_vertices")  # group I
_ORDER = ("q", "sk", "lsi")  # II and III
_DISTANCES = tuple(f"d{k}" for k in range(1, 18))  # IV
_ANGLES = (*(f"ooo_{pair}" for pair in OOO_PAIRS), *(f"oho_{k}" for k in range(1, 6)))  # V and VI
_NETWORK = ("n_donated", "n_accepted", *(f"walk_local_{n}" for n in LOOP_SIZES))  # VII and VIII

PAPER = _VORONOI + _ORDER + _DISTANCES + _ANGLES + _NETWORK

FEATURE_SETS: dict[str, tuple[str, ...]] = {
    "A": PAPER,
    "B": _VORONOI + _ORDER,
    "C": _VORONOI + _ORDER + _NETWORK,
    "D": _DISTANCES[:6],
    "E": _DISTANCES + _ANGLES,
}
