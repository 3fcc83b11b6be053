"""What made a result: library versions, seeds, and fingerprints of our own code."""

import ast
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from waterorder import __version__

_PACKAGE = Path(__file__).parent


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "jax", "numba", "scikit-learn")}
    return {"waterorder": __version__, **libraries}


def seed_for(*identity: object) -> int:
    """A seed that follows from what a job is, such as (run seed, "md", temperature), in any process."""
    return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:4]) >> 1


@cache
def fingerprint(*parts: str | Path) -> str:
    """A hash of code that changes with its meaning, but not with comments, docstrings or layout.

    Each part is a file, a folder or a pattern of names, relative to the package ("quench", "units.py") or absolute.
    """
    digest = hashlib.sha256()
    for part in parts:
        root = _PACKAGE / part
        paths = sorted(root.rglob("*") if root.is_dir() else root.parent.glob(root.name))
        if not paths:
            raise FileNotFoundError(root)
        for path in paths:
            if not path.is_dir() and "__pycache__" not in path.parts:
                digest.update(_meaning(path))
    return digest.hexdigest()[:16]


@cache
def _meaning(path: Path) -> bytes:
    if path.suffix != ".py":
        return path.read_bytes()
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree).encode()
