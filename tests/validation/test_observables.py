"""Each observable against another program or an exact answer, and each error bar against the true scatter."""

import MDAnalysis
import numpy as np
import pytest
from MDAnalysis.analysis.msd import EinsteinMSD
from MDAnalysis.analysis.rdf import InterRDF
from scipy.signal import lfilter

from waterorder.io.trajectories.snapshot import cell_from_parameters
from waterorder.observables import blocks, diffusion, spectrum, structure
from waterorder.observables.summary import join, summarise

LIGHT = 2.99792458e-5  # cm/fs


def universe(positions, dimensions=None):
    made = MDAnalysis.Universe.empty(positions.shape[1], trajectory=True)
    return made.load_new(positions.astype(np.float32), order="fac", dimensions=dimensions)


def walk(rng, frames, molecules, coefficient=2.3, spacing=200.0):
    """Brownian paths with a coefficient in 10⁻⁹ m²/s."""
    return np.cumsum(rng.normal(0, np.sqrt(2e-4 * coefficient * spacing), (frames, molecules, 3)), axis=0)


def of_paths(paths, spacing=200.0):
    return summarise({"centres": paths, "centre_spacing": np.array([spacing])})


@pytest.mark.parametrize(
    ("molecules", "box"),
    [(60, [12, 13, 14, 90, 90, 90]), (90, [16, 15, 17, 75, 100, 110]), (300, [43, 52, 22, 90, 90, 80])],
)
def test_pair_distributions_match_mdanalysis(molecules, box):
    rng, cell = np.random.default_rng(molecules), cell_from_parameters(box[:3], box[3:])
    frames = rng.uniform(-1, 2, (3, molecules, 1, 3)) @ cell + rng.normal(0, 0.5, (3, molecules, 3, 3))
    pairs = structure.Pairs()
    for frame in frames:
        pairs.add(frame, cell)
    ours = summarise(pairs.samples())
    atoms = universe(frames.reshape(3, -1, 3), np.array(box, float)).atoms
    oxygens, hydrogens = atoms[::3], atoms - atoms[::3]
    bins = ours.sizes["r"]
    for name, first, second, own in (
        ("g_oo", oxygens, oxygens, (1, 1)),
        ("g_oh", oxygens, hydrogens, (1, 2)),
        ("g_hh", hydrogens, hydrogens, (2, 2)),
    ):
        theirs = InterRDF(first, second, bins, (0, bins * structure.WIDTH), exclusion_block=own).run().results
        expected = theirs.rdf * (molecules - 1) / molecules  # it normalises by N(N - 1)
        # Running sums, since rounding can move a pair to the next bin.
        assert np.cumsum(ours[name] * ours["r"] ** 2).values == pytest.approx(
            np.cumsum(expected * theirs.bins**2), abs=2e-3 * np.sum(expected * theirs.bins**2)
        )
        assert np.mean(np.isclose(ours[name], expected, rtol=1e-4)) > 0.9


def test_a_peak_is_found_between_the_bins():
    edges = structure.WIDTH * np.arange(structure.BINS + 1)
    g = 1 + 2 * np.exp(-(((edges[:-1] + structure.WIDTH / 2 - 2.787) / 0.15) ** 2) / 2)
    row = np.concatenate([g * 2 / 3 * np.pi * np.diff(edges**3), np.zeros(2 * structure.BINS), [1]])
    results = summarise({"pairs": row[None], "pair_reach": np.array([400])})

    assert results["g_oo_first_peak"] == pytest.approx(3, rel=0.003)
    assert results["g_oo_first_peak_r"] == pytest.approx(2.787, abs=0.002)
    assert "g_oh" not in results
    assert "g_oo_first_minimum" not in results  # this curve has none


def test_sums_lose_nothing_when_they_merge():
    sums = blocks.Sums()
    for number in range(1000):
        sums.add(np.array([number, 1]))
    rows = np.array(sums.rows)

    assert rows.sum(axis=0).tolist() == [499_500, 1000]
    assert len(rows) <= 128
    assert set(rows[:-1, 1]) == {8}


def test_the_mean_squared_displacement_matches_mdanalysis():
    paths = walk(np.random.default_rng(0), 60, 20)
    paths -= paths.mean(axis=1, keepdims=True)
    ours = of_paths(paths)
    theirs = EinsteinMSD(universe(paths), fft=False).run().results.timeseries

    assert ours["msd"].values == pytest.approx(theirs[np.rint(ours["lag"].values / 0.2).astype(int)], rel=1e-5)


@pytest.mark.parametrize("frames", [50, 500])
def test_diffusion_is_unbiased_and_its_error_is_the_true_scatter(frames):
    rng = np.random.default_rng(frames)
    runs = [of_paths(walk(rng, frames, 32) + rng.normal(0, 0.25, (frames, 32, 3))) for _ in range(50)]
    values, errors = np.array([[run["diffusion"], run["diffusion_error"]] for run in runs]).T

    assert values.mean() == pytest.approx(2.3 * 31 / 32, abs=3 * values.std() / np.sqrt(50))
    assert 0.8 < errors.mean() / values.std() < 1.45
    assert runs[0]["diffusion_so_far"][-1] == runs[0]["diffusion"]


