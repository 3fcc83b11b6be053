"""DeePMD-kit's backend-neutral `.dp` file: a JSON tree in an HDF5 attribute, with its arrays as datasets."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

import h5py
import jax
import numpy as np

from waterorder.core.errors import InputError
from waterorder.potentials.deep.model import DeepModel, Form, Layer, Network

# The settings of a plain model. We write these, and refuse a file that has any other value.
PLAIN_MODEL = {"type": "standard", "atom_exclude_types": [], "pair_exclude_types": []}
PLAIN_DESCRIPTOR = {
    "type": "se_e2_a",
    "activation_function": "tanh",
    "exclude_types": [],
    "env_protection": 0.0,
    "spin": None,
}
_PLAIN_ENVIRONMENT = {"protection": 0.0, "use_exp_switch": False}
PLAIN_FITTING = {
    "type": "ener",
    "activation_function": "tanh",
    "dim_out": 1,
    "numb_fparam": 0,
    "numb_aparam": 0,
    "mixed_types": False,
    "tot_ener_zero": False,
    "use_aparam_as_mask": False,
    "exclude_types": [],
    "atom_ener": [],
    "spin": None,
}
# A .dp file names these parts of a model, but does not hold them.
_PLAIN_SCRIPT = {"use_srtab": None, "modifier": None, "spin": None}
_BACKENDS = {"TensorFlow": ".pb", "PyTorch": ".pth"}


class NotPlainError(InputError):
    """A sound model that our kernels do not cover. `runs_as` is the suffix into which DeePMD-kit can convert it."""

    def __init__(self, path: str | Path, feature: str, runs_as: str = "") -> None:
        advice = "Only plain se_e2_a energy models can be read." if runs_as else "Name its .pb or .pth file to run it."
        super().__init__(f"{path} has {feature}. {advice}")
        self.feature, self.runs_as = feature, runs_as


class _UnsupportedError(Exception):
    pass


def read_model(path: str | Path) -> DeepModel:
    """Read a plain `se_e2_a` energy model, in float64, to be evaluated as by the backend that it came from."""
    runs_as = ""
    try:
        with _opened(Path(path)) as (tree, file):
            script = tree.get("model_def_script") or {}
            _require("model", script, _PLAIN_SCRIPT)
            if "compress" in script or "compress" in tree["model"].get("descriptor", {}):
                raise _UnsupportedError("a compressed descriptor (the model from before `dp compress` runs fastest)")
            runs_as = _BACKENDS.get(tree.get("backend", ""), ".pth")
            model = _model(tree, file)
    except _UnsupportedError as error:
        raise NotPlainError(path, str(error), runs_as) from None
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(model)):
        raise InputError(f"{path} holds weights that are not finite numbers.")
    return model


def settings_of(path: str | Path) -> dict[str, Any]:
    """What `write_model` recorded. It is empty for anyone else's model."""
    with _opened(Path(path)) as (tree, _):
        return dict(tree.get("waterorder", {}).get("settings", {}))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], h5py.File]]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a .dp file. DeePMD-kit makes one: dp convert-backend {path.name} model.dp")
    try:
        with h5py.File(path, "r") as file:
            yield json.loads(file.attrs["json"]), file
    except (OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged, or is not a DeePMD-kit model ({cause}).") from error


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
    _require("model", model, PLAIN_MODEL)
    descriptor, fitting = model["descriptor"], model["fitting"]
    _require("descriptor", descriptor, PLAIN_DESCRIPTOR)
    _require("descriptor", descriptor["env_mat"], _PLAIN_ENVIRONMENT)
    _require("fitting", fitting, PLAIN_FITTING | {"dim_case_embd": 0})
    if descriptor["@version"] > 2:
        raise _UnsupportedError("a compressed descriptor, or one of a later version")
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
    if tree.get("backend") == "TensorFlow":
        fittings = _as_tensorflow_runs(fittings)
        if model.get("@variables", {}).get("out_std") and (variable(model, "out_std") != 1).any():
            logging.getLogger("waterorder").warning(
                "This model went from PyTorch to TensorFlow, which wrongly scales its energies and forces by out_std. "
                "It is run as PyTorch trained it, so the numbers differ from those of its .pb file in LAMMPS."
            )
    offsets = variable(fitting, "bias_atom_e").reshape(len(types))
    if model.get("@variables", {}).get("out_bias"):
        offsets = offsets + variable(model, "out_bias").reshape(len(types))
    channels = descriptor["neuron"][-1]
    return DeepModel(form, mean[:, 0, 0], spread[:, 0, :2], embeddings, transposed(fittings, channels), offsets)


def _stack(networks: list[Network]) -> Network:
    return jax.tree.map(lambda *arrays: np.stack(arrays), *networks)


def _as_tensorflow_runs(fittings: Network) -> Network:
    """TensorFlow skips only between hidden layers of one width. Elsewhere idle units keep `forward` from skipping."""
    widths = [fittings[0].weights.shape[1], *(layer.bias.shape[1] for layer in fittings)]
    padded, layers = [widths[0]], []
    for place, (weights, bias, step) in enumerate(fittings):
        inputs, outputs = widths[place : place + 2]
        is_hidden = place < len(fittings) - 1
        skips = is_hidden and place > 0 and inputs == outputs
        width = padded[-1] if skips else outputs
        while is_hidden and not skips and width in (padded[-1], 2 * padded[-1]):
            width += 1
        more = (0, 0), (0, width - outputs)
        weights = np.pad(weights, (more[0], (0, padded[-1] - inputs), more[1]))
        layers.append(Layer(weights, np.pad(bias, more), np.pad(step, more) if skips and step is not None else None))
        padded.append(width)
    return tuple(layers)


def transposed(fittings: Network, major: int) -> Network:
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
