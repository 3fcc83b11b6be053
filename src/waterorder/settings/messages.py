"""Pydantic's findings as sentences that name the key and suggest a mend."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from waterorder.core.errors import suggestion

_KEYS = {"select": "frames", "frame_spacing": "frame_spacing_fs", "timestep": "timestep_fs"}


def with_keys(message: str) -> str:
    """The library's messages name parameters, as in `select=:5`. The workflow names the config's keys."""

    def key(found: re.Match[str]) -> str:
        name, value = _KEYS.get(found[1], found[1]), found[2]
        return f"`{name}`" if value is None else f'`{name}: "{value}"`' if ":" in value else f"`{name}: {value}`"

    return re.sub(r"`([a-z_]+)(?:=([^`]*))?`", key, message)


def explain(error: ValidationError, root: type[BaseModel]) -> str:
    # A key that takes several types fails once for each. A finding about its value says more than one about its type.
    errors = sorted(error.errors(), key=lambda finding: finding["type"].endswith("_type"))
    by_key: dict[str, str] = {}
    for sentence in (_sentence(finding, root) for finding in errors):
        if not any(key.startswith(f"{sentence.partition(':')[0]}[") for key in by_key):
            by_key.setdefault(sentence.partition(":")[0], sentence)
    findings = by_key.values()
    return "The config is not valid:\n" + "\n".join(f"  {finding}" for finding in findings)


def _sentence(finding: ErrorDetails, root: type[BaseModel]) -> str:
    key, field = "", None
    section: type[BaseModel] | None = root
    for depth, part in enumerate(finding["loc"], start=1):
        if finding["type"] in ("extra_forbidden", "invalid_key") and section and depth == len(finding["loc"]):
            return f"{key}.{part}: unknown key. {_key_hint(str(part), section, root)}".lstrip(".")
        if isinstance(part, int):
            key += f"[{part}]"
        elif section and part in section.model_fields:
            key, field = f"{key}.{part}", section.model_fields[part]
            section = next(_sections(field.annotation), None)

    message, given = finding["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip("."), finding["input"]
    if finding["type"] == "missing":
        message = "this key is required."
    elif finding["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", finding["ctx"]["expected"])
        message = f"{given!r} is not known. {suggestion(str(given), choices)}"
    elif finding["type"] == "value_error":
        message += "" if message.endswith("?") else "."
    elif finding["type"] == "model_type":
        message = f"should hold keys and values, not {given!r}."
    else:
        message += f", not {given!r}."
        if field is not None and not field.is_required() and field.default not in (None, []) and section is None:
            message += f" The default is {field.default!r}."
        elif finding["type"] == "string_type":
            message += " Put it in quotes."
    return f"{key[1:]}: {message}" if key else message


def _key_hint(word: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    elsewhere = [path for path in _paths(root) if path.rpartition(".")[2] == word]
    return f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggestion(word, section.model_fields)


def _paths(section: type[BaseModel]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        for inner in _sections(field.annotation):
            yield from (f"{name}.{path}" for path in _paths(inner))


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
