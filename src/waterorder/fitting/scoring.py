"""A model's predictions for labelled frames, and their errors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError
from waterorder.fitting.corpus import Corpus, Example, Progress, ignore
from waterorder.potentials.deep.forces import evaluate
from waterorder.potentials.deep.model import DeepModel, Form
from waterorder.potentials.deep.tabulating import Kernel, single_precision
from waterorder.potentials.search import Search

_CHUNK = 256  # centres at a time. A loop over smaller chunks would have to store them all for the gradient anyway.


class Parity(NamedTuple):
    """Labels (row 0) beside predictions (row 1), for frames in the order of their numbers."""

    energies: Float[np.ndarray, "2 frame"]  # eV/atom
    forces: Float[np.ndarray, "2 component"]  # eV/Å, frame by frame, with each one's atoms sorted by type
    virials: Float[np.ndarray, "2 frame 3 3"]  # eV/atom. A frame without a label has NaN there.

    @classmethod
    def of(cls, frames: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> "Parity":
        energies, forces, virials = zip(*frames, strict=True)
        return cls(np.stack(energies, axis=1), np.concatenate(forces, axis=1), np.stack(virials, axis=1))

    def errors(self) -> dict[str, float]:
        misses = {"energy_{}_mev_per_atom": self.energies, "force_{}_mev_per_angstrom": self.forces}
        if (known := np.isfinite(self.virials[0]).all(axis=(1, 2))).any():
            misses["virial_{}_mev_per_atom"] = self.virials[:, known]
        misses = {name: 1000 * np.diff(values, axis=0).astype(float) for name, values in misses.items()}
        rmse = {name.format("rmse"): float(np.sqrt(np.mean(miss**2))) for name, miss in misses.items()}
        return rmse | {name.format("mae"): float(np.mean(abs(miss))) for name, miss in misses.items()}


def predict(model: Kernel, search: Search, example: Example) -> tuple[Array, Array, Array]:
    """One frame's energy without the offsets, its forces and its virial."""
    with jax.default_matmul_precision("highest"):
        codes = tuple(code.astype(jnp.int32) for code in example.codes)
        sites, virial = evaluate(model, search, example.positions, example.cell, codes, _CHUNK)
    return jnp.sum(sites.energies, where=example.present), sites.forces, virial


_predict = compiled(predict, static=("search",))


def predicted(kernel: Any, search: Search, example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`predict` from outside compiled code."""
    return jax.device_get(_predict(kernel, search, example))


def compare(
    kernel: Any, offsets: np.ndarray, corpus: Corpus, frames: np.ndarray, progress: Progress = ignore
) -> Parity:
    """Run a float32 kernel on some frames."""
    found = {}
    for group, rows in corpus.rows(frames):
        for row in rows:
            example = corpus.examples(group, row, offsets)
            energy, forces, virial = predicted(kernel, group.search, example)
            label, atoms = group.examples.energy[row], example.present.sum()
            found[group.frames[row]] = (
                np.array([label, label + float(energy - example.energy)]) / atoms,
                np.stack([example.forces, forces])[:, example.present].reshape(2, -1),
                np.stack([virial * np.nan if example.virial is None else example.virial, virial]) / atoms,
            )
            progress(1)
    return Parity.of([found[frame] for frame in sorted(found)])


def score(model: DeepModel, corpus: Corpus, frames: np.ndarray | None = None, progress: Progress = ignore) -> Parity:
    """Run a model as it is saved on some frames, or on all."""
    frames = np.arange(len(corpus)) if frames is None else frames
    require_room(model.form, corpus, frames)
    return compare(single_precision(model, corpus.nearest[frames].min(axis=0)), model.offsets, corpus, frames, progress)


def require_room(form: Form, corpus: Corpus, frames: np.ndarray) -> None:
    if (crowded := corpus.most[frames] > form.sel).any():
        place, kind = np.argwhere(crowded)[0]
        raise InputError(
            f"In frame {frames[place]} of the data an atom has {corpus.most[frames[place], kind]} "
            f"{corpus.elements[kind]} within the cutoff, but the model's `sel` allows {form.sel[kind]}."
        )
