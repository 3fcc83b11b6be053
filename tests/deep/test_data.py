"""Labelled frames: every format, the checks, correlation and splits, and the published set's download."""

import hashlib
import io
import json
import tarfile
import threading
from copy import deepcopy
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator

from waterorder.core import units
from waterorder.core.errors import InputError
from waterorder.fitting.checks import checked, require_one_zero
from waterorder.fitting.splitting import effective_size, memory, split
from waterorder.fitting.widening import widened
from waterorder.io.labelled import download
from waterorder.io.labelled.reading import read_labelled, write_systems
from waterorder.studies.data_size.subsets import choose_frames

ARRAYS = ("positions", "cells", "energies", "forces", "virials")


def assert_same(found, expected, names=ARRAYS):
    assert found.symbols == expected.symbols
    for name in names:
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-6), name


@pytest.mark.parametrize("sample", ["n2p2/input.data", "extxyz/water.xyz", "cp2k", "deepmd_raw"])
def test_other_programs_files_give_their_known_values(outside_data, sample):
    folder = outside_data / "data/formats"
    (expected,) = (v for k, v in json.loads((folder / "expected.json").read_text()).items() if k.startswith(sample))

    systems = read_labelled([folder / sample], cell="12.42,12.42,12.42" if sample == "cp2k" else None)

    frames = [system.take([place]) for system in checked(systems) for place in range(len(system))]
    for frame, known in zip(frames, expected, strict=True):
        assert list(frame.symbols[:3]) == known["first_symbols"]
        assert frame.energies[0] == pytest.approx(known["energy"], rel=1e-6)
        assert frame.cells[0] == pytest.approx(np.array(known["cell"]), rel=1e-6)
        assert frame.positions[0, 0] == pytest.approx(known["first_position"], rel=1e-6)
        assert frame.forces[0, -1] == pytest.approx(known["last_force"], abs=1e-6)


def test_a_data_set_is_the_same_in_every_format(labelled, images, write_deepmd, tmp_path):
    write_deepmd(labelled, tmp_path / "deep" / "down")
    ase.io.write(tmp_path / "frames.extxyz", images)
    write_systems([labelled], tmp_path / "ours.nc", {})

    for name in ("deep", "frames.extxyz", "ours.nc"):
        assert_same(*read_labelled([tmp_path / name]), labelled)
    assert_same(*read_labelled(images), labelled)


def test_frames_of_any_size_and_atom_order_share_a_file(labelled, images, tmp_path):
    order = np.random.default_rng(0).permutation(48)
    first, second = images[:2]
    shuffled, cluster = second[order], Atoms("OHH", first.positions[:3])
    shuffled.calc = SinglePointCalculator(shuffled, energy=1.0, forces=labelled.forces[1, order])
    cluster.calc = SinglePointCalculator(cluster, energy=2.0, forces=np.ones((3, 3)))
    ase.io.write(tmp_path / "mixed.xyz", [first, cluster, shuffled])

    boxes, clusters = read_labelled([tmp_path / "mixed.xyz"])

    assert (boxes.numbers.tolist(), clusters.numbers.tolist(), clusters.cells) == ([0, 2], [1], None)
    places = np.linalg.norm(boxes.positions[1, :, None] - second.positions, axis=-1).argmin(axis=1)
    assert tuple(second.symbols[places]) == boxes.symbols
    assert boxes.forces[1] == pytest.approx(labelled.forces[1, places], abs=1e-6)
    assert np.isnan(boxes.virials[1]).all()


def test_two_sets_of_labels_in_one_file_need_a_choice(labelled, images, tmp_path):
    atoms = deepcopy(images[0])
    atoms.info["REF_energy"], atoms.arrays["REF_forces"] = -1.5, 2 * labelled.forces[0]
    ase.io.write(tmp_path / "both.xyz", atoms)

    with pytest.raises(InputError, match="energy and ref_energy differ"):
        read_labelled([tmp_path / "both.xyz"])
    (system,) = read_labelled([tmp_path / "both.xyz"], key_prefix="REF_")
    assert (system.energies[0], system.virials) == (-1.5, None)
    assert system.forces[0] == pytest.approx(2 * labelled.forces[0], abs=1e-6)


