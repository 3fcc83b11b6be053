"""Writing DeePMD-kit's `.dp` file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from waterorder.core.atomic import replacing
from waterorder.core.provenance import versions
from waterorder.io.models.dp import PLAIN_DESCRIPTOR, PLAIN_FITTING, PLAIN_MODEL, transposed
from waterorder.potentials.deep.expansion import closest
from waterorder.potentials.deep.model import DeepModel, Layer, Network, select


def write_model(model: DeepModel, path: str | Path, settings: Mapping[str, Any]) -> None:
    """Write a model as DeePMD-kit 3.0 does. `settings` records how it was made, under a key that DeePMD-kit ignores."""
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:

        def variables(**arrays: Any) -> dict[str, Any]:
            places = {
                name: None
                if array is None
                else file.create_dataset(f"variable_{len(file):04d}", data=array, dtype="f8").name
                for name, array in arrays.items()
            }
            return {"@variables": places}

        tree = _tree(model, variables) | {"waterorder": {"settings": settings, "versions": versions()}}
        file.attrs["json"] = json.dumps(tree)


def _tree(model: DeepModel, variables: Any) -> dict[str, Any]:
    form = model.form
    types, elements = range(len(form.elements)), list(form.elements)

    def shape(networks: Network, hidden: int) -> dict[str, Any]:
        return {
            "neuron": [layer.bias.shape[-1] for layer in networks[:hidden]],
            "activation_function": "tanh",
            "resnet_dt": any(layer.step is not None for layer in networks),
            "precision": "float64",
        }

    def collection(kind: str, ndim: int, networks: list[Network], hidden: int, keys: dict[str, Any]) -> dict[str, Any]:
        def layer(place: int, arrays: Layer) -> dict[str, Any]:
            return {
                "@class": "Layer",
                "@version": 1,
                "bias": True,
                "use_timestep": arrays.step is not None,
                "activation_function": "tanh" if place < hidden else "none",
                "resnet": place < hidden,
                "precision": "float64",
                **variables(w=arrays.weights, b=arrays.bias, idt=arrays.step),
            }

        return {
            "@class": "NetworkCollection",
            "@version": 1,
            "ndim": ndim,
            "ntypes": len(types),
            "network_type": kind,
            "networks": [
                keys | shape(network, hidden) | {"layers": [layer(*item) for item in enumerate(network)]}
                for network in networks
            ],
        }

    hidden = len(model.fittings) - 1
    features = model.fittings[0].weights.shape[1]
    fittings = transposed(model.fittings, form.axis)
    slots = np.ones((1, sum(form.sel), 1))
    cutoffs = {"rcut": form.cutoff, "rcut_smth": form.smooth_from}
    descriptor_input = {
        "type": "se_e2_a",
        **cutoffs,
        "sel": list(form.sel),
        "axis_neuron": form.axis,
        "type_one_side": False,
        "set_davg_zero": not np.any(model.mean),
        **shape(model.embeddings, len(model.embeddings)),
    }
    descriptor = {
        "@class": "Descriptor",
        "@version": 2,
        **PLAIN_DESCRIPTOR,
        **descriptor_input,
        "type_map": elements,
        "trainable": True,
        "env_mat": cutoffs,
        "embeddings": collection(
            "embedding_network",
            2,
            [select(model.embeddings, a, b) for b in types for a in types],
            len(model.embeddings),
            {"@class": "EmbeddingNetwork", "@version": 2, "in_dim": 1, "bias": True},
        ),
        **variables(
            davg=np.outer(model.mean, [1, 0, 0, 0])[:, None] * slots,
            dstd=np.asarray(model.spread)[:, None, [0, 1, 1, 1]] * slots,
        ),
    }
    unused = dict.fromkeys(("fparam_avg", "fparam_inv_std", "aparam_avg", "aparam_inv_std"))
    fitting = {
        "@class": "Fitting",
        "@version": 2,
        **PLAIN_FITTING,
        **shape(fittings, hidden),
        **dict.fromkeys(("rcond", "layer_name")),
        "var_name": "energy",
        "ntypes": len(types),
        "dim_descrpt": features,
        "type_map": elements,
        "trainable": [True] * len(fittings),
        "nets": collection(
            "fitting_network",
            1,
            [select(fittings, a) for a in types],
            hidden,
            {"@class": "FittingNetwork", "@version": 1, "in_dim": features, "out_dim": 1, "bias_out": True},
        ),
        **variables(bias_atom_e=np.asarray(model.offsets)[:, None], **unused),
    }
    return {
        "model": {
            "@class": "Model",
            "@version": 2,
            **PLAIN_MODEL,
            "type_map": elements,
            "descriptor": descriptor,
            "fitting": fitting,
            "rcond": None,
            "preset_out_bias": None,
            # DeePMD-kit's TensorFlow backend multiplies by out_std and its PyTorch backend does not: ones suit both.
            **variables(out_bias=np.zeros((1, len(types), 1)), out_std=np.ones((1, len(types), 1))),
        },
        "model_def_script": {
            "type_map": elements,
            "descriptor": descriptor_input,
            "fitting_net": {"type": "ener", **shape(fittings, hidden)},
        },
        **variables(min_nbor_dist=closest(elements).min()),  # where the tables of `dp compress` end
    }
