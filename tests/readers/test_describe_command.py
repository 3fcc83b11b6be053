"""The command, its three outputs, its summary and its plot."""

import subprocess
import sys
import tracemalloc

import ase.io
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import waterorder
from waterorder.api import per_molecule
from waterorder.api.molecule_histograms import Histogram
from waterorder.cli.molecule_table import summary_text
from waterorder.core import series
from waterorder.core.errors import InputError
from waterorder.io import molecule_files


def run(source, output, descriptors=None, plot=None, **options):
    return summary_text(waterorder.describe(source, descriptors, output=output, plot=plot, threads=1, **options))


def command(*arguments):
    line = [sys.executable, "-c", "from waterorder.cli import main; main()", "describe", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.fixture
def hopping(cubic, tmp_path):
    """A proton leaves molecule 0 for its neighbour in frames 0 and 1, is back in 2, and leaves molecule 9 in 3."""

    def hop(donor):
        atoms = cubic.atoms.copy()
        vectors = atoms.get_distances(3 * donor + 1, range(0, cubic.count, 3), mic=True, vector=True)
        bridge = vectors[np.argsort(np.linalg.norm(vectors, axis=1))[1]]
        atoms.positions[3 * donor + 1] += bridge * (1 - 1 / np.linalg.norm(bridge))
        return atoms

    ase.io.write(tmp_path / "hop.extxyz", [hop(0), hop(0), cubic.atoms, hop(9)])
    return tmp_path / "hop.extxyz"


@pytest.mark.parametrize("suffix", [".nc", ".csv", ".extxyz"])
def test_every_output_holds_the_reference_values(sample, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    expected = sample.table.drop(columns=["molecule", *(f"walk_{n}" for n in range(3, 13))])

    run(sample.path, path)

    if suffix == ".nc":
        table = xr.load_dataset(path).isel(frame=0)
        assert table["lsi"].units == "Å^2"
        assert (table["ring_6"].dtype, table["interfacial"].dtype) == (np.int64, bool)
    elif suffix == ".csv":
        table = pd.read_csv(path)
    else:
        table = ase.io.read(path)[::3].arrays
        table["chill_plus"] = np.array(waterorder.descriptors.CATALOGUE["chill_plus"].labels)[table["chill_plus"]]
    assert np.asarray(table["chill_plus"]).tolist() == expected.pop("chill_plus").tolist()
    assert np.asarray(table["source_index"]).tolist() == list(range(0, sample.count, 3))
    for name in expected:
        np.testing.assert_allclose(table[name], expected[name], rtol=1e-7, atol=1e-9, err_msg=name)


def test_an_oxygen_has_values_exactly_while_it_is_water(cubic, hopping, tmp_path, monkeypatch):
    monkeypatch.setattr(molecule_files, "_BLOCK_ROWS", 1)
    names = "q,n_donated,chill_plus"

    summary = run(hopping, tmp_path / "a.nc", names)
    run(hopping, tmp_path / "a.csv", names)

    result = waterorder.describe(hopping, names)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "a.nc"), result)
    assert result["is_water"].sum("molecule").values.tolist() == [126, 126, 128, 126]
    for name in ("q", "n_donated"):
        np.testing.assert_array_equal(result[name].notnull(), result["is_water"])
    np.testing.assert_allclose(result["q"][2].sortby("source_index"), cubic.table["q"], atol=1e-7)
    table = pd.read_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(table["q"], result["q"].values[table["frame"], table["molecule"]], atol=1e-9)
    assert len(table) == 506
    assert "1 OH and 1 H3O" in summary
    assert "126 to 128 molecules" in summary


def test_the_summary_keeps_flagged_molecules_out_of_the_bulk(hopping, tmp_path):
    summary = waterorder.describe(hopping, "q", output=tmp_path / "a.csv")

    groups = pd.read_csv(tmp_path / "a.csv").groupby("interfacial")["q"]
    np.testing.assert_allclose(summary["mean"][:, 0], groups.mean(), atol=1e-9)
    np.testing.assert_allclose(summary["sd"][:, 0], groups.std(ddof=0), atol=1e-9)
    assert f"{groups.mean()[1]:.5f}" in summary_text(summary).splitlines()[-1]


