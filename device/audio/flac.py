"""Excerpts of a FLAC file, cut from its bytes at packets that are found by their headers."""

import re
import struct
from contextlib import closing, suppress

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.audio.miniaudio import FlacDecoder
from tonewheel.device.errors import UnreadableAudio

_FIXED_BLOCKS = b"\xff\xf8"
_MAX_STEPS = 12


class FlacSlices(FlacDecoder):
    """A decoder whose every read must follow a seek. If no header is found, dr_flac seeks."""

    def __init__(self, container: Container) -> None:
        super().__init__(container.path)
        self._container = container
        self._wanted = 0
        block = self.block_frames
        self._packet_limit = block * self.channels * (self.bits + 1) // 8 + 32
        shape = self.rate << 44 | self.channels - 1 << 41 | self.bits - 1 << 36
        self._stream_header = b"fLaC\x80\0\0\x22" + struct.pack(">HH6xQ16x", block, block, shape)
        # Every packet but the last starts like the first. Then come its channels and its number.
        self._start = container.read(0, 3)
        self._header = re.compile(re.escape(self._start) + rb".(.{7})", re.DOTALL)

    def seek(self, frame: int) -> None:
        self._wanted = frame

    def read(self, frames: int) -> Samples:
        if self.block_frames and (found := self._packet_near(self._wanted // self.block_frames)):
            number, offset = found
            skip = self._wanted - number * self.block_frames
            size = ((skip + frames) // self.block_frames + 1) * self._packet_limit
            data = self._stream_header + self._container.read(offset, size)
            with suppress(UnreadableAudio), closing(FlacDecoder(data)) as excerpt:
                return excerpt.read(skip + frames)[skip:]
        super().seek(self._wanted)
        return super().read(frames)

    def _packet_near(self, wanted: int) -> tuple[int, int] | None:
        """Find the number and offset of the wanted packet or the one before, by interpolation."""
        low, low_offset = 0, 0
        high, high_offset = self.frames // self.block_frames + 1, self._container.size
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
    """Decode a packet number. As in UTF-8, the first byte's leading ones give its length."""
    ones = 8 - (data[0] ^ 0xFF).bit_length()
    number = data[0] & 0x7F >> ones
    for byte in data[1:ones]:
        number = number << 6 | byte & 0x3F
    return number
