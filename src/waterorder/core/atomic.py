"""Writing by rename, so that a half-written file never bears a result's name."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waterorder.core.errors import InputError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, with its suffix. It becomes `path` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    temporary = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        temporary.touch()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # a full disk may show only now, and a power cut must not leave an empty result
        temporary.replace(path)
    except (OSError, RuntimeError) as error:  # the NetCDF library raises the second, without naming the cause
        if shutil.disk_usage(path.parent).free < 2**16:
            raise InputError(f"Cannot write {path}: the disk is full.") from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def remove_leftovers(path: str | Path) -> None:
    """Delete the temporary files of earlier writers of `path` that were killed."""
    path = Path(path)
    for leftover in path.parent.glob(f".{glob.escape(path.stem)}.*.partial{path.suffix}"):
        leftover.unlink(missing_ok=True)
