"""What a file states is used: its units, times, steps, images, velocities and charges."""

import struct

import ase.io
import h5py
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator

import waterorder
from waterorder.core import units
from waterorder.core.errors import InputError
from waterorder.io.trajectories.comment import Comment
from waterorder.io.trajectories.snapshot import unit_size
from waterorder.io.trajectories.trajectory import Trajectory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def frames_of(source, **options):
    return list(Trajectory(source, **options))


@pytest.fixture
def programs(reference):
    return reference / "programs"


@pytest.mark.parametrize(
    "name",
    [f"{style}.{kind}" for style in ("real", "metal") for kind in ("dump", "extxyz", "data")]
    + ["metal.nc", "metal.h5"],
)
def test_velocities_give_the_temperature_that_lammps_printed(programs, name):
    last = frames_of(programs / f"{name}.xz", topology=programs / "real.data.xz")[-1]

    twice_kinetic = units.DALTON * (last.masses @ last.velocities**2).sum()
    assert twice_kinetic / (units.BOLTZMANN * (3 * 96 - 3)) == pytest.approx(529.75, abs=0.05)


@pytest.mark.parametrize(
    "name",
    [f"{style}.{kind}" for style in ("real", "metal") for kind in ("dump", "extxyz", "dcd")]
    + ["metal.nc", "metal.h5", "metal.xyz"],
)
def test_times_are_in_femtoseconds_under_either_unit_style(programs, name):
    data = programs / "real.data.xz"

    frames = frames_of(programs / f"{name}.xz", topology=data, cell=data)

    assert [frame.scalars["time"] for frame in frames] == pytest.approx(range(0, 51, 10), abs=1e-3)


def test_both_unit_styles_give_one_energy_and_a_binary_dump_the_text_dumps_atoms(programs):
    real, metal = (frames_of(programs / f"{style}.extxyz.xz")[0] for style in ("real", "metal"))
    text, binary = (frames_of(programs / f"metal.{kind}.xz", types="1=O,2=H")[-1] for kind in ("dump", "bin"))

    assert real.scalars["energy"] == pytest.approx(metal.scalars["energy"], rel=1e-4)
    assert metal.scalars["energy"] == pytest.approx(169.7434 * units.KCAL_PER_MOL, rel=1e-4)
    np.testing.assert_allclose(binary.positions, text.positions, atol=1e-4)
    np.testing.assert_allclose(binary.cell, text.cell)


@pytest.mark.parametrize("name", ["metal.nc", "metal.h5"])
def test_images_unwrap_alike_in_every_format(programs, name):
    dump, other = (frames_of(programs / f"{each}.xz", types="1=O,2=H")[-1] for each in ("metal.dump", name))

    assert abs(dump.unwrapped - dump.positions).max() > 5
    np.testing.assert_allclose(other.unwrapped, dump.unwrapped, atol=1e-3)


@pytest.mark.parametrize("columns", ["x y z ix iy iz", "xs ys zs ix iy iz", "x y z xu yu zu", "xsu ysu zsu"])
def test_image_flags_in_a_tilted_cell_give_the_unwrapped_columns(sample, save, columns):
    (frame,), (expected,) = (frames_of(save("a", sample.dump(f"id element {each}"))) for each in (columns, "xu yu zu"))

    np.testing.assert_allclose(frame.unwrapped, expected.positions, atol=1e-6)


def test_g96_holds_what_gro_does(programs):
    pairs = list(
        zip(
            *(frames_of(programs / f"gromacs.{kind}", topology=programs / "gromacs.gro") for kind in ("g96", "gro")),
            strict=True,
        )
    )

    assert len(pairs) == 3
    for one, other in pairs:
        assert one.scalars == pytest.approx(other.scalars)
        for name, rounding in {"positions": 0.006, "cell": 1e-4, "velocities": 1e-6}.items():
            np.testing.assert_allclose(getattr(one, name), getattr(other, name), atol=rounding)


