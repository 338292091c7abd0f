"""Decoded audio on its way out: loudness, the limiter, fades, and the sinks that take it."""

import math
import struct
import threading
from collections import deque
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from tonewheel.device.audio.container import Samples
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Track
from tonewheel.device.similarity.store import Analyses

_TARGET_LUFS = -18.0
"""ReplayGain's reference, so that tagged and measured tracks agree."""
CEILING = 0.98
_MAX_BOOST_DB = 20.0
_MAX_CUT_DB = 40.0
_GLIDE_SECONDS = 0.01
_RECOVERY_DB_PER_SECOND = 0.5

FILE_RATE = 44_100
"""The rate of an output that has none of its own."""
SILENCE: Samples = np.zeros((0, 2), np.float32)
_FADE_SECONDS = 0.03
_DUCKED = 0.4
"""The music's share under an announcement. An announcement's peak must fit in the rest."""

_WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_LARGEST_WAV_FRAMES = (2**32 - _WAV_HEADER.size) // 4


def even_gain(tracks: Sequence[Track], analyses: Analyses) -> float:
    """Return the one gain that brings these tracks, heard in a row, to the target loudness."""
    known = [
        (excess, max(track.seconds, 1))
        for track in tracks
        if (excess := _excess_db(track, analyses)) is not None
    ]
    if not known:
        return 1.0
    power = sum(10 ** (excess / 10) * seconds for excess, seconds in known)
    gain = math.sqrt(sum(seconds for _, seconds in known) / power)
    peak = max(track.tags.peak or 0 for track in tracks)
    # No real recording peaks this high: such a tag is on another scale. The limiter remains.
    return min(gain, CEILING / peak) if 0 < peak < 4 else gain


def _excess_db(track: Track, analyses: Analyses) -> float | None:
    if track.tags.gain_db is not None:
        excess = -track.tags.gain_db
    elif (traits := analyses.traits(track.id)) and not traits.silent:
        excess = traits.loudness - _TARGET_LUFS
    else:
        return None
    return min(max(excess, -_MAX_BOOST_DB), _MAX_CUT_DB)


