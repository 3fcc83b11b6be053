"""Any ASE calculator as a potential: an object, `{calculator, arguments}`, or a YAML file of those two keys."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from waterorder.core import runtime
from waterorder.core.errors import InputError
from waterorder.potentials.description import Description

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential

SUFFIXES = (".yaml", ".yml")


def from_object(calculator: Any) -> Description:
    return _description(f"<{type(calculator).__name__}>", lambda: calculator, ())


def from_mapping(recipe: Any, path: str | None = None) -> Description:
    if not isinstance(recipe, Mapping) or not {"calculator"} <= recipe.keys() <= {"calculator", "arguments"}:
        raise InputError(f"{path or 'A calculator'} must have the key 'calculator', and may have 'arguments'.")
    runtime.allow_nested_jax()
    maker, arguments = recipe["calculator"], recipe.get("arguments") or {}
    name = path or f"{maker}({json.dumps(arguments, sort_keys=True, default=str)})"
    return _description(name, cache(partial(started, maker, arguments)), (*_files(path), *_files(arguments)))


def from_file(path: str) -> Description:
    import yaml

    try:
        return from_mapping(yaml.safe_load(Path(path).read_bytes()), path)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the calculator {path}: {error}") from error


def started(maker: str, arguments: Mapping[str, Any]) -> Any:
    """What the class or function `module:name` returns."""
    try:
        return resolve_name(maker)(**arguments)
    except Exception as error:  # another program's, of any kind
        raise InputError(f"Cannot start the calculator {maker}: {type(error).__name__}: {error}") from error


def calculator_potential(calculator: Any, system: System, positions: np.ndarray, cell: np.ndarray | None) -> Potential:
    from waterorder.io.models.ase_engine import Ase
    from waterorder.potentials.external import External

    return External.tried(Ase(calculator, system), positions, cell)


def _description(name: str, calculator: Callable[[], Any], files: tuple[str, ...]) -> Description:
    def builder(system: System, positions: np.ndarray, cell: np.ndarray | None, _: str) -> Potential:
        return calculator_potential(calculator(), system, positions, cell)

    return Description(name, f"the calculator {name}", builder, 100.0, files, molecular=False, fitted=True)


def _files(value: Any) -> Iterator[str]:
    """The files that arguments name, at any depth."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files(item)
    elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113 (text may be too long for Path)
        yield os.fspath(value)
