"""DeePMD-kit's backend-neutral `.dp` file: a JSON tree in an HDF5 attribute, with its arrays as datasets."""

import json
from collections.abc import Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

import h5py
import jax
import numpy as np

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.provenance import versions
from waterorder.potentials.deep.model import DeepModel, Form, Layer, Network, select

# The settings of a plain model. We write these, and refuse a file that has any other value.
_PLAIN_MODEL = {"type": "standard", "atom_exclude_types": [], "pair_exclude_types": []}
_PLAIN_DESCRIPTOR = {
    "type": "se_e2_a",
    "activation_function": "tanh",
    "exclude_types": [],
    "env_protection": 0.0,
    "spin": None,
}
_PLAIN_ENVIRONMENT = {"protection": 0.0, "use_exp_switch": False}
_PLAIN_FITTING = {
    "type": "ener",
    "activation_function": "tanh",
    "dim_out": 1,
    "numb_fparam": 0,
    "numb_aparam": 0,
    "dim_case_embd": 0,
    "mixed_types": False,
    "tot_ener_zero": False,
    "use_aparam_as_mask": False,
    "exclude_types": [],
    "atom_ener": [],
    "spin": None,
}
_PLAIN_SCRIPT = {"use_srtab": None, "modifier": None, "spin": None}


class _UnsupportedError(Exception):
    pass


def read_model(path: str | Path) -> DeepModel:
    """Read a plain `se_e2_a` energy model, in float64."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a .dp file. DeePMD-kit makes one: dp convert-backend {path.name} model.dp")
    try:
        with h5py.File(path, "r") as file:
            model = _model(json.loads(file.attrs["json"]), file)
    except _UnsupportedError as error:
        raise InputError(f"{path} has {error}. Only plain se_e2_a energy models can be read.") from None
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not a DeePMD-kit model ({type(error).__name__}: {error})."
        ) from error
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(model)):
        raise InputError(f"{path} holds weights that are not finite numbers.")
    return model


def _require(part: str, entry: Mapping[str, Any], plain: Mapping[str, Any]) -> None:
    for key, expected in plain.items():
        value = entry.get(key, expected)
        if value != expected and (value or expected):
            raise _UnsupportedError(f"{part} {key} = {value!r}")


def _model(tree: Mapping[str, Any], file: h5py.File) -> DeepModel:
    def variable(entry: Mapping[str, Any], name: str) -> Any:
        place = entry["@variables"].get(name)
        return None if place is None else np.array(file[place], np.float64)

    def layers(network: Mapping[str, Any], hidden: int) -> Network:
        found = []
        for place, entry in enumerate(network["layers"]):
            weights, bias, step = (variable(entry, name) for name in ("w", "b", "idt"))
            if place < hidden:
                skips = weights.shape[1] in (len(weights), 2 * len(weights))
                _require("a layer with", entry, {"activation_function": "tanh"} | ({"resnet": True} if skips else {}))
            bias = np.zeros(weights.shape[1]) if bias is None else bias.ravel()
            found.append(Layer(weights, bias, None if step is None else step.ravel()))
        return tuple(found)

    model = tree["model"]
    _require("model", model, _PLAIN_MODEL)
    _require("model", tree.get("model_def_script") or {}, _PLAIN_SCRIPT)
    descriptor, fitting = model["descriptor"], model["fitting"]
    _require("descriptor", descriptor, _PLAIN_DESCRIPTOR)
    _require("descriptor", descriptor["env_mat"], _PLAIN_ENVIRONMENT)
    _require("fitting", fitting, _PLAIN_FITTING)
    if "compress" in descriptor or descriptor["@version"] > 2:
        raise _UnsupportedError("a compressed descriptor (use the model from before `dp compress`)")
    if not model.get("type_map"):
        raise _UnsupportedError("no type_map to name its elements")

    elements = tuple(model["type_map"])
    types = range(len(elements))
    sel = tuple(map(int, descriptor["sel"]))
    form = Form(elements, float(descriptor["rcut"]), float(descriptor["rcut_smth"]), sel, descriptor["axis_neuron"])
    mean, spread = variable(descriptor, "davg"), variable(descriptor, "dstd")
    if (
        np.ptp(mean, axis=1).any()
        or np.ptp(spread, axis=1).any()
        or mean[..., 1:].any()
        or np.ptp(spread[..., 1:], axis=2).any()
    ):
        raise _UnsupportedError("davg or dstd that differ between slots or directions")

    networks = [layers(network, len(descriptor["neuron"])) for network in descriptor["embeddings"]["networks"]]
    by_pair = descriptor["embeddings"]["ndim"] == 2
    embeddings = _stack([_stack([networks[a + len(types) * b if by_pair else b] for b in types]) for a in types])
    fittings = _stack([layers(fitting["nets"]["networks"][a], len(fitting["neuron"])) for a in types])
    offsets = variable(fitting, "bias_atom_e").reshape(len(types))
    if model.get("@variables", {}).get("out_bias"):
        offsets = offsets + variable(model, "out_bias").reshape(len(types))
    channels = descriptor["neuron"][-1]
    return DeepModel(form, mean[:, 0, 0], spread[:, 0, :2], embeddings, _transposed(fittings, channels), offsets)


def _stack(networks: list[Network]) -> Network:
    return jax.tree.map(lambda *arrays: np.stack(arrays), *networks)


def _transposed(fittings: Network, major: int) -> Network:
    """Reorder the first layer's inputs between the file's (channel, axis) and our (axis, channel)."""
    order = np.arange(fittings[0].weights.shape[1]).reshape(major, -1).T.ravel()
    layers = list(fittings)
    for place, layer in enumerate(fittings):
        layers[place] = layer._replace(weights=layer.weights[:, order])
        inputs, outputs = layer.weights.shape[1:]
        if outputs not in (inputs, 2 * inputs) or layer is fittings[-1]:
            break
        order = np.concatenate([order, order + inputs])[:outputs]  # a skip carries the order on to the outputs
        layers[place] = jax.tree.map(itemgetter((..., order)), layers[place])
    return tuple(layers)


def write_model(model: DeepModel, path: str | Path, settings: Mapping[str, Any]) -> None:
    """Write a model for DeePMD-kit 3. `settings` records how it was made, under a key that DeePMD-kit ignores."""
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
                "@version": 2,
                "bias": True,
                "use_timestep": arrays.step is not None,
                "activation_function": "tanh" if place < hidden else "none",
                "resnet": place < hidden,
                "precision": "float64",
                "trainable": True,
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
    fittings = _transposed(model.fittings, form.axis)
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
        **_PLAIN_DESCRIPTOR,
        **descriptor_input,
        "type_map": elements,
        "trainable": True,
        "env_mat": cutoffs | _PLAIN_ENVIRONMENT,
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
    unused = dict.fromkeys(("case_embd", "fparam_avg", "fparam_inv_std", "aparam_avg", "aparam_inv_std"))
    fitting = {
        "@class": "Fitting",
        "@version": 4,
        **_PLAIN_FITTING,
        **shape(fittings, hidden),
        **dict.fromkeys(("default_fparam", "rcond", "layer_name")),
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
            **_PLAIN_MODEL,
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
        "@variables": {},
    }
