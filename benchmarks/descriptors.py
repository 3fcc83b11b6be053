"""CPU time of the descriptors on one core, beside other programs: python benchmarks/descriptors.py

Needs vesin and freud-analysis. Without pydseamslib (d-SEAMS) the peer's time leaves out the rings.
"""

from waterorder.core.runtime import configure

configure(threads=1)

import time
from pathlib import Path

import ase.io
import freud
import numpy as np
import pyvoro2
import vesin
from pyvoro2 import _core
from scipy import sparse

from waterorder.descriptors import CATALOGUE, PAPER, compute
from waterorder.descriptors.voronoi import BLOCK

try:
    from pydseams.yoda import ringNetwork
except ImportError:
    ringNetwork = None

VORONOI = [name for name in CATALOGUE if name.startswith("voro_")]
WITH_RINGS = [name for name in CATALOGUE if name not in VORONOI and (name in PAPER or name.startswith("ring_"))]


def water(repeats):
    """The reference liquid, tiled, in random order and jittered, so that no two molecules are alike."""
    atoms = ase.io.read(Path(__file__).parents[1] / "tests/reference/descriptors/liquid_ttm3f.extxyz").repeat(repeats)
    rng, sides = np.random.default_rng(0), atoms.cell.lengths()
    sites = rng.permutation(atoms.positions.reshape(-1, 3, 3))
    sites += rng.normal(0, 0.03, (len(sites), 1, 3))
    return sites - sites[:, :1] // sides * sides, np.diag(sides)


def peer_stack(sites, cell):
    """The same descriptors from vesin, NumPy, SciPy and d-SEAMS. Its loops also run around the box, which is easier."""
    n, arms = len(sites), sites[:, 1:] - sites[:, :1]
    i, j, r, vector = vesin.NeighborList(cutoff=5.8, full_list=True).compute(sites[:, 0], cell, True, "ijdD")
    order = np.argsort(i * 8.0 + r)
    rows = order[np.searchsorted(i[order], np.arange(n, dtype=i.dtype))[:, None] + np.arange(17)]
    j, r, vector = j[rows].astype(int), r[rows], vector[rows]
    unit = vector[:, :10] / r[:, :10, None]
    first, second = np.triu_indices(4, 1)
    cosines = np.einsum("ikx,ikx->ik", unit[:, first], unit[:, second])
    inside, gaps = r[:, :-1] < 3.7, np.diff(r)
    own = np.concatenate([np.broadcast_to(arms[:, None], (n, 6, 2, 3)), arms[j[:, :6]]], axis=2)
    other = vector[:, :6, None] * np.array([1, 1, -1, -1])[:, None] - own
    closest = np.einsum("ikhx,ikhx->ikh", other, other).argmin(axis=2)[..., None, None]
    own, other = (np.take_along_axis(a, closest, axis=2)[:, :, 0] for a in (own, other))
    bridges = -(own * other).sum(axis=-1) / np.sqrt((own**2).sum(axis=-1) * (other**2).sum(axis=-1))
    aligned = unit @ (arms / np.linalg.norm(arms, axis=-1, keepdims=True)).transpose(0, 2, 1) > 3**0.5 / 2
    donor, rank = np.nonzero(aligned.any(axis=-1) & (r[:, :10] < 3.5))
    powers = [sparse.csr_array((np.ones(len(donor)), (donor, j[donor, rank])), shape=(n, n))]
    for _ in range(5):
        powers.append(powers[-1] @ powers[0])
    values = {
        "d17": r[:, 16],
        "q": 1 - 3 / 8 * ((cosines + 1 / 3) ** 2).sum(axis=1),
        "sk": 1 - r[:, :4].var(axis=1) / (3 * r[:, :4].mean(axis=1) ** 2),
        "lsi": gaps.var(axis=1, where=inside),
        "ooo_12": np.degrees(np.arccos(cosines))[:, 0],
        "oho_1": np.degrees(np.arccos(bridges))[:, 0],
        "n_donated": powers[0].sum(axis=1),
        "n_accepted": powers[0].sum(axis=0),
    }
    for k in range(3, 13):
        values[f"walk_local_{k}"] = powers[k // 2 - 1].multiply(powers[(k - 1) // 2].T).sum(axis=1)
    if ringNetwork:
        rings = ringNetwork([[m, *row] for m, row in enumerate((powers[0] + powers[0].T).tolil().rows)], 12)
        counts = np.zeros((n, 13), int)
        np.add.at(counts, ([m for ring in rings for m in ring], [len(ring) for ring in rings for _ in ring]), 1)
        values |= {f"ring_{k}": counts[:, k] for k in range(3, 13)}
    return values


def contenders(sites, cell):
    oxygens, sides = np.ascontiguousarray(sites[:, 0]), cell.diagonal()
    bounds, ids = [(0, side) for side in sides], np.arange(len(sites), dtype=np.int32)
    blocks = np.rint(sides / BLOCK).astype(int).tolist()
    domain = pyvoro2.OrthorhombicCell(bounds)
    ours = {
        "the paper's but Voronoi, with rings": WITH_RINGS,
        "all but Voronoi": [name for name in CATALOGUE if name not in VORONOI],
        "`q` and `lsi`": ["q", "lsi"],
        "Voronoi": VORONOI,
    }
    runs = {f"waterorder: {k}": lambda v=v: compute(oxygens, sites[:, 1:], cell, v) for k, v in ours.items()}
    runs["Voro++, volumes only"] = lambda: _core.compute_box_standard(
        oxygens, ids, bounds, blocks, (True,) * 3, 8, (False,) * 3
    )
    if len(sites) < 10_000:
        peer = "vesin + NumPy + SciPy" + (" + d-SEAMS" if ringNetwork else ", WITHOUT rings")
        runs[peer] = lambda: peer_stack(sites, cell)
        runs["freud Voronoi (single precision)"] = lambda: freud.locality.Voronoi().compute(
            (sides, oxygens - sides / 2)
        )
        runs["`pyvoro2.compute`, vertices and adjacency"] = lambda: pyvoro2.compute(
            oxygens, domain=domain, return_faces=False, output="cells"
        )
    return runs


def check_agreement():
    """In a box too wide for any loop to run around it, the peer must give our values."""
    sites, cell = water((3, 3, 3))
    ours = compute(sites[:, 0], sites[:, 1:], cell)
    for name, value in peer_stack(sites, cell).items():
        np.testing.assert_allclose(ours[name], value, rtol=1e-7, err_msg=name)


def main():
    freud.parallel.set_num_threads(1)
    check_agreement()
    sizes, table = [], {}
    for repeats, rounds in ((1, 1, 1), 20), ((4, 4, 2), 3), ((10, 10, 8), 1):
        sites, cell = water(repeats)
        runs = contenders(sites, cell)
        sizes.append(len(sites))
        for name, run in [*runs.items()] * rounds:
            start = time.process_time()
            run()
            times = table.setdefault(name, {})
            times[len(sites)] = min(times.get(len(sites), np.inf), time.process_time() - start)
    print("| ms per frame, by molecules |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for name, times in table.items():
        print(f"| {name} |", " | ".join(f"{1e3 * times[n]:.2f}" if n in times else "" for n in sizes), "|")


if __name__ == "__main__":
    main()
