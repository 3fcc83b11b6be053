"""`profile`, `correlate` and what `describe` adds to the descriptors, against analytic cases and direct sums."""

import ase.io
import MDAnalysis
import numpy as np
import pandas as pd
import pytest
from ase import Atoms
from scipy.linalg import expm
from scipy.sparse.csgraph import connected_components

import waterorder
from waterorder.core.errors import InputError
from waterorder.descriptors import CATALOGUE, Descriptor, in_time, zeta_states


def shaken(atoms, count, spread=0.02):
    frames = [atoms.copy() for _ in range(count)]
    for seed, frame in enumerate(frames):
        frame.rattle(spread, seed=seed)
    return frames


def whole(atoms):
    """With each molecule in one piece, and its oxygen in the cell."""
    atoms, edge = atoms.copy(), atoms.cell[0, 0]
    molecules = atoms.positions.reshape(-1, 3, 3)
    molecules[:] = molecules[:, :1] % edge + (molecules - molecules[:, :1] + edge / 2) % edge - edge / 2
    return atoms


def distances(atoms, first, second):
    return np.array([atoms.get_distances(i, second, mic=True) for i in first])


@pytest.fixture
def minimum(reference):
    return ase.io.read(reference / "descriptors/liquid_cubic_quenched.extxyz")


@pytest.fixture
def salty(liquid):
    """Two molecules become ions."""
    return liquid[6:] + Atoms("NaCl", liquid.positions[[0, 3]])


def test_a_profile_along_an_axis_holds_the_means_of_its_slices(liquid):
    slab = whole(liquid)
    slab.cell[2] *= 2
    frames = shaken(slab, 3)

    found, values = waterorder.profile(frames, "q,density", along="z", width=2), waterorder.describe(frames, "q")

    height, z = frames[0].cell[2, 2], np.array([frame.positions[::3, 2] for frame in frames])
    counts, edges = np.histogram(z % height, 16, (0, height))
    assert found["count"].values.tolist() == counts.tolist()
    assert found["z"].values == pytest.approx(edges[1:] - height / 32)
    sums = np.histogram(z % height, edges, weights=values["q"].values)[0]
    assert found["q"][counts > 0].values == pytest.approx(sums[counts > 0] / counts[counts > 0])
    assert found["density"].mean() == pytest.approx(1.001 / 2, abs=1e-3)
    centred = waterorder.profile(frames, along="z", centre=True)
    assert np.average(centred["z"], weights=centred["density"]) == pytest.approx(height / 2, abs=0.3)


def test_a_profile_around_ions_counts_the_oxygens_at_each_distance(salty, tmp_path):
    found = waterorder.profile(
        salty, "d1", around="Na,CL", width=0.25, output=tmp_path / "p.csv", plot=tmp_path / "p.png"
    )

    apart, edges = distances(salty, [-2, -1], range(0, 378, 3)), 0.25 * np.arange(found.sizes["distance"] + 1)
    assert found["count"].values.tolist() == np.histogram(apart.min(axis=0), edges)[0].tolist()
    pairs = np.histogram(apart[1], edges)[0]
    assert found["coordination_CL"].values.tolist() == pairs.cumsum().tolist()
    ideal = 126 / salty.get_volume() * 4 / 3 * np.pi * np.diff(edges**3)
    assert found["g_CL"].values == pytest.approx(pairs / ideal)
    radius = float(found["coordination_number_Na"].long_name.split()[2])
    assert found["coordination_number_Na"] == np.sum(apart[0] < radius) > 0
    assert pd.read_csv(tmp_path / "p.csv")["g_CL"].to_numpy() == pytest.approx(pairs / ideal)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either"),
        ({"along": "z", "around": "Na"}, "either"),
        ({"around": "K"}, "Cl, Na"),
        ({"along": "w"}, "along"),
        ({"along": "z", "of": "lsj"}, "lsi"),
        ({"along": "z", "output": "p.txt"}, ".csv"),
    ],
)
def test_a_bad_profile_is_refused(salty, options, message):
    with pytest.raises(InputError, match=message):
        waterorder.profile(salty, **options)


def test_partners_stand_in_for_the_molecules_that_they_replace(liquid):
    names, changed = "q,lsi,zeta,n_donated,n_accepted,oho_1,ring_6,voro_volume", liquid.copy()
    changed.numbers[[0, 30]] = 7  # two NH2 that donate and accept as the water did

    pure, found = waterorder.describe(liquid, names), waterorder.describe(changed, names, partners=True)

    for name in names.split(","):
        np.testing.assert_allclose(
            found[name][0], np.delete(pure[name].values[0], [0, 10]), err_msg=name, equal_nan=False
        )
    assert waterorder.describe(changed, "n_donated")["n_donated"].sum() < found["n_donated"].sum()


