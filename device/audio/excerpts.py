"""The few seconds of a track that analysis listens to. Nothing else is decoded."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from tonewheel.device.audio.container import Samples, inspect
from tonewheel.device.audio.decoders import Decoder, mono, open_for_excerpts
from tonewheel.device.errors import UnreadableAudio
from tonewheel.native.features import halve

_SILENCE = 3e-4  # -70 dB
_PROBES = 64
_PROBE_SECONDS = 0.25


@dataclass(frozen=True)
class ExcerptPlan:
    """`count` windows of `seconds` each, spread evenly, with a share `margin` left at each end."""

    count: int
    seconds: float
    rate: int = 22_050
    margin: float = 0.1


@dataclass(frozen=True)
class Excerpts:
    windows: list[Samples]
    """Mono, at the plan's rate and the file's level. There is at least one."""
    starts: list[float]
    """In seconds from the track's start."""
    seconds: float
    """The length of the track."""


def read_excerpts(path: Path, start: float, stop: float | None, plan: ExcerptPlan) -> Excerpts:
    """Silence is left out, unless there is nothing else."""
    with closing(open_for_excerpts(inspect(path))) as decoder:
        rate = decoder.rate
        first = round(start * rate)
        last = length_in_frames(decoder) if stop is None else round(stop * rate)
        size = round(plan.seconds * rate)
        places = _spread(first, last, size, plan)
        windows = {place: _read(decoder, place, min(size, last - place)) for place in places}
        if not all(map(_sounds, windows.values())):
            places = _sounding_places(decoder, first, last, size, plan.count)
            found = {place: _read(decoder, place, min(size, last - place)) for place in places}
            windows = found or {p: w for p, w in windows.items() if _sounds(w)} or windows
    windows = {place: _trimmed(window) for place, window in windows.items() if len(window)}
    if not windows:
        raise UnreadableAudio("the file holds no audio that can be decoded")
    return Excerpts(
        [_resampled(window, rate, plan.rate) for window in windows.values()],
        [(place - first) / rate for place in windows],
        (last - first) / rate,
    )


def length_in_frames(decoder: Decoder) -> int:
    """A file that was encoded into a pipe states no length, and must be read through."""
    frames = decoder.frames
    if not frames:
        decoder.seek(0)
        while (count := len(decoder.read(1 << 16))) == 1 << 16:
            frames += count
            decoder.seek(frames)
        frames += count
    return frames


def _spread(first: int, last: int, size: int, plan: ExcerptPlan) -> list[int]:
    length = last - first
    count = min(plan.count, max(1, round(length / size)))
    spare = max(0, length - count * size)
    margin = min(round(length * plan.margin), spare // 2)
    gap = (spare - 2 * margin) // count
    return [first + margin + gap // 2 + index * (size + gap) for index in range(count)]


def _read(decoder: Decoder, place: int, size: int) -> Samples:
    decoder.seek(place)
    return mono(decoder.read(max(0, size)))


def _sounds(window: Samples) -> bool:
    """Whether at least half of it does."""
    return bool(len(window)) and bool(np.median(np.abs(window[::251])) > _SILENCE / 10)


def _sounding_places(decoder: Decoder, first: int, last: int, size: int, count: int) -> list[int]:
    """Windows that don't overlap, spread over what sounds of a partly silent or cut-off track."""
    probe = round(_PROBE_SECONDS * decoder.rate)
    places: list[int] = []
    for place in range(first, last, max(probe, (last - first) // _PROBES)):
        if places and place < places[-1] + size:
            continue
        if np.abs(_read(decoder, place, min(probe, last - place))).max(initial=0) > _SILENCE:
            places.append(place)
    count = min(count, len(places))
    return [places[(2 * index + 1) * len(places) // (2 * count)] for index in range(count)]


def _trimmed(window: Samples) -> Samples:
    """Without digital silence at its ends."""
    if window[0] and window[-1]:
        return window
    sounding = window != 0
    return window[sounding.argmax() : len(window) - sounding[::-1].argmax()]


def _resampled(window: Samples, rate: int, wanted: int) -> Samples:
    window = np.ascontiguousarray(window)
    if rate == 2 * wanted:  # most music, and several times cheaper than soxr
        return halve(window)
    return window if rate == wanted else soxr.resample(window, rate, wanted)
