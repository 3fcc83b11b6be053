"""The training loop: seeded, in stages that can be saved and resumed."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Scalar

from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError, SimulationError
from waterorder.fitting import WIDEST_LAYER, fast, paper
from waterorder.fitting.corpus import Corpus, Example, Group
from waterorder.fitting.recipe import BLOCK, Misfit, Recipe
from waterorder.fitting.scoring import compare, predict
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.search import Search

RECIPES = {"fast": fast, "paper": paper}
_CURVE_FRAMES = 40  # of each kind, at each point of the learning curve
_OFFSET_FRAMES = 500


class Training:
    """One fit of a recipe to the `train` frames of a corpus. The `test` frames only enter the learning curve."""

    def __init__(
        self,
        corpus: Corpus,
        train: np.ndarray,
        test: np.ndarray,
        *,
        recipe: str = "fast",
        steps: int | None = None,
        seed: int = 0,
        fitting: Sequence[int] | None = None,
    ) -> None:
        self.corpus, self.seed = corpus, seed
        if not (present := corpus.counts[train].any(axis=0)).all():
            raise InputError(f"No training frame holds {corpus.elements[present.argmin()]}.")
        widths = fitting or RECIPES[recipe].FITTING
        if not all(0 < width <= WIDEST_LAYER for width in widths) or any(
            b == 2 * a for a, b in itertools.pairwise(widths)
        ):
            raise InputError(
                f"Fitting widths must be from 1 to {WIDEST_LAYER}, and none twice the one before: DeePMD-kit's "
                "backends disagree about such a layer."
            )
        rng = np.random.default_rng(seed)
        started = RECIPES[recipe].start(corpus, train, widths, rng)
        self.recipe, self.params = jax.device_put(jax.tree.map(lambda array: np.asarray(array, np.float32), started))
        self.state = jax.jit(self.recipe.optimiser.init)(self.params)
        self.offsets = np.linalg.lstsq(corpus.counts[train], corpus.energies[train], rcond=1e-9)[0]
        self.watched = {"train": rng.permutation(train), "test": rng.permutation(test)}
        self.sources = [
            (group, rows, min(-(-self.recipe.atoms_per_step // sum(group.search.counts)), len(rows)))
            for group, rows in corpus.rows(train)
        ]
        self.epoch = sum(-(-len(rows) // batch) for _, rows, batch in self.sources)
        self.step, self.steps = 0, steps or self.recipe.default_steps(self.epoch)
        self.curve: list[dict[str, float]] = []

    def checkpoint(self) -> dict[str, Any]:
        """All that `restore` needs to go on bit for bit."""
        arrays = {str(place): np.asarray(leaf) for place, leaf in enumerate(jax.tree.leaves((self.params, self.state)))}
        return arrays | {"step": self.step, "curve": json.dumps(self.curve), "sizes": np.array(self.recipe.sizes)}

    def restore(self, saved: Mapping[str, Any]) -> None:
        old, layout = jax.tree.flatten((self.params, self.state))
        leaves = [saved[str(place)] for place in range(len(old))]
        self.params, self.state = jax.device_put(jax.tree.unflatten(layout, leaves))
        self.step, self.curve = int(saved["step"]), json.loads(str(saved["curve"]))
        self.recipe = dataclasses.replace(self.recipe, sizes=tuple(map(tuple, saved["sizes"].tolist())))

    def advance(self, count: int) -> None:
        """Take up to so many steps."""
        stop, batches = min(self.step + count, self.steps), self._batches()
        while self.step < stop:
            block = itertools.islice(batches, min(BLOCK - self.step % BLOCK, stop - self.step))
            for _, run in itertools.groupby(block, key=lambda batch: id(batch[0])):
                groups, rows = zip(*run, strict=True)
                examples = self.corpus.examples(groups[0], np.resize(rows, (BLOCK, len(rows[0]))), self.offsets)
                clock = np.array([self.step, len(rows), self.steps], np.int32)
                self.params, self.state = _steps(
                    self.recipe, self.params, self.state, groups[0].search, examples, clock
                )
                self.step += len(rows)
            self.recipe, self.state = self.recipe.upkeep(self.step, self.params, self.state)
        if not np.isfinite(jax.tree.leaves(self.params)[0]).all():
            raise SimulationError(f"The training diverged by step {self.step}. Try another seed.")

    def record(self) -> dict[str, float]:
        """Add a point to the learning curve."""
        kernel, point = _kernel(self.recipe, self.params), dict[str, float](step=self.step)
        for kind, frames in self.watched.items():
            if len(frames):
                errors = compare(kernel, self.offsets, self.corpus, frames[:_CURVE_FRAMES]).errors()
                point |= {f"{kind}_{name}": value for name, value in errors.items() if "rmse" in name}
        self.curve.append(point)
        return point

    def model(self) -> DeepModel:
        """The model so far, with its offsets refitted to take out the mean energy error of the training frames."""
        frames = np.sort(self.watched["train"][:_OFFSET_FRAMES])
        labels, predictions = compare(_kernel(self.recipe, self.params), self.offsets, self.corpus, frames).energies
        counts = np.concatenate([self.corpus.counts[group.frames[rows]] for group, rows in self.corpus.rows(frames)])
        shift = np.linalg.lstsq(counts / counts.sum(axis=1, keepdims=True), labels - predictions, rcond=1e-3)[0]
        return self.recipe.finish(self.params, self.offsets + shift)

    def _batches(self) -> Iterator[tuple[Group, np.ndarray]]:
        """Every frame once an epoch, in an order that follows from the seed and the step alone."""
        first, skip = divmod(self.step, self.epoch)
        for epoch in itertools.count(first):
            rng = np.random.default_rng([self.seed, epoch])
            batches = [
                (group, batch)
                for group, rows, size in self.sources
                for batch in np.resize(rng.permutation(rows), (-(-len(rows) // size), size))
            ]
            yield from (batches[place] for place in rng.permutation(len(batches))[skip if epoch == first else 0 :])


def _misfit(kernel: Any, search: Search, example: Example) -> Misfit:
    energy, forces, virial = predict(kernel, search, example)
    atoms = example.present.sum()
    strain = 0 if example.virial is None else jnp.where(jnp.isnan(example.virial), 0, virial - example.virial)
    return Misfit(
        (energy - example.energy) ** 2 / atoms,
        jnp.sum((forces - example.forces) ** 2) / (3 * atoms),
        jnp.mean(jnp.square(strain)) / atoms,
    )


@jax.jit
def _kernel(recipe: Recipe, params: Any) -> Any:
    with jax.default_matmul_precision("highest"):
        return recipe.kernel(params)


@partial(compiled, static=("search",))
def _steps(recipe: Recipe, params: Any, state: Any, search: Search, batches: Example, clock: Array) -> tuple[Any, Any]:
    """Take a step on each of the first batches. `clock` is the steps so far, those to take, and those in all."""
    first, count, steps = clock

    def loss(params: Any, batch: Example, step: Scalar) -> Scalar:
        one = partial(_misfit, recipe.kernel(params), search)
        misfit = one(jax.tree.map(itemgetter(0), batch)) if len(batch.energy) == 1 else jax.vmap(one)(batch)
        return recipe.loss(jax.tree.map(jnp.mean, misfit), step, steps)

    def take(place: Scalar, carry: Any) -> Any:
        params, state = carry
        gradient = jax.grad(loss)(params, jax.tree.map(itemgetter(place), batches), first + place)
        updates, state = recipe.optimiser.update(gradient, state, params)
        rate = recipe.rate(first + place, steps).astype(jnp.float32)
        return jax.tree.map(lambda value, update: value - rate * update, params, updates), state

    with jax.default_matmul_precision("highest"):
        return jax.lax.fori_loop(0, count, take, (params, state))
