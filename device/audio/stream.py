"""A track as stereo blocks, for playing or transcoding."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from tonewheel.device.audio.container import Samples, inspect
from tonewheel.device.audio.decoders import Decoder, open_decoder, stereo
from tonewheel.device.errors import UnreadableAudio

_BLOCK_FRAMES = 16_384


class Stream:
    def __init__(
        self, decoder: Decoder, start: float, stop: float | None, rate: int | None
    ) -> None:
        self.rate = rate or decoder.rate
        self._decoder = decoder
        self._first = round(start * decoder.rate)
        self._last = None if stop is None else round(stop * decoder.rate)
        self._position = 0
        self._ended = False
        self._resampler: Any = None
        if self.rate != decoder.rate:
            import soxr

            self._resampler = soxr.ResampleStream(decoder.rate, self.rate, 2)
        if self._first:
            self.seek(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()

    def seek(self, seconds: float) -> None:
        """Move to a time that is counted from the track's start."""
        self._position = self._first + round(max(0, seconds) * self._decoder.rate)
        self._decoder.seek(self._position)
        self._ended = False
        if self._resampler:
            self._resampler.clear()

    def read(self) -> Samples:
        """Return the next block, of shape (frames, 2). It is empty only at the end."""
        while not self._ended:
            left = _BLOCK_FRAMES if self._last is None else max(0, self._last - self._position)
            block = np.ascontiguousarray(stereo(self._decoder.read(min(_BLOCK_FRAMES, left))))
            self._position += len(block)
            self._ended = not len(block)
            if self._resampler:
                block = self._resampler.resample_chunk(block, last=self._ended)
            if len(block):
                return block
        return np.empty((0, 2), np.float32)


def open_stream(
    path: Path, start: float = 0.0, stop: float | None = None, *, rate: int | None = None
) -> Stream:
    """Open the span from `start` to `stop` seconds, at `rate` or else at the file's own."""
    try:
        # The spans of one file must meet to the sample.
        decoder = open_decoder(inspect(path), exact=bool(start) or stop is not None)
    except OSError as error:
        raise UnreadableAudio(error.strerror) from None
    return Stream(decoder, start, stop, rate)
