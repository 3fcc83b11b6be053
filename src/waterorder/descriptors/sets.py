"""The feature sets of arXiv:1707.04593, as selections of descriptors. Inherent structures use them without `lsi`."""

OOO_PAIRS = ("12", "13", "14", "23", "24", "34")
LOOP_SIZES = range(3, 13)

_VORONOI = ("voro_rho", "voro_eta", "voro_faces", "voro_edges", "voro_vertices")  # group I
_ORDER = ("q", "sk", "lsi")  # II and III
DISTANCES = tuple(f"d{k}" for k in range(1, 18))  # IV
_ANGLES = (*(f"ooo_{pair}" for pair in OOO_PAIRS), *(f"oho_{k}" for k in range(1, 6)))  # V and VI
_NETWORK = ("n_donated", "n_accepted", *(f"walk_local_{n}" for n in LOOP_SIZES))  # VII and VIII

PAPER = _VORONOI + _ORDER + DISTANCES + _ANGLES + _NETWORK

FEATURE_SETS: dict[str, tuple[str, ...]] = {
    "A": PAPER,
    "B": _VORONOI + _ORDER,
    "C": _VORONOI + _ORDER + _NETWORK,
    "D": DISTANCES[:6],
    "E": DISTANCES + _ANGLES,
}

# Every descriptor that is a number, in families of like ones. Thermal shards hold them all, for the boosted trees.
FAMILIES: dict[str, tuple[str, ...]] = {
    "Voronoi cell": ("voro_volume", "voro_area", *_VORONOI),
    "tetrahedral order": ("q", "sk"),
    "LSI": ("lsi", "lsi_n"),
    "distances 1 to 4": DISTANCES[:4],
    "distances 5 to 8": DISTANCES[4:8],
    "distances 9 to 17": DISTANCES[8:],
    "O-O-O angles": _ANGLES[:6],
    "O-H-O angles": (*_ANGLES[6:], "oho_6"),
    "hydrogen-bond counts": _NETWORK[:2],
    "loops and rings": (*_NETWORK[2:], *(f"ring_{n}" for n in LOOP_SIZES)),
    "zeta": ("zeta",),
    "psi": ("psi",),
    "communicability": ("ntc",),
    "Steinhardt": tuple(f"q{n}{bar}_k{k}" for n, k in ((3, 4), (4, 12), (6, 12)) for bar in ("", "bar")),
    "CHILL+ contacts": ("chill_staggered", "chill_eclipsed"),
}
NUMERIC = tuple(name for names in FAMILIES.values() for name in names)