def test_a_folder_with_a_short_array_or_unnamed_types_is_refused(labelled, write_deepmd, tmp_path):
    folder = write_deepmd(labelled, tmp_path / "set")
    (folder / "type_map.raw").unlink()
    with pytest.raises(InputError, match="types=0=O,1=H"):
        read_labelled([folder])
    assert_same(*read_labelled([folder], types="0=O,1=H"), labelled)

    np.save(folder / "set.000" / "energy.npy", labelled.energies[1:])
    with pytest.raises(InputError, match="energy holds 39 numbers"):
        read_labelled([folder], types="0=O,1=H")


@pytest.mark.parametrize(
    ("array", "change", "cause"),
    [
        ("forces", lambda forces: forces * np.nan, "NaN"),
        ("positions", lambda positions: positions[[0, 1, 2, 0, *range(4, 48)]], "overlap"),
        ("energies", lambda energy: energy + 30, "outlier: the energy"),
        ("forces", lambda forces: forces + 200 * (np.arange(48) == 0)[:, None], "outlier: the largest force"),
        ("forces", lambda forces: forces * units.BOHR / units.HARTREE, "other units"),
        ("forces", lambda forces: -forces, "gradients"),
    ],
)
def test_a_bad_frame_is_named(labelled, array, change, cause):
    values = getattr(labelled, array).copy()
    values[7] = change(values[7])
    spoilt = replace(labelled, **{array: values})

    with pytest.raises(InputError, match=f"springs, frame 7: .*{cause}"):
        checked([spoilt])
    assert checked([spoilt], "drop")[0].numbers.tolist() == [*range(7), *range(8, 40)]


def test_wrong_units_of_a_whole_set_are_named(labelled):
    for length in (1 / units.BOHR, 0.1):
        with pytest.raises(InputError, match="length_unit"):
            checked([replace(labelled, positions=length * labelled.positions, cells=length * labelled.cells)])
    with pytest.raises(InputError, match="swapped"):
        checked([replace(labelled, symbols=("H", "O", "O") * 16)])
    in_hartree = replace(labelled, energies=labelled.energies / units.HARTREE)
    with pytest.raises(InputError, match="hartree"):
        checked([in_hartree])
    with pytest.raises(InputError, match="one energy zero"):
        require_one_zero([labelled, in_hartree])


@pytest.mark.parametrize("factor", [units.BOHR, 1 / units.BOHR, 2, 0.5])
def test_forces_per_bohr_or_in_rydberg_stop_even_an_evaluation(labelled, factor):
    wrong = replace(labelled, forces=factor * labelled.forces).take(np.arange(4))

    with pytest.raises(InputError, match="force_unit"):
        checked([wrong], "keep-outliers")
    assert len(checked([wrong], "keep")[0]) == 4


@pytest.mark.parametrize("unit", [units.HARTREE, units.KCAL_PER_MOL, units.KCAL_PER_MOL / 4.184])
def test_energies_in_another_unit_than_the_forces_are_named(labelled, unit):
    with pytest.raises(InputError, match="vary too"):
        checked([replace(labelled, energies=labelled.energies / unit)], "keep-outliers")


def test_close_frames_of_any_element_show_a_wrong_unit_by_their_work():
    atoms, rng, images = bulk("Cu", cubic=True), np.random.default_rng(0), []
    atoms.rattle(0.1)
    for _ in range(6):
        atoms = atoms.copy()
        atoms.positions += rng.normal(0, 0.02, (4, 3))
        atoms.calc = EMT()
        images.append(atoms)
    (copper,) = checked(read_labelled(images))

    with pytest.raises(InputError, match=r"1\.[89]\d* times the work"):
        checked([replace(copper, forces=units.BOHR * copper.forces)])


@pytest.mark.parametrize("factor", [-1 / 480, 1 / 480, -1, 1e3])
def test_false_virials_get_one_warning_and_true_ones_none(labelled, factor, caplog):
    false = replace(labelled, virials=factor * labelled.virials)

    first, true, second = checked([false, labelled, false])

    assert (first.virials, second.virials, len(caplog.records)) == (None, None, 1)
    assert true.virials is not None


