"""The search for tracks that are one recording. A player imports it only to scan."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress
from tonewheel.device.similarity.compact import descriptor
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.duplicates import Duplicates
from tonewheel.device.similarity.model import Space, changed
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.nearest import Points, unit_scales

_LENGTH_TOLERANCE = 8.0
"""Seconds by which two copies may differ."""
_SUSPECTS = 4
_BLOCK = 512


def find_duplicates(
    library: Library, analyses: Analyses, compact: Space, known: Duplicates, progress: Progress
) -> Duplicates:
    """Compare the space's new and changed tracks, and take over what is `known` of the others.

    No audio is read. Length and sketch name a few suspects, and fingerprints decide.
    """
    ids, checksums = compact.ids, compact.tracks["checksums"]
    new = changed(ids, checksums, known.ids, known.checksums)
    old, rows_then = np.flatnonzero(~new), known.ids.searchsorted(ids[~new])
    groups = _Groups(len(ids))
    groups.join_equal(old, known.recordings[rows_then])
    sketches = np.zeros((len(ids), descriptor.SKETCH_BYTES), np.int8)
    sketches[old] = known.sketches[rows_then]

    def fingerprint(row: int) -> bytes:
        return descriptor.fingerprint_of(
            *analyses.descriptors(COMPACT.name, COMPACT.version, [ids[row]])
        )

    current = ~changed(ids, checksums, *analyses.checksums(COMPACT.name, COMPACT.version))
    for row in np.flatnonzero(new & current).tolist():
        sketches[row] = descriptor.sketch(fingerprint(row))
    distinct = groups.join_equal(np.flatnonzero(current), checksums[current])
    lengths = dict(library.columns("id", "seconds"))
    seconds = np.array([lengths.get(track, 0.0) for track in ids.tolist()])
    for one, other in _suspects(sketches, distinct, seconds, new, progress):
        apart = groups.root(one) != groups.root(other)
        if apart and descriptor.same_recording(fingerprint(one), fingerprint(other)):
            groups.join(one, other)
    roots = np.array([groups.root(row) for row in range(len(ids))], np.int64)
    return Duplicates(ids, checksums, ids[roots], sketches)


class _Groups:
    """Union-find over rows. A group's root is its lowest row."""

    def __init__(self, count: int) -> None:
        self._parents = list(range(count))

    def root(self, row: int) -> int:
        while row != self._parents[row]:
            self._parents[row] = self._parents[self._parents[row]]
            row = self._parents[row]
        return row

    def join(self, one: int, other: int) -> None:
        low, high = sorted((self.root(one), self.root(other)))
        self._parents[high] = low

    def join_equal(self, rows: Ints, keys: Ints) -> Ints:
        """Join the rows that share a key, and return the first row with each key."""
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        leaders = rows[firsts[kinds]]
        for later in np.flatnonzero(leaders != rows):
            self.join(int(leaders[later]), int(rows[later]))
        return rows[firsts]


def _suspects(
    sketches: NDArray[np.int8],
    rows: Ints,
    seconds: NDArray[np.float64],
    new: NDArray[np.bool_],
    progress: Progress,
) -> Iterator[tuple[int, int]]:
    """Pair each new row with the rows of about its length that have the nearest sketches."""
    rows = rows[np.argsort(seconds[rows])]
    lengths, queries = seconds[rows], np.flatnonzero(new[rows])
    codes = sketches[rows]
    scales = unit_scales(codes)
    done = 0
    while done < len(queries):
        progress("Looking for duplicates", done, len(queries))
        block = queries[done : done + _BLOCK]
        block = block[lengths[block] <= lengths[block[0]] + 1]
        done += len(block)
        low = lengths.searchsorted(lengths[block[0]] - _LENGTH_TOLERANCE)
        high = lengths.searchsorted(lengths[block[-1]] + _LENGTH_TOLERANCE, "right")
        points = Points(codes[low:high], scales[low:high], np.zeros(high - low, np.float32))
        found, _ = points.nearest(block - low, _SUSPECTS)
        for row, others in zip(rows[block].tolist(), rows[low + found].tolist(), strict=True):
            yield from ((row, other) for other in others)
