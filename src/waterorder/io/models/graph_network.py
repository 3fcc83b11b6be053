"""The graph network's file: NetCDF with one variable per weight array, and the card as JSON in an attribute."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from waterorder.classify.domain import Range
from waterorder.classify.graph.card import Card, Model, weight_shapes
from waterorder.core.errors import InputError
from waterorder.descriptors.frame import MOST_NEIGHBOURS
from waterorder.io.netcdf import read_dataset, write_dataset

_KIND = "graph network"


def write_model(model: Model, path: str | Path, settings: Mapping[str, Any]) -> None:
    variables = {
        name: ([f"{name}_{axis}" for axis in range(array.ndim)], array, {"units": "1"}, {"zlib": True})
        for name, array in model.weights.items()
    }
    attrs = {"waterorder_model": _KIND, "card": json.dumps(model.card._asdict()), "neighbours": model.neighbours}
    write_dataset(xr.Dataset(variables, attrs=attrs), path, settings)


def read_model(path: str | Path, allow_untrained: bool = False) -> Model:
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}.")
    wanted = "A run of the workflow leaves its model in results/order_parameter/model.nc."
    with Path(path).open("rb") as file:
        stored = read_dataset(path, []) if file.read(4) == b"\x89HDF" else None
    if stored is None or stored.attrs.get("waterorder_model") != _KIND:
        raise InputError(f"{path} is not a model for classify. {wanted}")
    weights = {str(name): variable.values for name, variable in read_dataset(path).items()}
    try:
        card = Card(**json.loads(stored.attrs["card"]))
        # Earlier models have fewer ranges, each with a third number that is no longer used.
        card = card._replace(ranges={name: Range(*map(float, ends[:2])) for name, ends in card.ranges.items()})
        model = Model(weights, int(stored.attrs["neighbours"]), card)
        shapes = {name: array.shape for name, array in weights.items()}
        sound = (
            card.text()
            and 0 < model.neighbours <= MOST_NEIGHBOURS
            and (card.note or shapes == weight_shapes(*model.size))
        )
    except (KeyError, TypeError, ValueError, AttributeError):
        sound = False
    if not sound or not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"The model {path} is damaged: its weights or its card are incomplete. Train it again.")
    if card.note and not allow_untrained:
        raise InputError(f"The model {path} could not be trained, because {card.note}. Use a longer run.")
    return model
