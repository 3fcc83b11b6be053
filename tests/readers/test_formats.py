"""One frame, saved as each program would, gives the reference's values."""

import bz2
import gzip
import lzma
import struct

import ase.io
import numpy as np
import pytest

import waterorder
from waterorder.core.errors import InputError
from waterorder.core.units import BOHR
from waterorder.io.frames import load_water

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
TYPES = "1=O,2=H"


@pytest.mark.parametrize(
    ("columns", "types"),
    [
        ("id type x y z", TYPES),
        ("z y x type q id ix iy iz", {1: "O", 2: "H"}),
        ("id type xs ys zs", TYPES),
        ("id type xu yu zu", TYPES),
        ("id type xsu ysu zsu", TYPES),
        ("id element x y z", None),
        ("id type x y z element", None),
        ("id type mass x y z", None),
    ],
)
def test_lammps_dump_columns(sample, save, columns, types):
    result = sample.check(save("dump.water", sample.dump(columns) + sample.dump(columns, 50)), 2, types=types)

    assert result["source_index"].values.tolist() == list(range(0, sample.count, 3))
    assert result["step"].values.tolist() == [0, 50]


def test_lammps_units_are_stated_once_and_hold_for_all_frames(sample, save):
    first = sample.dump(before="ITEM: UNITS\nnano\nITEM: TIME\n0\n", scale=0.1)
    second = sample.dump(before="ITEM: TIME\n0.002\n", step=1, scale=0.1)

    assert sample.check(save("a.lmp", first + second), 2, types=TYPES)["time"].values.tolist() == [0, 2000]


def test_a_wall_in_lammps_has_no_neighbours_behind_it(sample, save):
    slab = sample.atoms.copy()
    slab.positions = sample.positions = sample.molecules.reshape(-1, 3)
    sample.fractions = slab.get_scaled_positions(wrap=False)
    slab.cell[2] *= 5

    result = waterorder.describe(save("a.dump", sample.dump(flags="pp pp ff")), "d4", types=TYPES)

    np.testing.assert_allclose(result["d4"], waterorder.describe(slab, "d4")["d4"], atol=1e-6)
    assert 0.1 < result["interfacial"].mean() < 0.6


