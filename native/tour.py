"""A short path through a set of nodes, by local search in C."""

import numpy as np
from numpy.typing import NDArray

from tonewheel.native.kernels import Floats, ffi, floats, lib, pointer

_DEGREE = 8


def shorten(distances: Floats, kicks: int, reach: int | None = None) -> NDArray[np.int32]:
    """A short path through all nodes from the first to the last, given their distances (m, m).

    It is never longer than the path that takes them in their given order. With a `reach`,
    no stretch of more nodes is reversed, so the coarse order survives.
    """
    distances = floats(np.maximum(distances, distances.T))  # the search needs exact symmetry
    count = len(distances)
    if not np.isfinite(distances).all():
        raise ValueError("Distances must be finite.")
    others = np.where(np.eye(count, dtype=bool), np.inf, distances)
    neighbours = others.argsort(axis=1)[:, : min(_DEGREE, count - 1)].astype(np.int32, order="C")
    path = np.empty(count, np.int32)
    buffers = pointer(distances), pointer(neighbours)
    graph = ffi.new("tw_graph *", (*buffers, count, neighbours.shape[1]))
    if lib.shorten(graph, kicks, reach or count, pointer(path)):
        raise MemoryError
    return path
