"""FFmpeg through PyAV. It decodes MP3, Ogg and M4A, and reads all of a rare format."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import av
import numpy as np

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.errors import UnreadableAudio

_PREROLL_SECONDS = 0.25  # a lossy decoder needs the packets before the wanted one
_ITUNSMPB = re.compile(r"\s*[0-9a-f]+" + r"\s+([0-9a-f]{1,16})\b" * 3, re.IGNORECASE)
_NO_FRONT = re.compile(r"(?i)\b(?:back|leaflet|media|artist)\b")
_MAX_PADDING = 16_384
_MP3_GRANULE = 576
_MP3_DECODER_DELAY = 529  # iTunes counts only its encoder's delay


class FfmpegDecoder:
    def __init__(
        self, container: Container, options: dict[str, str], *, gapless: bool = True
    ) -> None:
        """If `gapless`, it also drops the padding that an iTunSMPB tag states."""
        self._container, self._options = container, options
        self._lead_in = self._padding = 0
        """Frames to drop at the start and at the end, beyond those that FFmpeg drops."""
        self._open()
        self.rate: int = self._stream.rate
        self.frames = self._in_frames(self._stream.duration or 0)
        if container.format in ("asf", "matroska"):  # which state only the whole file's length
            self.frames = (self._input.duration or 0) * self.rate // av.time_base
        self._origin = self._in_frames(max(0, self._stream.start_time or 0))
        # AAC pads its last packet, and only the stated length says by how much.
        self._end = self.frames if container.format == "mp4" else 0
        if gapless:
            self._apply_itunsmpb()

    def seek(self, frame: int) -> None:
        self._wanted = frame
        self._queue = av.AudioFifo()
        earlier = frame / self.rate - _PREROLL_SECONDS
        if earlier <= 0:
            # Only a fresh start drops the encoder's lead-in.
            self.close()
            self._open(frame)
            return
        try:
            self._input.seek(int(earlier * av.time_base))
            self._decoded: Iterator[av.AudioFrame] = self._decode(skip=None)
        except av.FFmpegError:
            self._decoded = iter(())

    def read(self, frames: int) -> Samples:
        if self._end:
            frames = min(frames, self._end - self._wanted)
        while self._queue.samples < frames + self._padding and (frame := next(self._decoded, None)):
            self._enqueue(frame)
        frames = min(frames, self._queue.samples - self._padding)
        block = self._queue.read(frames, partial=True) if frames > 0 else None
        if block is None:
            return np.empty((0, 1), np.float32)
        self._wanted += block.samples
        return _as_samples(block)

    def close(self) -> None:
        self._decoded = iter(())  # it refers back to us, which would keep the buffers alive
        self._input.close()

    def _open(self, frame: int = 0) -> None:
        self._input = _open_input(self._container, self._options)
        streams = self._input.streams.audio
        if not streams or not streams[0].codec_context or not streams[0].rate:
            self._input.close()
            raise UnreadableAudio("the file holds no audio that can be decoded")
        if any(map(_is_film, self._input.streams.video)):
            self._input.close()
            raise UnreadableAudio("the file is a video")
        self._stream = streams[0]
        self._wanted = frame
        self._queue = av.AudioFifo()
        self._converter: av.AudioResampler | None = None
        self._decoded = self._decode(skip=frame + self._lead_in)

    def _apply_itunsmpb(self) -> None:
        """Converters copy this tag into files that it doesn't describe, so it must fit first."""
        tags = (text for key, text in self._input.metadata.items() if "itunsmpb" in key.lower())
        if not (match := _ITUNSMPB.match(next(tags, ""))):
            return
        delay, padding, length = (int(field, 16) for field in match.groups())
        if self._container.format == "mp4" and self._stream.codec_context.name == "aac":
            # FFmpeg drops the delay itself. HE-AAC may count at half the rate that it plays at.
            if 0 <= self.frames - self._in_frames(length) <= _MAX_PADDING:
                self._end = self._in_frames(length)
        elif (
            self._container.format == "mp3"
            and not self._origin  # LAME's header, which FFmpeg has applied
            and length
            and max(delay, padding) <= _MAX_PADDING
            and not (delay + padding + length) % _MP3_GRANULE
        ):
            # Counted back from the real end, since a quick seek knows its place only roughly.
            self._padding = max(0, padding - _MP3_DECODER_DELAY)
            self._origin = self._lead_in = delay + _MP3_DECODER_DELAY
            self._decoded = self._decode(skip=self._lead_in)

    def _decode(self, skip: int | None) -> Iterator[av.AudioFrame]:
        """Decode from the wanted frame, which is `skip` frames ahead or found by its timestamp."""
        for frame in self._frames():
            if skip is None:
                skip = self._wanted + self._origin - self._in_frames(frame.pts or 0)
            frame.pts = None
            if skip <= 0:
                yield frame
            elif skip < frame.samples:
                self._enqueue(frame)
                self._queue.read(skip)
            skip -= frame.samples

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Decode each packet. A damaged one is skipped, and a damaged container ends the audio."""
        with suppress(av.FFmpegError, IndexError):
            for packet in self._input.demux(self._stream):
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:
                    continue

    def _enqueue(self, frame: av.AudioFrame) -> None:
        try:
            self._queue.write(frame)
        except ValueError:
            # Files joined end to end can change their rate or channels on the way.
            queue = self._queue
            self._converter = self._converter or av.AudioResampler(
                queue.format, queue.layout, queue.sample_rate
            )
            try:
                for converted in self._converter.resample(frame):
                    converted.pts = None
                    converted.time_base = frame.time_base
                    queue.write(converted)
            except ValueError:
                self._converter = None

    def _in_frames(self, timestamp: int) -> int:
        return round(timestamp * (self._stream.time_base or 0) * self.rate)


def _is_film(stream: av.VideoStream) -> bool:
    """A cover is a video stream too, and so are an audiobook's pictures for its chapters."""
    return not _is_picture(stream) and (stream.average_rate or stream.guessed_rate or 0) >= 1


