"""Where frames come from: files, the objects of ASE and MDAnalysis, and Datasets."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from waterorder.core.errors import InputError
from waterorder.io.trajectories import libraries, variables
from waterorder.io.trajectories.formats import detect, suffix_of
from waterorder.io.trajectories.snapshot import Atoms, Record
from waterorder.io.trajectories.text import Truncated, is_compressed


class Source(NamedTuple):
    name: str
    format: str
    records: Callable[[], Iterator[Record]]  # starts a pass through it
    quick: bool = True  # whether a pass that loads nothing is cheap

    def whole_records(self, on_cut: Callable[[str], None]) -> Iterator[Record]:
        """The records, each with its place. If the source ends inside a frame, `on_cut` is told."""
        count = 0
        try:
            for record in self.records():
                yield Record(record.load, record.step, f"{self.name}, frame {count}")
                count += 1
        except Exception as error:
            if not (count and isinstance(error, Truncated)):
                with explained(f"{self.name}, frame {count}"):
                    raise
            on_cut(f"{self.name} is truncated inside frame {count}. The {count} whole frames before it are read.")
        if not count:
            raise InputError(f"{self.name} is empty: it holds no frames.")


def parts_of(source: Any, atoms: int | None = None) -> list[Source]:
    """The parts of a run: one, or those of a list of paths, Universes or Datasets. `atoms` is a topology's count."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.is_file():
            raise InputError(f"Cannot read {path}: {'it is not a file' if path.exists() else 'there is no such file'}.")
        found = detect(path, atoms)
        return [Source(str(path), found.name, partial(found.records, path), found.quick and not is_compressed(path))]
    if hasattr(source, "data_vars"):
        return [Source("The Dataset", "Dataset", partial(variables.dataset_records, source))]
    if hasattr(source, "universe"):
        return [Source("The Universe", "MDAnalysis", partial(libraries.universe_records, source))]
    items = [source] if hasattr(source, "get_chemical_symbols") else source
    if not isinstance(items, Iterable):
        raise InputError(f"Expected a path, frames, ASE Atoms, a Universe or a list, not {type(source).__name__}.")
    items = list(items) if isinstance(items, Iterator) else items
    if isinstance(items, list | tuple) and items and not hasattr(items[0], "get_chemical_symbols"):
        return _in_order([part for item in items for part in parts_of(item, atoms)])
    return [Source("The input", "ASE", partial(libraries.ase_records, items))]


def _in_order(parts: list[Source]) -> list[Source]:
    """A shell lists dump.1000 before dump.200. The numbers in the names decide if the first steps agree with them."""
    ordered = sorted(parts, key=lambda part: re.sub(r"\d+", lambda number: number[0].zfill(20), part.name))
    if ordered == parts:
        return parts
    steps: list[Any] = [next(part.whole_records(lambda note: None)).step for part in ordered]
    return ordered if None not in steps and all(step < later for step, later in pairwise(steps)) else parts


def read_topology(path: Path) -> Atoms:
    if path.is_file() and (kind := libraries.TOPOLOGY_FORMATS.get(suffix_of(path))):
        return libraries.read_topology(path, kind)
    (source,) = parts_of(path)
    with explained(str(path)):
        atoms = next((record.load().atoms for record in source.records()), None)
    if atoms is None:
        raise InputError(f"`topology={path}`: that file does not name its atoms.")
    return atoms


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn a reader's failure into a message that names the file and the frame."""
    try:
        yield
    except InputError:
        raise
    except Truncated as error:
        raise InputError(f"{where} is truncated, or its header is damaged: the file ends too early.") from error
    except (OSError, RuntimeError) as error:  # of a library that decodes it
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {where}, which may be damaged or truncated: {str(cause).rstrip('.')}."
        ) from error
    except (ValueError, IndexError, KeyError) as error:
        raise InputError(f"Cannot read {where}: {str(error).rstrip('.')}.") from error
