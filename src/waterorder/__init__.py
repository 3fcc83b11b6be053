"""The local structure of water: simulate, quench, describe, classify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from waterorder.api.calculator import calculator
    from waterorder.api.correlate import correlate
    from waterorder.api.describe import describe
    from waterorder.api.evaluate import evaluate
    from waterorder.api.observe import observe
    from waterorder.api.predict import predict
    from waterorder.api.profile import profile
    from waterorder.api.quench import quench
    from waterorder.api.simulate import simulate
    from waterorder.api.train import train
    from waterorder.studies.validation.standalone import validate

__version__ = "0.1.0"
__all__ = [
    "calculator",
    "correlate",
    "describe",
    "evaluate",
    "observe",
    "predict",
    "profile",
    "quench",
    "simulate",
    "train",
    "validate",
]


def __getattr__(name: str) -> Any:
    """Load a function on first use, so that `waterorder --help` and the Snakefile do not wait for JAX or numba."""
    if name not in __all__:
        raise AttributeError(f"module 'waterorder' has no attribute {name!r}")
    home = "studies.validation.standalone" if name == "validate" else f"api.{name}"  # it draws a study's page
    return getattr(import_module(f"waterorder.{home}"), name)
