"""Labelled frames as other programs really write them: declared units, conventions, layouts, repeats and cut ends."""

import ase.io
import dpdata
import h5py
import numpy as np
import pytest
from ase import units
from numpy.lib import format as npy

from waterorder.core.errors import InputError
from waterorder.fitting.checks import checked
from waterorder.io.labelled.reading import read_labelled

FORCE = units.Hartree / units.Bohr


@pytest.fixture
def few(labelled):
    return labelled.take(np.arange(4))


def assert_frames(found, expected, frames=slice(None), virials=True):
    for name in ("positions", "cells", "energies", "forces", *["virials"] * virials):
        assert getattr(found, name) == pytest.approx(getattr(expected, name)[frames], rel=1e-7, abs=1e-5), name


def numbers(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def block(system, comment, *columns):
    rows = (f"{symbol} {numbers(row)}\n" for symbol, row in zip(system.symbols, np.hstack(columns), strict=True))
    return f"{len(system.symbols)}\n{comment}\n{''.join(rows)}"


def extxyz(system, frame, keys, force=1.0, columns="forces"):
    comment = f'Lattice="{numbers(system.cells[frame])}" Properties=species:S:1:pos:R:3:{columns}:R:3 {keys}'
    return block(system, comment, system.positions[frame], system.forces[frame] / force)


@pytest.mark.parametrize(
    ("keys", "energy", "force", "options"),
    [
        ("energy-unit=hartree force-unit=hartree/bohr", units.Hartree, FORCE, {}),
        ('energy_units="kcal/mol" forces_unit=eV/Angstrom', units.kcal / units.mol, 1, {}),
        ("REF_energy_unit=E_h REF_forces_unit=Ha/a.u.", units.Hartree, FORCE, {}),
        ("units=kcal/mol force_unit=kcal_per_mol-Angstroem", units.kcal / units.mol, units.kcal / units.mol, {}),
        ("force-unit=eV/A", units.Rydberg, 1, {"energy_unit": "rydberg"}),
        ("", units.Hartree, FORCE, {"energy_unit": "hartree", "force_unit": "Hartree/Bohr"}),
    ],
)
def test_energies_and_forces_have_their_own_units(few, tmp_path, keys, energy, force, options):
    frames = (extxyz(few, n, f"energy={few.energies[n] / energy} {keys}", force) for n in range(4))
    (tmp_path / "a.xyz").write_text("".join(frames))

    assert_frames(*read_labelled([tmp_path / "a.xyz"], **options), few, virials=False)


def test_a_stress_may_be_written_in_any_style_and_unit(few, tmp_path):
    stress = -few.virials / np.linalg.det(few.cells)[:, None, None]
    styles = [
        f'stress="{numbers(stress[0].ravel()[[0, 4, 8, 5, 2, 1]])}"',
        f"stress={stress[1].tolist()}",
        f"Stress = {{{numbers(stress[2] / units.GPa)}}} stress_unit=GPa",
        f'"virial"={few.virials[3].ravel().tolist()} note="a \\"quoted\\" energy=1" flag',
    ]
    frames = (extxyz(few, n, f"energy={few.energies[n]} {style}") for n, style in enumerate(styles))
    (tmp_path / "a.xyz").write_text("".join(frames))

    assert_frames(*read_labelled([tmp_path / "a.xyz"]), few)


def test_lone_atoms_are_left_out_with_a_count(few, tmp_path, caplog):
    lone = '1\nProperties=species:S:1:pos:R:3 REF_energy=-13.6 pbc="F F F"\nH 0 0 0\n'
    boxed = '1\nLattice="20 0 0 0 20 0 0 0 20" REF_energy=-430\nO 0 0 0\n'
    frames = "".join(extxyz(few, n, f"REF_energy={few.energies[n]}", columns="REF_forces") for n in range(4))
    (tmp_path / "a.xyz").write_text(lone + frames + boxed)

    assert_frames(*checked(read_labelled([tmp_path / "a.xyz"])), few, virials=False)
    assert "2 frames of a lone atom" in caplog.text


def cp2k_run(system, folder, steps, extended=False):
    """Frames as the steps of these numbers, with velocities and with a stress file that includes the motion."""
    velocities = np.random.default_rng(0).normal(0, 3e-4, system.positions.shape)
    masses = np.where(np.array(system.symbols) == "H", 1.00794, 15.9994) * units._amu / units._me
    kinetic = units.Hartree * np.einsum("a,fai,faj->fij", masses, velocities, velocities)
    pressures = (system.virials + kinetic) / np.linalg.det(system.cells)[:, None, None] / units.bar

    def comment(step, column):
        energy = f"{system.energies[step] / units.Hartree:.10f}"
        if not extended:
            return f" i = {step:8}, time = {step / 2:12.3f}, E = {energy:>20}"
        lattice = f'Lattice="{numbers(system.cells[step])}"'
        return f'{lattice} Properties=species:S:1:{column}:R:3 pbc="T T T" Step={step} Time={step / 2} Energy={energy}'

    for kind, values in (("pos", system.positions), ("frc", system.forces / FORCE), ("vel", velocities)):
        text = (block(system, comment(step, kind.replace("frc", "force")), values[step]) for step in steps)
        (folder / f"w-{kind}-1.xyz").write_text("".join(text))
    energies = np.trace(kinetic, axis1=1, axis2=2) / 2 / units.Hartree
    tables = {"stress": pressures, "ener": energies} | ({} if extended else {"cell": system.cells})
    for kind, values in tables.items():
        rows = (f"{step} {step / 2} {numbers(values[step])} 1.0\n" for step in steps)
        (folder / f"w-1.{kind}").write_text("#   Step   Time [fs]\n" + "".join(rows))


@pytest.mark.parametrize("extended", [False, True])
def test_a_cp2k_run_with_a_restart_gives_each_step_once(few, tmp_path, extended, caplog):
    cp2k_run(few, tmp_path, [0, 1, 2, 1, 2, 3], extended)

    (found,) = read_labelled([tmp_path, tmp_path / "w-frc-1.xyz"])

    assert_frames(found, few, virials=False)
    assert found.virials == pytest.approx(few.virials, abs=1e-3)
    assert "2 frames repeat" in caplog.text


def test_cp2ks_stress_is_used_only_without_the_atoms_motion(few, tmp_path, caplog):
    cp2k_run(few, tmp_path, range(4))
    (tmp_path / "w-vel-1.xyz").unlink()
    (found,) = read_labelled([tmp_path])
    assert np.trace(found.virials - few.virials, axis1=1, axis2=2) == pytest.approx(0, abs=1e-4)

    (tmp_path / "w-1.ener").unlink()
    assert read_labelled([tmp_path])[0].virials is None
    assert "w-1.stress is not used" in caplog.text


def test_every_system_of_an_hdf5_file_is_read(few, write_deepmd, tmp_path):
    system = dpdata.LabeledSystem(write_deepmd(few, tmp_path / "set"), fmt="deepmd/npy")
    with h5py.File(tmp_path / "root.h5", "w") as root, h5py.File(tmp_path / "tree.hdf5", "w") as tree:
        for group in (root, tree.create_group("init"), tree.create_group("iter.000/sys.000")):
            system.to("deepmd/hdf5", group, set_size=3, comp_prec=np.float64)

    found = read_labelled([tmp_path / name for name in ("root.h5", "tree.hdf5", "tree.hdf5#/iter.000")])

    assert [each.name.partition("#")[2] for each in found] == ["", "/init", "/iter.000/sys.000", "/iter.000/sys.000"]
    for each in found:
        assert_frames(each, few)


def test_virials_that_only_some_sets_have_are_kept(few, write_deepmd, tmp_path):
    (write_deepmd(few, tmp_path / "b") / "set.000").rename(write_deepmd(few, tmp_path / "a") / "set.001")
    (tmp_path / "a/set.000/virial.npy").unlink()

    (found,) = read_labelled([tmp_path / "a"])

    assert np.isnan(found.virials[:4]).all()
    assert found.virials[4:] == pytest.approx(few.virials)


def test_a_dpdata_format_may_be_named_by_its_prefix(outside_data):
    (found,) = checked(read_labelled([outside_data / "cases/qe_cp/cp"], format="qe/cp/traj"))

    assert found.energies[0] == pytest.approx(-1100.40541007 * units.Hartree, rel=1e-6)


@pytest.mark.parametrize("kind", ["extxyz", "n2p2", "npy", "raw", "cp2k"])
def test_a_cut_file_yields_its_whole_frames_and_says_so(few, images, write_deepmd, tmp_path, kind, caplog):
    source = cut = tmp_path / "data"
    if kind == "extxyz":
        ase.io.write(source, images[:4], format="extxyz")
    elif kind == "cp2k":
        cp2k_run(few, source := tmp_path, range(4))
        cut = tmp_path / "w-frc-1.xyz"
    elif kind == "npy":
        cut = write_deepmd(few, source) / "set.000" / "force.npy"
    else:
        system = dpdata.LabeledSystem(write_deepmd(few, tmp_path / "set"), fmt="deepmd/npy")
        system.to(kind.replace("raw", "deepmd/raw"), source)
        cut = source / "coord.raw" if kind == "raw" else source
    cut.write_bytes(cut.read_bytes()[:-333])

    (found,) = read_labelled([source])

    assert found.forces == pytest.approx(few.forces[:3], abs=1e-4)
    assert "truncated" in caplog.text or "1 of 4 frames have no forces" in caplog.text


def test_an_absurd_header_is_refused_without_allocating(few, write_deepmd, tmp_path):
    with (write_deepmd(few, tmp_path / "set") / "set.000" / "force.npy").open("r+b") as file:
        npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 144)})
    with h5py.File(tmp_path / "empty.h5", "w") as file:
        file.create_dataset("type.raw", (10**12,), int, chunks=(8,))
    (tmp_path / "a.xyz").write_text(f"{10**12}\nenergy=1\nO 0 0 0\n")

    for name, cause in (("set", "not 4 frames"), ("empty.h5", "claims the shape"), ("a.xyz", "header claims")):
        with pytest.raises(InputError, match=cause):
            read_labelled([tmp_path / name])


