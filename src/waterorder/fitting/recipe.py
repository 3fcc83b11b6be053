"""What the training loop asks of a recipe."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import numpy as np
import optax
from jaxtyping import Scalar

from waterorder.fitting.corpus import Corpus
from waterorder.potentials.deep.expansion import Domain, ExpandedModel, Sizes
from waterorder.potentials.deep.model import DeepModel, Form

BLOCK = 10  # steps in one compiled call, and so between two calls of `upkeep`
CUTOFF = 6.0  # Å
STATISTICS_FRAMES = 30  # from which the descriptor is scaled
SEL_MARGIN = 1.2  # over the most neighbours in the data


class Misfit(NamedTuple):
    """Squared errors, averaged over a batch and scaled as DeePMD-kit scales them."""

    energy: Scalar  # ΔE² / atoms
    forces: Scalar  # the mean over components
    virial: Scalar  # the mean over components, / atoms


class Recipe(eqx.Module):
    """A network, a loss and an optimiser. Its arrays are fixed; what is trained is a separate pytree, `params`."""

    atoms_per_step: ClassVar[int]  # frames are batched up to this
    optimiser: ClassVar[optax.GradientTransformation]

    form: Form = eqx.field(static=True)
    domain: Domain = eqx.field(static=True)
    sizes: Sizes = eqx.field(static=True)

    @abstractmethod
    def default_steps(self, epoch: int) -> int:
        """The length of a training that takes `epoch` steps to see every frame."""

    @abstractmethod
    def kernel(self, params: Any) -> DeepModel | ExpandedModel:
        """The model that a step evaluates."""

    @abstractmethod
    def rate(self, step: Scalar, steps: Scalar) -> Scalar:
        """The learning rate."""

    @abstractmethod
    def loss(self, misfit: Misfit, step: Scalar, steps: Scalar) -> Scalar: ...

    @abstractmethod
    def upkeep(self, step: int, params: Any, state: Any) -> "tuple[Recipe, Any]":
        """The recipe and the optimiser's state to go on with after so many steps."""

    @abstractmethod
    def finish(self, params: Any, offsets: np.ndarray) -> DeepModel:
        """The model to save, in float64."""


def layer_widths(features: int, fitting: Sequence[int]) -> tuple[int, ...]:
    """The descriptor's and the hidden layers'. A first layer gains a unit if DeePMD-kit's backends would disagree
    about its skip."""
    return features, fitting[0] + (fitting[0] in (features, 2 * features)), *fitting[1:]


def choose_sel(corpus: Corpus) -> tuple[int, ...]:
    """Room for what a simulation meets beyond the data: at least as many as in the data, and a margin."""
    return tuple(max(math.ceil(SEL_MARGIN * most), most + 4) for most in corpus.most.max(axis=0).tolist())
