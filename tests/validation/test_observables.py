"""Each observable against another program or an exact answer, and each error bar against the true scatter."""

import MDAnalysis
import numpy as np
import pytest
from MDAnalysis.analysis.msd import EinsteinMSD
from MDAnalysis.analysis.rdf import InterRDF
from scipy.signal import lfilter

from waterorder.core.series import COVERAGE, Measured
from waterorder.core.system import System
from waterorder.io.trajectories.snapshot import cell_from_parameters
from waterorder.observables import catalogue, diffusion, paths, scattering, spectrum, structure
from waterorder.observables.moment import Moment
from waterorder.observables.sampler import Sampler
from waterorder.observables.summary import join, pool, summarise

LIGHT = 2.99792458e-5  # cm/fs


def universe(positions, dimensions=None):
    made = MDAnalysis.Universe.empty(positions.shape[1], trajectory=True)
    return made.load_new(positions.astype(np.float32), order="fac", dimensions=dimensions)


def walk(rng, frames, molecules, coefficient=2.3, spacing=200.0):
    """Brownian paths with a coefficient in 10⁻⁹ m²/s."""
    return np.cumsum(rng.normal(0, np.sqrt(2e-4 * coefficient * spacing), (frames, molecules, 3)), axis=0)


def of_paths(centres, spacing=200.0):
    return summarise({"centres": centres, "centre_time": spacing * np.arange(len(centres))})


def sampled(frames, cell, only, spacing=200.0, heavy=False, **fields):
    """Of positions over (frame, molecule, site, 3)."""
    sampler, system = Sampler(), System.water(frames.shape[1], heavy)
    for number, molecules in enumerate(frames):
        frame = {"coordinates": molecules.reshape(-1, 3), "cell": cell, "time": number * spacing}
        sampler.add(Moment.of(system, frame)._replace(**fields), [only])
    return sampler.samples()


@pytest.mark.parametrize(
    ("molecules", "box"),
    [(60, [12, 13, 14, 90, 90, 90]), (90, [16, 15, 17, 75, 100, 110]), (300, [43, 52, 22, 90, 90, 80])],
)
def test_pair_distributions_match_mdanalysis(molecules, box):
    rng, cell = np.random.default_rng(molecules), cell_from_parameters(box[:3], box[3:])
    frames = rng.uniform(-1, 2, (3, molecules, 1, 3)) @ cell + rng.normal(0, 0.5, (3, molecules, 3, 3))
    ours = summarise(sampled(frames, cell, "pairs"))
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


def every_wave(oxygens, cell):
    """S(k) by the plain sum over all the cell's wave vectors, in the same bins."""
    orders = np.indices((61, 61, 61)).reshape(3, -1).T - 30
    waves = 2 * np.pi * orders @ np.linalg.inv(cell).T
    bins = (np.linalg.norm(waves, axis=1) / scattering.WIDTH).astype(int)
    kept = orders.any(axis=1) & (bins < scattering.BINS)
    power = abs(np.exp(1j * waves[kept] @ oxygens.T).sum(axis=1)) ** 2 / len(oxygens)
    counts = np.bincount(bins[kept])
    return np.bincount(bins[kept], power)[counts > 0] / counts[counts > 0]


@pytest.mark.parametrize(
    ("box", "frames", "tolerance"), [([8, 9, 7, 75, 100, 110], 1, 1e-4), ([20, 18, 19, 90, 90, 80], 150, 0.03)]
)
def test_the_structure_factor_is_the_mean_over_all_wave_vectors_whole_and_by_kind(box, frames, tolerance):
    rng, cell = np.random.default_rng(0), cell_from_parameters(box[:3], box[3:])
    sites = np.indices((3, 3, 3)).reshape(3, -1).T / 3 @ cell + rng.normal(0, 0.3, (27, 3))  # with Bragg peaks
    kind = rng.random(27) < 0.3
    positions = np.broadcast_to(sites[:, None], (frames, 27, 3, 3))
    results = summarise(sampled(positions, cell, "structure_factor", low_density=kind))

    for name, members in ("s_oo", slice(None)), ("s_oo_ld", kind), ("s_oo_hd", ~kind):
        assert np.std(results[name].values - every_wave(sites[members], cell)) < tolerance


def test_the_mean_squared_displacement_matches_mdanalysis():
    centres = walk(np.random.default_rng(0), 60, 20)
    ours = of_paths(centres)
    theirs = EinsteinMSD(universe(centres), fft=False).run().results.timeseries

    assert ours["msd"].values == pytest.approx(theirs[np.rint(ours["lag"].values / 0.2).astype(int)], rel=1e-5)