def test_clusters_need_no_lattice_and_numbers_may_be_fortrans(few, tmp_path):
    columns = "Properties=species:S:1:note:S:1:pos:R:3:forces:R:3"
    rows = 'O "a b" 0 0 0 0 0 0\nH "" 9.6D-1 0 0 1.5d0 0 0\nH x -0.24 0.93 0 0 0 0\n'
    (tmp_path / "a.xyz").write_text(f"3\n{columns} energy=-14\n{rows}1\n\nH 0 0 0\n" + extxyz(few, 0, "energy=0"))

    cluster, lone, box = read_labelled([tmp_path / "a.xyz"])

    assert (cluster.cells, lone.cells, len(box.cells)) == (None, None, 1)
    assert (cluster.positions[0, 1, 0], cluster.forces[0, 1, 0]) == (0.96, 1.5)


def test_systems_behind_the_links_of_an_hdf5_file_are_read_once(few, write_deepmd, tmp_path):
    system = dpdata.LabeledSystem(write_deepmd(few, tmp_path / "set"), fmt="deepmd/npy")
    system.to("deepmd/hdf5", str(tmp_path / "other.h5"))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        system.to("deepmd/hdf5", file.create_group("here"))
        file["there"], file["up"] = h5py.ExternalLink("other.h5", "/"), h5py.SoftLink("/")

    assert [each.name.partition("#")[2] for each in read_labelled([tmp_path / "a.h5"])] == ["/here", "/there"]


def test_a_file_that_ase_reads_with_forces_is_read(few, tmp_path):
    (tmp_path / "a.xyz").write_text("".join(extxyz(few, n, f"energy={few.energies[n]}") for n in range(4)))
    ase.io.write(tmp_path / "a.traj", ase.io.read(tmp_path / "a.xyz", ":"))

    assert_frames(*read_labelled([tmp_path / "a.traj"]), few, virials=False)