def test_a_gromacs_topology_gives_names_and_charges(sample, save, tmp_path):
    rows = [("116", "OW", -0.8476, 15.9994), ("117", "HW1", 0.4238, 1.008), ("117", "HW2", 0.4238, 1.008)]
    atoms = "\n".join("{} opls_{} 1 SOL {} 1 {} {}".format(number, *row) for number, row in enumerate(rows, 1))
    save("water.itp", f"[ moleculetype ]\nSOL 2\n[ atoms ]\n{atoms}\n")
    top = save("topol.top", '#include "water.itp"\n[ system ]\nwater\n[ molecules ]\nSOL 144\n')

    sample.check(sample.write(tmp_path / "a.xtc"), tolerance=1e-3, topology=top)
    assert frames_of(tmp_path / "a.xtc", topology=top)[0].charges[:2] == pytest.approx([-0.8476, 0.4238])


@pytest.mark.parametrize(
    ("keys", "scale", "expected"),
    [
        ("Step=8 Time=4.000 Energy=-2.0", 1, {"step": 8, "time": 4, "energy": -2 * units.HARTREE}),
        ("Energy=-2.0 time=4", 1, {"time": 4, "energy": -2}),
        ("energy=-2 energy-unit=kcal/mol time=3 time_units=ps", 1, {"energy": -2 * units.KCAL_PER_MOL, "time": 3000}),
        ('energy=-2 units="energy: Ry, positions: nm" time_ps=2', 0.1, {"energy": -units.HARTREE, "time": 2000}),
        ("Step=8 Energy=-2.0 energy=-5.0", 1, {"step": 8, "energy": -5}),
        (
            "Timestep=8 Time=4.0 Potential_energy=-2 energy=-5",
            1,
            {"step": 8, "time": 4, "Potential_energy": -2, "energy": -5},
        ),
        ("length_unit=bohr", 1 / units.BOHR, {}),
        ("Timestep=0 Time=0.000000 Potential_energy=-2.0", 1, {"step": 0, "time": 0}),
    ],
)
def test_extxyz_units_are_declared_or_their_writers(sample, save, keys, scale, expected):
    path = save("a.xyz", sample.xyz(f'Lattice="{" ".join(map(str, sample.cell.ravel() * scale))}" {keys}', scale))

    sample.check(path)
    assert frames_of(path)[0].scalars == pytest.approx(expected)


def test_the_grammar_of_a_comment_line():
    comment = Comment(r'"a key" = "say \"x=1\"" m=[[1, 2], [3, 4]] v={1 2.5D0} w=[5,6] force-unit=a.u. flag')

    assert comment.keys["a key"] == 'say "x=1"'
    assert [comment.array(key).tolist() for key in "mvw"] == [[1, 2, 3, 4], [1, 2.5], [5, 6]]
    assert comment.unit("force") == pytest.approx(51.42207)


@pytest.mark.parametrize(
    ("text", "size"),
    [("nm ps-1", 0.01), ("kJ/mol/nm", 1.036427e-3), ("kcal/(mol*Å)", 0.0433641), ("eV/A^3", 1), ("GPa", 6.241509e-3)],
)
def test_compound_units(text, size):
    assert unit_size(text) == pytest.approx(size, rel=1e-6)


def test_an_unknown_unit_is_refused(sample, save):
    with pytest.raises(InputError, match="'furlong' is not known"):
        frames_of(save("a.xyz", sample.xyz("pbc=F energy=1 energy-unit=furlong")))


def fields(values, pattern, per_line):
    words = [pattern % value for value in np.ravel(values)]
    return "".join("".join(words[start : start + per_line]) + "\n" for start in range(0, len(words), per_line))


def tinker(sample):
    box = fields(sample.parameters, "%12.6f", 6)
    rows = zip(sample.symbols, sample.positions, strict=True)
    return f"{sample.count:6d}  water\n{box}" + "".join(
        f"{i + 1:6d}  {name:3s}{x:12.6f}{y:12.6f}{z:12.6f}     1     2\n" for i, (name, (x, y, z)) in enumerate(rows)
    )


def history(sample, step):
    turned = [1, 2, 0]  # a cell whose first vector is not along x
    atoms = [
        f"{name}W {i + 1:9d} {15.9994 if name == 'O' else 1.008} 0.0 0.0\n{fields(position, '%20.10f', 3)}1.0 2.0 3.0\n"
        for i, (name, position) in enumerate(zip(sample.symbols, sample.positions[:, turned], strict=True))
    ]
    start = (
        f"timestep {step:9d} {sample.count:9d} 1 3 0.002 {step * 0.002}\n{fields(sample.cell[:, turned], '%20.10f', 3)}"
    )
    return start + "".join(atoms[::-1])


