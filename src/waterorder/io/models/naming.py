"""A potential's description from what the user calls it. The config uses this, so it loads no array library."""

import os
from collections.abc import Mapping
from typing import Any

from waterorder.core.errors import InputError, suggestion
from waterorder.io.models import calculators, deepmd, force_fields
from waterorder.potentials.description import Description
from waterorder.potentials.registry import BUILT_IN

_FILES = {
    deepmd.SUFFIXES: deepmd.deep_description,
    force_fields.SUFFIXES: force_fields.force_field,
    calculators.SUFFIXES: calculators.from_file,
}


def named(potential: Any) -> Description:
    """From a built-in name, a path, `{calculator, arguments}`, an ASE calculator or an OpenMM system.

    No model is loaded until the potential is built.
    """
    if isinstance(ours := getattr(potential, "potential", None), Description):  # one of our own calculators
        return ours
    if isinstance(potential, Description):
        return potential
    if isinstance(potential, Mapping):
        return calculators.from_mapping(potential)
    if hasattr(potential, "get_forces"):
        return calculators.from_object(potential)
    if hasattr(potential, "getNumConstraints"):
        return force_fields.force_field(potential)
    name = os.fspath(potential) if isinstance(potential, os.PathLike) else str(potential)
    if name in BUILT_IN:
        return BUILT_IN[name]
    for suffixes, describe in _FILES.items():
        if name.endswith(suffixes):
            return describe(name)
    endings = ", ".join(suffix for suffixes in _FILES for suffix in suffixes)
    hint = suggestion("".join(filter(str.isalnum, name.lower())), BUILT_IN)
    raise InputError(f"The potential '{name}' is neither built in nor a file that ends in {endings}. {hint}")


def is_file(name: str) -> bool:
    """Whether a name is that of a potential's file."""
    return any(map(name.endswith, _FILES))
