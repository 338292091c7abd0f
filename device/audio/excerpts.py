"""Decode only the few seconds of a track that analysis needs."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from tonewheel.device.audio.container import Samples, inspect
from tonewheel.device.audio.decoders import Decoder, mono, open_for_excerpts, stereo
from tonewheel.device.errors import UnreadableAudio
from tonewheel.native.features import halve

_SILENCE = 3e-4  # -70 dB
_PROBES = 64
_PROBE_SECONDS = 0.25
_SNIPPETS = 6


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
    snippets: Samples | None = None
    """A few runs of `snippet_frames` from each window, end to end, in stereo at `snippet_rate`.

    They show what the windows lack: the difference between the channels, and the top octave.
    """
    snippet_rate: int = 0


def read_excerpts(path: Path, start: float, stop: float | None, plan: ExcerptPlan) -> Excerpts:
    """Read the plan's windows of a track. Silence is left out, unless there is nothing else."""
    with closing(open_for_excerpts(inspect(path))) as decoder:
        rate = decoder.rate
        first = round(start * rate)
        last = length_in_frames(decoder) if stop is None else round(stop * rate)
        size = round(plan.seconds * rate)
        snippets = {}

        def read_window(offset: int) -> Samples:
            samples = _read(decoder, offset, min(size, last - offset))
            snippets[offset] = _snippets(samples, snippet_frames(rate))
            return mono(samples)

        windows = {offset: read_window(offset) for offset in _spread(first, last, size, plan)}
        if not all(map(_is_audible, windows.values())):
            offsets = _audible_offsets(decoder, first, last, size, plan.count)
            found = {offset: read_window(offset) for offset in offsets}
            windows = found or {p: w for p, w in windows.items() if _is_audible(w)} or windows
    windows = {offset: _trimmed(window) for offset, window in windows.items() if len(window)}
    if not windows:
        raise UnreadableAudio("the file holds no audio that can be decoded")
    return Excerpts(
        [_resampled(window, rate, plan.rate) for window in windows.values()],
        [(offset - first) / rate for offset in windows],
        (last - first) / rate,
        np.concatenate([snippets[offset] for offset in windows]),
        rate,
    )


def snippet_frames(rate: int) -> int:
    """Return a power of two that lasts 10 to 20 ms, which is enough to tell the bass."""
    return 1 << (rate // 100).bit_length()


def length_in_frames(decoder: Decoder) -> int:
    """Return the stated length, or count it: a file encoded into a pipe states none."""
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


def _read(decoder: Decoder, offset: int, size: int) -> Samples:
    decoder.seek(offset)
    return decoder.read(max(0, size))


def _snippets(samples: Samples, size: int) -> Samples:
    count = min(_SNIPPETS, len(samples) // size)
    step = len(samples) // max(count, 1)
    runs = [samples[n * step : n * step + size] for n in range(count)]
    return stereo(np.concatenate([samples[:0], *runs]))


def _is_audible(window: Samples) -> bool:
    """Tell whether at least half of the window is above silence."""
    sample = window[::251]
    return 0 < len(sample) <= 2 * int(np.count_nonzero(np.abs(sample) > _SILENCE / 10))


def _audible_offsets(decoder: Decoder, first: int, last: int, size: int, count: int) -> list[int]:
    """Spread windows, without overlap, over the audible part of a partly silent or cut track."""
    probe = round(_PROBE_SECONDS * decoder.rate)
    offsets: list[int] = []
    for offset in range(first, last, max(probe, (last - first) // _PROBES)):
        if offsets and offset < offsets[-1] + size:
            continue
        heard = mono(_read(decoder, offset, min(probe, last - offset)))
        if np.abs(heard).max(initial=0) > _SILENCE:
            offsets.append(offset)
    count = min(count, len(offsets))
    return [offsets[(2 * index + 1) * len(offsets) // (2 * count)] for index in range(count)]


def _trimmed(window: Samples) -> Samples:
    """Cut digital silence from both ends."""
    if window[0] and window[-1]:
        return window
    audible = window != 0
    return window[audible.argmax() : len(window) - audible[::-1].argmax()]


def _resampled(window: Samples, rate: int, wanted: int) -> Samples:
    window = np.ascontiguousarray(window)
    if rate == 2 * wanted:  # most music, and several times cheaper than soxr
        return halve(window)
    return window if rate == wanted else soxr.resample(window, rate, wanted)
