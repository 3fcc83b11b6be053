"""A triclinic frame with known descriptors, and the means to write it as other programs would."""

import ase.io
import numpy as np
import pandas as pd
import pytest
from ase.geometry import find_mic

import waterorder


class Sample:
    def __init__(self, reference, name):
        self.path = reference / "descriptors" / f"{name}.extxyz"
        self.table = pd.read_csv(self.path.with_suffix(".csv"))
        self.atoms = ase.io.read(self.path)
        self.atoms.set_cell(self.atoms.cell.cellpar(), scale_atoms=True)
        self.cell, self.parameters = self.atoms.cell.array, self.atoms.cell.cellpar()
        self.positions, self.symbols = self.atoms.positions, self.atoms.get_chemical_symbols()
        self.fractions = self.positions @ np.linalg.inv(self.cell)
        self.option = ",".join(map(str, self.parameters))
        self.count = len(self.atoms)
        molecules = self.positions.reshape(-1, 3, 3)
        bonds = find_mic((molecules - molecules[:, :1]).reshape(-1, 3), self.cell)[0]
        self.molecules = molecules[:, :1] + bonds.reshape(-1, 3, 3)

    def xyz(self, comment="", scale=1.0, names=None):
        rows = zip(names or self.symbols, self.positions * scale, strict=True)
        return f"{self.count}\n{comment}\n" + "".join(f"{n} {x:.8f} {y:.8f} {z:.8f}\n" for n, (x, y, z) in rows)

    def dump(self, columns="id type x y z", step=0, before="", scale=1.0, origin=(-3, 4, 10), flags="pp pp pp"):
        """With the atoms in a random order."""
        (a, _, _), (xy, b, _), (xz, yz, c) = self.cell * scale
        low = np.add(origin, [min(0, xy, xz, xy + xz), min(0, yz), 0])
        high = np.add(origin, [a + max(0, xy, xz, xy + xz), b + max(0, yz), c])
        box = "".join(f"{lo} {hi} {tilt}\n" for lo, hi, tilt in zip(low, high, (xy, xz, yz), strict=True))
        random = np.random.default_rng(step)
        images = random.integers(-2, 3, (self.count, 3))
        oxygen = np.equal(self.symbols, "O")
        values = {"id": 1 + np.arange(self.count), "type": 2 - oxygen, "element": self.symbols, "q": 0.4 - 1.2 * oxygen}
        values["mass"] = np.where(oxygen, 15.9994, 1.008)
        for k, axis in enumerate("xyz"):
            for suffix, fractions in {"": self.fractions, "u": self.fractions + images}.items():
                values[axis + suffix] = [f"{x:.8f}" for x in fractions @ self.cell[:, k] * scale + origin[k]]
                values[f"{axis}s{suffix}"] = [f"{x:.9f}" for x in fractions[:, k]]
            values[f"i{axis}"] = images[:, k]
        rows = [" ".join(str(values[name][i]) for name in columns.split()) for i in random.permutation(self.count)]
        return (
            f"{before}ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{self.count}\n"
            f"ITEM: BOX BOUNDS xy xz yz {flags}\n{box}ITEM: ATOMS {columns}\n" + "\n".join(rows) + "\n"
        )

    def universe(self, names=("OW", "HW1", "HW2"), frames=1):
        """Names beyond three are virtual sites, 0.15 Å and then 0.7 Å from the oxygen."""
        import MDAnalysis

        sites = [self.molecules[:, :1] + shift for shift in ([0.15, 0, 0], [0, 0.7, 0])][: len(names) - 3]
        positions = np.concatenate([self.molecules, *sites], axis=1)
        residues = np.repeat(np.arange(len(positions)), len(names))
        universe = MDAnalysis.Universe.empty(len(residues), len(positions), atom_resindex=residues)
        universe.add_TopologyAttr("names", list(names) * len(positions))
        universe.add_TopologyAttr("resnames", ["SOL"] * len(positions))
        stack = np.repeat(positions.reshape(1, -1, 3), frames, axis=0).astype(np.float32)
        universe.load_new(stack, format="MEMORY", dimensions=np.tile(self.parameters, (frames, 1)))
        return universe

    def write(self, path, **options):
        universe = self.universe(**options)
        import MDAnalysis

        extra = {"precision": 5} if path.suffix == ".xtc" else {}
        with MDAnalysis.Writer(str(path), len(universe.atoms), multiframe=path.suffix != ".gro", **extra) as writer:
            for _ in universe.trajectory:
                writer.write(universe.atoms)
        return path

    def check(self, source, frames=1, tolerance=2e-4, **options):
        """Every frame has the reference's distances, which depend on the cell and on which atoms are water."""
        result = waterorder.describe(source, "d1,d4,d17", threads=1, **options)
        for name in ("d1", "d4", "d17"):
            np.testing.assert_allclose(result[name], np.tile(self.table[name], (frames, 1)), atol=tolerance)
        return result


@pytest.fixture
def sample(reference):
    return Sample(reference, "liquid_triclinic")


@pytest.fixture
def cubic(reference):
    return Sample(reference, "liquid_cubic")


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
