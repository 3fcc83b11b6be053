"""Taking over a results folder of version 0.1, whose jobs recorded a hash of their code and untyped settings."""

import ast
import json
from base64 import urlsafe_b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waterorder.core.atomic import replacing
from waterorder.pipeline.ledger import RESULTS
from waterorder.pipeline.stages import Task
from waterorder.settings import Settings

_RECORDS = Path(".snakemake/metadata")
_CODE_HASH, _CHECKSUM = 16, 64  # their lengths
_DONE = "waterorder_records"  # a file beside them, which says whether version 0.1 began the folder
# The defaults of version 0.1 that decide costly jobs and have changed since.
_DEFAULTS = {
    "md": {"production_ps": 15.0},
    "validation": {
        "timestep_fs": 0.5,
        "densities_for": "reference",
        "liquid": {"production_ps": 10.0},
        "density": {"production_ps": 2.0},
        "ice": {"production_ps": 1.0},
    },
}


def with_released_defaults(config: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A folder that version 0.1 began keeps its defaults. `given` is the part of the config from the user's files."""
    return (
        _restored(config, given, _DEFAULTS, Settings.model_validate({}).model_dump())
        if _is_released()
        else dict(config)
    )


def _restored(config: Any, given: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> Any:
    if not (isinstance(config, Mapping) and isinstance(given, Mapping)):
        return config  # the settings will say what is wrong with it
    config = dict(config)
    for key, value in old.items():
        if isinstance(value, Mapping):
            config[key] = _restored(config.get(key, {}), given.get(key, {}), value, new[key])
        elif config.get(key, new[key]) == new[key] and not given.get(key):
            config[key] = value
    return config


def _is_released() -> bool:
    for folder in (RESULTS / "provenance", _RECORDS.parent):
        if (folder / _DONE).exists():
            return (folder / _DONE).read_text() == "released"
        if any(_released(folder / _RECORDS.name)):
            return True
    return False


def upgrade_records() -> None:
    """Rewrite Snakemake's record of each costly result as today's task would, whatever the config says now.

    Snakemake then repeats it only if the config differs. Cheap results keep their old records, and so are repeated.
    """
    folder = _RECORDS.resolve()
    done = folder.with_name(_DONE)
    if done.exists():
        return
    kinds = {rule: kind for kind in _subclasses(Task) for rule in kind.released_rules}
    records = dict(_released(folder))
    by_output = {_output(path.relative_to(folder)): record for path, record in records.items()}
    for path, record in records.items():
        # A workflow that uses ours as a module may have put a prefix on the rules' names.
        if rules := [rule for rule in kinds if f"_{record['rule']}".endswith(f"_{rule}")]:
            imported = [file for file in record["input"] if "results/imported/" in file and file in by_output]
            origins = {file[file.rindex("results/") :]: _params(by_output[file]) for file in imported}
            task = kinds[max(rules, key=len)].from_release(_params(record) | {"origins": origins})
            inputs = [file for file in record["input"] if file not in imported]
            with replacing(path) as temporary:
                temporary.write_text(json.dumps(record | {"params": [repr(task.record(version=1))], "input": inputs}))
    done.parent.mkdir(exist_ok=True)
    done.write_text("released" if records else "new")


def _subclasses(kind: type[Task]) -> Iterator[type[Task]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _released(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in filter(Path.is_file, folder.rglob("*")):
        with suppress(ValueError):  # a record that a crash cut short, as Snakemake itself does
            record = json.loads(path.read_text())
            if any(len(text) == _CODE_HASH + 2 and text.strip("'").isalnum() for text in record["params"] or []):
                yield path, record


def _output(name: Path) -> str:
    """Snakemake names a record by its output's path in base 64, cut into folders if that is long."""
    return urlsafe_b64decode("".join(part.lstrip("@") for part in name.parts)).decode()


def _params(record: Mapping[str, Any]) -> dict[str, Any]:
    """Snakemake keeps the values without their names, so their types must tell them apart."""
    params: dict[str, Any] = {}
    for value in map(ast.literal_eval, record["params"]):
        if isinstance(value, str):
            params |= {"model_checksum": value} if len(value) == _CHECKSUM else {}
        elif isinstance(value, list) or all(key.startswith(("thermal_", "inherent_")) for key in value):
            params["ranges"] = value
        else:
            params |= value
    return params
