"""A frame as the network sees it: each molecule's orientation, and the vectors to its nearest neighbours.

Bond lengths and the H-O-H angle are left out. A quench resets them at once, and rigid models do not have them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from waterorder.descriptors import Frame

REACH = 7.0  # Å: a neighbour's say fades over the last ångström before this


class Graph(NamedTuple):
    neighbour: Any  # (neighbour, molecule)
    separation: Any  # (neighbour, molecule, 3) Å, from the molecule's oxygen to the neighbour's
    axes: Any  # (molecule, 3, 2): see `orientation`; zero without hydrogens

    def without_hydrogens(self) -> "Graph":
        return self._replace(axes=np.zeros_like(self.axes))


def graph_of(frame: Frame, neighbours: int) -> Graph:
    """Missing and distant neighbours get one place, out of reach."""
    found = frame.nearest(neighbours)
    separation = np.where((found.distance < REACH)[..., None], found.vector, REACH).swapaxes(0, 1)
    axes = np.zeros((len(frame.oxygens), 3, 2)) if frame.arms is None else orientation(frame.arms)
    return Graph(np.maximum(found.index.T, 0).astype(np.int32), separation.astype(np.float32), axes.astype(np.float32))


def joined(graphs: Sequence[Graph], size: int) -> Graph:
    """One graph of `size` molecules: those of these graphs, which do not see each other, and then lone ones."""
    neighbours, start = len(graphs[0].neighbour), 0
    whole = Graph(
        np.zeros((neighbours, size), np.int32),
        np.full((neighbours, size, 3), REACH, np.float32),
        np.zeros((size, 3, 2), np.float32),
    )
    for graph in graphs:
        here = slice(start, start + len(graph.axes))
        whole.neighbour[:, here], whole.separation[:, here] = start + graph.neighbour, graph.separation
        whole.axes[here], start = graph.axes, here.stop
    return whole


def orientation(arms: np.ndarray) -> np.ndarray:
    """From O-H vectors (molecule, 2, 3): unit vectors along the bisector, and across it towards the first hydrogen."""
    arms = arms / np.linalg.norm(arms, axis=-1, keepdims=True)
    axes = arms.swapaxes(1, 2) @ np.array([[1.0, 1.0], [1.0, -1.0]])
    return axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-9)
