"""The deck that decodes: file, resampler, limiter, mixer and sink."""

import math
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tonewheel.device.audio.container import Samples
from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.playback.outputs.deck import Cue, Step
from tonewheel.device.playback.outputs.mixer import SILENCE, Limiter, Sink

_AHEAD_SECONDS = 4.0
_RESERVE_SECONDS = 2.0
"""Still queued when we wake to decode more. It covers a slow card, or opening the next track."""
_HEAD_START_SECONDS = 0.03
"""For the device to take a track's first block, before decoding competes with it."""


class _OpenTrack:
    """An open track, and the frames of the mixer that it fills."""

    def __init__(self, cue: Cue) -> None:
        self.cue = cue
        self.first_frame = 0
        self.end_frame: int | None = None
        """Known once all of it is decoded."""
        self.problem = ""
        track = cue.track
        with ExitStack() as stack:
            self.stream = stack.enter_context(open_stream(track.path, track.start, track.stop))
            if cue.seconds:
                self.stream.seek(cue.seconds)
            self.first_block = self.stream.read()
            if not len(self.first_block) and not cue.seconds:
                raise UnreadableAudio("it holds no audio")
            self.close = stack.pop_all().close


@dataclass
class _Resampler:
    """Keeps its filter from one track to the next, since a new one would click at the join."""

    rate: int
    _source_rate: int = 0
    _filter: Any = None

    @property
    def held(self) -> int:
        """Frames that have gone in and not yet come out."""
        return round(self._filter.delay()) if self._filter else 0

    def convert(self, block: Samples, source_rate: int) -> Samples:
        if source_rate == self._source_rate:
            return self._filter.resample_chunk(block) if self._filter else block
        tail = self._filter.resample_chunk(SILENCE, last=True) if self._filter else SILENCE
        self._source_rate, self._filter = source_rate, None
        if source_rate != self.rate:
            import soxr

            self._filter = soxr.ResampleStream(source_rate, self.rate, 2)
        return np.concatenate([tail, self.convert(block, source_rate)])


class LocalDeck:
    def __init__(self, sink: Sink) -> None:
        self.live = sink.live
        self.volume = 100.0
        self._sink, self._mixer, self._rate = sink, sink.mixer, sink.rate
        self._current: _OpenTrack | None = None
        self._next: _OpenTrack | None = None
        self._prepared: _OpenTrack | None = None
        self._counted = 0
        """The frames that `advance` has reported as heard."""
        self._resampler = _Resampler(self._rate)
        self._limiter = Limiter(self._rate)

    @property
    def seconds(self) -> float:
        if not self._current:
            return 0.0
        return self._current.cue.seconds + (self._counted - self._current.first_frame) / self._rate

    @property
    def wants_next(self) -> bool:
        return bool(self._current and self._current.end_frame is not None and not self._next)

    @property
    def timeout(self) -> float:
        if self._mixer.paused or not self._current:
            return math.inf
        if self.live and self._mixer.played == self._current.first_frame:
            return _HEAD_START_SECONDS
        wake = self._mixer.written - _RESERVE_SECONDS * self._rate
        if self._current.end_frame is not None:
            decoding = self._next and self._next.end_frame is None
            wake = min(wake, self._current.end_frame) if decoding else self._current.end_frame
        return max(wake - self._mixer.played, 0) / self._rate

    def prepare(self, cue: Cue) -> None:
        with suppress(UnreadableAudio):
            self._prepared = self._open(cue)

    def play(self, cue: Cue) -> None:
        opened = self._open(cue)
        self._close_tracks()
        self._current = opened
        self._resampler = _Resampler(self._rate)
        self._limiter = Limiter(self._rate)
        block = self._process(opened.first_block, opened)
        opened.first_frame = self._counted = self._mixer.cut_to(block, fade_in=cue.seconds > 0)
        self._sink.start()

    def follow(self, cue: Cue | None) -> None:
        opened = _OpenTrack(cue) if cue else None
        if self._next:
            self._mixer.drop_from(self._next.first_frame)
            self._resampler = _Resampler(self._rate)
            self._next.close()
        self._next = opened
        if opened and self._current:
            join = self._mixer.written + self._resampler.held
            self._mixer.add(self._process(opened.first_block, opened))
            opened.first_frame = self._current.end_frame = min(join, self._mixer.written)

    def advance(self, seconds: float) -> Step:
        current = self._current
        if not current:
            return Step(0.0)
        had_end = current.end_frame is not None
        self._decode_ahead()
        last = self._mixer.written if current.end_frame is None else current.end_frame
        self._sink.run(max(min(round(seconds * self._rate), last - self._mixer.played), 0))
        frames = min(self._mixer.played, last) - self._counted
        self._counted += frames
        # An end only just found is not reported yet, so that the player can say what follows.
        if not had_end or self._counted < last:
            return Step(frames / self._rate)
        current.close()
        self._current, self._next = self._next, None
        return Step(
            frames / self._rate, "failed" if current.problem else "finished", current.problem
        )

    def pause(self, paused: bool) -> None:
        if paused:
            self._sink.stop()
        else:
            self._sink.start()

    def set_volume(self, percent: float) -> None:
        self.volume = percent
        self._mixer.volume = (percent / 100) ** 2  # close to how loudness is perceived

    def announce(self, sound: Samples) -> None:
        if not self._mixer.paused:
            self._mixer.announce(sound)

    def close(self) -> None:
        self._close_tracks()
        self._sink.close()

    def _open(self, cue: Cue) -> _OpenTrack:
        prepared, self._prepared = self._prepared, None
        if prepared and prepared.cue == cue:
            return prepared
        if prepared:
            prepared.close()
        return _OpenTrack(cue)

    def _decode_ahead(self) -> None:
        opened = self._next or self._current
        enough = self._mixer.played + _AHEAD_SECONDS * self._rate
        while opened and opened.end_frame is None and self._mixer.written < enough:
            try:
                block = opened.stream.read()
            except UnreadableAudio as error:
                block, opened.problem = SILENCE, str(error)
            if len(block):
                self._mixer.add(self._process(block, opened))
            else:
                opened.end_frame = self._mixer.written

    def _process(self, block: Samples, opened: _OpenTrack) -> Samples:
        block = self._resampler.convert(block, opened.stream.rate)
        return self._limiter.apply(block, opened.cue.gain) if len(block) else block

    def _close_tracks(self) -> None:
        for opened in filter(None, (self._current, self._next, self._prepared)):
            opened.close()
        self._current = self._next = self._prepared = None
