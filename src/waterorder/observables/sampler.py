"""The one accumulator, for a user's trajectory and for the validation runs."""

from collections.abc import Iterable

from waterorder.observables.blocks import Samples, noting
from waterorder.observables.catalogue import CATALOGUE
from waterorder.observables.moment import Moment


class Sampler:
    def __init__(self) -> None:
        self._collectors = {name: observable.collector() for name, observable in CATALOGUE.items()}
        self.notes: list[str] = []  # on the samples that the frames could not give

    def add(self, moment: Moment, only: Iterable[str] | None = None) -> None:
        """`only` names entries of the catalogue. Each may be fed at an even spacing of its own."""
        for name in self._collectors if only is None else only:
            self._collectors[name].add(moment)

    def samples(self) -> Samples:
        samples = Samples()
        for name, collector in self._collectors.items():
            with noting(self.notes, CATALOGUE[name].subject):
                samples |= collector.samples()
        return samples
