"""Bad input gets one message with its cause and the option that mends it."""

import gzip
import re

import ase.io
import numpy as np
import pytest

import waterorder
from waterorder.core.errors import InputError
from waterorder.core.units import BOHR
from waterorder.io.trajectories.gaps import face_gaps
from waterorder.io.trajectories.trajectory import Trajectory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def refusal(source, **options):
    with pytest.raises(InputError) as error:
        waterorder.describe(source, "q", threads=1, **options)
    return str(error.value)


def test_missing_cell(sample, save, tmp_path):
    pdb = sample.write(tmp_path / "a.pdb").read_text()
    placeholder = re.sub("CRYST1.*", "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1", pdb)
    bare = ase.Atoms(sample.symbols, sample.positions)

    for source in (save("a.xyz", sample.xyz()), save("a.pdb", placeholder), bare):
        assert re.search("no cell.*`cell=", refusal(source))
        sample.check(source, tolerance=0.01, cell=sample.option)


def test_a_filled_cell_that_is_marked_as_not_periodic_is_ambiguous(sample):
    sample.atoms.pbc = False

    assert "`cell=none`" in refusal(sample.atoms)


def test_missing_or_wrong_types(sample, save):
    path = save("a.lammpstrj", sample.dump())

    assert re.search("types 1, 2 .*`types`", refusal(path))
    assert re.search("types 2 .*`types`", refusal(path, types="1=O"))
    assert "swapped" in refusal(path, types="1=H,2=O")
    assert "`types`" in refusal(path, types="1=O,2=O")
    assert "'Ow' is not an element" in refusal(path, types="1=Ow,2=H")
    assert "none of the file's atom types" in refusal(path, types="OW=O")


@pytest.mark.parametrize(("unit", "size"), [("bohr", BOHR), ("nm", 10), ("pm", 0.01)])
@pytest.mark.parametrize("hydrogens", [True, False])
def test_wrong_units_are_named_and_mended(sample, save, unit, size, hydrogens):
    atoms = sample.atoms[:: 1 if hydrogens else 3]
    atoms.set_cell(atoms.cell / size, scale_atoms=True)

    assert f"`length_unit={unit}`" in refusal(atoms)
    sample.check(atoms, length_unit=unit)


@pytest.mark.parametrize("factor", [0.1, 0.53, 0.9, 1.1, 1.89])
def test_wrong_cell(sample, save, factor):
    assert "`cell`" in refusal(save("a.xyz", sample.xyz()), cell=sample.cell * factor)


def test_overlapping_atoms(sample):
    sodium = ase.Atoms("Na", sample.positions[:1] + 0.1)

    assert "impossible contact" in refusal(sample.atoms + sodium)
    assert "frame 1" in refusal([sample.atoms, sample.atoms + sample.atoms[:3]])


def test_topology_missing_or_mismatched(sample, cubic, tmp_path):
    path = sample.write(tmp_path / "a.xtc")
    reordered = sample.write(tmp_path / "b.gro", names=("HW1", "OW", "HW2"))

    assert "`topology`" in refusal(path)
    assert re.search("432 atoms.*384", refusal(path, topology=cubic.path))
    assert "`topology`" in refusal(path, topology=reordered)


@pytest.mark.parametrize("content", [b"", b"\n \n", gzip.compress(b"", mtime=0)], ids=["nothing", "blank", "gzip"])
@pytest.mark.parametrize("name", ["a.xyz", "a.xtc", "XDATCAR"])
def test_empty_file(save, name, content):
    assert "is empty" in refusal(save(name, content))


