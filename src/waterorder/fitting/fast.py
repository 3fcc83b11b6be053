"""The default recipe. It trains the embeddings as polynomials, with SOAP, and fits networks to those at the end."""

import itertools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar
from numpy.polynomial import chebyshev

from waterorder.core.errors import InputError
from waterorder.fitting import soap
from waterorder.fitting.corpus import Corpus
from waterorder.fitting.recipe import STATISTICS_FRAMES, Design, Misfit, Recipe
from waterorder.potentials.deep.expansion import Domain, ExpandedModel, Table, expand, sizes_needed
from waterorder.potentials.deep.model import DeepModel, Form, Layer, forward
from waterorder.potentials.deep.polynomials import basis, from_chebyshev, nodes

DESIGN = Design(embedding=(48, 24), axis=8, fitting=(48, 48, 48), energy_weight=1.0, virial_weight=0.05)
TERMS = 16
RATE = 4e-3
WARM_UP = 300  # steps
EARLY_ENERGY = 0.05  # of the energy's final weight, until the rate falls
RIDGE = 0.05  # keeps what the data hardly constrains from being scaled up, so that models extrapolate smoothly
_SPREAD = 0.1  # the saved `dstd`. `dp compress` tabulates s / dstd in steps of 0.01, so it must not be tiny.
_FEWEST_UNITS = 2 * TERMS  # in the saved embeddings' hidden layer, for them to follow the polynomials


class FastRecipe(Recipe):
    """`params` is a list of matrices by centre type: the polynomials, then each layer with its bias as a last row."""

    atoms_per_step = 150
    optimiser = soap.soap()
    default_steps = 300_000
    cooling = 1 / 3

    to_terms: Float[Array, "type term term"]  # from the trained coefficients to those of the basis, all neighbours
    units: int = eqx.field(static=True)  # of the saved embeddings' hidden layer

    def kernel(self, params: Any, xp: Any = jnp) -> ExpandedModel:
        tables = (Table(table, table, xp.zeros_like(table[0]), self.sizes[0]) for table in self.to_terms @ params[0])
        fittings = (Layer(layer[:, :-1], layer[:, -1]) for layer in params[1:])
        return ExpandedModel(self.form, self.domain, tuple(tables), tuple(fittings))

    def rate(self, step: Scalar, steps: Scalar) -> Scalar:
        return RATE * share_of_rate(step, steps)

    def loss(self, misfit: Misfit, step: Scalar, steps: Scalar) -> Scalar:
        return root_loss(misfit, self.weights, step, steps)

    def upkeep(self, step: int, params: Any, state: Any) -> tuple[Recipe, Any]:
        return self, soap.refresh(state) if soap.is_stale(step) else state

    def finish(self, params: Any, offsets: np.ndarray) -> DeepModel:
        """Each embedding becomes a layer of fixed steps along s, and a layer that mixes them by least squares."""
        recipe, params = jax.tree.map(lambda array: np.asarray(array, np.float64), (self, params))
        form, largest = self.form, np.array(self.domain.largest)[..., None]
        x = nodes(16 * self.units)
        values = basis(x, TERMS) @ (recipe.to_terms @ params[0]).reshape(*largest.shape[:2], TERMS, -1)
        # The outputs pass through tanh, so they are kept small, and the fitting networks scale them back up.
        size = 30 * abs(values).max(axis=(1, 2, 3))
        entry, *rest = recipe.kernel(params, np).fittings
        entry = entry._replace(weights=entry.weights * (_SPREAD * size * sum(form.sel))[:, None, None] ** 2)

        knots = self.domain.shares(1.06 * chebyshev.chebpts2(self.units + 1))  # a little beyond both ends
        slopes = 0.3 / np.diff(knots)
        steps = Layer(slopes[None], -slopes * (knots[1:] + knots[:-1]) / 2)
        design = np.append(forward((steps,), self.domain.shares(x)[:, None], np), np.ones((len(x), 1)), axis=1)
        mixing = np.linalg.pinv(design, rcond=1e-9) @ np.arctanh(values / size[:, None, None, None])
        first = Layer(
            slopes * (_SPREAD / largest)[..., None], np.broadcast_to(steps.bias, (*largest.shape[:2], self.units))
        )
        embeddings = first, Layer(mixing[:, :, :-1], mixing[:, :, -1])
        return DeepModel(form, 0 * size, np.full((len(size), 2), _SPREAD), embeddings, (entry, *rest), offsets)