def test_correlations_in_space_and_clusters_equal_direct_sums(minimum, tmp_path):
    found = waterorder.correlate(minimum, "q,ld", width=0.5, output=tmp_path / "c.csv", plot=tmp_path / "c.png")

    values, apart = waterorder.describe(minimum, "q,lsi"), minimum[::3].get_all_distances(mic=True)
    q, ld = values["q"].values[0], values["lsi"].values[0] > 0.13
    shell, q = (apart >= 4) & (apart < 4.5), q - q.mean()
    assert found["q_space"].sel(r=4.25) == pytest.approx(np.outer(q, q)[shell].mean() / q.var())
    per_pair = 4 / 3 * np.pi * (4.5**3 - 4**3) / minimum.get_volume()
    for name, first, second in [("g_ld_ld", ld, ld), ("g_ld_hd", ld, ~ld), ("g_hd_hd", ~ld, ~ld)]:
        pairs = np.outer(first, second) & (apart > 0)
        assert found[name].sel(r=4.25) == pytest.approx(shell[pairs].mean() / per_pair)
    for kind, members in (("ld", ld), ("hd", ~ld)):
        sizes = np.bincount(connected_components(apart[members][:, members] < 3.5)[1])
        assert found[f"{kind}_largest_cluster"] == pytest.approx(sizes.max() / members.sum())
        assert found[f"{kind}_clusters"].sel(size=1) == pytest.approx(np.sum(sizes == 1) / members.sum())
    assert "frame_spacing" in found.attrs["notes"]


def test_a_known_memory_is_found_within_its_errors_at_any_spacing(liquid, monkeypatch):
    rng, frames, offset = np.random.default_rng(0), [], np.zeros((128, 1))
    for _ in range(800):  # each molecule's bonds stretch by an Ornstein-Uhlenbeck process of 10 frames
        offset = np.exp(-0.1) * offset + rng.normal(0, 0.01, offset.shape)
        frames.append(frame := whole(liquid))
        frame.positions[1::3] += offset * (frame.positions[1::3] - frame.positions[::3])
        frame.positions += rng.normal(0, 0.01, 3)
    base = np.linalg.norm(np.diff(whole(liquid).positions.reshape(-1, 3, 3)[:, :2], axis=1)[:, 0], axis=1)
    stretch = Descriptor(lambda frame: np.linalg.norm(frame.arms[:, 0], axis=1) / base, "1", "stretch", hydrogens=True)
    monkeypatch.setitem(CATALOGUE, "stretch", stretch)

    for select in (None, "::3"):
        found = waterorder.correlate(frames, "stretch", frame_spacing=5, reach=3, select=select, threads=1)

        assert found["stretch_decay_time"] == pytest.approx(50, abs=3 * found["stretch_decay_time_error"].item())
        assert found["stretch_decay_time_error"] < 2.5
        assert found["stretch_time"].values == pytest.approx(np.exp(-found["lag"].values / 50), abs=0.06)


def test_bonds_are_followed_from_every_origin_and_never_across_a_join(liquid):
    frames = shaken(liquid, 6, 0.04)
    other = [
        frame[(np.roll(np.arange(128), 9)[:, None] * 3 + np.arange(3)).ravel()]
        for frame in shaken(liquid, 12, 0.04)[6:]
    ]

    found = waterorder.correlate(frames + other, "hbond", frame_spacing=100)

    def bonds(atoms):
        between = atoms.get_all_distances(mic=True, vector=True)[::3].reshape(128, 128, 3, 3)
        apart, arms = np.linalg.norm(between[:, :, 0], axis=-1), between[range(128), range(128), 1:]
        along = np.einsum("ijx,ihx->ijh", between[:, :, 0], arms / np.linalg.norm(arms, axis=-1, keepdims=True))
        given = (along.max(axis=-1) > np.cos(np.pi / 6) * apart) & (apart < 3.5)
        return given | given.T

    h = np.array([*map(bonds, frames + other)]).reshape(2, 6, -1)
    assert found["lag"].values.tolist() == [0, 100, 200, 300]
    assert found["hbond_time"][2] == pytest.approx((h[:, :-2] & h[:, 2:]).sum() / h[:, :-2].sum())


@pytest.mark.parametrize("spacing", [20, 100, 500])
def test_the_bond_lifetime_is_that_of_the_rate_equations_at_any_spacing(spacing):
    rates = np.array([[-1 / 2000, 1 / 1500], [1 / 2000, -1 / 1500 - 1 / 1000]])
    lags = spacing * in_time.LAGS[in_time.LAGS * spacing < 30_000]

    bonded, near = np.array([expm(rates * lag) @ [0.85, 0.1] for lag in lags]).T

    assert in_time.bond_lifetime(lags, bonded, near) == pytest.approx(2000, rel=0.03)


