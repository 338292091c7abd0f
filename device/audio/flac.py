"""Excerpts of a FLAC file, cut from its bytes at packets that are found by their headers."""

import re
import struct
from contextlib import closing, suppress

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.audio.miniaudio import FlacDecoder
from tonewheel.device.errors import UnreadableAudio
from tonewheel.native.flac import FLAC_BITS, flac_packets

_FIXED_BLOCKS = b"\xff\xf8"
_MAX_STEPS = 12
_ABOVE_AVERAGE = 1.25


class FlacSlices(FlacDecoder):
    """A decoder whose every read must follow a seek.

    Our own decoder takes the usual packets, in a third of dr_flac's time. dr_flac takes the rest:
    24 bits, damage and the short last packet. It also seeks, where no header is found.
    """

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
            with suppress(UnreadableAudio):
                return self._decode(number, offset, skip + frames)[skip:]
        super().seek(self._wanted)
        return super().read(frames)

    def _decode(self, number: int, offset: int, frames: int) -> Samples:
        """Decode from the start of a packet."""
        block = self.block_frames
        packets = -(-frames // block)
        if self.bits <= FLAC_BITS and (number + packets) * block <= self.frames:
            # Most packets are far below the limit, and a card is slow to read.
            usual = round(_ABOVE_AVERAGE * self._container.size * block / self.frames)
            for size in (min(usual, self._packet_limit), self._packet_limit):
                data = self._container.read(offset, packets * size)
                samples = flac_packets(data, packets, block, self.channels, self.bits)
                if len(samples) >= frames:
                    return samples[:frames]
        data = self._container.read(offset, (packets + 1) * self._packet_limit)
        with closing(FlacDecoder(self._stream_header + data)) as excerpt:
            return excerpt.read(frames)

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
