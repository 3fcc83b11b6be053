"""The local structure of water: simulate, quench, describe, classify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from waterorder.ase_calculator import calculator
    from waterorder.describing import describe
    from waterorder.predicting import predict

__version__ = "0.1.0"
__all__ = ["calculator", "describe", "predict"]

# Loaded on first use, so that `waterorder --help` and the Snakefile do not wait for JAX or numba.
_HOMES = {
    "calculator": "waterorder.ase_calculator",
    "describe": "waterorder.describing",
    "predict": "waterorder.predicting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'waterorder' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
