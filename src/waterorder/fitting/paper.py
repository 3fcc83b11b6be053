"""The recipe of Gomes-Filho et al., J. Phys. Chem. B 127, 1422 (2023): its networks, loss and schedule, with Adam."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Scalar

from waterorder.fitting import PAPER_FITTING
from waterorder.fitting.corpus import Corpus
from waterorder.fitting.recipe import STATISTICS_FRAMES, Design, Misfit, Recipe
from waterorder.potentials.deep.expansion import Domain, ExpandedModel, expand, sizes_needed
from waterorder.potentials.deep.model import DeepModel, Form, Layer, Network

DESIGN = Design(embedding=(25, 50, 100), axis=16, fitting=PAPER_FITTING, energy_weight=8.0, virial_weight=0.0)
RATES = (1e-3, 3.51e-8)  # at the start, and at the end
EARLY_WEIGHT = 0.02 / 8  # of the energy and the virial, as a share of the final one
FORCE_WEIGHTS = (1500.0, 1.0)
DECAY_STEPS = 5000
_FIRST_SIZE = 48  # enough for some thousand steps
_RECHECK = 500  # steps between checks that the expansion still follows the networks
TOLERANCE = 2e-3  # of the expansion while training: about 1 meV/Å in the forces


class PaperRecipe(Recipe):
    atoms_per_step = 32  # DeePMD-kit's "auto"
    optimiser = optax.scale_by_adam()
    default_steps = 2_000_000

    mean: np.ndarray
    spread: np.ndarray

    def kernel(self, params: Any) -> DeepModel | ExpandedModel:
        """Without `sizes` no expansion can follow the networks, and they run on every pair."""
        model = self._model(params, np.zeros(len(self.mean)))
        return expand(model, self.domain, self.sizes) if self.sizes else model

    def rate(self, step: Scalar, steps: Scalar) -> Scalar:
        """A staircase. As in DeePMD-kit, a run shorter than one stair gets about a hundred."""
        stair = jnp.where(steps > DECAY_STEPS, DECAY_STEPS, jnp.minimum(steps // 100 + 1, 100))
        return RATES[0] * (RATES[1] / RATES[0]) ** (step // stair * stair / steps)

    def loss(self, misfit: Misfit, step: Scalar, steps: Scalar) -> Scalar:
        left = self.rate(step, steps) / RATES[0]
        share, force = (last + (first - last) * left for first, last in ((EARLY_WEIGHT, 1), FORCE_WEIGHTS))
        return force * misfit.forces + share * (self.weights[0] * misfit.energy + self.weights[1] * misfit.virial)

    def upkeep(self, step: int, params: Any, state: Any) -> tuple[Recipe, Any]:
        """Give the expansion as many terms as the networks have come to need, so that it is they that are trained."""
        if step % _RECHECK:
            return self, state
        needed = partial(sizes_needed, self.finish(params, np.zeros(len(self.mean))), self.domain, least=self.sizes)
        if needed(TOLERANCE) == self.sizes:
            return self, state
        # New sizes must be compiled, so they are chosen with room to spare.
        sizes = needed(TOLERANCE / 4) or needed(TOLERANCE)
        return dataclasses.replace(self, sizes=sizes or ()), state

    def finish(self, params: Any, offsets: np.ndarray) -> DeepModel:
        return jax.tree.map(lambda array: np.asarray(array, np.float64), self._model(params, offsets))

    def _model(self, params: Any, offsets: np.ndarray) -> DeepModel:
        embeddings, fittings = params
        return DeepModel(self.form, self.mean, self.spread, embeddings, fittings, offsets)


def start(corpus: Corpus, frames: np.ndarray, design: Design, rng: np.random.Generator) -> tuple[Recipe, Any]:
    """DeePMD-kit's statistics and starting weights."""
    form = design.form(corpus)
    types = len(form.elements)

    def networks(widths: Sequence[int], family: tuple[int, ...], stepped: bool) -> Network:
        return tuple(
            Layer(
                rng.normal(0, (inputs + outputs) ** -0.5, (*family, inputs, outputs)),
                rng.normal(0, 1, (*family, outputs)),
                rng.normal(0.1, 0.001, (*family, outputs)) if stepped and inputs == outputs else None,
            )
            for inputs, outputs in itertools.pairwise(widths)
        )

    hidden = networks(widths := design.fitting_widths(), (types,), stepped=True)
    last = networks((widths[-1], 1), (types,), stepped=False)[0]
    params = (
        networks((1, *design.embedding), (types, types), stepped=False),
        (*hidden, last._replace(bias=0 * last.bias)),
    )

    sums = np.zeros((types, 4))  # slots, s, s², and the mean square of the other columns
    for centre, pairs in corpus.pairs(rng.permutation(frames)[:STATISTICS_FRAMES]):
        weights = form.columns(np.concatenate(pairs, axis=-1), np)[0]
        sums[centre] += len(weights) * sum(form.sel), weights.sum(), np.sum(weights**2), np.sum(weights**2) / 3
    mean, square, other = sums[:, 1:].T / sums[:, 0].clip(1)
    spread = np.sqrt([square - mean**2, other]).T.clip(0.01)
    sizes = ((_FIRST_SIZE,) * types,) * types
    return PaperRecipe(form, domain_of(form, corpus), sizes, design.weights, mean, spread), params


def domain_of(form: Form, corpus: Corpus) -> Domain:
    """While training, the expansion need cover only the data. Adam steepens the networks evenly along s."""
    return Domain.of(form, np.floor(10 * corpus.nearest.min(axis=0).clip(0.1, corpus.cutoff / 2)) / 10, knee=2.0)