def test_histograms_gathered_in_parts_equal_one_of_the_whole():
    random = np.random.default_rng(0)
    parts = [random.normal(centre, spread, 500) for centre, spread in [(1, 1e-4), (-3, 1), (40, 9), (0, 0.1)]]
    histogram = Histogram(2.0**-24)

    for part in parts:
        histogram.add(np.append(part, np.nan), np.zeros(501, bool))

    edges = histogram.starts(np.arange(histogram.counts.shape[1] + 1))
    np.testing.assert_array_equal(histogram.counts[0], np.histogram(np.concatenate(parts), edges)[0])
    assert histogram.counts.sum() == 2000


def test_the_command_gives_the_same_on_two_cores_and_draws_a_plot(sample, save, tmp_path):
    path = save("a.dump", "".join(sample.dump(step=step, scale=1 + step / 1e4) for step in range(70)))
    output, plot = tmp_path / "a.nc", tmp_path / "a.svg"

    done = command(path, "--types", "1=O,2=H", "--descriptors", "q,d5", "--threads", 2, "-o", output, "--plot", plot)

    xr.testing.assert_equal(xr.load_dataset(output), waterorder.describe(path, "q,d5", types="1=O,2=H", threads=1))
    assert "144 water molecules" in done.stdout
    assert "70/70" in done.stderr
    assert "distance to neighbour 5" in plot.read_text()


def test_all_descriptors_are_drawn(hopping, tmp_path):
    run(hopping, tmp_path / "a.nc", plot=tmp_path / "a.svg")

    assert all(
        text in (tmp_path / "a.svg").read_text() for text in ("interfacial", "ring_3 to ring_12", "CHILL+ class")
    )


def test_a_late_failure_in_a_worker_leaves_one_message_and_the_frames_before_it_under_another_name(
    sample, save, tmp_path
):
    path, output = save("a.xyz", sample.xyz() * 70 + sample.xyz(scale=0.5)), save("a.csv", "earlier")

    done = command(path, "--cell", sample.option, "--descriptors", "q", "--threads", 2, "-o", output)

    assert done.returncode == 1
    assert "frame 70" in done.stderr
    assert "Traceback" not in done.stderr
    assert set(tmp_path.iterdir()) == {path, output, kept := tmp_path / "a.UNFINISHED.csv"}
    assert str(kept) in done.stderr
    assert pd.read_csv(kept)["frame"].unique().tolist() == list(range(70))
    assert output.read_text() == "earlier"


@pytest.mark.parametrize(
    ("output", "plot", "message"),
    [("hop.extxyz", None, "overwritten"), ("a.txt", None, ".csv"), ("a.nc", "a.doc", ".png"), ("no/a.nc", None, "no/")],
)
def test_bad_output_names_are_refused(hopping, tmp_path, output, plot, message):
    with pytest.raises(InputError, match=message):
        run(hopping, tmp_path / output, plot=plot and tmp_path / plot)
    assert list(tmp_path.iterdir()) == [hopping]


@pytest.mark.parametrize("suffix", [".nc", ".csv", ".extxyz"])
def test_memory_does_not_grow_with_the_number_of_frames(sample, save, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(molecule_files, "_BLOCK_ROWS", 1000)
    monkeypatch.setattr(per_molecule, "_BATCH_ATOMS", 1000)
    monkeypatch.setattr(series, "_MOST_ROWS", 8)

    def peak(frames):
        path = save("a.xyz", sample.xyz() * frames)
        tracemalloc.start()
        run(path, tmp_path / f"out{suffix}", "q,sk,d1,d2,d3,d4", cell=sample.option)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)  # imports

    assert peak(64) < 1.2 * peak(16)


def test_a_descriptor_that_a_user_adds_reaches_the_output(sample, tmp_path, monkeypatch):
    entry = waterorder.descriptors.Descriptor(lambda frame: 2 * frame.nearest(1).distance[:, 0], "Å", "twice d1")
    monkeypatch.setitem(waterorder.descriptors.CATALOGUE, "twice", entry)

    run(sample.path, tmp_path / "out.csv", "twice")

    assert pd.read_csv(tmp_path / "out.csv")["twice"].to_numpy() == pytest.approx(2 * sample.table["d1"], abs=1e-5)
