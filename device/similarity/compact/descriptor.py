"""What the compact measure stores: the features of a track's two halves, and a fingerprint.

A bit says whether the slope between two mel bands is rising (after Haitsma and Kalker 2002). That
outlasts a change of codec, level or equaliser, but no second performance repeats it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats
from tonewheel.native.nearest import best_matches, quantise

SKETCH_BYTES = 64
_WORDS, _WORD_SECONDS = 57, 1024 / 22_050
_EXCERPT = np.dtype([("start", "<f4"), ("seconds", "<f4"), ("words", "<u4", _WORDS)])
_OVERLAP = 20
"""How many words must overlap for a match: about a second."""
_MATCH, _TYPICAL_MATCH = 0.25, 0.22
"""Shares of differing bits: the most for one excerpt, and for the median. Chance is about 0.42."""
_REACH = (_WORDS - _OVERLAP) * _WORD_SECONDS
_DRIFT = 2.0
"""Seconds that an excerpt may lie off its stated place, since an MP3's seek table is coarse."""
_SURE_TO_MEET = 1.2

BLOCKS = {"means": 44, "spreads": 44, "correlations": 946, "partials": 240, "formants": 160}
"""How many features each block has. Those of one block share a range."""
SIZES = list(BLOCKS.values())
STARTS = np.cumsum([0, *SIZES[:-1]])

_RECORD = np.dtype(
    [
        ("lows", "<f4", (2, len(SIZES))),
        ("steps", "<f4", (2, len(SIZES))),
        ("codes", "u1", (2, sum(SIZES))),
        ("silent", "?"),
    ]
)


def pack(halves: Sequence[Mapping[str, Floats]], silent: bool, fingerprint: bytes) -> bytes:
    """Serialise a descriptor, at one byte for each feature."""
    values = np.array([np.concatenate([half[name] for name in BLOCKS]) for half in halves])
    lows = np.minimum.reduceat(values, STARTS, axis=1)
    steps = (np.maximum.reduceat(values, STARTS, axis=1) - lows) / 255 + 1e-9
    codes = np.rint((values - lows.repeat(SIZES, axis=1)) / steps.repeat(SIZES, axis=1))
    return np.array((lows, steps, codes, silent), _RECORD).tobytes() + fingerprint


def unpack(descriptors: Sequence[bytes]) -> tuple[Floats, NDArray[np.bool_]]:
    """The features, as (tracks, halves, features), and which tracks are silent."""
    records = np.frombuffer(b"".join(data[: _RECORD.itemsize] for data in descriptors), _RECORD)
    values = records["steps"].repeat(SIZES, axis=-1)
    values *= records["codes"]
    values += records["lows"].repeat(SIZES, axis=-1)
    return values, records["silent"]


def is_silent(descriptor: bytes) -> bool:
    return bool(descriptor[_RECORD.itemsize - 1])


def fingerprint_of(descriptor: bytes) -> bytes:
    return descriptor[_RECORD.itemsize :]


def fingerprint(mel: Floats, cents: Floats, starts: Sequence[float], seconds: float) -> bytes:
    """Compute a fingerprint from log levels (bands, excerpts, frames) below 6 kHz."""
    slopes = np.diff(mel[:33], axis=0)
    sums = np.cumsum(slopes[..., ::2] + slopes[..., 1::2], axis=-1)
    sums = np.concatenate([np.zeros_like(sums[..., :1]), sums], axis=-1)
    rises = sums[..., 8:] - 2 * sums[..., 4:-4] + sums[..., :-8]
    excerpts = np.zeros(len(starts), _EXCERPT)
    excerpts["start"], excerpts["seconds"] = starts, seconds
    bits = np.ascontiguousarray(np.moveaxis(rises > 0.01, 0, -1))
    excerpts["words"] = np.packbits(bits, axis=-1).view("<u4")[..., 0]
    # Which pitches from 140 Hz to 1.6 kHz stand out. Every codec keeps those.
    peaks = np.diff(cents[17 : 19 + SKETCH_BYTES].mean(axis=(1, 2)), 2)
    return quantise(peaks[None])[0].tobytes() + excerpts.tobytes()


def sketches(fingerprints: Sequence[bytes]) -> NDArray[np.int8]:
    """For each, a vector that points nearly the same way for all copies, to search among many."""
    joined = b"".join(data[:SKETCH_BYTES] for data in fingerprints)
    return np.frombuffer(joined, np.int8).reshape(-1, SKETCH_BYTES)


def same_recordings(fingerprints: Sequence[bytes], pairs: Ints) -> list[int]:
    """Return the rows of `pairs` whose fingerprints match throughout, but for silence at an end."""
    size = max(map(len, fingerprints))
    # An excerpt that a short track lacks starts at NaN, and so meets no other.
    padded = b"".join([data.ljust(size, b"\xff") for data in fingerprints])
    excerpts = np.frombuffer(padded, np.uint8).reshape(-1, size)[:, SKETCH_BYTES:].view(_EXCERPT)
    starts, seconds, words = (excerpts[name] for name in ("start", "seconds", "words"))
    ours, theirs = pairs.T
    longer_by = seconds[theirs, 0] - seconds[ours, 0]
    earliest, latest = np.minimum(0, longer_by) - _DRIFT, np.maximum(0, longer_by) + _DRIFT
    gaps = starts[theirs, None] - starts[ours, :, None]
    low, high = earliest[:, None, None] - _REACH, latest[:, None, None] + _REACH
    pair, i, j = np.nonzero((gaps > low) & (gaps < high))
    errors, lags = best_matches(words[ours[pair], i], words[theirs[pair], j], _OVERLAP)
    delays = gaps[pair, i, j] + lags * _WORD_SECONDS
    is_match = (errors < _MATCH) & (earliest[pair] <= delays) & (delays <= latest[pair])

    # The excerpts of either side may show it, so that the order within a pair does not matter.
    found = defaultdict[tuple[int, int], dict[int, tuple[float, float]]](dict)
    columns = (column[is_match].tolist() for column in (errors, delays, pair, i, j))
    for error, delay, row, *met in sorted(zip(*columns, strict=True)):
        for side, excerpt in enumerate(met):
            found[row, side].setdefault(excerpt, (error, delay))
    counts = np.isfinite(starts).sum(axis=1)
    same = {
        row
        for (row, side), matches in found.items()
        if len(matches) >= min(2, counts[pairs[row]].max())
        and _agree(matches, gaps[row].swapaxes(0, side))
    }
    return sorted(same)


def _agree(matches: Mapping[int, tuple[float, float]], gaps: Floats) -> bool:
    """Whether the excerpts match that the typical delay makes meet. Each has an error and delay."""
    error, delay = map(median, zip(*matches.values(), strict=True))
    meeting = np.flatnonzero((np.abs(gaps - delay) < _SURE_TO_MEET).any(axis=1)).tolist()
    # One excerpt in five may fail: it can be near silence, or have drifted too far.
    return error < _TYPICAL_MATCH and len(set(meeting) - set(matches)) <= len(meeting) // 5
