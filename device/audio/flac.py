"""FLAC through miniaudio's dr_flac, which takes a quarter less time than libFLAC."""

import os
import re
import struct
from typing import Any

import numpy as np
from _miniaudio import ffi, lib  # its wrapper copies samples and loads an HTTP client

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.errors import UnreadableAudio

_FIXED_BLOCKS = b"\xff\xf8"
_MAX_STEPS = 12


class FlacDecoder:
    def __init__(self, container: Container) -> None:
        handle = lib.ma_dr_flac_open_file(os.fsencode(container.path), ffi.NULL)
        if not handle:
            raise UnreadableAudio("the FLAC header is damaged")
        self._handle = ffi.gc(handle, lib.ma_dr_flac_close)
        self._lost = False
        self.rate: int = handle.sampleRate
        self.frames: int = handle.totalPCMFrameCount

    def seek(self, frame: int) -> None:
        self._lost = not lib.ma_dr_flac_seek_to_pcm_frame(self._handle, frame)

    def read(self, frames: int) -> Samples:
        return read_flac(self._handle, 0 if self._lost else frames)

    def close(self) -> None:
        ffi.release(self._handle)


def read_flac(handle: Any, frames: int) -> Samples:
    samples = np.empty((frames, handle.channels), np.float32)
    buffer = ffi.from_buffer("float[]", samples)
    return samples[: lib.ma_dr_flac_read_pcm_frames_f32(handle, frames, buffer)]


class FlacSlices(FlacDecoder):
    """Each read must follow a seek. Where headers lead nowhere, dr_flac's search takes over."""

    def __init__(self, container: Container) -> None:
        super().__init__(container)
        self._container = container
        self._wanted = 0
        channels, bits = self._handle.channels, self._handle.bitsPerSample
        self._block: int = self._handle.maxBlockSizeInPCMFrames
        self._packet_limit = self._block * channels * (bits + 1) // 8 + 32
        shape = self.rate << 44 | channels - 1 << 41 | bits - 1 << 36
        self._stream_header = b"fLaC\x80\0\0\x22" + struct.pack(
            ">HH6xQ16x", self._block, self._block, shape
        )
        # Every packet but the last starts like the first. Then come its channels and its number.
        self._start = container.read(0, 3)
        self._header = re.compile(re.escape(self._start) + rb".(.{7})", re.DOTALL)

    def seek(self, frame: int) -> None:
        self._wanted = frame

    def read(self, frames: int) -> Samples:
        if self._block and (found := self._packet_near(self._wanted // self._block)):
            number, offset = found
            skip = self._wanted - number * self._block
            size = ((skip + frames) // self._block + 1) * self._packet_limit
            data = self._stream_header + self._container.read(offset, size)
            if handle := lib.ma_dr_flac_open_memory(data, len(data), ffi.NULL):
                with ffi.gc(handle, lib.ma_dr_flac_close):
                    return read_flac(handle, skip + frames)[skip:]
        super().seek(self._wanted)
        return super().read(frames)

    def _packet_near(self, wanted: int) -> tuple[int, int] | None:
        """The number and offset of the wanted packet or the one before, by interpolation."""
        low, low_offset = 0, 0
        high, high_offset = self.frames // self._block + 1, self._container.size
        if not self._start.startswith(_FIXED_BLOCKS) or wanted >= high:
            return None
        for _ in range(_MAX_STEPS):
            if wanted - low <= 1:
                return low, low_offset
            # Aims just before the packet, since the search for a header runs forwards.
            share = (wanted - 0.7 - low) / (high - low)
            guess = low_offset + 1 + int(share * (high_offset - low_offset))
            match = self._header.search(self._container.read(guess, self._packet_limit + 11))
            if not match or not low < (number := _coded_number(match[1])) <= high:
                return None
            if number <= wanted:
                low, low_offset = number, guess + match.start()
            else:
                high, high_offset = number, guess
        return None


def _coded_number(data: bytes) -> int:
    """Coded as in UTF-8, where the leading ones of the first byte give the length."""
    ones = 8 - (data[0] ^ 0xFF).bit_length()
    number = data[0] & 0x7F >> ones
    for byte in data[1:ones]:
        number = number << 6 | byte & 0x3F
    return number
