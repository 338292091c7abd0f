"""Time what a player does on this machine, with the library's own music."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from subprocess import DEVNULL, run
from typing import NamedTuple

import numpy as np

from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import analyse, load_space
from tonewheel.device.storage.files import write_atomically

_SAMPLED_TRACKS = 24
_PLAYED_SECONDS = 20
_LARGE_LIBRARY = 100_000


class Timing(NamedTuple):
    task: str
    value: float
    unit: str


def measure_speed(home: Home) -> Iterator[Timing]:
    """Yield median wall-clock times, so that a slow card counts. The library is not changed."""
    space = load_space(home)
    with Library(home) as library:
        sample = library.tracks(space.ids[:: len(space) // _SAMPLED_TRACKS + 1] if space else [])
        by_format = defaultdict(list)
        for track in sample:
            if track.path.exists():
                by_format[track.path.suffix.lower()].append(track)
    if not space or not by_format:
        raise TonewheelError("There is no music to measure with. Run 'tonewheel scan FOLDER'.")

    for suffix, tracks in sorted(by_format.items()):
        analyses = [partial(analyse, track.path, track.start, track.stop) for track in tracks]
        yield Timing(f"Analyse a {suffix} track", _median_ms(analyses), "ms on one core")
        load = statistics.median(map(_decoding_load, tracks))
        yield Timing(f"Decode {suffix} while playing", 100 * load, "% of one core")
    yield Timing(f"Find neighbours among your {len(space):,} tracks", _query_ms(space), "ms")
    yield Timing(f"Find neighbours among {_LARGE_LIBRARY:,}", _query_ms(_enlarged(space)), "ms")
    status = [sys.executable, "-m", "tonewheel.device", "--home", str(home.path), "status"]
    yield Timing(
        "Run 'tonewheel status'", _median_ms([partial(run, status, stdout=DEVNULL)] * 3), "ms"
    )
    probe = home.derived / "speed-probe"
    writes = [partial(write_atomically, probe, bytes(4096))] * 5
    yield Timing("Save a small file safely", _median_ms(writes), "ms")
    probe.unlink()


def _median_ms(calls: Sequence[Callable[[], object]]) -> float:
    times = []
    for call in calls:
        began = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def _enlarged(space: Space) -> Space:
    """Repeat the vectors to fill a large library, compared as the default measure does."""
    small = Space.from_vectors(
        space.measure, space.ids[:1000], space.vectors(range(min(1000, len(space))))
    )
    rows = np.arange(_LARGE_LIBRARY) % len(small)
    return replace(small, tracks={name: array[rows] for name, array in small.tracks.items()})


def _query_ms(space: Space) -> float:
    return _median_ms([partial(space.nearest, [row % len(space)], 10) for row in range(21)])


def _decoding_load(track: Track) -> float:
    """Return the seconds that it takes to decode one second of the track."""
    with open_stream(track.path, track.start, track.stop) as stream:
        began, frames = time.perf_counter(), 0
        while frames < _PLAYED_SECONDS * stream.rate and len(block := stream.read()):
            frames += len(block)
        return (time.perf_counter() - began) * stream.rate / max(1, frames)
