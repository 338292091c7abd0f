"""Each artist's nearest neighbours, in a time that grows about as the artists do.

The artists are clustered into cells, and each is compared with those in its nearest cells: an
inverted file. With few artists that is every cell, so the search is exact.
"""

import numpy as np
from scipy import sparse

from tonewheel.device.similarity.model import unit
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats

CELL_SIZE = 250
PROBES = 40
_ROUNDS = 6
_LINK_BONUS = 0.3
_BLOCK = 4096


def nearest(
    vectors: Floats,
    links: sparse.csr_array,
    count: int,
    cell_size: int = CELL_SIZE,
    probes: int = PROBES,
) -> tuple[Ints, Floats]:
    """Return the neighbours, best first and padded with -1, and their scores from 0 to 1.

    Scaling cosines by their spread reduces hubs (Pohle 2.4). `links` must be symmetric.
    """
    known = np.flatnonzero(vectors.any(axis=1))
    spread = np.sqrt(np.sum(vectors @ (vectors.T @ vectors) * vectors, axis=1)).clip(1e-6)
    scale = (spread.sum() / max(len(known), 1) / spread / 2).astype(np.float32)
    rows = np.full((len(vectors), count), -1)
    scores = np.full((len(vectors), count), -np.inf, np.float32)
    for members, askers in _cells(vectors[known], cell_size, probes) if count else ():
        cell = known[members]
        for start in range(0, len(askers), _BLOCK):
            block = known[askers[start : start + _BLOCK]]
            similarity = vectors[block] @ vectors[cell].T
            ties = links[cell][:, block].tocoo()
            similarity[ties.col, ties.row] += _LINK_BONUS * ties.data
            similarity *= scale[block, None] + scale[cell]
            similarity[block[:, None] == cell] = -np.inf
            improves = similarity.max(axis=1) > scores[block].min(axis=1)
            _keep_best(rows, scores, block[improves], cell, similarity[improves])
    order = np.lexsort((rows, -scores))
    rows, scores = (np.take_along_axis(each, order, 1) for each in (rows, scores))
    # Squeezed into 0 to 1, since the link bonus and the hub correction can take a cosine past 1.
    return np.where(np.isfinite(scores), rows, -1), (1 + np.tanh(scores)) / 2


def _keep_best(rows: Ints, scores: Floats, block: Ints, cell: Ints, similarity: Floats) -> None:
    """Merge a cell's artists into the best that the block's artists have so far."""
    count = rows.shape[1]
    joined = np.hstack([scores[block], similarity])
    best = np.argpartition(joined, -count, axis=1)[:, -count:]
    old = np.take_along_axis(rows[block], best.clip(max=count - 1), 1)
    rows[block] = np.where(best < count, old, cell[(best - count).clip(0)])
    scores[block] = np.take_along_axis(joined, best, 1)


def _cells(vectors: Floats, size: int, probes: int) -> list[tuple[Ints, Ints]]:
    """Cluster by spherical k-means. Returns each cell's artists, and those who search it."""
    total = len(vectors)
    if total <= size * probes:
        everyone = np.arange(total)
        return [(everyone[start : start + size], everyone) for start in range(0, total, size)]
    centres = vectors[np.random.default_rng(0).choice(total, total // size, replace=False)]
    for _ in range(_ROUNDS):
        centres = unit(_choosers(vectors, centres, 1) @ vectors)
    members, askers = (
        np.split(chosen.indices.astype(np.int64), chosen.indptr[1:-1])
        for chosen in (_choosers(vectors, centres, 1), _choosers(vectors, centres, probes))
    )
    return [cell for cell in zip(members, askers, strict=True) if len(cell[0])]


def _choosers(vectors: Floats, centres: Floats, count: int) -> sparse.csr_array:
    """For each centre, mark the artists that have it among their `count` nearest."""
    blocks = (vectors[start : start + _BLOCK] for start in range(0, len(vectors), _BLOCK))
    chosen = [np.argpartition(each @ centres.T, -count)[:, -count:].ravel() for each in blocks]
    places = np.concatenate(chosen), np.arange(len(vectors)).repeat(count)
    marks = np.ones(len(vectors) * count, np.float32)
    return sparse.csr_array((marks, places), shape=(len(centres), len(vectors)))
