"""Excerpts of an MP3, cut from its bytes: an exact seek would read every frame before them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from _miniaudio import ffi, lib  # its wrapper copies samples and loads an HTTP client

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.errors import UnreadableAudio

_PROBE_BYTES = 32_768
_PROBES = 24
_MAX_BYTES_A_SECOND = 48_000
_SETTLING_FRAMES = 1152  # the first frame after a cut lacks the overlap of the one before
_XING = re.compile(rb"(?:Xing|Info)\0\0\0([\x03\x07\x0b\x0f])(.{4})(.{4})(.{100})", re.DOTALL)


class Mp3Slices:
    """Each read must follow a seek."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._offset = 0
        head = container.read(0, _PROBE_BYTES)
        for data in (head, container.read(container.size // 2, _PROBE_BYTES)):
            with _opened(data) as mp3:
                if mp3:
                    self.rate: int = mp3.sampleRate
                    break
        else:
            raise UnreadableAudio("not MP3, FLAC, Ogg, Opus, WAV, AIFF or M4A audio")
        self._times, self._offsets = self._map_from_header(head) or self._map_by_sampling()
        self.frames = round(self._times[-1])

    def seek(self, frame: int) -> None:
        self._offset = int(np.interp(frame, self._times, self._offsets))

    def read(self, frames: int) -> Samples:
        size = frames * _MAX_BYTES_A_SECOND // self.rate + _PROBE_BYTES
        settling = _SETTLING_FRAMES if self._offset else 0
        with _opened(self._container.read(self._offset, size)) as mp3:
            if not mp3:
                return np.empty((0, 1), np.float32)
            # Room for two channels, which a mono file may switch to at any frame.
            flat = np.empty(2 * (frames + settling), np.float32)
            buffer = ffi.from_buffer("float[]", flat)
            count = lib.ma_dr_mp3_read_pcm_frames_f32(mp3, frames + settling, buffer)
            return flat[: count * mp3.channels].reshape(count, mp3.channels)[settling:]

    def close(self) -> None:
        pass

    def _map_from_header(self, head: bytes) -> tuple[Any, Any] | None:
        """Times and their byte offsets from the Xing header, if it describes this very file."""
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
        """The same from the bit rate in each stretch of the file, counted without decoding."""
        probes = min(_PROBES, 1 + self._container.size // _PROBE_BYTES)
        offsets = np.linspace(0, self._container.size, probes + 1)
        times = [0.0]
        for offset in offsets[:-1]:
            data = self._container.read(int(offset), min(_PROBE_BYTES, int(offsets[1])))
            times.append(times[-1] + _frames_a_byte(data) * offsets[1])
        return times, offsets


def _frames_a_byte(data: bytes) -> float:
    # Given the header of a cut or joined file, the decoder would repeat its count, and not count.
    with _opened(data.replace(b"Xing", b"none").replace(b"Info", b"none")) as mp3:
        if not mp3:
            return 0.0
        # The two cuts cost one packet on average, and the next lacks the bits that it borrows.
        cut = 2 * _packet_frames(mp3.sampleRate)
        return float(lib.ma_dr_mp3_get_pcm_frame_count(mp3) + cut) / len(data)


def _packet_frames(rate: int) -> int:
    return 1152 if rate >= 32_000 else 576


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    """A decoder at the first whole frame of `data`, or None if there is none."""
    mp3 = ffi.new("ma_dr_mp3 *")
    if not lib.ma_dr_mp3_init_memory(mp3, data, len(data), ffi.NULL):
        yield None
        return
    try:
        yield mp3
    finally:
        lib.ma_dr_mp3_uninit(mp3)