@pytest.mark.parametrize("name", ["a.xtc", "a.trr", "a.dcd", "a.ncdf", "a.pdb", "a.gro", "a.xyz", "a.dump", "XDATCAR"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_cut_anywhere_yields_its_whole_frames(sample, tmp_path, save, caplog, name, compressed):
    path = tmp_path / name
    if name == "XDATCAR":
        ase.io.write(path, [sample.atoms] * 3)
    elif name in ("a.xyz", "a.dump"):
        path.write_text("".join(sample.xyz() if name == "a.xyz" else sample.dump(step=k) for k in range(3)))
    elif name == "a.gro":
        path.write_text(sample.write(path).read_text() * 3)
    else:
        sample.write(path, frames=3)
    whole = gzip.compress(path.read_bytes()) if compressed else path.read_bytes()
    tail = 40 if name == "a.pdb" else 2  # a frame is whole without its END or its last newline
    options = {"topology": sample.path, "cell": sample.option}

    for cut in [len(whole) - tail, *np.random.default_rng(1).integers(400, len(whole) - tail, 6)]:
        path = save(name, whole[:cut])
        caplog.clear()
        try:
            frames = len(list(Trajectory(path, **options).frames()))
        except InputError as error:
            assert "truncated" in str(error)
            assert compressed or cut < 0.4 * len(whole)
            continue
        sample.check(path, frames, 0.03, **options)
        assert f"truncated inside frame {frames}. The {frames} whole" in caplog.text
        assert compressed or frames == min(int(3 * cut / len(whole)), 2)


@pytest.mark.parametrize("number", ["*********", "nan", "1e30", ""])
def test_a_broken_number_names_its_frame(sample, save, number):
    broken = sample.xyz().replace(f"{sample.positions[5, 1]:.8f}", number)

    assert re.search("frame 1.*`select", refusal(save("a.xyz", sample.xyz() + broken), cell=sample.option))


@pytest.mark.parametrize(
    "options",
    [{"select": "a"}, {"select": "::0"}, {"select": "5:"}, {"cell": "1,2"}, {"cell": "9,9,9,10,10,170"}, {"cell": "x"}],
    ids=str,
)
def test_bad_options_are_named(sample, options):
    assert ("`select" if "select" in options else "`cell") in refusal(sample.path, **options)


@pytest.mark.parametrize("factors", [(1.04, 1.04, 1.04), (1.2, 1.2, 1.2), (1, 1, 1.1)], ids=str)
def test_a_cell_that_leaves_a_gap_is_named(cubic, caplog, factors):
    molecules = cubic.molecules - np.floor(cubic.molecules[:, :1] @ np.linalg.inv(cubic.cell)) @ cubic.cell
    atoms = ase.Atoms(cubic.symbols, molecules.reshape(-1, 3), cell=cubic.cell * factors, pbc=True)

    assert "gap along its faces" in refusal(atoms, cell=atoms.cell.array)
    assert len(list(Trajectory(atoms, cell=atoms.cell.array, allow_gap=True))) == 1
    waterorder.describe(atoms, "q")
    assert "gap along its faces" in caplog.text


@pytest.mark.parametrize("name", ["liquid_ttm3f", "liquid_cubic_quenched", "liquid_triclinic", "ice_Ih", "ice_Ic"])
def test_neither_the_layers_of_ice_nor_a_slab_are_a_gap(reference, name):
    atoms = ase.io.read(reference / "descriptors" / f"{name}.extxyz")

    for shift in np.random.default_rng(0).uniform(0, 10, (60, 3)):
        atoms.translate(shift)
        atoms.wrap()
        assert not face_gaps(atoms.positions, atoms.numbers, atoms.cell.array).any()
    assert not face_gaps(atoms.positions, atoms.numbers, atoms.cell.array * [[1], [1], [2]]).any()


def test_a_unit_is_suggested_only_if_it_would_help(sample, tmp_path):
    from ase.build import bulk

    sample.atoms.set_cell(sample.cell * 10, scale_atoms=True)
    sample.molecules, sample.parameters = sample.molecules * 10, sample.atoms.cell.cellpar()
    assert "`length_unit=angstrom`" in refusal(sample.write(tmp_path / "a.gro"))

    sample.atoms.set_cell(sample.cell * 0.53, scale_atoms=True)
    assert "length_unit" not in refusal(sample.atoms)

    beads = refusal(bulk("O", "fcc", 7.1).repeat(4))
    assert "coarse-grained beads" in beads
    assert "bohr" not in beads
