"""The training loop: seeded, in stages that can be saved and resumed."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Mapping
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Scalar

from waterorder.core.compiling import compiled
from waterorder.core.errors import InputError, SimulationError
from waterorder.fitting import fast, paper, tuning, walls
from waterorder.fitting.corpus import Corpus, Example, Group
from waterorder.fitting.recipe import BLOCK, Design, Misfit, Recipe
from waterorder.fitting.scoring import compare, predict, require_room
from waterorder.fitting.splitting import Parts
from waterorder.potentials.deep.model import DeepModel
from waterorder.potentials.search import Search

RECIPES = {"fast": fast, "paper": paper}
LEVEL = 0.04  # the error has levelled off once a doubling of the steps gains less than this share
# Noise in the labels hides gains from that test, so the rate is held for at least so many epochs, or so many steps.
_LEAST_EPOCHS, _LEAST_STEPS = 20, 27_000
WALL_FRAMES = 300
WALL_EVERY = 10  # steps
_WALL_SOFTNESS = 0.04  # eV/Å, a usual force error: a smaller shortfall weighs no more than under a root it would
_AVERAGED = 200  # steps over which the weights are averaged for the learning curve, against the noise of a high rate
_CURVE_FRAMES = 40  # of each kind, at each point of the learning curve
_OFFSET_FRAMES = 500
_VALIDATION = "validation_force_rmse_mev_per_angstrom"


class _Source(NamedTuple):
    group: Group
    rows: np.ndarray
    batch: int


class Training:
    """One fit of a recipe to the training frames of a corpus. The test frames only enter the learning curve.

    Without `steps`, a recipe that cools holds its rate until the error on the validation frames levels off. Those
    frames join the others for the cooling.
    """

    def __init__(
        self,
        corpus: Corpus,
        parts: Parts,
        *,
        recipe: str = "fast",
        design: Design | None = None,
        steps: int | None = None,
        seed: int = 0,
        start: DeepModel | None = None,
    ) -> None:
        self.corpus, self.seed, self.is_open = corpus, seed, steps is None
        rng, design, train = np.random.default_rng(seed), design or RECIPES[recipe].DESIGN, parts.train
        if start is not None:
            require_room(start.form, corpus, np.arange(len(corpus)))
            started = tuning.resume(start, recipe, corpus, train, design, rng)
        elif (present := corpus.counts[train].any(axis=0)).all():
            started = RECIPES[recipe].start(corpus, train, design, rng)
        else:
            raise InputError(f"No training frame holds {corpus.elements[present.argmin()]}.")
        self.recipe, self.params = jax.device_put(jax.tree.map(lambda array: np.asarray(array, np.float32), started))
        self.state, self.average = jax.jit(self.recipe.optimiser.init)(self.params), self.params
        self.step, self.steps = 0, steps or self.recipe.default_steps
        self.curve: list[dict[str, float]] = []

        early = parts.early if self.recipe.cooling else train
        watched = {"train": early, "test": parts.test} | (
            {"validation": parts.validation} if self.recipe.cooling else {}
        )
        self.watched = {kind: rng.permutation(frames) for kind, frames in watched.items() if len(frames)}
        self._early, self._late = self._sources(early), self._sources(train)
        self._walls = self._distorted(len(train), rng) if self.recipe.cooling else []
        self.offsets = np.linalg.lstsq(corpus.counts[train], corpus.energies[train], rcond=1e-9)[0]
        if start is not None:
            self.offsets = start.offsets
            self.offsets = self._refitted_offsets()  # the data may have another energy zero

    @property
    def cools_from(self) -> int:
        return round(self.steps * (1 - (self.recipe.cooling or 0)))

    @property
    def converged(self) -> bool:
        """Whether the error had levelled off before the rate fell. A recipe that never holds it must run whole."""
        if not self.recipe.cooling:
            return self.steps >= self.recipe.default_steps
        held = [(point["step"], point[_VALIDATION]) for point in self.curve if point["step"] <= self.cools_from]
        if len(held) < 4 or held[-1][0] < 5 * fast.WARM_UP:
            return False
        steps, errors = np.transpose(held)
        best = np.minimum.accumulate(errors)
        return bool(best[-1] > (1 - LEVEL) * np.interp(steps[-1] / 2, steps, best))

    def next_point(self) -> int:
        """The step of the learning curve's next point. They lie about a tenth apart, and end each phase."""
        gap = min(500 * 2 ** max((self.step // 4000).bit_length() - 1, 0), 10_000, max(self.steps // 100 * BLOCK, 100))
        return min(end for end in (self.step + gap - self.step % gap, self.cools_from, self.steps) if end > self.step)

    def checkpoint(self) -> dict[str, Any]:
        """All that `restore` needs to go on bit for bit."""
        leaves = jax.tree.leaves((self.params, self.state, self.average))
        course = {"step": self.step, "steps": self.steps, "curve": json.dumps(self.curve), "sizes": self.recipe.sizes}
        return {str(place): np.asarray(leaf) for place, leaf in enumerate(leaves)} | course

    def restore(self, saved: Mapping[str, Any]) -> None:
        old, layout = jax.tree.flatten((self.params, self.state, self.average))
        leaves = [saved[str(place)] for place in range(len(old))]
        self.params, self.state, self.average = jax.device_put(jax.tree.unflatten(layout, leaves))
        self.step, self.steps, self.curve = int(saved["step"]), int(saved["steps"]), json.loads(str(saved["curve"]))
        self.recipe = dataclasses.replace(self.recipe, sizes=tuple(map(tuple, saved["sizes"].tolist())))

    def advance(self, count: int) -> None:
        """Take up to so many steps."""
        stop, batches = min(self.step + count, self.steps), self._batches()
        while self.step < stop:
            block = itertools.islice(batches, min(BLOCK - self.step % BLOCK, stop - self.step))
            for (search, _), run in itertools.groupby(block, key=lambda batch: (batch[0], len(batch[1].energy))):
                examples = [example for _, example in run]
                stacked = jax.tree.map(lambda *arrays: np.stack((arrays * BLOCK)[:BLOCK]), *examples)
                clock = np.array([self.step, len(examples), self.steps], np.int32)
                carry = self.params, self.state, self.average
                self.params, self.state, self.average = _steps(self.recipe, carry, search, stacked, clock)
                self.step += len(examples)
            self.recipe, self.state = self.recipe.upkeep(self.step, self.params, self.state)
        if not np.isfinite(jax.tree.leaves(self.params)[0]).all():
            raise SimulationError(f"The training diverged by step {self.step}. Try another `seed`.")

    def record(self) -> dict[str, float]:
        """Add a point to the learning curve, and begin to cool if it has levelled off."""
        is_held = self.recipe.cooling and self.step <= self.cools_from
        kernel, point = _kernel(self.recipe, self.average if is_held else self.params), dict[str, float](step=self.step)
        for kind, frames in self.watched.items():
            errors = compare(kernel, self.offsets, self.corpus, frames[:_CURVE_FRAMES]).errors()
            point |= {f"{kind}_{name}": errors[name] for name in errors if "rmse" in name and "virial" not in name}
        self.curve.append(point)
        least = min(_LEAST_EPOCHS * _epoch(self._late), _LEAST_STEPS)
        if is_held and self.is_open and self.step >= least and self.converged:
            self.steps = round(self.step / (1 - self.recipe.cooling))
        return point

    def model(self) -> DeepModel:
        return self.recipe.finish(self.params, self._refitted_offsets())

    def _refitted_offsets(self) -> np.ndarray:
        """The offsets that take out the mean energy error of the training frames."""
        frames = np.sort(self.watched["train"][:_OFFSET_FRAMES])
        labels, predictions = compare(_kernel(self.recipe, self.params), self.offsets, self.corpus, frames).energies
        shares = self.corpus.counts[frames] / self.corpus.counts[frames].sum(axis=1, keepdims=True)
        return self.offsets + np.linalg.lstsq(shares, labels - predictions, rcond=1e-3)[0]

    def _sources(self, frames: np.ndarray) -> list[_Source]:
        return [
            _Source(group, rows, min(-(-self.recipe.atoms_per_step // sum(group.search.counts)), len(group.frames)))
            for group, rows in self.corpus.rows(frames)
        ]

    def _distorted(self, frames: int, rng: np.random.Generator) -> list[_Source]:
        sources = []
        for group, rows, batch in self._late:
            count = int(np.ceil(min(WALL_FRAMES, self.steps / WALL_EVERY) * min(batch, 4) * len(rows) / frames))
            if made := walls.distorted(self.corpus, group, np.resize(rng.permutation(rows), count), rng):
                sources.append(_Source(made, np.arange(len(made.frames)), batch))
        return sources

    def _batches(self) -> Iterator[tuple[Search, Example]]:
        """The batch of each step from now on. It follows from the seed and the step alone."""
        step, every = self.step, WALL_EVERY if self._walls else self.steps + 1
        wall = _shuffled(self._walls, [self.seed, 1], step // every)
        for sources, end in ((self._early, self.cools_from), (self._late, self.steps)):
            real = _shuffled(sources, [self.seed, 0], step - step // every)
            while step < end:
                step += 1
                group, rows = next(real if step % every else wall)
                yield group.search, self.corpus.examples(group, rows, self.offsets)


def _epoch(sources: list[_Source]) -> int:
    """The steps that it takes to see every row."""
    return sum(-(-len(rows) // size) for _, rows, size in sources)


def _shuffled(sources: list[_Source], seed: list[int], taken: int) -> Iterator[tuple[Group, np.ndarray]]:
    """Every row once an epoch, after so many batches."""
    first, skip = divmod(taken, _epoch(sources))
    for epoch in itertools.count(first):
        rng = np.random.default_rng([*seed, epoch])
        batches = [
            (group, batch)
            for group, rows, size in sources
            for batch in np.resize(rng.permutation(rows), (-(-len(rows) // size), size))
        ]
        yield from (batches[place] for place in rng.permutation(len(batches))[skip if epoch == first else 0 :])


def _misfit(kernel: Any, search: Search, example: Example) -> Misfit:
    energy, forces, virial = predict(kernel, search, example)
    atoms, is_wall = example.present.sum(), jnp.isnan(example.energy)
    strain = 0 if example.virial is None else jnp.where(jnp.isnan(example.virial), 0, virial - example.virial)
    shortfall = jnp.sum(walls.shortfalls(forces, example.forces) ** 2) + 3 * atoms * _WALL_SOFTNESS**2
    return Misfit(
        jnp.where(is_wall, 0, energy - example.energy) ** 2 / atoms,
        jnp.where(is_wall, shortfall, jnp.sum((forces - example.forces) ** 2)) / (3 * atoms),
        jnp.mean(jnp.square(strain)) / atoms,
    )


@jax.jit
def _kernel(recipe: Recipe, params: Any) -> Any:
    with jax.default_matmul_precision("highest"):
        return recipe.kernel(params)


@partial(compiled, static=("search",))
def _steps(recipe: Recipe, carry: Any, search: Search, batches: Example, clock: Array) -> tuple[Any, Any, Any]:
    """Take a step on each of the first batches. `clock` is the steps so far, those to take, and those in all."""
    (params, state, average), (first, count, steps) = carry, clock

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
        params, state = jax.lax.fori_loop(0, count, take, (params, state))
    share = (count / jnp.minimum(0.1 * first + count, _AVERAGED)).astype(jnp.float32)
    return params, state, jax.tree.map(lambda old, new: old + share * (new - old), average, params)