def _is_picture(stream: av.VideoStream) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def _open_input(container: Container, options: dict[str, str]) -> av.container.InputContainer:
    try:
        # The forced format keeps FFmpeg from following a playlist in disguise.
        return av.open(
            f"file:{container.path}",
            format=container.format,
            options=options,
            metadata_errors="ignore",
        )
    except av.FFmpegError as error:
        raise UnreadableAudio(error.strerror) from None


def read_metadata(container: Container) -> list[tuple[str, str]]:
    with _open_input(container, {}) as file:
        blocks = [file.metadata, *(stream.metadata for stream in file.streams.audio[:1])]
        return [pair for block in blocks for pair in block.items()]


def read_pictures(container: Container) -> list[bytes]:
    """Return the attached pictures that are not called a back cover or the like."""
    with _open_input(container, {}) as file:
        fronts = [
            stream
            for stream in filter(_is_picture, file.streams.video)
            if not _NO_FRONT.search(" ".join(stream.metadata.values()))
        ]
        return (
            [bytes(packet) for packet in islice(file.demux(fronts), len(fronts))] if fronts else []
        )


def _as_samples(block: av.AudioFrame) -> Samples:
    if block.format.packed.name == "s64":  # PyAV makes no array of it
        (block,) = av.AudioResampler("flt").resample(block)
    raw = block.to_ndarray()
    raw = raw.T if block.format.is_planar else raw.reshape(block.samples, -1)
    samples = raw.astype(np.float32, copy=False)
    if raw.dtype.kind == "i":
        samples /= 2 ** (8 * raw.itemsize - 1)
    elif raw.dtype.kind == "u":
        samples = samples / np.float32(128) - np.float32(1)
    return samples
