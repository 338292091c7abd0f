"""Where mixed audio goes. The sound device has a file of its own."""

import struct
from typing import BinaryIO

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.mixer import Mixer

_WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_LARGEST_WAV_FRAMES = (2**32 - _WAV_HEADER.size) // 4


class RecordingFull(TonewheelError):
    """The recording is whole, and can't grow."""


class Sink:
    """Discards what it is given. This is the `null` output."""

    live = False
    """A live sink pulls from the mixer in its own time."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.mixer = Mixer(rate)

    def start(self) -> None:
        self.mixer.paused = False

    def stop(self) -> None:
        self.mixer.paused = True

    def run(self, frames: int) -> None:
        """Let time pass."""
        self.mixer.pull(frames)

    def close(self) -> None:
        self.stop()


class WavFile(Sink):
    """16-bit stereo. The `wave` module would refuse a pipe, where the length can't be put right."""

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
