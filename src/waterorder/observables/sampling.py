from waterorder.observables.sampler import Sampler  # noqa: F401
