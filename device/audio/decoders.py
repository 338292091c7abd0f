"""One interface over the cheapest decoder for each format, and mixing to stereo or mono."""

from typing import Protocol

import numpy as np

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.errors import UnreadableAudio

_RATES = range(2_000, 2_000_000)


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
        return _check_rate(FfmpegDecoder(container, {"advanced_editlist": "0"}))
    return open_decoder(container)


def _for_format(container: Container, exact: bool) -> Decoder:
    if container.format == "flac":
        from tonewheel.device.audio.miniaudio import FlacDecoder

        return FlacDecoder(container.path)
    if container.format in ("mp3", "mp4", "ogg"):
        from tonewheel.device.audio.ffmpeg import FfmpegDecoder

        try:
            return FfmpegDecoder(container, {} if exact else {"fflags": "fastseek"})
        except UnreadableAudio:
            # FFmpeg refuses Ogg files with malformed comments, which libsndfile reads.
            if container.format != "ogg":
                raise
    from tonewheel.device.audio.sndfile import SndfileDecoder

    return SndfileDecoder(container)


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
