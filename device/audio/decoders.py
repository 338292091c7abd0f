"""Decode any format with its cheapest decoder, and stream a track as stereo blocks."""

from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from tonewheel.device.audio.container import Container, Samples, inspect
from tonewheel.device.errors import UnreadableAudio

_RATES = range(2_000, 2_000_000)
_BLOCK_FRAMES = 16_384


class Decoder(Protocol):
    rate: int
    frames: int
    """The length that the file claims. Only an empty read shows the real end."""

    def seek(self, frame: int) -> None:
        """Move to a frame. Past the end, the next read is empty."""

    def read(self, frames: int) -> Samples:
        """Return samples of shape (frames, channels), fewer only at the end."""

    def close(self) -> None: ...


def open_decoder(container: Container, *, exact: bool = True) -> Decoder:
    """Open for playing. Unless `exact`, an MP3 seeks in constant time, up to a second off."""
    return _check_rate(_for_format(container, exact))


def open_for_excerpts(container: Container) -> Decoder:
    """Open the cheapest decoder for a few short reads at scattered places."""
    if container.format == "mp3":
        from tonewheel.device.audio.mp3 import Mp3Slices

        return Mp3Slices(container)
    if container.format == "flac":
        from tonewheel.device.audio.flac import FlacSlices

        return _check_rate(FlacSlices(container))
    if container.format == "mp4":
        from tonewheel.device.audio.ffmpeg import FfmpegDecoder

        # Trimming the padding to the sample takes a second copy of the index: 9 MB an hour.
        return _check_rate(FfmpegDecoder(container, {"advanced_editlist": "0"}, gapless=False))
    return open_decoder(container)


def _for_format(container: Container, exact: bool) -> Decoder:
    if container.format == "flac":
        from tonewheel.device.audio.miniaudio import FlacDecoder

        return FlacDecoder(container.path)
    if container.format not in ("wav", "aiff"):
        from tonewheel.device.audio.ffmpeg import FfmpegDecoder

        try:
            return FfmpegDecoder(container, {} if exact else {"fflags": "fastseek"})
        except UnreadableAudio:
            # FFmpeg refuses Ogg files with malformed comments, which libsndfile reads.
            if container.format != "ogg":
                raise
    from tonewheel.device.audio.sndfile import SndfileDecoder

    try:
        return SndfileDecoder(container)
    except UnreadableAudio as error:
        from tonewheel.device.audio.ffmpeg import FfmpegDecoder

        # A WAV or AIFF file may hold any codec, and libsndfile can't seek in some, such as GSM.
        try:
            return FfmpegDecoder(container, {})
        except UnreadableAudio:
            raise error from None


def _check_rate(decoder: Decoder) -> Decoder:
    """Refuse a damaged header's rate, since resampling from it can exhaust the memory."""
    if decoder.rate not in _RATES:
        decoder.close()
        raise UnreadableAudio(f"the header is damaged: it states a rate of {decoder.rate} Hz")
    return decoder


def stereo(samples: Samples) -> Samples:
    channels = samples.shape[1]
    if channels == 2:
        return samples
    if channels == 1:
        return samples.repeat(2, axis=1)
    # Formats disagree on the order of the further channels, so each goes to both sides.
    mix = np.vstack([np.eye(2), np.full((channels - 2, 2), 0.5)])
    return samples @ np.asarray(mix / mix.sum(axis=0), np.float32)


def mono(samples: Samples) -> Samples:
    if samples.shape[1] == 1:
        return samples[:, 0]
    left, right = stereo(samples).T
    mixed: Samples = left + right
    # Channels in opposite phase would cancel. A sparse sample is enough to tell.
    if np.square(mixed[::97]).sum() < 0.1 * np.square(left[::97]).sum():
        mixed = left - right
    mixed *= 0.5
    return mixed


class Stream:
    """A span of a file, read as blocks of stereo samples at one rate."""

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
