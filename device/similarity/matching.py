"""The search for tracks that are one recording. A player imports it only to scan."""

from collections import OrderedDict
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
from tonewheel.device.storage.arrays import Ints, Mask
from tonewheel.native.nearest import Points, unit_scales

_LENGTH_TOLERANCE = 8.0
"""Seconds by which two copies may differ."""
_SUSPECTS = 4
_BLOCK = 512
_MOST_KEPT = 12_000
"""Fingerprints, of 1.5 kB each. Among 100,000 songs, fewer are within the tolerance of one."""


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

    current = ~changed(ids, checksums, *analyses.checksums(COMPACT.name, COMPACT.version))
    fingerprints = _Fingerprints(analyses, ids, sketches, unsketched=new & current)
    distinct = groups.join_equal(np.flatnonzero(current), checksums[current])
    lengths = dict(library.columns("id", "seconds"))
    seconds = np.array([lengths.get(track, 0.0) for track in ids.tolist()])
    del lengths
    for pairs in _suspects(fingerprints, distinct, seconds, new, progress):
        rows, places = np.unique(pairs, return_inverse=True)
        for same in descriptor.same_recordings(fingerprints.of(rows), places.reshape(-1, 2)):
            groups.join(*pairs[same].tolist())
    roots = np.array([groups.root(row) for row in range(len(ids))], np.int64)
    return Duplicates(ids, checksums, ids[roots], fingerprints.sketches(np.arange(len(ids))))


class _Fingerprints:
    """Reads fingerprints by row, and keeps the latest, which the next suspects need too."""

    def __init__(
        self, analyses: Analyses, ids: Ints, sketches: NDArray[np.int8], unsketched: Mask
    ) -> None:
        self._analyses, self._ids = analyses, ids
        self._sketches, self._unsketched = sketches, unsketched
        self._kept = OrderedDict[int, bytes]()

    def of(self, rows: Ints) -> list[bytes]:
        wanted = rows.tolist()
        absent = [row for row in wanted if row not in self._kept]
        read = self._analyses.descriptors(COMPACT.name, COMPACT.version, self._ids[absent].tolist())
        self._kept.update(zip(absent, map(descriptor.fingerprint_of, read), strict=True))
        found = [self._kept[row] for row in wanted]
        while len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)
        return found

    def sketches(self, rows: Ints) -> NDArray[np.int8]:
        due = rows[self._unsketched[rows]]
        for start in range(0, len(due), _BLOCK):
            block = due[start : start + _BLOCK]
            self._sketches[block] = descriptor.sketches(self.of(block))
        self._unsketched[due] = False
        return self._sketches.take(rows, axis=0)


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
    fingerprints: _Fingerprints,
    rows: Ints,
    seconds: NDArray[np.float64],
    new: Mask,
    progress: Progress,
) -> Iterator[Ints]:
    """Pair each new row with the rows of about its length that have the nearest sketches."""
    rows = rows[np.argsort(seconds[rows])]
    lengths, queries = seconds[rows], np.flatnonzero(new[rows])
    named = np.full((len(rows), _SUSPECTS), -1, np.int32)
    done = 0
    while done < len(queries):
        progress("Looking for duplicates", done, len(queries))
        block = queries[done : done + _BLOCK]
        block = block[lengths[block] <= lengths[block[0]] + 1]
        done += len(block)
        low = lengths.searchsorted(lengths[block[0]] - _LENGTH_TOLERANCE)
        high = lengths.searchsorted(lengths[block[-1]] + _LENGTH_TOLERANCE, "right")
        codes = fingerprints.sketches(rows[low:high])
        points = Points(codes, unit_scales(codes), np.zeros(high - low, np.float32))
        found = low + points.nearest(block - low, _SUSPECTS)[0]
        named[block, : found.shape[1]] = found
        ours, theirs = block.repeat(found.shape[1]), found.ravel()
        # Two rows often name each other, and one comparison serves both.
        is_repeat = (theirs < ours) & (named[theirs] == ours[:, None]).any(axis=1)
        if not is_repeat.all():
            yield rows[np.column_stack([ours, theirs])[~is_repeat]]
