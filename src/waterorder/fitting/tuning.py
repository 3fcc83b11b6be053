"""Going on from a model that exists, whoever trained it."""

from typing import Any

import numpy as np
from jaxtyping import Scalar

from waterorder.fitting import fast, paper
from waterorder.fitting.corpus import Corpus
from waterorder.fitting.recipe import Design, Misfit, Recipe
from waterorder.potentials.deep.expansion import Domain, sizes_needed
from waterorder.potentials.deep.model import DeepModel

RATE = 1e-4


class TunedNetworks(paper.PaperRecipe):
    """Any networks, moved gently by Adam with the default recipe's schedule and loss."""

    default_steps = 60_000
    cooling = fast.FastRecipe.cooling

    def rate(self, step: Scalar, steps: Scalar) -> Scalar:
        return RATE * fast.share_of_rate(step, steps)

    def loss(self, misfit: Misfit, step: Scalar, steps: Scalar) -> Scalar:
        return fast.root_loss(misfit, self.weights, step, steps)


def design_of(model: DeepModel, usual: Design) -> Design:
    embedding, fitting = ([layer.bias.shape[-1] for layer in net] for net in (model.embeddings, model.fittings[:-1]))
    return usual._replace(embedding=embedding, axis=model.form.axis, fitting=fitting)


def resume(
    model: DeepModel, recipe: str, corpus: Corpus, frames: np.ndarray, design: Design, rng: np.random.Generator
) -> tuple[Recipe, Any]:
    """A recipe and its parameters, which start as the model."""
    if recipe == "fast" and fast.made(model):
        return fast.resume(model, corpus, frames, design, rng)
    kind, domain = (TunedNetworks, Domain.of(model.form)) if recipe == "fast" else (paper.PaperRecipe, None)
    domain = domain or paper.domain_of(model.form, corpus)
    sizes = sizes_needed(model, domain, paper.TOLERANCE) or ()
    resumed = kind(model.form, domain, sizes, design.weights, model.mean, model.spread)
    return resumed, (model.embeddings, model.fittings)
