"""Excerpts of an MP3, cut from its bytes: an exact seek would read every frame before them."""

import re
from typing import Any

import numpy as np

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.audio.miniaudio import count_mp3_frames, decode_mp3, mp3_rate
from tonewheel.device.errors import UnreadableAudio

_PROBE_BYTES = 32_768
_PROBES = 24
_MAX_BYTES_PER_SECOND = 48_000
_WARM_UP_FRAMES = 1152  # the first packet after a cut lacks the overlap of the one before
_XING = re.compile(rb"(?:Xing|Info)\0\0\0([\x03\x07\x0b\x0f])(.{4})(.{4})(.{100})", re.DOTALL)


class Mp3Slices:
    """A decoder whose every read must follow a seek."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._offset = 0
        head = container.read(0, _PROBE_BYTES)
        self.rate = mp3_rate(head) or mp3_rate(container.read(container.size // 2, _PROBE_BYTES))
        if not self.rate:
            raise UnreadableAudio(
                "not MP3, FLAC, Ogg, Opus, WAV, AIFF or M4A audio, nor any other that we can play"
            )
        self._times, self._offsets = self._map_from_header(head) or self._map_by_sampling()
        self.frames = round(self._times[-1])

    def seek(self, frame: int) -> None:
        self._offset = int(np.interp(frame, self._times, self._offsets))

    def read(self, frames: int) -> Samples:
        size = frames * _MAX_BYTES_PER_SECOND // self.rate + _PROBE_BYTES
        warm_up = _WARM_UP_FRAMES if self._offset else 0
        return decode_mp3(self._container.read(self._offset, size), warm_up + frames)[warm_up:]

    def close(self) -> None:
        pass

    def _map_from_header(self, head: bytes) -> tuple[Any, Any] | None:
        """Read times and their byte offsets from the Xing header, if it describes this file."""
        if not (match := _XING.search(head, 0, 200)):
            return None
        flags, packets, size, contents = match.groups()
        if abs(int.from_bytes(size) / self._container.size - 1) > 0.02:
            return None
        frames = int.from_bytes(packets) * _packet_frames(self.rate)
        has_contents = flags[0] & 4 and match[0].startswith(b"Xing")
        # Its entries are rounded down, so the middle of each step is the better guess.
        steps = [0, *(entry + 0.5 for entry in contents[1:])] if has_contents else [0]
        shares = np.array([*steps, 256]) / 256
        return np.linspace(0, frames, len(shares)), shares * self._container.size

    def _map_by_sampling(self) -> tuple[Any, Any]:
        """Estimate times and their byte offsets from the bit rate in each stretch of the file."""
        probes = min(_PROBES, 1 + self._container.size // _PROBE_BYTES)
        offsets = np.linspace(0, self._container.size, probes + 1)
        times = [0.0]
        for offset in offsets[:-1]:
            data = self._container.read(int(offset), min(_PROBE_BYTES, int(offsets[1])))
            times.append(times[-1] + _frames_per_byte(data) * offsets[1])
        return times, offsets


def _frames_per_byte(data: bytes) -> float:
    # Given the header of a cut or joined file, the decoder would repeat its count, and not count.
    if not (counted := count_mp3_frames(data.replace(b"Xing", b"none").replace(b"Info", b"none"))):
        return 0.0
    frames, rate = counted
    # The two cuts cost one packet on average, and the next lacks the bits that it borrows.
    return (frames + 2 * _packet_frames(rate)) / len(data)


def _packet_frames(rate: int) -> int:
    return 1152 if rate >= 32_000 else 576