def test_v4_is_the_fourth_lowest_pair_energy(liquid):
    found = waterorder.describe(liquid, "v4", potential="spce")["v4"].values[0]

    between = liquid.get_all_distances(mic=True).reshape(128, 3, 128, 3).transpose(0, 2, 1, 3) + 1e-9
    charges, sixth = np.array([-0.8476, 0.4238, 0.4238]), (3.16557 / between[..., 0, 0]) ** 6
    kilojoules = 1389.3546 * (np.outer(charges, charges) / between).sum(axis=(2, 3)) + 2.600776 * (sixth**2 - sixth)
    kilojoules[(between[..., 0, 0] > 5.5) | np.eye(128, dtype=bool)] = np.inf
    assert found == pytest.approx(np.sort(kilojoules)[:, 3] / 96.48533, abs=1e-5)
    with pytest.raises(InputError, match="not TTM3-F"):
        waterorder.describe(liquid, "v4", potential="ttm3f")


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_the_two_state_fit_of_zeta_recovers_a_mixture(share):
    rng = np.random.default_rng(0)
    zeta = np.where(rng.random(10**6) < share, rng.normal(0.8, 0.2, 10**6), rng.normal(0.1, 0.27, 10**6))

    found = zeta_states.two_states(np.histogram(zeta, zeta_states.EDGES)[0])

    assert found == pytest.approx([share, 0.1, 0.27, 0.8, 0.2], abs=0.01)


def test_the_label_of_a_minimum_is_written_on_its_thermal_frame(minimum, liquid):
    thermal, expected = shaken(minimum, 2, 0.03), waterorder.describe(minimum, "lsi")["lsi"].values[0] > 0.13

    found = waterorder.describe(thermal, "q", inherent=[minimum] * 2)

    assert found["ld"].values.tolist() == [expected.tolist()] * 2
    assert found["q"].values == pytest.approx(waterorder.describe(thermal, "q")["q"].values)
    for wrong, message in [([minimum], "fewer frames"), ([liquid] * 2, "too far"), ([minimum[3:]] * 2, "other mol")]:
        with pytest.raises(InputError, match=message):
            waterorder.describe(thermal, "ld", inherent=wrong)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_files_for_viewers_keep_the_ions_and_carry_the_values(salty, tmp_path):
    for name in ("a.pdb", "a.extxyz"):
        waterorder.describe(shaken(salty, 2, 0.001), "lsi,n_donated", output=tmp_path / name)

    lsi, pdb = waterorder.describe(salty, "lsi")["lsi"].values[0], MDAnalysis.Universe(tmp_path / "a.pdb")
    assert len(pdb.trajectory) == 2
    assert pdb.atoms.elements[-3:].tolist() == ["H", "Na", "Cl"]
    assert np.median(abs(pdb.atoms.tempfactors[:378:3] - lsi)) < 1e-3
    assert pdb.dimensions == pytest.approx(salty.cell.cellpar(), abs=1e-3)
    atoms = ase.io.read(tmp_path / "a.extxyz")
    assert atoms.positions[-2:] == pytest.approx(salty.positions[-2:], abs=0.01)
    assert atoms.arrays["is_water"].tolist() == [1] * 378 + [0, 0]
    assert np.isnan(atoms.arrays["lsi"][-2:]).all()


def test_several_files_keep_their_own_means_errors_and_histograms(liquid, minimum, tmp_path):
    paths = [tmp_path / "warm.extxyz", tmp_path / "cold.extxyz"]
    for path, atoms in zip(paths, (liquid, minimum), strict=True):
        ase.io.write(path, shaken(atoms, 20))

    summary = waterorder.describe(
        paths, "q", output=tmp_path / "a.csv", histograms=tmp_path / "h.csv", plot=tmp_path / "a.svg"
    )

    values, bins = pd.read_csv(tmp_path / "a.csv").groupby("file")["q"], pd.read_csv(tmp_path / "h.csv")
    assert summary["mean"].sel(group="bulk", quantity="q").values == pytest.approx(values.mean())
    assert "too short" in summary.attrs["errors"]  # no molecule has forgotten its start
    cold = bins.query("file == 'cold.extxyz'")
    inside = [values.get_group(1).between(row.low, row.high).sum() for row in cold.itertuples()]
    assert cold["count"].tolist() == inside
    assert sum(inside) == 20 * 128
    assert "cold.extxyz" in (tmp_path / "a.svg").read_text()