def test_the_public_sets_are_sound_and_only_the_trajectory_is_correlated(outside_data, caplog):
    scan, trajectory = (
        read_labelled([outside_data / "data" / name]) for name in ("scan_torres2021", "pbe0_ts_aimd_64")
    )

    assert [system.virials for system in checked(scan + trajectory)] == [None] * 4
    assert len(caplog.records) == 1
    assert effective_size(scan) > 2700
    assert effective_size(trajectory) < 40
    assert list(map(len, split(scan, 0.1))) == [2700, 300]


@pytest.fixture(scope="module")
def correlated(labelled):
    """Energies that keep 0.9 of themselves from frame to frame: τ = 9.5."""
    rng, energies = np.random.default_rng(0), np.zeros(20_000)
    for frame in range(1, len(energies)):
        energies[frame] = 0.9 * energies[frame - 1] + rng.normal()
    return replace(labelled.take(np.zeros(len(energies), int)), energies=energies, cells=None)


def test_the_correlation_time_is_measured(correlated):
    assert memory(correlated).energy == pytest.approx(9.5, rel=0.2)


def test_folds_test_every_frame_once_and_far_from_training_frames(correlated):
    folds = [split([correlated], 0.1, fold) for fold in range(10)]

    assert np.array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(20_000))
    for train, test in folds:
        assert not np.isin(test[:, None] + np.arange(-15, 16), train).any()
        assert len(train) > 17_000


def test_smaller_fractions_are_subsets_with_the_same_test_frames(correlated):
    small, large = (choose_frames([correlated], "fixed", fraction, 0.1, 0, 1) for fraction in (0.1, 0.5))

    assert np.isin(small["train"], large["train"]).all()
    assert len(large["train"]) == pytest.approx(5 * len(small["train"]), abs=5)
    assert np.array_equal(small["test"], large["test"])


def test_widened_frames_have_the_spreads_of_the_scan_set(labelled):
    molecules = widened(np.repeat(labelled.positions, 10, axis=0), np.random.default_rng(0)).reshape(-1, 3, 3)

    bonds = molecules[:, 1:] - molecules[:, :1]
    lengths = np.linalg.norm(bonds, axis=-1)
    angles = np.degrees(np.arccos(np.sum(bonds[:, 0] * bonds[:, 1], axis=-1) / lengths.prod(axis=1)))
    assert (lengths.mean(), lengths.std()) == pytest.approx((0.97, 0.071), rel=0.03)
    assert (angles.mean(), angles.std()) == pytest.approx((105, 8), rel=0.03)


@pytest.fixture
def mirror(labelled, tmp_path):
    """A copy of the published repository's layout, as a folder and on a loopback server that is busy at first."""
    arrays = {"coord": labelled.positions, "box": labelled.cells, "energy": labelled.energies, "force": labelled.forces}
    arrays["type"] = (np.array(labelled.symbols) == "H") * 1
    (folder := tmp_path / "data" / "raw_data" / "a").mkdir(parents=True)
    for name, array in arrays.items():
        np.savetxt(text := io.BytesIO(), array.reshape(len(array), -1))
        (member := tarfile.TarInfo(f"{name}.raw")).size = text.tell()
        with tarfile.open(folder / f"{name}.tar.xz", "w:xz", preset=0) as archive:
            archive.addfile(member, io.BytesIO(text.getvalue()))
    asked = set()

    class Busy(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path in asked:
                return super().do_GET()
            asked.add(self.path)
            return self.send_error(429)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Busy, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_published_set_is_fetched_and_verified(mirror, labelled, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(InputError, match="not the published file"):
        download.fetch(mirror, "a")
    with pytest.raises(InputError, match="404"):
        download.fetch(mirror, "c")

    files = {f"a/{file.name}": file.read_bytes() for file in (tmp_path / "data/raw_data/a").iterdir()}
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    blob = f"blob {len(files['a/coord.tar.xz'])}".encode() + bytes(1) + files["a/coord.tar.xz"]
    monkeypatch.setattr(download, "CHECKSUMS", sums | {"a/coord.tar.xz": hashlib.sha1(blob).hexdigest()})
    for source in (mirror, str(tmp_path)):
        system, found = download.fetch(source, "a")
        assert_same(system, labelled, ARRAYS[:4])
        assert found == sums
