"""What made a result: library versions, seeds, and a fingerprint of our own code."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from waterorder import __version__

_PACKAGE = Path(__file__).parents[1]
_CONTENT = (".py", ".json", ".npz", ".nc", ".html")


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "jax", "numba", "scikit-learn")}
    return {"waterorder": __version__, **libraries}


def seed_for(*identity: object) -> int:
    """A seed that follows from what a job is, such as (run seed, "md", temperature), in any process."""
    return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:4]) >> 1


@cache
def package_fingerprint() -> str:
    """A hash of this package's code and data, wherever it is installed. The workflow's scripts only call it."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in package_files())).hexdigest()[:16]


def package_files() -> Iterator[Path]:
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = sorted(set(folders) - {"_workflow", "__pycache__"})
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(_CONTENT))
