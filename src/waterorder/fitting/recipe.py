"""What the training loop asks of a recipe."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import numpy as np
import optax
from jaxtyping import Scalar

from waterorder.core.errors import InputError
from waterorder.fitting import WIDEST_LAYER
from waterorder.fitting.corpus import Corpus
from waterorder.potentials.deep.expansion import Domain, ExpandedModel, Sizes
from waterorder.potentials.deep.model import DeepModel, Form

BLOCK = 10  # steps in one compiled call, and so between two calls of `upkeep`
CUTOFF = 6.0  # Å
SMOOTH_FROM = 0.5  # Å
STATISTICS_FRAMES = 30  # from which the descriptor is scaled
SEL_MARGIN = 1.2  # over the most neighbours in the data


class Misfit(NamedTuple):
    """Squared errors, averaged over a batch and scaled as DeePMD-kit scales them."""

    energy: Scalar  # ΔE² / atoms
    forces: Scalar  # the mean over components
    virial: Scalar  # the mean over components, / atoms


class Design(NamedTuple):
    """What a user may change in a recipe."""

    embedding: Sequence[int]
    axis: int
    fitting: Sequence[int]
    energy_weight: float  # against the forces, at the end
    virial_weight: float

    def changed(self, **choices: Any) -> "Design":
        """With those choices that are not None."""
        new = self._replace(**{name: value for name, value in choices.items() if value is not None})
        for name in ("embedding", "fitting"):
            if not (widths := getattr(new, name)) or not all(0 < width <= WIDEST_LAYER for width in widths):
                raise InputError(f"`{name}` needs widths from 1 to {WIDEST_LAYER}, not {widths}.")
        if any(b == 2 * a for a, b in itertools.pairwise(new.fitting)):
            raise InputError("No `fitting` width may be twice the one before: DeePMD-kit's backends disagree there.")
        if not 0 < new.axis <= new.embedding[-1]:
            raise InputError(f"`axis` must be from 1 to the embedding's last width, not {new.axis}.")
        for name in ("energy_weight", "virial_weight"):
            if not 0 <= getattr(new, name) <= 1e6:
                raise InputError(f"`{name}` must be from 0 to 1e6, not {getattr(new, name)}.")
        return new

    def form(self, corpus: Corpus) -> Form:
        """`sel` has room for what a simulation meets beyond the data."""
        sel = tuple(max(math.ceil(SEL_MARGIN * most), most + 4) for most in corpus.most.max(axis=0).tolist())
        return Form(corpus.elements, corpus.cutoff, SMOOTH_FROM, sel, self.axis)

    def fitting_widths(self) -> tuple[int, ...]:
        """The descriptor's and the hidden layers'. A first layer gains a unit if DeePMD-kit's backends would disagree
        about its skip."""
        features, (first, *rest) = self.embedding[-1] * self.axis, self.fitting
        return features, first + (first in (features, 2 * features)), *rest

    @property
    def weights(self) -> np.ndarray:
        return np.array([self.energy_weight, self.virial_weight])


class Recipe(eqx.Module):
    """A network, a loss and an optimiser. Its arrays are fixed; what is trained is a separate pytree, `params`."""

    atoms_per_step: ClassVar[int]  # frames are batched up to this
    optimiser: ClassVar[optax.GradientTransformation]
    default_steps: ClassVar[int]
    # The last share of the steps, in which the rate falls. A recipe that has one holds its rate until then, so it can
    # go on until its error levels off. It is also trained on the walls.
    cooling: ClassVar[float | None] = None

    form: Form = eqx.field(static=True)
    domain: Domain = eqx.field(static=True)
    sizes: Sizes = eqx.field(static=True)
    weights: np.ndarray  # `Design.weights`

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
