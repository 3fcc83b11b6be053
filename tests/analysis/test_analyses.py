"""The study's analyses, on water whose answers are known. Nothing is drawn."""

import numpy as np
import pytest
from scipy.stats import norm

from waterorder.descriptors.sets import DISTANCES
from waterorder.descriptors.shell import LSI_CUTOFF, structure_index
from waterorder.studies.local_order.analysis import peaks, populations, stays
from waterorder.studies.local_order.analysis.study import Run, Study


@pytest.fixture
def analysed(task_for, dataset):
    def tables(analysis, *runs):
        """Each run is a state, its inherent LSI, and further descriptors or values per frame."""
        made = []
        for state, lsi, more in runs:
            per_frame = {name: values for name, values in more.items() if values.ndim == 1}
            frames = dataset(lsi, {name: more[name] for name in more.keys() - per_frame}, **per_frame)
            made.append(Run(state, frames, frames.assign(evaluations=frames["time"]), 0.13, 0.003))
        study = Study(task_for([state for state, *_ in runs]), made)
        return {name: table.to_dataframe() for name, table in analysis.tables(study).items()}

    return tables


@pytest.fixture
def labels(wandering):
    def lsi(seed, share, frames=400, memory=2):
        return np.where(wandering(np.random.default_rng(seed), (frames, 64), memory) > norm.isf(share), 0.2, 0.03)

    return lsi


def shells(fifth, rng):
    """Four close neighbours, and a second shell that starts at `fifth`, with the LSI that follows."""
    first = np.sort(rng.normal(2.78, 0.04, (*fifth.shape, 4)))
    rest = fifth[..., None] + np.cumsum(np.pad(rng.exponential(0.15, (*fifth.shape, 12)), ((0, 0), (0, 0), (1, 0))), -1)
    distances = np.sort(np.concatenate([first, rest], axis=-1))
    lsi = structure_index(distances.reshape(-1, 17), LSI_CUTOFF)["index"].reshape(fifth.shape)
    return lsi, dict(zip(DISTANCES, np.moveaxis(distances, -1, 0), strict=True))


def test_a_real_mixtures_valley_moves_with_the_cutoff_but_never_vanishes(analysed, simulated):
    rng, shape = np.random.default_rng(0), (200, 200)
    fifth = np.where(rng.random(shape) < 0.3, rng.normal(3.95, 0.12, shape), rng.normal(3.3, 0.12, shape))

    tables = analysed(peaks, (simulated(300), *shells(fifth, rng)))

    tests = tables["bimodality"].query("quantity == 'inherent LSI'").set_index("cutoff_angstrom")
    assert tests["verdict"].tolist() == ["two peaks"] * 5
    assert tests["valley"].max() > 1.25 * tests["valley"].min()
    assert tables["kinds"]["verdict"].tolist() == ["two kinds"]


def test_the_cutoff_makes_two_peaks_of_one_population(analysed, simulated):
    rng = np.random.default_rng(0)
    tables = analysed(peaks, (simulated(300), *shells(rng.normal(3.55, 0.2, (200, 400)), rng)))
    assert tables["kinds"]["verdict"].tolist() == ["two peaks with a cutoff only"]


def test_molecules_with_a_fifth_close_neighbour_are_not_taken_for_a_second_kind(analysed, simulated):
    rng, shape = np.random.default_rng(0), (200, 400)
    fifth = np.where(rng.random(shape) < 0.1, rng.normal(2.88, 0.04, shape), rng.normal(3.55, 0.2, shape))
    tables = analysed(peaks, (simulated(300), *shells(fifth, rng)))
    assert tables["bimodality"].query("quantity == 'inherent d5'")["verdict"].tolist() == ["two peaks"]
    assert tables["kinds"]["verdict"].tolist() == ["two peaks with a cutoff only"]


def test_only_numbered_replicas_are_pooled(analysed, simulated, labels):
    runs = [
        (simulated(300), labels(0, 0.2), {}),
        (simulated(300, name="300_r2", replica=2), labels(1, 0.2, 200), {}),
        (simulated(300, name="twin"), labels(2, 0.4), {}),
        (simulated(300, name="pressed", pressure_bar=1000, replica=3), labels(3, 0.1), {}),
    ]

    shares = analysed(populations, *runs)["shares"]

    assert shares[["state", "replicas"]].to_numpy().tolist() == [["300", 2], ["twin", 1], ["pressed", 1]]
    assert shares["n_lsi"][0] == pytest.approx(np.mean(np.concatenate([runs[0][1], runs[1][1]]) > 0.13))
    assert (abs(shares["n_lsi"] - [0.2, 0.4, 0.1]) < 3 * shares["n_lsi_error"]).tolist() == [True] * 3


def test_bulk_and_interfacial_water_are_set_apart(analysed, simulated, labels):
    interfacial = np.tile(np.arange(64) < 16, (400, 1))
    lsi = np.where(interfacial, labels(0, 0.7), labels(1, 0.2))

    tables = analysed(populations, (simulated(300), lsi, {"interfacial": interfacial}))

    shares = tables["shares"].set_index("water")["n_lsi"].to_dict()
    assert shares == pytest.approx({"bulk": 0.2, "interfacial": 0.7, "all": 0.325}, abs=0.025)
    assert tables["table4_populations"]["n_lsi"].tolist() == [shares["bulk"]]
    assert tables["table4_populations"]["published_n_lsi"].isna().tolist() == [True]


@pytest.mark.parametrize(
    ("changes", "share", "memory", "differs"),
    [
        ({}, 0.186, 2, False),
        ({}, 0.25, 2, True),
        ({}, 0.25, 100, None),
        ({"density_g_cm3": 1.1}, 0.25, 2, None),
        ({"made_by": "spce"}, 0.25, 2, None),
    ],
)
def test_only_the_same_water_in_a_long_run_is_judged_against_the_paper(
    analysed, simulated, labels, changes, share, memory, differs
):
    tables = analysed(populations, (simulated(300, **changes), labels(0, share, memory=memory), {}))

    (chance,), (row,) = tables["table4_populations"]["p_value_against_published"], tables["shares"].itertuples()
    assert (None if np.isnan(chance) else chance < 0.01) == differs
    assert np.isnan(row.n_lsi_error) == (row.needed_ps > row.length_ps) == (memory == 100)


def test_no_correlation_or_stay_crosses_a_join(analysed, simulated):
    stretch = np.arange(400) // 20
    lsi = np.where(
        (stretch[:, None] + np.arange(64)) % 2, 0.2, 0.03
    )  # every class changes at each join, and only there

    tables = analysed(stays, (simulated(300), lsi, {"stretch": stretch}))

    assert tables["label_correlation"].query("lag_ps < 0.2")["correlation"].tolist() == pytest.approx([1] * 6)
    assert tables["dwell_times"]["counted_ld_fs"].isna().tolist() == [True, True]
