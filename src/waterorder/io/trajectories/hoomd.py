"""HOOMD-blue's gsd files, which name no units. MDAnalysis takes their tilts for cosines, and drops their images."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gsd.hoomd
import numpy as np

from waterorder.io.trajectories.snapshot import Atoms, Record, Snapshot
from waterorder.io.trajectories.text import checked_count


def records(path: Path) -> Iterator[Record]:
    with gsd.hoomd.open(path) as file:
        if len(file) and file.file.chunk_exists(0, "particles/N"):
            checked_count(int(file.file.read_chunk(0, "particles/N")[0]))
        for index in range(len(file)):
            yield Record(partial(_decode, file, index))


def _decode(file: Any, index: int) -> Snapshot:
    frame = file[index]
    particles, (x, y, z, xy, xz, yz) = frame.particles, frame.configuration.box.astype(float)
    atoms = Atoms(np.array(particles.types)[particles.typeid], masses=particles.mass)
    cell = np.array([[x, 0, 0], [xy * y, y, 0], [xz * z, yz * z, z]])
    snapshot = Snapshot(particles.position.astype(float), cell, atoms, scalars={"step": int(frame.configuration.step)})
    if file.file.find_matching_chunk_names("particles/image"):
        snapshot.unwrapped = snapshot.positions + particles.image @ cell
    return snapshot
