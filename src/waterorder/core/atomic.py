"""Writing by rename, so that a half-written file never bears a result's name."""

import glob
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from waterorder.core.errors import InputError, WaterorderError


@contextmanager
def replacing(path: str | Path, keep: Callable[[], bool] = bool) -> Iterator[Path]:
    """Yield a temporary path beside `path`, with its suffix. It becomes `path` only if the block succeeds.

    If the block stops with one of our errors and `keep()` is true, what it wrote stays under the `unfinished_name`.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is write-protected.")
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
    except WaterorderError as error:
        if keep():
            error.add_note(f"The frames up to there are in {temporary.replace(unfinished_name(path))}.")
        raise
    except (OSError, RuntimeError) as error:  # the NetCDF library raises the second, without naming the cause
        if shutil.disk_usage(path.parent).free < 2**16:
            raise InputError(f"Cannot write {path}: the disk is full.") from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def unfinished_name(path: str | Path) -> Path:
    """For what a failed command had made of an output."""
    return Path(path).with_stem(f"{Path(path).stem}.UNFINISHED")


def remove_leftovers(path: str | Path) -> None:
    """Delete the temporary files of earlier writers of `path` that were killed."""
    path = Path(path)
    for leftover in path.parent.glob(f".{glob.escape(path.stem)}.*.partial{path.suffix}"):
        leftover.unlink(missing_ok=True)