def test_rattling_and_flight_give_no_diffusion_coefficient():
    rng = np.random.default_rng(0)
    solid = of_paths(rng.normal(0, 0.2, (200, 30, 3)))
    gas = of_paths(np.arange(200)[:, None, None] * rng.normal(0, 0.3, (30, 3)))
    confined = of_paths(np.sin(walk(rng, 400, 30)) * 1.0)

    assert not any("diffusion" in results for results in (solid, gas, confined))
    assert "solid, or the run is too short" in solid.attrs["notes"]
    assert "t^2.00" in gas.attrs["notes"]


def test_thinning_keeps_the_paths_evenly_spaced(monkeypatch):
    monkeypatch.setattr(diffusion, "_MOST_VALUES", 0)
    true, cell = walk(np.random.default_rng(0), 2500, 8), 12 * np.eye(3)
    paths = diffusion.Paths(true[0] % 12, cell)
    for centres in true[1:]:
        paths.add(centres % 12, cell)
    samples = paths.samples(200.0)

    assert samples["centre_spacing"] == 800
    assert samples["centres"] == pytest.approx(true[::4] - true[0])


def test_the_finite_size_term_has_the_published_constants():
    face_centred = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
    by_viscosity, by_stokes = (
        diffusion.unbounded_diffusion(1.85, 0.0, 15.64 * np.eye(3), fluidity)["diffusion_corrected"][1]
        for fluidity in (298.15 / 0.890, None)
    )

    assert diffusion.image_sum(np.array([[7, 0, 0], [14, 7, 0], [0, -7, 7]])) * 7 == pytest.approx(2.837297, abs=1e-6)
    # The Madelung energy of a face-centred Wigner crystal is -0.895874 per Wigner-Seitz radius.
    assert diffusion.image_sum(face_centred) / 2 * np.cbrt(3 / 16 / np.pi) == pytest.approx(0.895874, abs=1e-6)
    assert [by_viscosity, by_stokes] == pytest.approx([2.295, 2.295], abs=0.002)  # real water in 128 molecules


def oscillators(rng, spacing, duration, molecules=24):
    """Each atom's x, y and z swing at 600, 1650 and 3650 cm⁻¹, all with the same energy."""
    rates = 2 * np.pi * LIGHT * np.array([600, 1650, 3650])
    time = spacing * np.arange(round(duration / spacing))[:, None, None, None]
    sizes = 0.02 / rates / np.sqrt([[16], [1], [1]])
    return rng.uniform(0, 10, (molecules, 3, 3)) + sizes * np.cos(rates * time + rng.uniform(0, 7, (molecules, 3, 3)))


@pytest.mark.parametrize(
    ("spacing", "duration", "rounding"), [(4, 3000, 0), (0.5, 400, 0), (3, 2000, 0), (2, 3000, 0.01)]
)
def test_oscillators_give_lines_at_their_wavenumbers_with_equal_areas(spacing, duration, rounding):
    vibrations = spectrum.Vibrations(spacing, rounding)
    for frame in oscillators(np.random.default_rng(0), spacing, duration):
        vibrations.add((frame.round(2) if rounding else frame) % 10, 10 * np.eye(3))
    results = summarise(vibrations.samples())
    areas = [10 * results["vdos"].sel(wavenumber=slice(line - 200, line + 200)).sum() for line in (600, 1650, 3650)]

    assert areas == pytest.approx([1 / 3] * 3, rel=0.02)
    assert [results[f"{band}_band"] for band in spectrum.BANDS] == pytest.approx([600, 1650, 3650], abs=3)


@pytest.mark.parametrize("memory", [1, 30, 200, 1000])
def test_the_error_of_a_mean_covers_the_truth_or_the_series_is_called_too_short(memory):
    noise = np.random.default_rng(memory).normal(size=(200, 8000))
    series = lfilter([1], [1, -np.exp(-1 / memory)], noise)[:, -2000:]
    means, errors, trusted = np.array([blocks.mean_of(row) for row in series]).T

    assert np.mean((abs(means) > blocks.COVERAGE * errors) * trusted) < 0.1
    assert np.median(errors) < 1.5 * means.std()
    assert np.median(trusted) == (memory < 100)


def test_a_drift_is_told_from_a_random_walk():
    rng, time = np.random.default_rng(0), np.arange(400.0)
    rates, errors = np.array([blocks.rate_of(0.3 * time + rng.normal(size=400).cumsum(), time) for _ in range(200)]).T

    assert rates.mean() == pytest.approx(0.3, abs=0.01)
    assert np.mean(abs(rates - 0.3) < blocks.COVERAGE * errors) > 0.85


def test_joined_segments_are_one_run():
    paths = walk(np.random.default_rng(0), 90, 10)
    parts = [{}, *({"centres": part, "centre_spacing": np.array([200.0])} for part in np.split(paths, 3))]

    assert summarise(join(parts)).identical(of_paths(paths))