def trc(sample, step):
    positions = fields(sample.positions / 10, "%15.9f", 3).replace("\n", "\n#  10\n", 1)
    box = fields([*sample.parameters[:3] / 10, *sample.parameters[3:], *[0] * 6], "%15.9f", 3)
    return f"TIMESTEP\n{step} {step * 0.002}\nEND\nPOSITIONRED\n{positions}END\nGENBOX\n    2\n{box}END\n"


TEXT_FORMATS = {
    "a.arc": lambda sample: tinker(sample) * 3,
    "a.crd": lambda sample: (
        "title\n" + (fields(sample.positions - 200, "%8.3f", 10) + fields(sample.parameters, "%8.3f", 6)) * 3
    ),
    "HISTORY": lambda sample: (
        f"title\n1 3 {sample.count} 3 9\n" + "".join(history(sample, step) for step in (0, 5, 10))
    ),
    "a.trc": lambda sample: "TITLE\nwater\nEND\n" + "".join(trc(sample, step) for step in (0, 5, 10)),
}


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_text_trajectories_whole_and_cut(sample, save, caplog, name):
    text = TEXT_FORMATS[name](sample)
    options = {"tolerance": 0.003, "topology": sample.path if name in ("a.crd", "a.trc") else None}

    result = sample.check(save(name, text), 3, **options)

    assert not caplog.text
    assert name in ("a.arc", "a.crd") or result["time"].values.tolist() == [0, 10, 20]
    for cut in [len(text) - 25, *np.random.default_rng(0).integers(0.7 * len(text), len(text) - 25, 5)]:
        caplog.clear()
        sample.check(save(name, text[:cut]), 2, **options)
        assert "truncated inside frame 2" in caplog.text


def test_an_amber_restart_has_its_cell_time_and_velocities(sample, save):
    blocks = [sample.positions, np.ones((sample.count, 3)), sample.parameters]
    path = save(
        "a.rst7", f"title\n{sample.count:6d}  0.2500000E+01\n" + "".join(fields(each, "%12.7f", 6) for each in blocks)
    )

    assert sample.check(path, topology=sample.path)["time"] == 2500
    np.testing.assert_allclose(frames_of(path, topology=sample.path)[0].velocities, 0.020455)


@pytest.mark.parametrize(("name", "kind"), [("CONFIG", "dlp4"), ("a.gen", "gen"), ("a.xsf", "xsf"), ("a.json", "json")])
def test_more_files_of_ase(sample, tmp_path, name, kind):
    ase.io.write(tmp_path / name, sample.atoms, format=kind)

    sample.check(tmp_path / name)


@pytest.mark.parametrize("suffix", [".h5md", ".trz", ".crd", ".pqr", ".coor"])
def test_more_files_of_mdanalysis(sample, tmp_path, suffix):
    universe = sample.universe()
    options = {"timeunit": "ps", "lengthunit": "nm"} if suffix == ".h5md" else {}
    universe.atoms.write(tmp_path / f"a{suffix}", **options)

    cell = None if suffix in (".h5md", ".trz") else sample.option
    sample.check(tmp_path / f"a{suffix}", tolerance=0.003, topology=sample.path, cell=cell)


