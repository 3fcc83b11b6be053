"""The records that keep a results folder true to one configuration, stored inside it so that they travel with it.

Snakemake decides what to rerun from the params that it recorded under `.snakemake/` and from modification times.
Deleting that folder loses the first, and copying loses the second. So `results/provenance/` holds Snakemake's records,
and each output's checksum and time.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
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


def record(outputs: Iterable[str], finished: bool) -> None:
    """Note that a job is about to write its outputs, or what it has written."""
    for output in map(Path, outputs):
        if not output.is_dir():
            entry = {"sha256": _sha256(output), "modified_ns": output.stat().st_mtime_ns} if finished else {}
            _store(_entry(output), entry)


def verify(is_output: Callable[[str], bool]) -> None:
    """Give intact results their original times back, and refuse data that no job of this folder wrote."""
    faults = []
    # As after `rm -r .snakemake/metadata/`, which follows the link. No change of a setting would then be noticed.
    forgotten = not any(next((RESULTS / "provenance" / name).iterdir(), None) for name in _SNAKEMAKE_RECORDS)
    for folder, subfolders, names in os.walk(RESULTS):
        subfolders[:] = set(subfolders) - {"provenance"}
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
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
        contents = [(str(file.relative_to(path)), checksum(file)) for file in sorted(path.rglob("*")) if file.is_file()]
        return _digest(contents)
    status = path.stat()
    return remembered(
        [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns], lambda: _sha256(path)
    )


def remembered(key: Any, compute: Callable[[], Any]) -> Any:
    """A value that is slow to compute and that every job's reading of the Snakefile needs."""
    stored = _CACHE / _digest(key)
    if not stored.exists():
        _store(stored, compute())
    return json.loads(stored.read_text())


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