@pytest.mark.parametrize("style", ["atomic", "charge", "molecular", "full"])
@pytest.mark.parametrize("plain", [False, True])
def test_lammps_data_styles_with_and_without_their_name(sample, tmp_path, style, plain):
    path = tmp_path / "data.water"
    sample.atoms.set_initial_charges([-0.8, 0.4, 0.4] * (sample.count // 3))
    options = {"atom_style": style, "masses": True, "write_image_flags": plain, "velocities": True}
    ase.io.write(
        path, sample.atoms, format="lammps-data", **options | {"atom_style": style.replace("molecular", "full")}
    )
    lines = path.read_text().replace("# full", f"# {style}").splitlines()
    if style == "molecular":
        lines = [" ".join(np.delete(line.split(), 3)) if len(line.split()) in (7, 10) else line for line in lines]
    path.write_text("\n".join(line.partition("#")[0] if plain else line for line in lines) + "\n")

    sample.check(path)


@pytest.mark.parametrize(
    "masses", [(16, 1), (15.9994, 2.014), (11.9674, 3.024), (9.9514, 4.032), (17.999, 1.008)], ids=str
)
def test_isotopes_and_repartitioned_masses_are_water(sample, tmp_path, save, masses):
    sample.atoms.set_masses([masses[0], masses[1], masses[1]] * (sample.count // 3))
    ase.io.write(tmp_path / "a.data", sample.atoms, format="lammps-data", specorder=["O", "H"])
    text = (tmp_path / "a.data").read_text().replace("Atoms #", "Masses\n\n1 {}\n2 {}\n\nAtoms #".format(*masses))

    sample.check(save("a.data", text))
    sample.check(save("a.dump", sample.dump()), topology=tmp_path / "a.data")


@pytest.mark.parametrize(
    "names",
    [
        ("OW", "HW1", "HW2", "MW"),
        ("O", "H1", "H2", "EPW"),
        ("OH2", "H1", "H2", "DOH2", "OM"),
        ("OW", "1HW", "2HW", "LP1", "LP2"),
        ("OW", "DW1", "DW2"),
        ("ow", "hw", "hw", "Q"),
    ],
    ids="-".join,
)
@pytest.mark.parametrize("suffix", [".gro", ".pdb"])
def test_atom_names_and_virtual_sites(sample, tmp_path, names, suffix):
    result = sample.check(sample.write(tmp_path / f"a{suffix}", names=names), tolerance=0.03)

    assert "no other atoms" in result.attrs["found"]
    assert result["source_index"][1] == len(names)


@pytest.mark.parametrize("suffix", [".xtc", ".trr", ".dcd", ".ncdf", ".pdb"])
@pytest.mark.parametrize("compress", [None, gzip.compress])
def test_trajectories_with_a_topology_leave_no_files_behind(sample, tmp_path, save, suffix, compress):
    topology, path = sample.write(tmp_path / "top.gro"), sample.write(tmp_path / f"a{suffix}", frames=3)
    path = save(f"{path.name}.gz", compress(path.read_bytes())) if compress else path
    before = set(tmp_path.iterdir())

    sample.check(path, 3, 0.01 if suffix == ".pdb" else 1e-3, topology=topology)

    assert set(tmp_path.iterdir()) == before


def test_trr_frames_without_positions_are_passed_over(sample, tmp_path):
    from MDAnalysis.lib.formats.libmdaxdr import TRRFile

    with TRRFile(str(tmp_path / "a.trr"), "w") as file:
        for step, positions in enumerate([sample.positions / 10, None, sample.positions / 10]):
            file.write(positions, np.zeros((sample.count, 3)), None, sample.cell / 10, step, step, 0, sample.count)

    assert sample.check(tmp_path / "a.trr", 2, topology=sample.path)["time"].values.tolist() == [0, 2000]


@pytest.mark.parametrize("style", ["degrees", "matrix"])
def test_dcd_cell_conventions(sample, tmp_path, style):
    from MDAnalysis.lib.formats.libdcd import DCDFile
    from scipy.linalg import sqrtm

    matrix = sqrtm(sample.cell @ sample.cell.T)
    box = sample.parameters[[0, 5, 1, 4, 3, 2]] if style == "degrees" else matrix[np.tril_indices(3)]
    with DCDFile(str(tmp_path / "a.dcd"), "w") as file:
        file.write_header("", sample.count, 0, 1, 1.0, 1)
        file.write(sample.positions if style == "degrees" else sample.fractions @ matrix, box)
    with (tmp_path / "a.dcd").open("r+b") as stream:
        stream.seek(84)
        stream.write(struct.pack("i", 24 if style == "degrees" else 40))

    sample.check(tmp_path / "a.dcd", topology=sample.path)


def test_gro_with_several_frames_and_more_decimals(sample, save):
    rows = "".join(
        f"{i // 3 + 1:5d}SOL  {name:>5s}{i + 1:5d}{x:11.6f}{y:11.6f}{z:11.6f}\n"
        for i, (name, (x, y, z)) in enumerate(zip(sample.symbols, sample.positions / 10, strict=True))
    )
    box = " ".join(f"{x:.6f}" for x in sample.cell.ravel()[[0, 4, 8, 1, 2, 3, 5, 6, 7]] / 10)
    text = "".join(f"water t= {time}\n{sample.count}\n{rows}{box}\n" for time in (0.0, 0.5))

    assert sample.check(save("a.gro", text + "\n"), 2)["time"].values.tolist() == [0, 500]


def test_pdb_frames_closed_by_end_alone(sample, tmp_path, save):
    lines = sample.write(tmp_path / "a.pdb").read_text().splitlines(keepends=True)
    frame = "".join(line for line in lines if line.startswith(("CRYST1", "ATOM"))) + "END\n"

    sample.check(save("a.pdb", frame * 3), 3, 0.01)


@pytest.mark.parametrize(
    ("tags", "positions", "cell"),
    [
        ("positions{atomic_unit}  cell{atomic_unit}", BOHR, BOHR),
        ("x_centroid{angstrom}  cell{atomic_unit}", 1, BOHR),
        ("positions{nanometer}  cell{angstrom}", 10, 1),
        ("", BOHR, BOHR),
    ],
)
def test_ipi_units(sample, save, tags, positions, cell):
    numbers = " ".join(f"{x:.7f}" for x in [*sample.parameters[:3] / cell, *sample.parameters[3:]])

    sample.check(save("a.pos_0.xyz", sample.xyz(f"# CELL(abcABC): {numbers}  Step: 0 Bead: 0 {tags}", 1 / positions)))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_xyz_with_windows_line_ends(sample, save, compress):
    text = "\ufeff" + (sample.xyz() * 2 + "\n\n").replace("\n", "\r\n")

    sample.check(save("a.ANI.z", compress(text.encode())), 2, cell=sample.option)


def test_the_cell_may_come_from_another_file(sample, save):
    path = save("a.xyz", sample.xyz(names=["8", "1", "1"] * (sample.count // 3)).rstrip())

    sample.check(path, cell=save("cell.txt", "\n".join(" ".join(map(str, row)) for row in sample.cell)))
    sample.check(path, cell=save("a.dump", sample.dump()))
    sample.check(path, cell=save("a.xsc", f"#$LABELS step a_x\n9 {' '.join(map(str, sample.cell.ravel()))} 0 0 0\n"))


def cp2k(sample, save, steps, cell_steps):
    """A cell that swells by 0.1% a step. A step that comes again swells by 0.05% more."""

    def scales(steps):
        return [1 + 0.001 * step + 0.0005 * steps[:i].count(step) for i, step in enumerate(steps)]

    frames = [sample.xyz(f" i = {i}, time = {i / 2}, E = -1.0", s) for i, s in zip(steps, scales(steps), strict=True)]
    rows = [
        f"{step} {step / 2} {' '.join(map(str, sample.cell.ravel() * scale))} 1.0\n"
        for step, scale in zip(cell_steps, scales(cell_steps), strict=True)
    ]
    return save("a-pos-1.xyz", "".join(frames)), save("a-1.cell", "#  Step Time\n" + "".join(rows)), scales(steps)


@pytest.mark.parametrize(
    ("steps", "cell_steps"),
    [([0, 2, 4], [0, 1, 2, 3, 4, 5]), ([0, 2, 4, 2, 4, 6], [0, 1, 2, 3, 4, 5, 2, 3, 4, 5, 6]), ([1, 2, 2], [1, 2, 2])],
)
def test_cp2k_cells_are_matched_by_step_across_restarts(sample, save, caplog, steps, cell_steps):
    path, cells, scales = cp2k(sample, save, steps, cell_steps)

    result = waterorder.describe(path, "d17", cell=cells)

    kept = result["frame"].values
    np.testing.assert_allclose(result["d17"], np.outer(np.take(scales, kept), sample.table["d17"]), atol=1e-5)
    assert result["step"].values.tolist() == sorted(set(steps))
    assert ("restart" in caplog.text) == (len(set(steps)) < len(steps))


def test_a_cp2k_cell_file_with_fewer_steps_serves_only_those(sample, save):
    path, cells, _ = cp2k(sample, save, [0, 1, 2], [0, 2])

    with pytest.raises(InputError, match=r"no cell for its step, 1.*`select`"):
        waterorder.describe(path, "q", cell=cells)
    assert waterorder.describe(path, "q", cell=cells, select="::2")["step"].values.tolist() == [0, 2]


def vasp(sample, scale_line, factor, mode="Direct configuration=     1", header=True, swell=1.0):
    order = np.argsort(np.equal(sample.symbols, "H"), kind="stable")
    rows = sample.positions * swell / factor if "Cartesian" in mode else sample.fractions
    lattice = "".join(f"{x} {y} {z}\n" for x, y, z in sample.cell * swell / factor)
    start = f"\n{scale_line}\n{lattice}  O_s  H/12ab\n {sample.count // 3} {sample.count // 3 * 2}\n" * header
    return f"{start}{mode}\n" + "".join(
        f"{x:.8f} {y:.8f} {z:.8f}{' T T F' * ('Sel' in mode)}\n" for x, y, z in rows[order]
    )


def test_vasp_variants(sample, save):
    sample.check(save("XDATCAR", vasp(sample, "2.0", 2) + vasp(sample, "", 2, header=False)), 2)
    sample.check(save("XDATCAR", vasp(sample, -sample.atoms.get_volume(), 3, "Cartesian configuration= 1")))
    sample.check(save("CONTCAR", vasp(sample, "2.0", 2, "Selective dynamics\nCartesian") + "\n" + "0 0 0\n" * 432))


def test_xdatcar_with_a_changing_cell(sample, save):
    result = waterorder.describe(save("run", vasp(sample, "1", 1) + vasp(sample, "1", 1, swell=1.02)), "d17")

    np.testing.assert_allclose(result["d17"], np.outer([1, 1.02], sample.table["d17"]), atol=1e-5)


@pytest.mark.parametrize("name", ["a.traj", "a.extxyz", "a.nc", "XDATCAR"])
def test_files_of_ase(sample, tmp_path, name):
    ase.io.write(tmp_path / name, [sample.atoms] * 2, format="netcdftrajectory" if name == "a.nc" else None)

    sample.check(tmp_path / name, 2)


def test_objects_of_ase_and_mdanalysis(sample):
    universe = sample.universe(("OW", "HW1", "HW2", "MW"), frames=3)
    universe.trajectory[1]

    sample.check(sample.atoms)
    sample.check(iter([sample.atoms] * 2), 2)
    sample.check(universe, 3)
    assert "without hydrogens" in sample.check(universe.select_atoms("name OW"), 3).attrs["found"]
    assert universe.trajectory.frame == 1


@pytest.mark.parametrize(
    ("select", "indices"), [("1:", [1, 2, 3]), ("::3", [0, 3]), ("-2:", [2, 3]), (":-3", [0]), ("2", [2]), ("-1", [3])]
)
def test_frame_selection(sample, save, select, indices):
    result = sample.check(save("a.xyz", sample.xyz() * 4), len(indices), cell=sample.option, select=select)

    assert result["frame"].values.tolist() == indices


def test_a_lattice_added_to_a_cp2k_comment(sample, save):
    comment = f' i = 4, time = 2.000, E = -1.0 Lattice="{" ".join(map(str, sample.cell.ravel()))}"'

    result = sample.check(save("a.xyz", sample.xyz(comment)))

    assert (result["time"].item(), result["energy"].item()) == pytest.approx((2, -27.211386))


def test_a_dcd_whose_title_misstates_its_length_has_its_frames(sample, tmp_path):
    with sample.write(tmp_path / "a.dcd", frames=2).open("r+b") as stream:  # as old versions of MDAnalysis wrote it
        for place in (92, 340):
            stream.seek(place)
            stream.write(struct.pack("i", 164))

    sample.check(tmp_path / "a.dcd", 2, topology=sample.path)


def test_parts_in_a_shells_order_are_put_in_the_order_of_their_steps(sample, save):
    def steps(names, values):
        paths = [save(f"dump.{n}", sample.dump(step=s, origin=(n, 0, 0))) for n, s in zip(names, values, strict=True)]
        return load_water(paths, types=TYPES)["step"].values.tolist()

    assert steps([0, 100, 50], [0, 100, 50]) == [0, 50, 100]
    assert steps([300, 280, 260], [0, 50, 100]) == [0, 50, 100]


def test_a_topology_without_masses_leaves_those_of_the_file(sample, save):
    heavy = save("dump", sample.dump("id type mass x y z").replace(" 1.008 ", " 2.0141 "))
    ratio = waterorder.observe(heavy, topology=sample.path)["density"] / waterorder.observe(sample.atoms)["density"]

    assert ratio == pytest.approx(20.0276 / 18.0153, rel=1e-4)


def test_zeros_that_a_crash_left_at_the_end_are_a_cut(sample, save, caplog):
    sample.check(save("dump", sample.dump() + "\0" * 4096), types=TYPES)

    assert "truncated inside frame 1" in caplog.text
