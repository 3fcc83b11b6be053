"""Per-molecule descriptors of local order. docs/descriptors.md defines them and shows how to add one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from waterorder.descriptors.sets import FEATURE_SETS, PAPER

if TYPE_CHECKING:
    from waterorder.descriptors.catalogue import CATALOGUE, Descriptor, resolve
    from waterorder.descriptors.computing import compute
    from waterorder.descriptors.frame import Frame

__all__ = ["CATALOGUE", "FEATURE_SETS", "PAPER", "Descriptor", "Frame", "compute", "resolve"]

# Loaded on first use, so that reading the feature sets does not wait for numba.
_HOMES = {
    **dict.fromkeys(["CATALOGUE", "Descriptor", "resolve"], "catalogue"),
    "compute": "computing",
    "Frame": "frame",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