class Limiter:
    """Applies a gain, but turns down ahead of a peak that would clip and comes back slowly.

    A measured loudness rests on excerpts, so the loudest peak of a track is not known beforehand.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._gain: float | None = None
        self._allowed = math.inf

    def apply(self, block: Samples, wanted: float) -> Samples:
        peak = max(float(block.max()), -float(block.min()), 1e-9)
        recovery = 10 ** (_RECOVERY_DB_PER_SECOND * len(block) / self._rate / 20)
        # One corrupt sample must not silence the minutes after it.
        recovered = max(self._allowed * recovery, CEILING / 2)
        self._allowed = min(recovered, CEILING / peak)
        before, gain = self._gain, min(wanted, self._allowed)
        self._gain = gain
        scaled = block * np.float32(gain)
        if before is not None and before != gain:
            head = block[: round(_GLIDE_SECONDS * self._rate)]
            if (over := np.abs(head).max(axis=1) > CEILING / before).any():
                head = head[: over.argmax()]
            scaled[: len(head)] = head * _ramp(before, gain, len(head))
        return scaled


def _ramp(start: float, stop: float, frames: int) -> Samples:
    """Return a column of gains that ends on `stop`."""
    steps = np.arange(1, frames + 1, dtype=np.float32)[:, None]
    return np.float32(start) + steps * np.float32((stop - start) / max(frames, 1))


class Mixer:
    """A queue of samples that the player's thread fills, and a sound device's thread may pull.

    Volume, pause and announcements act in `pull`, so a long queue doesn't delay them.
    """

    def __init__(self, rate: int) -> None:
        self.written = 0
        self.played = 0
        """Both count frames of music since the start."""
        self.volume = 1.0
        self.paused = False
        self._fade = round(_FADE_SECONDS * rate)
        self._blocks: deque[Samples] = deque()
        self._announcement = SILENCE
        self._gain: float | None = None
        self._lock = threading.Lock()

    def add(self, block: Samples) -> None:
        with self._lock:
            self._blocks.append(block)
            self.written += len(block)

    def cut_to(self, block: Samples, fade_in: bool) -> int:
        """Cross-fade from what is playing to `block`. Returns the frame at which that starts."""
        rising = _ramp(0, 1, min(self._fade, len(block)))
        with self._lock:
            old = self._take(len(rising)) if self._gain else SILENCE
            if fade_in or len(old):
                block[: len(rising)] *= rising
                block[: len(old)] += old * (1 - rising[: len(old)])
            self._blocks = deque([block])
            self.written = self.played + len(block)
            return self.played

    def drop_from(self, frame: int) -> None:
        with self._lock:
            kept = self._take(max(frame - self.played, 0))
            self._blocks = deque([kept])
            self.written = self.played + len(kept)

    def announce(self, sound: Samples) -> None:
        with self._lock:
            # The lead-in gives the music time to duck.
            lead_in = np.zeros((0 if len(self._announcement) else self._fade, 2), np.float32)
            self._announcement = np.concatenate([lead_in, sound])

    def pull(self, frames: int) -> Samples:
        """Return the next `frames`, or fewer if the music has run out or is paused."""
        with self._lock:
            if self.paused and not self._gain:
                return SILENCE
            if self.paused:
                frames = min(frames, self._fade)  # more would count as heard, and be silent
            if not len(self._announcement):
                return self._play(frames)
            mixed = self._play(min(frames, len(self._announcement)))
            mixed += self._announcement[: len(mixed)] * self.volume
            self._announcement = self._announcement[len(mixed) :]
            return np.concatenate([mixed, self._play(frames - len(mixed))])

    def _play(self, frames: int) -> Samples:
        music = self._take(frames)
        self.played += len(music)
        before = self._gain
        gain = 0.0 if self.paused else self.volume * (_DUCKED if len(self._announcement) else 1)
        mixed = music * np.float32(gain)
        if len(music):
            self._gain = gain
        if before is not None and before != gain:
            head = music[: self._fade]
            mixed[: len(head)] = head * _ramp(before, gain, len(head))
        return mixed

    def _take(self, frames: int) -> Samples:
        parts = []
        while frames and self._blocks:
            block = self._blocks.popleft()
            if len(block) > frames:
                self._blocks.appendleft(block[frames:])
            parts.append(block[:frames])
            frames -= len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate([SILENCE, *parts])


class RecordingFull(TonewheelError):
    """The recording has reached its size limit. What it holds is intact."""


class Sink:
    """Discards what it is given. This is the `null` output."""

    live = False
    """A live sink pulls from the mixer in its own time."""

    def __init__(self, rate: int) -> None:
        self.rate = rate or FILE_RATE
        self.mixer = Mixer(self.rate)

    def open(self) -> None:
        """Get ready to start. This may change `rate`."""

    def start(self) -> None:
        self.mixer.paused = False

    def expect_commands(self) -> None:
        """Queue little sound for a while."""

    def stop(self) -> None:
        self.mixer.paused = True

    def run(self, frames: int) -> None:
        """Let time pass."""
        self.mixer.pull(frames)

    def play_alone(self, sound: Samples) -> None:
        """Play a sound to its end while the music is stopped."""
        music, self.mixer = self.mixer, Mixer(self.rate)
        self.mixer.volume = music.volume
        self.mixer.add(sound)
        try:
            self.start()
            self._drain(len(sound))
        finally:
            self.stop()
            self.mixer = music

    def close(self) -> None:
        self.stop()

    def _drain(self, frames: int) -> None:
        self.run(frames)


class WavFile(Sink):
    """Writes 16-bit stereo. The `wave` module would refuse a pipe, since it must seek back."""

    def __init__(self, file: BinaryIO, rate: int) -> None:
        super().__init__(rate)
        self._file = file
        self._frames = 0
        self._write_header(_LARGEST_WAV_FRAMES)

    def run(self, frames: int) -> None:
        samples = self.mixer.pull(frames)
        if self._frames + len(samples) > _LARGEST_WAV_FRAMES:
            raise RecordingFull("The recording has reached 4 GB, the limit of a WAV file.")
        self._file.write(np.rint(samples * 32768).astype("<i2").tobytes())
        self._frames += len(samples)

    def close(self) -> None:
        if self._file.seekable():
            self._file.seek(0)
            self._write_header(self._frames)

    def _write_header(self, frames: int) -> None:
        size = 4 * frames
        form = (1, 2, self.rate, 4 * self.rate, 4, 16)  # PCM, channels, rates, frame bytes, bits
        self._file.write(
            _WAV_HEADER.pack(b"RIFF", 36 + size, b"WAVEfmt ", 16, *form, b"data", size)
        )
