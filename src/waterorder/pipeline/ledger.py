"""The records that keep a results folder true to one configuration, stored inside it so that they travel with it.

Snakemake decides what to rerun from the params that it recorded under `.snakemake/` and from modification times.
Deleting that folder loses the first, and copying loses the second. So `results/provenance/` holds Snakemake's records,
and each output's checksum and time.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError

RESULTS = Path("results")
_CACHE = Path(".snakemake/waterorder")
_SNAKEMAKE_RECORDS = ("metadata", "incomplete")
_DATA = (".nc", ".dp")  # what later jobs build on. Users may edit tables and figures.


def keep_records_with_results() -> None:
    """Point Snakemake's records at the results folder. Call it before Snakemake opens them."""
    for name in _SNAKEMAKE_RECORDS:
        link, records = Path(".snakemake", name), RESULTS / "provenance" / name
        records.mkdir(parents=True, exist_ok=True)
        link.parent.mkdir(exist_ok=True)
        if link.resolve() != records.resolve():
            if link.is_symlink():
                link.unlink()
            elif link.exists():
                shutil.rmtree(link)  # a copy that followed the link
            link.symlink_to(os.path.relpath(records.resolve(), link.parent.resolve()))


def record(outputs: Iterable[str], finished: bool, inputs: Iterable[str] = (), warnings: Iterable[str] = ()) -> None:
    """Note that a job is about to write its outputs, or what it has written and warned of."""
    files = [path for path in map(Path, outputs) if not path.is_dir()]
    behind = warnings_behind(inputs)
    for warning in warnings:
        behind.setdefault(warning, []).extend(map(str, files[:1]))
    for output in files:
        entry = {"sha256": _sha256(output), "modified_ns": output.stat().st_mtime_ns} if finished else {}
        _store(_entry(output), entry | ({"warnings": behind} if behind else {}))


def warnings_behind(results: Iterable[str]) -> dict[str, list[str]]:
    """The warnings of the jobs that made some results and all their inputs, each with the outputs of those jobs."""
    found: dict[str, set[str]] = {}
    for path in map(Path, results):
        if RESULTS.name in path.parts and _entry(path).exists():
            for warning, outputs in json.loads(_entry(path).read_text()).get("warnings", {}).items():
                found.setdefault(warning, set()).update(outputs)
    return {warning: sorted(outputs) for warning, outputs in found.items()}


def set_aside(result: Path, unused: bool) -> None:
    """Hide a result that users open by its name while the config does not make it, and bring it back when it does."""
    hidden = result.with_name(f".unused.{result.name}")
    if unused and result.exists():
        result.replace(hidden)
    elif not unused and hidden.exists() and not result.exists():
        hidden.replace(result)


def verify(is_output: Callable[[str], bool]) -> None:
    """Give intact results their original times back, and refuse data that no job of this folder wrote."""
    faults = []
    # As after `rm -r .snakemake/metadata/`, which follows the link. No change of a setting would then be noticed.
    forgotten = not any(next((RESULTS / "provenance" / name).iterdir(), None) for name in _SNAKEMAKE_RECORDS)
    for path in _files(RESULTS, skipped="provenance"):
        if path.name.startswith("."):
            continue
        if forgotten or not _entry(path).exists():
            if path.suffix in _DATA and is_output(str(path)):
                faults.append(f"{path} has no record in {RESULTS}/provenance, so its settings are unknown")
            continue
        entry = json.loads(_entry(path).read_text())
        if not entry or entry["modified_ns"] == path.stat().st_mtime_ns:
            continue  # Snakemake itself repeats a job that did not finish
        if _sha256(path) == entry["sha256"]:
            with suppress(PermissionError):  # a colleague's file
                os.utime(path, ns=(entry["modified_ns"],) * 2)
        elif path.suffix in _DATA:
            faults.append(f"{path} is damaged or was replaced: it is not what its job wrote")
    if faults:
        more = [f"and {len(faults) - 10} more"] if len(faults) > 10 else []
        listing = "\n  ".join(sorted(faults)[:10] + more)
        raise InputError(
            f"These results cannot be trusted. Move them away, and they are made again if needed:\n  {listing}"
        )


def checksum(path: str | Path) -> str:
    """Of a user's file or folder, as a param: it reruns a job when the content changes, whatever the dates say."""
    path = Path(path)
    if path.is_dir():
        return _digest([(str(file.relative_to(path)), checksum(file)) for file in sorted(_files(path))])
    status = path.stat()
    return remembered(
        [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns], lambda: _sha256(path)
    )


def checksums_in(value: Any) -> list[str]:
    """Of the files that some arguments name: as a whole string, or as a word in one, such as a program's input."""
    if isinstance(value, Mapping | list | tuple):
        items = [value[key] for key in sorted(value, key=str)] if isinstance(value, Mapping) else value
        return [found for item in items for found in checksums_in(item)]
    words = dict.fromkeys([value, *re.split(r"""[\s"'=,;<]+""", value)]) if isinstance(value, str) else {}
    return [checksum(path) for path in map(os.path.expanduser, words) if os.path.isfile(path)]  # noqa: PTH113


def remembered(key: Any, compute: Callable[[], Any]) -> Any:
    """A value that is slow to compute and that every job's reading of the Snakefile needs."""
    stored = _CACHE / _digest(key)
    if not stored.exists():
        _store(stored, compute())
    return json.loads(stored.read_text())


def _files(folder: Path, skipped: str = "", above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """All below a folder, through symbolic links too, but not round in a circle."""
    if (real := folder.resolve()) not in above:
        for path in folder.iterdir():
            if path.is_file():
                yield path
            elif path.is_dir() and path.name != skipped:
                yield from _files(path, skipped, above | {real})


def _entry(output: Path) -> Path:
    """Where an output's record is. As a module, the workflow may keep its results folder under a prefix."""
    depth = output.parts.index(RESULTS.name) + 1
    return Path(*output.parts[:depth], "provenance", "checksums", *output.parts[depth:-1], f"{output.name}.json")


def _store(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(value))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
