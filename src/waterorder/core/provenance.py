"""What made a result: library versions, seeds, and fingerprints of our own code."""

import ast
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from waterorder import __version__

_PACKAGE = Path(__file__).parents[1]
_CONTENT = (".py", ".json", ".npz", ".nc", ".html")
_DATA_FILES = ("*.json", "*.npz", "templates/*")
# Modules that report on results or store them, and cannot change them.
_BOOKKEEPING = ("errors.py", "runtime.py", "ledger.py", "provenance.py", "io/atomic.py", "io/netcdf.py")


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
    files = (path for path in _PACKAGE.rglob("*") if path.suffix in _CONTENT and "_workflow" not in path.parts[-4:])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


@cache
def fingerprint(*roots: str | Path, without: tuple[str, ...] = ()) -> str:
    """A hash of some modules and all that they import from this package, with the data files beside them.

    It changes with their meaning, but not with comments, docstrings or layout. Paths are absolute or relative to the
    package. Imports are not followed into the files and folders in `without`, which a job is known not to use.
    """
    meanings = sorted(_parsed(path)[0] for path in sources(*roots, without=without))
    return hashlib.sha256(b"".join(meanings)).hexdigest()[:16]


def sources(*roots: str | Path, without: tuple[str, ...] = ()) -> set[Path]:
    """The files behind a fingerprint."""
    skipped = {_PACKAGE / name for name in (*_BOOKKEEPING, *without)}
    found: set[Path] = set()
    waiting = [path for root in roots for path in _expand(_PACKAGE / root)]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += [other for other in _parsed(path)[1] if skipped.isdisjoint((other, other.parent))]
    return found


def _expand(root: Path) -> list[Path]:
    return list(root.rglob("*.py")) if root.is_dir() else [root]


@cache
def _parsed(path: Path) -> tuple[bytes, list[Path]]:
    """The hash of a file's meaning, and the files that it needs."""
    if path.suffix != ".py":
        return hashlib.sha256(path.read_bytes()).digest(), []
    tree, needs = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = (f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".") for alias in node.names)
            needs += [_module(name[1:]) for name in names if name[0] == _PACKAGE.name]
    if _PACKAGE in path.parents:
        needs += [file for pattern in _DATA_FILES for file in path.parent.glob(pattern)]
    return hashlib.sha256(ast.unparse(tree).encode()).digest(), needs


def _module(name: list[str]) -> Path:
    """The file of a module of this package, or of the module that holds a name."""
    path = _PACKAGE.joinpath(*name)
    candidates = (path / "__init__.py", path.with_suffix(".py"))
    # Names are compared as text because on macOS the class Split would find the file split.py.
    if path.parent.is_dir() and (not name or name[-1] in _names_in(path.parent)):
        return next(candidate for candidate in candidates if candidate.is_file())
    return _module(name[:-1])


@cache
def _names_in(folder: Path) -> set[str]:
    return {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/__init__.py")}
