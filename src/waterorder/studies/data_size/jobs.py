"""The jobs of the data-size study: one checked data set, and one scored model."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.api.train import train_model
from waterorder.fitting.checks import checked, require_one_zero
from waterorder.fitting.corpus import prepare
from waterorder.fitting.data import Labelled, elements_of, joined
from waterorder.fitting.recipe import CUTOFF
from waterorder.fitting.scoring import score
from waterorder.io.labelled.reading import read_labelled, read_systems
from waterorder.io.netcdf import write_dataset
from waterorder.studies.data_size.subsets import choose_frames

_SCORED = 2000  # the most training frames
_PLOTTED = 4000  # the most points of each kind kept for parity plots


def gather(parts: Sequence[str], settings: Mapping[str, Any]) -> list[Labelled]:
    """The user's files, or our own parts with the blocks of each run joined again."""
    blocks = itertools.groupby((system for part in parts for system in read_systems(part)), lambda system: system.name)
    systems = [joined(list(run)) for _, run in blocks] or read_labelled(settings["paths"], **settings["reading"])
    systems = checked(systems, settings["bad_frames"])
    require_one_zero(systems)
    return systems


def fit(data: str | Path, settings: Mapping[str, Any], model_path: str | Path, scores_path: str | Path) -> None:
    """Train one model, and write its errors, learning curve and parity points as measured on its file."""
    systems = read_systems(data)
    frames = choose_frames(systems, **{key: settings[key] for key in ("kind", "fraction", "share", "fold", "seed")})
    corpus = prepare(systems, elements_of(systems), CUTOFF)
    training = {key: settings[key] for key in ("recipe", "steps", "seed", "fitting")}
    model, curve = train_model(corpus, frames["train"], frames["test"], model_path, **training)

    rng = np.random.default_rng(settings["seed"])
    scores = xr.Dataset.from_dataframe(pd.DataFrame(curve).set_index("step").add_prefix("curve_"))
    for part, chosen in frames.items():
        parity = score(model, corpus, rng.permutation(chosen)[: _SCORED if part == "train" else None])
        scores = scores.assign({f"{part}_{name}": value for name, value in parity.errors().items()})
        for name, values, unit in zip(parity._fields, parity, ("eV/atom", "eV/angstrom"), strict=True):
            points = rng.choice(values, min(values.shape[1], _PLOTTED), replace=False, axis=1)
            scores[f"{part}_{name}"] = ("label_or_model", f"{part}_{name}_point"), points, {"units": unit}
    for key, variable in scores.variables.items():
        per = str(key).partition("_mev_per_")[2]
        variable.attrs.setdefault("units", f"meV/{per}" if per else "1")
    fitting = "-".join(str(layer.bias.shape[-1]) for layer in model.fittings[:-1])
    sizes = {"frames": len(frames["train"]), "test_frames": len(frames["test"]), "fitting": fitting}
    write_dataset(
        scores.assign_attrs(sizes | {key: settings[key] for key in ("kind", "fraction", "fold")}), scores_path, settings
    )
