"""Compiled code in the user's cache folder, under a hash of all that decides it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from waterorder.core.runtime import cache_home


def made(key: bytes, make: Callable[[], bytes], sound: Callable[[], bool] = lambda: True) -> bytes:
    """What was stored under this key. If that is missing or damaged, it is made again, and stored if `sound()`."""
    path = cache_home() / "waterorder" / "kernels" / digest(key)
    with suppress(OSError):
        check, _, content = path.read_bytes().partition(b"\n")
        if check == digest(content).encode():
            return content
    content = make()
    if not sound():
        return content
    with suppress(OSError):  # a full disk costs only time
        path.parent.mkdir(mode=0o700, exist_ok=True)
        (partial := path.with_name(uuid4().hex)).write_bytes(digest(content).encode() + b"\n" + content)
        partial.replace(path)
    return content


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
