"""The default recipe. It trains the embeddings as polynomials, with SOAP, and fits networks to those at the end."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar
from numpy.polynomial import chebyshev

from waterorder.fitting import soap
from waterorder.fitting.corpus import Corpus
from waterorder.fitting.recipe import STATISTICS_FRAMES, Misfit, Recipe, choose_sel, layer_widths
from waterorder.potentials.deep.expansion import Domain, ExpandedModel, Table
from waterorder.potentials.deep.model import DeepModel, Form, Layer, forward
from waterorder.potentials.deep.polynomials import basis, from_chebyshev, nodes

TERMS = 16
CHANNELS = 24
AXIS = 8
FITTING = (48, 48, 48)
SMOOTH_FROM = 0.5  # Å
EPOCHS, STEPS = 30, (3000, 40_000)  # the default length, and its limits
RATE = 4e-3
WARM_UP = 300  # steps
ENERGY_WEIGHTS = (0.03, 1.0)  # against the forces, at the start and at the end
VIRIAL_WEIGHT = 0.05
RIDGE = 0.05  # keeps what the data hardly constrains from being scaled up, so that models extrapolate smoothly
_UNITS = 48  # of the saved embeddings' hidden layer


class FastRecipe(Recipe):
    """`params` is a list of matrices by centre type: the polynomials, then each layer with its bias as a last row."""

    atoms_per_step = 150
    optimiser = soap.soap()

    to_terms: Float[Array, "type term term"]  # from the trained coefficients to those of the basis, all neighbours

    def default_steps(self, epoch: int) -> int:
        return int(np.clip(round(EPOCHS * epoch, -3), *STEPS))

    def kernel(self, params: Any, xp: Any = jnp) -> ExpandedModel:
        tables = (Table(table, table, xp.zeros_like(table[0]), self.sizes[0]) for table in self.to_terms @ params[0])
        fittings = (Layer(layer[:, :-1], layer[:, -1]) for layer in params[1:])
        return ExpandedModel(self.form, self.domain, tuple(tables), tuple(fittings))

    def rate(self, step: Scalar, steps: Scalar) -> Scalar:
        return RATE * jnp.minimum((step + 1) / jnp.minimum(0.1 * steps, WARM_UP), 1) * (1 - step / steps)

    def loss(self, misfit: Misfit, step: Scalar, steps: Scalar) -> Scalar:
        """A root, so that no frame and no stage of training gives outsized gradients."""
        weight = ENERGY_WEIGHTS[0] * (ENERGY_WEIGHTS[1] / ENERGY_WEIGHTS[0]) ** (step / steps)
        return jnp.sqrt(misfit.forces + weight * misfit.energy + VIRIAL_WEIGHT * misfit.virial + 1e-10)

    def upkeep(self, step: int, params: Any, state: Any) -> tuple[Recipe, Any]:
        return self, soap.refresh(state) if soap.is_stale(step) else state

    def finish(self, params: Any, offsets: np.ndarray) -> DeepModel:
        """Each embedding becomes a layer of fixed steps along s, and a layer that mixes them by least squares."""
        recipe, params = jax.tree.map(lambda array: np.asarray(array, np.float64), (self, params))
        kernel, form = recipe.kernel(params, np), self.form
        largest = np.array(self.domain.largest)[..., None]
        x = nodes(16 * _UNITS)
        values = basis(x, TERMS) @ (recipe.to_terms @ params[0]).reshape(*largest.shape[:2], TERMS, -1)
        # The outputs pass through tanh, so they are kept small, and `spread` scales them back up.
        size = 30 * abs(values).max(axis=(1, 2, 3))
        spread = np.ones(2) / (size * sum(form.sel))[:, None]

        knots = self.domain.shares(1.06 * chebyshev.chebpts2(_UNITS + 1))  # a little beyond both ends
        slopes = 0.3 / np.diff(knots)
        steps = Layer(slopes[None], -slopes * (knots[1:] + knots[:-1]) / 2)
        design = np.append(forward((steps,), self.domain.shares(x)[:, None], np), np.ones((len(x), 1)), axis=1)
        mixing = np.linalg.pinv(design, rcond=1e-9) @ np.arctanh(values / size[:, None, None, None])
        first = Layer(
            slopes * (spread[:, :1, None] / largest)[..., None],
            np.broadcast_to(steps.bias, (*largest.shape[:2], _UNITS)),
        )
        embeddings = first, Layer(mixing[:, :, :-1], mixing[:, :, -1])
        return DeepModel(form, np.zeros_like(size), spread, embeddings, kernel.fittings, offsets)


def start(corpus: Corpus, frames: np.ndarray, fitting: Sequence[int], rng: np.random.Generator) -> tuple[Recipe, Any]:
    """The channels start as the data's principal components among smooth polynomials, all of like size."""
    form = Form(corpus.elements, corpus.cutoff, SMOOTH_FROM, choose_sel(corpus), AXIS)
    types, domain = len(form.elements), Domain.of(form)
    smooth = from_chebyshev(TERMS) / (1 + np.arange(TERMS)) ** 2
    smooth = np.kron(np.eye(types), smooth)
    covariances, centres = np.zeros((types, *smooth.shape)), np.zeros((types, 1, 1))
    for centre, pairs in corpus.pairs(rng.permutation(frames)[:STATISTICS_FRAMES]):
        blocks = []
        for neighbour, block in enumerate(pairs):
            columns = form.columns(block, np)
            blocks.append(np.stack(columns, axis=1) @ basis(domain.to_unit(centre, neighbour, columns[0]), TERMS))
        rows = np.concatenate(blocks, axis=-1).reshape(-1, len(smooth)) @ smooth
        covariances[centre] += rows.T @ rows
        centres[centre] += len(blocks[0])
    values, vectors = np.linalg.eigh(covariances / centres.clip(1))
    whitening = (vectors / np.sqrt(values + RIDGE)[:, None])[..., ::-1]

    tables = np.eye(len(smooth), CHANNELS) + rng.normal(0, 0.01, (types, len(smooth), CHANNELS))
    widths = itertools.pairwise((*layer_widths(CHANNELS * AXIS, fitting), 1))
    *hidden, last = (rng.normal(0, inputs**-0.5, (types, inputs + 1, outputs)) for inputs, outputs in widths)
    return FastRecipe(form, domain, ((TERMS,) * types,) * types, smooth @ whitening), [tables, *hidden, 0.1 * last]
