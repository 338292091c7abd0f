"""The deck that decodes: file, resampler, limiter, mixer and sink."""

import math
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tonewheel.device.audio.container import Samples
from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback.outputs.deck import ANNOUNCEMENT_RATE, Cue, DeviceChanged, Step
from tonewheel.device.playback.outputs.mixer import SILENCE, Limiter, Sink

_AHEAD_SECONDS = 4.0
_RESERVE_SECONDS = 2.0
"""Still queued when we wake to decode more. It covers a slow card, or opening the next track."""
_HEAD_START_SECONDS = 0.03
"""For the device to take a track's first block, before decoding competes with it."""

Guard = Callable[[Track], AbstractContextManager[object]]
"""Surrounds all decoding of a track, and may refuse it by raising UnreadableAudio."""


class _OpenTrack:
    """An open track, and the frames of the mixer that it fills."""

    def __init__(self, cue: Cue, guard: Guard) -> None:
        self.cue, self._guard = cue, guard
        self.first_frame = 0
        self.end_frame: int | None = None
        """Known once all of it is decoded."""
        self.problem = ""
        track = cue.track
        with guard(track), ExitStack() as stack:
            self.stream = stack.enter_context(open_stream(track.path, track.start, track.stop))
            if cue.seconds:
                self.stream.seek(cue.seconds)
            self.first_block = self.stream.read()
            if not len(self.first_block) and not cue.seconds:
                raise UnreadableAudio("it holds no audio")
            self.close = stack.pop_all().close
            self._seconds = cue.seconds + len(self.first_block) / self.stream.rate

    def read(self) -> Samples:
        """Return the next block. It is empty at the end, and after a `problem`."""
        track = self.cue.track
        try:
            with self._guard(track):
                block = self.stream.read()
            self._seconds += len(block) / self.stream.rate
            if not len(block) and self._seconds < track.seconds - 1:
                # To a decoder, a pulled drive looks like the end of the file.
                with open(track.path, "rb", buffering=0) as file:
                    file.seek(-1, os.SEEK_END)
                    file.read(1)
        except UnreadableAudio as error:
            block, self.problem = SILENCE, str(error)
        except OSError as error:
            block, self.problem = SILENCE, error.strerror or str(error)
        return block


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
        self.guard: Guard = nullcontext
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

    def expect_commands(self) -> None:
        self._sink.expect_commands()

    def prepare(self, cue: Cue) -> None:
        with suppress(UnreadableAudio):
            self._prepared = self._open(cue)

    def play(self, cue: Cue) -> None:
        self._sink.open()
        opened = self._open(cue)
        self._close_tracks()
        self._rate = self._sink.rate
        self._current = opened
        self._resampler = _Resampler(self._rate)
        self._limiter = Limiter(self._rate)
        block = self._process(opened.first_block, opened)
        opened.first_frame = self._counted = self._mixer.cut_to(block, fade_in=cue.seconds > 0)
        self._sink.start()

    def follow(self, cue: Cue | None) -> None:
        opened = _OpenTrack(cue, self.guard) if cue else None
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
            return
        self._sink.open()
        if self._sink.rate != self._rate:
            raise DeviceChanged
        self._sink.start()

    def set_volume(self, percent: float) -> None:
        self.volume = percent
        self._mixer.volume = (percent / 100) ** 2  # close to how loudness is perceived

    def announce(self, sound: Samples) -> None:
        if not self._mixer.paused:
            self._mixer.announce(self._at_sink_rate(sound))

    def interrupt(self, sound: Samples) -> None:
        """Announce something even in silence, in which case this returns when it is over."""
        if self._current and not self._mixer.paused:
            self.announce(sound)
        else:
            self._sink.open()
            self._sink.play_alone(self._at_sink_rate(sound))

    def close(self) -> None:
        self._close_tracks()
        self._sink.close()

    def _at_sink_rate(self, sound: Samples) -> Samples:
        if self._sink.rate == ANNOUNCEMENT_RATE:
            return sound
        import soxr

        resampled: Samples = soxr.resample(sound, ANNOUNCEMENT_RATE, self._sink.rate)
        return resampled

    def _open(self, cue: Cue) -> _OpenTrack:
        prepared, self._prepared = self._prepared, None
        if prepared and prepared.cue == cue:
            return prepared
        if prepared:
            prepared.close()
        return _OpenTrack(cue, self.guard)

    def _decode_ahead(self) -> None:
        opened = self._next or self._current
        ahead = _AHEAD_SECONDS * self._rate
        if self.live and self._current:
            # Waking costs as much as decoding, so a track that is left to play gets twice as much.
            ahead += min(ahead, self._mixer.played - self._current.first_frame)
        enough = self._mixer.played + ahead
        while opened and opened.end_frame is None and self._mixer.written < enough:
            if len(block := opened.read()):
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