def test_h5md_with_a_fixed_cell_and_a_fixed_interval(cubic, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("particles/water")
        group["box/edges"], group["species"] = cubic.cell.diagonal(), cubic.atoms.numbers
        group["position/value"], group["position/step"], group["position/time"] = [cubic.positions] * 2, 10, 0.02
        group["position/time"].attrs.update(unit="ps", offset=1.0)

    assert cubic.check(tmp_path / "a.h5", 2)["time"].values.tolist() == [1000, 1020]


def test_gsd_with_a_tilted_cell_in_nanometres(sample, tmp_path):
    import gsd.hoomd

    (x, _, _), (xy, y, _), (xz, yz, z) = sample.cell / 10
    frame = gsd.hoomd.Frame()
    frame.configuration.box = [x, y, z, xy / y, xz / z, yz / z]
    frame.particles.N, frame.particles.position = sample.count, sample.positions / 10
    frame.particles.types, frame.particles.typeid = ["OW", "HW"], sample.atoms.numbers == 1
    with gsd.hoomd.open(tmp_path / "a.gsd", "w") as file:
        file.append(frame)

    with pytest.raises(InputError, match="`length_unit=nm`"):
        sample.check(tmp_path / "a.gsd")
    sample.check(tmp_path / "a.gsd", length_unit="nm")


def vasprun(sample):
    def vectors(name, rows):
        return f'<varray name="{name}">' + "".join(f"<v>{x} {y} {z}</v>\n" for x, y, z in rows) + "</varray>"

    body = f"<crystal>{vectors('basis', sample.cell)}</crystal>{vectors('positions', sample.fractions)}</structure>"
    energy = '<energy><i name="e_fr_energy">-5.0</i><i name="e_0_energy">-5.0</i></energy>'
    atoms = "".join(f"<rc><c>{symbol}</c><c>1</c></rc>" for symbol in sample.symbols)
    return (
        '<?xml version="1.0"?>\n<modeling>\n<incar><i type="int" name="IBRION"> 0</i><i name="POTIM"> 0.5</i></incar>'
        f'<kpoints>{vectors("kpointlist", [[0, 0, 0]])}<varray name="weights"><v>1</v></varray></kpoints>'
        f'<atominfo><array name="atoms"><set>{atoms}</set></array></atominfo><structure name="initialpos">{body}'
        + f"<calculation><scstep>{energy}</scstep><structure>{body}{energy}</calculation>\n" * 3
        + "</modeling>\n"
    )


def test_vasprun_has_times_and_may_be_cut(sample, save, caplog):
    assert sample.check(save("run.xml", vasprun(sample)), 3)["time"].values.tolist() == [0, 0.5, 1]
    assert not caplog.text

    sample.check(save("run.xml", vasprun(sample)[:-5000]), 2)
    assert "truncated inside frame 2" in caplog.text


def test_ase_atoms_bring_their_energy_only_while_it_is_theirs(sample):
    sample.atoms.calc = SinglePointCalculator(sample.atoms, energy=-3.0)
    assert frames_of(sample.atoms)[0].scalars == {"energy": -3.0}

    sample.atoms.rattle(seed=0)
    assert frames_of(sample.atoms)[0].scalars == {}


@pytest.mark.parametrize("name", ["cp.pos", "run.log", "a.traj", "a.pkl"])
def test_an_unknown_format_is_called_so_and_a_pickle_is_not_opened(save, tmp_path, name):
    numbers = "   10  0.005\n" + "  1.9E+01  1.4E+00  6.8E+00\n" * 9
    trap = b"PickleTrajectory" * (name == "a.traj") + f"cos\nmkdir\n(V{tmp_path / 'opened'}\ntR.".encode()

    with pytest.raises(InputError, match="format is not known"):
        frames_of(save(name, trap if name.startswith("a.") else numbers))
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize("count", [40_000_000, 1_000_000_000])
@pytest.mark.parametrize("name", ["a.xtc", "a.trr", "a.dcd", "a.ncdf", "a.gro", "a.xyz", "a.dump", "POSCAR"])
def test_an_absurd_header_is_refused_without_allocating(sample, tmp_path, save, name, count):
    import tracemalloc

    if name == "POSCAR":
        ase.io.write(tmp_path / name, sample.atoms[::3])
        content = (tmp_path / name).read_bytes().replace(b" 144\n", b" %d\n" % count)
    else:
        texts = {"a.xyz": sample.xyz(), "a.dump": sample.dump()}
        content = texts[name].encode() if name in texts else sample.write(tmp_path / name).read_bytes()
        order = "<i" if name == "a.dcd" else ">i"
        binary = name not in (*texts, "a.gro")
        old, new = (struct.pack(order, each) if binary else b"%d\n" % each for each in (sample.count, count))
        content = content.replace(old, new, 1)

    tracemalloc.start()
    with pytest.raises(InputError, match=r"damaged|truncated"):
        frames_of(save(name, content), topology=sample.path)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < 100e6


def test_the_calculator_forgets_the_stress_of_an_earlier_geometry(reference):
    atoms = ase.io.read(reference / "qtip4pf.extxyz", ":")
    atoms = next(each for each in atoms if each.pbc.all())
    atoms.calc = waterorder.calculator("qtip4pf")
    before = atoms.get_stress()

    atoms.rattle(0.02, seed=0)
    atoms.get_properties(["energy"])

    assert abs(atoms.get_stress() - before).max() > 1e-5