def test_diffusion_is_unbiased_and_its_error_covers_the_truth():
    rng = np.random.default_rng(0)
    runs = [of_paths(walk(rng, 400, 16) + rng.normal(0, 0.25, (400, 16, 3))) for _ in range(30)]
    values, errors = np.array([[run["diffusion"], run["diffusion_error"]] for run in runs]).T

    assert values.mean() == pytest.approx(2.3, abs=3 * values.std() / np.sqrt(30))
    assert np.mean(abs(values - 2.3) < COVERAGE * errors) >= 0.85
    assert 0.8 < np.nanmean(errors) / values.std() < 1.6
    assert runs[0]["diffusion_so_far"][-1] == runs[0]["diffusion"]


def test_a_run_shorter_than_the_liquids_memory_gets_no_errors_even_where_a_series_looks_like_noise():
    rng, time = np.random.default_rng(0), 20.0 * np.arange(200)
    noise = {"density": rng.normal(1, 0.01, 200), "time": time, "centre_time": time}
    liquid = summarise(noise | {"centres": walk(rng, 200, 64, spacing=20)})
    solid = summarise(noise | {"centres": rng.normal(0, 0.2, (200, 64, 3))})

    assert np.isnan(liquid["density_error"])
    assert 20 < liquid["density"].attrs["needs_ps"] < 45
    assert "too short" in liquid.attrs["notes"]
    assert solid["density_error"] == pytest.approx(0.01 / np.sqrt(200), rel=0.8)


def test_stretches_with_different_spacings_all_count():
    rng = np.random.default_rng(0)
    fine, coarse = walk(rng, 300, 60, spacing=400), walk(rng, 250, 60, spacing=800)
    times = np.append(400.0 * np.arange(300), 800.0 * np.arange(250))
    results = summarise({"centres": np.concatenate([fine, coarse]), "centre_time": times})
    steps = np.concatenate([fine[2:] - fine[:-2], np.diff(coarse, axis=0)])

    assert results["msd"].sel(lag=0.8) == pytest.approx(3 * np.mean(steps**2))
    assert results["diffusion"] == pytest.approx(2.3, rel=0.05)


def test_rattling_and_flight_give_no_diffusion_coefficient():
    rng = np.random.default_rng(0)
    solid = of_paths(rng.normal(0, 0.2, (200, 30, 3)))
    gas = of_paths(np.arange(200)[:, None, None] * rng.normal(0, 0.3, (30, 3)))
    confined = of_paths(np.sin(walk(rng, 400, 30)) * 1.0)

    assert not any("diffusion" in results for results in (solid, gas, confined))
    assert "solid, or the run is too short" in solid.attrs["notes"]
    assert "t^2.00" in gas.attrs["notes"]