def share_of_rate(step: Scalar, steps: Scalar) -> Scalar:
    """It rises, holds, and falls linearly to zero."""
    return jnp.minimum((step + 1) / jnp.minimum(0.1 * steps, WARM_UP), 1) * _warmth(step, steps)


def root_loss(misfit: Misfit, weights: np.ndarray, step: Scalar, steps: Scalar) -> Scalar:
    """A root, so that no frame and no stage of training gives outsized gradients."""
    energy = weights[0] * EARLY_ENERGY ** _warmth(step, steps) * misfit.energy
    return jnp.sqrt(misfit.forces + energy + weights[1] * misfit.virial + 1e-10)


def _warmth(step: Scalar, steps: Scalar) -> Scalar:
    return jnp.minimum((1 - step / steps) / FastRecipe.cooling, 1)


def start(corpus: Corpus, frames: np.ndarray, design: Design, rng: np.random.Generator) -> tuple[Recipe, Any]:
    """The channels start as the data's principal components among smooth polynomials, all of like size."""
    units, *channels = design.embedding
    if len(channels) != 1 or units < _FEWEST_UNITS or channels[0] in (units, 2 * units):
        raise InputError(
            f"The fast recipe's `embedding` is two widths: {_FEWEST_UNITS} or more, then neither that nor twice it."
        )
    recipe = _whitened(corpus, frames, design.form(corpus), design, rng)
    types, terms = recipe.to_terms.shape[:2]
    tables = np.eye(terms, channels[0]) + rng.normal(0, 0.01, (types, terms, channels[0]))
    widths = itertools.pairwise((*design.fitting_widths(), 1))
    *hidden, last = (rng.normal(0, inputs**-0.5, (types, inputs + 1, outputs)) for inputs, outputs in widths)
    return recipe, [tables, *hidden, 0.1 * last]


def made(model: DeepModel) -> bool:
    """Whether a model is of the kind that `finish` gives."""
    plain = not model.mean.any() and not np.ptp(model.spread, axis=1).any() and len(model.embeddings) == 2
    plain = plain and all(layer.step is None for layer in model.fittings)
    return plain and sizes_needed(model, Domain.of(model.form), most=TERMS) is not None


def resume(
    model: DeepModel, corpus: Corpus, frames: np.ndarray, design: Design, rng: np.random.Generator
) -> tuple[Recipe, Any]:
    """Undo `finish`."""
    recipe = _whitened(corpus, frames, model.form, design, rng)
    coefficients = np.stack([table.radial for table in expand(model, recipe.domain, recipe.sizes, np).tables])
    entry, *rest = (np.concatenate([layer.weights, layer.bias[:, None]], axis=1) for layer in model.fittings)
    # The file does not say how the descriptor's scale was shared out. The first weights get that of `start`.
    scale = np.sqrt(entry[:, :-1].std(axis=(1, 2), keepdims=True) * np.sqrt(entry.shape[1]))
    entry[:, :-1] /= scale**2
    return recipe, [np.linalg.solve(recipe.to_terms, scale * coefficients), entry, *rest]


def _whitened(corpus: Corpus, frames: np.ndarray, form: Form, design: Design, rng: np.random.Generator) -> FastRecipe:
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
    sizes = ((TERMS,) * types,) * types
    return FastRecipe(form, domain, sizes, design.weights, smooth @ whitening, design.embedding[0])
