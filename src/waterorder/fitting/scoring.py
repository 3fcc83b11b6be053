"""A model's predictions for labelled frames, and their errors."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError
from waterorder.fitting.corpus import Corpus, Example, Progress, ignore
from waterorder.potentials.deep.expansion import ExpandedModel, single_precision
from waterorder.potentials.deep.forces import evaluate_pairs
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.search import Search


class Parity(NamedTuple):
    """Labels (row 0) beside predictions (row 1)."""

    energies: Float[np.ndarray, "2 frame"]  # eV/atom
    forces: Float[np.ndarray, "2 component"]  # eV/Å

    def errors(self) -> dict[str, float]:
        energy, force = (1000 * np.diff(values, axis=0).astype(float) for values in self)
        return {
            "energy_rmse_mev_per_atom": float(np.sqrt(np.mean(energy**2))),
            "force_rmse_mev_per_angstrom": float(np.sqrt(np.mean(force**2))),
            "energy_mae_mev_per_atom": float(np.mean(abs(energy))),
            "force_mae_mev_per_angstrom": float(np.mean(abs(force))),
        }


def predict(model: DeepModel | ExpandedModel, search: Search, example: Example) -> tuple[Array, Array, Array]:
    """One frame's energy without the offsets, its forces and its virial."""
    with jax.default_matmul_precision("highest"):
        codes = tuple(code.astype(jnp.int32) for code in example.codes)
        pairs = search.pairs(example.positions, example.cell, codes, jnp.float32)
        energies, forces, virial = evaluate_pairs(model, search, pairs, codes)
    return jnp.sum(energies, where=example.present), forces, virial


_predict = compiled(predict, static=("search",))


def compare(
    kernel: Any, offsets: np.ndarray, corpus: Corpus, frames: np.ndarray, progress: Progress = ignore
) -> Parity:
    """Run a float32 kernel on some frames."""
    energies, forces = [], []
    for group, rows in corpus.rows(frames):
        for row in rows:
            example = corpus.examples(group, row, offsets)
            energy, predicted, _ = jax.device_get(_predict(kernel, group.search, example))
            label = group.examples.energy[row]
            energies.append(np.array([label, label + float(energy - example.energy)]) / example.present.sum())
            forces.append(np.stack([example.forces, predicted])[:, example.present].reshape(2, -1))
            progress(1)
    return Parity(np.transpose(energies), np.concatenate(forces, axis=1))


def score(model: DeepModel, corpus: Corpus, frames: np.ndarray | None = None, progress: Progress = ignore) -> Parity:
    """Run a model as it is saved on some frames, or on all."""
    frames = np.arange(len(corpus)) if frames is None else frames
    if (crowded := corpus.most[frames] > model.form.sel).any():
        place, kind = np.argwhere(crowded)[0]
        raise InputError(
            f"In frame {frames[place]} of the data an atom has {corpus.most[frames[place], kind]} "
            f"{corpus.elements[kind]} within the cutoff, but the model's `sel` allows {model.form.sel[kind]}."
        )
    return compare(single_precision(model, corpus.nearest[frames].min(axis=0)), model.offsets, corpus, frames, progress)