@pytest.mark.parametrize(("frames", "kept"), [(2500, (625, 8)), (900, (900, 8))])
def test_stored_paths_are_bounded_and_stay_evenly_spaced(monkeypatch, frames, kept):
    monkeypatch.setattr(paths, "_MOST_VALUES", 1100 * 8 * 3)
    true = walk(np.random.default_rng(0), frames, 32)
    samples = sampled(np.repeat(true[:, :, None] % 12, 3, axis=2), 12 * np.eye(3), "paths")
    expected = (true - true.mean(axis=1, keepdims=True))[:: frames // kept[0], ::4]

    assert samples["centres"].shape[:2] == kept
    assert np.diff(samples["centre_time"]) == pytest.approx(200 * (frames // kept[0]))
    assert np.diff(samples["centres"], axis=0) == pytest.approx(np.diff(expected, axis=0))


def test_the_finite_size_term_has_the_published_constants():
    face_centred = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
    by_viscosity, by_stokes = (
        diffusion.unbounded_diffusion(Measured(1.85, 0, 1, 0, 8), 15.64 * np.eye(3), fluidity).value
        for fluidity in (298.15 / 0.890, None)
    )

    assert diffusion.image_sum(np.array([[7, 0, 0], [14, 7, 0], [0, -7, 7]])) * 7 == pytest.approx(2.837297, abs=1e-6)
    # The Madelung energy of a face-centred Wigner crystal is -0.895874 per Wigner-Seitz radius.
    assert diffusion.image_sum(face_centred) / 2 * np.cbrt(3 / 16 / np.pi) == pytest.approx(0.895874, abs=1e-6)
    assert [by_viscosity, by_stokes] == pytest.approx([2.295, 2.295], abs=0.002)  # real water in 128 molecules


def oscillators(rng, spacing, duration, lines, hydrogen=1.008, molecules=24):
    """Each of a molecule's nine coordinates swings at one of the lines, all with the same energy."""
    rates = 2 * np.pi * LIGHT * np.repeat(lines, [3, 3, 1, 2]).reshape(3, 3)
    time = spacing * np.arange(round(duration / spacing))[:, None, None, None]
    sizes = 0.02 / rates / np.sqrt([[16], [hydrogen], [hydrogen]])
    return rng.uniform(0, 10, (molecules, 3, 3)) + sizes * np.cos(rates * time + rng.uniform(0, 7, (molecules, 3, 3)))


@pytest.mark.parametrize(
    ("spacing", "duration", "rounding", "heavy"),
    [(4, 3000, 0, False), (0.5, 400, 0, False), (3, 2000, 0, True), (2, 3000, 0.01, False)],
)
def test_oscillators_give_lines_at_their_wavenumbers_with_the_areas_of_their_modes(spacing, duration, rounding, heavy):
    lines = [180, 480, 1190, 2550] if heavy else [200, 600, 1650, 3650]
    frames = oscillators(np.random.default_rng(0), spacing, duration, lines, 2.014 if heavy else 1.008)
    results = summarise(sampled(frames.round(2) if rounding else frames, 30 * np.eye(3), "vibrations", spacing, heavy))
    areas = [10 * results["vdos"].sel(wavenumber=slice(line - 150, line + 150)).sum() for line in lines]

    assert areas == pytest.approx(np.array([3, 3, 1, 2]) / 9, rel=0.03)
    assert [results[name] for name in spectrum.LABELS] == pytest.approx(lines[1:], abs=4)


def test_a_drift_is_told_from_a_random_walk():
    rng, time = np.random.default_rng(0), np.arange(400.0)
    runs = [
        summarise({"time": time, "conserved_energy": 3e-7 * time + 1e-6 * rng.normal(size=400).cumsum()})
        for _ in range(200)
    ]
    rates, errors = np.array([[run["energy_drift"], run["energy_drift_error"]] for run in runs]).T

    assert rates.mean() == pytest.approx(0.3, abs=0.01)
    assert np.mean(abs(rates - 0.3) < COVERAGE * errors) > 0.9


def test_segments_are_one_run_whether_version_0_1_stored_them_or_they_were_thinned():
    rng, time = np.random.default_rng(0), 200.0 * np.arange(90)
    centres, power = 9 + walk(rng, 90, 11), rng.random((5, 8, len(spectrum.WAVENUMBERS)))
    own = centres - centres.mean(axis=1, keepdims=True)
    old = {"centres": centres[:30], "centre_spacing": np.array([200.0]), "time": time[:30], "power": power}
    new = {"centres": own[30:70, ::4], "centre_time": time[30:70], "power": power[:, 0]}
    results = summarise(join([{}, old, new, {"centres": own[70:], "centre_time": time[70:]}]))

    assert results["msd"].values == pytest.approx(of_paths(own[:, ::4])["msd"].values)
    assert np.corrcoef(results["vdos"], power.sum(axis=(0, 1)) + power[:, 0].sum(axis=0))[0, 1] == pytest.approx(1)


def test_replicas_that_disagree_widen_the_error():
    noise = lfilter([1], [1, -0.5], np.random.default_rng(0).normal(0, 0.001, (4, 200)))
    alike, unlike = (
        summarise(pool([{"density": 1 + row + gap * n} for n, row in enumerate(noise)])) for gap in (0, 0.01)
    )

    assert alike["density_error"] < 0.0002
    assert unlike["density_error"] > 0.006


def test_a_new_observable_is_one_function_and_one_entry(monkeypatch):
    entry = catalogue.averaged("height", "mean height", "angstrom", lambda moment: moment.molecules[..., 2].mean())
    monkeypatch.setitem(catalogue.CATALOGUE, "height", entry)
    frames = np.random.default_rng(0).normal(4, 1, (100, 5, 3, 3))
    results = summarise(sampled(frames, None, "height"))

    assert results["height"] == pytest.approx(frames[..., 2].mean())
    assert results["height_error"] == pytest.approx(1 / np.sqrt(1500), rel=0.8)
