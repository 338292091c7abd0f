"""A file's format, judged by its content, and where its audio lies among the tags."""

import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.errors import UnreadableAudio

Format = str
"""The name of FFmpeg's demuxer for it."""
USUAL_FORMATS = ("mp3", "flac", "ogg", "wav", "aiff", "mp4")
"""Only FFmpeg reads the others, and their tags."""
Samples = NDArray[np.float32]

_HASH_SAMPLES = 8
_SAMPLE_BYTES = 4096
_MAX_CHUNKS = 20_000  # 20 MB of cover art in Ogg's small pages makes 7,000
_OGG_PAGE_HEADER = re.compile(rb"OggS.{22}", re.DOTALL)
# Formats whose tags stand before or after all else, by the bytes that they start with.
_STREAMS = re.compile(
    rb"(?P<ape>MAC )|(?P<wv>wvpk)|(?P<tta>TTA1)|(?P<tak>tBaK)|(?P<mpc>MP\+)|(?P<mpc8>MPCK)"
    rb"|(?P<shn>ajkg)|(?P<au>\.snd)|(?P<amr>#!AMR)|(?P<w64>riff\x2e\x91)|(?P<dts>\x7f\xfe\x80\x01)"
    rb"|(?P<ac3>\x0b\x77...[\x00-\x57])|(?P<eac3>\x0b\x77)|(?P<aac>\xff[\xf0\xf1\xf8\xf9])",
    re.DOTALL,
)
_MATROSKA, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


@dataclass(frozen=True)
class Container:
    path: Path
    format: Format
    start: int
    stop: int
    """The encoded audio is the bytes from `start` up to `stop`."""

    def read(self, offset: int, size: int) -> bytes:
        """Read encoded audio at an offset from `start`."""
        with open(self.path, "rb", buffering=0) as file:
            file.seek(self.start + offset)
            return file.read(max(0, min(size, self.size - offset)))

    @property
    def size(self) -> int:
        return self.stop - self.start

    def audio_hash(self) -> int:
        """Return a hash that survives moving and retagging. It is stored, so it must never change.

        It samples encoded audio, since decoded audio differs with the decoder and the processor.
        """
        import hashlib  # 4 MB that playing doesn't need

        digest = hashlib.blake2b(str(self.size).encode(), digest_size=7)
        for index in range(_HASH_SAMPLES):
            offset = max(0, self.size - _SAMPLE_BYTES) * index // (_HASH_SAMPLES - 1)
            sample = self.read(offset, _SAMPLE_BYTES)
            if self.format == "ogg":
                # A longer tag renumbers the pages. The margins may hold part of a page header.
                sample = _OGG_PAGE_HEADER.sub(bytes(26), sample)[26:-26]
            digest.update(sample)
        return int.from_bytes(digest.digest())


def inspect(path: Path) -> Container:
    # Opening a named pipe would otherwise wait for a writer.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if not size:
            raise UnreadableAudio("the file is empty")
        try:
            kind, start, stop = _find_audio(file, size)
        except (struct.error, IndexError, OverflowError, ValueError):
            raise UnreadableAudio("the file ends before its audio begins") from None
    if start >= min(stop, size):
        raise UnreadableAudio("the file holds no audio")
    return Container(path, kind, start, min(stop, size))


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(max(0, offset))
    return file.read(size)


def _find_audio(file: BinaryIO, size: int) -> tuple[Format, int, int]:
    start = _after_id3(file)
    magic = _read_at(file, start, 12)
    if magic.startswith(b"fLaC"):
        return "flac", _after_flac_metadata(file, start + 4), _before_end_tags(file, size)
    if magic.startswith(b"OggS"):
        return "ogg", _after_ogg_headers(file, start), _before_end_tags(file, size)
    if magic.startswith((b"RIFF", b"RF64")):
        return "wav", *_chunk(file, start + 12, (b"data",), "<4sI")
    if magic.startswith(b"FORM"):
        return "aiff", *_chunk(file, start + 12, (b"SSND",), ">4sI")
    if magic[4:8] == b"ftyp":
        return "mp4", *_media_atom(file, start, size)
    if found := _find_rarer_audio(file, magic, start, size):
        return found
    # MP3 has no signature, so only its decoder can tell.
    stream = _STREAMS.match(magic)
    return (stream and stream.lastgroup) or "mp3", start, _before_end_tags(file, size)


def _find_rarer_audio(
    file: BinaryIO, magic: bytes, start: int, size: int
) -> tuple[Format, int, int] | None:
    if magic.startswith(b"\x30\x26\xb2\x75"):
        data = start + struct.unpack("<Q", _read_at(file, start + 16, 8))[0]
        length = struct.unpack("<Q", _read_at(file, min(data, size) + 16, 8))[0]
        return "asf", data + 50, data + length if length > 50 else size
    if magic.startswith(b"DSD "):
        tags = struct.unpack("<Q", _read_at(file, start + 20, 8))[0]
        return "dsf", start + 28, tags or size
    if magic.startswith(b"FRM8"):
        return "iff", *_chunk(file, start + 16, (b"DSD ", b"DST "), ">4sQ")
    if magic.startswith(b"caff"):
        return "caf", *_chunk(file, start + 8, (b"data",), ">4sQ", padded=False)
    if magic.startswith(_MATROSKA):
        return "matroska", *_clusters(file, start, size)
    return None


def _clusters(file: BinaryIO, offset: int, size: int) -> tuple[int, int]:
    """Return the span of a Matroska file's clusters. Tags may come before or after them."""
    first = last = 0
    for _ in range(_MAX_CHUNKS):
        if offset + 2 > size:
            break
        head = _read_at(file, offset, 12)
        name = head[: 9 - head[0].bit_length()]
        width = 9 - head[len(name)].bit_length()
        length = int.from_bytes(head[len(name) : len(name) + width]) % (1 << 7 * width)
        stop = offset + len(name) + width + (0 if name == _SEGMENT else length)
        if name == _CLUSTER:
            first, last = first or offset, stop
        offset = stop
    return first, last


def _after_id3(file: BinaryIO) -> int:
    offset = 0
    while (header := _read_at(file, offset, 10)).startswith(b"ID3"):
        footer = 10 if header[5] & 0x10 else 0
        offset += 10 + footer + sum(byte << 7 * i for i, byte in enumerate(header[:5:-1]))
    return offset


def _before_end_tags(file: BinaryIO, stop: int) -> int:
    """Return where the audio ends, before any ID3v1 and APEv2 tags."""
    if _read_at(file, stop - 128, 3) == b"TAG":
        stop -= 128
    if (footer := _read_at(file, stop - 32, 32)).startswith(b"APETAGEX"):
        length, _, flags = struct.unpack_from("<III", footer, 12)
        stop -= length + (32 if flags >> 31 else 0)
    return stop


def _after_flac_metadata(file: BinaryIO, offset: int) -> int:
    for _ in range(_MAX_CHUNKS):
        header: int = struct.unpack(">I", _read_at(file, offset, 4))[0]
        offset += 4 + (header & 0xFFFFFF)
        if header >> 31:
            return offset
    raise UnreadableAudio("the FLAC header is damaged")


def _after_ogg_headers(file: BinaryIO, offset: int) -> int:
    for _ in range(_MAX_CHUNKS):
        granule, segments = struct.unpack("<6xq12xB", _read_at(file, offset, 27))
        if granule > 0:
            return offset
        offset += 27 + segments + sum(file.read(segments))
    raise UnreadableAudio("the Ogg header is damaged")


def _chunk(
    file: BinaryIO, offset: int, wanted: tuple[bytes, ...], layout: str, *, padded: bool = True
) -> tuple[int, int]:
    header = struct.calcsize(layout)
    for _ in range(_MAX_CHUNKS):
        name, length = struct.unpack(layout, _read_at(file, offset, header))
        if name in wanted:
            return offset + header, offset + header + length
        offset += header + length + (length % 2 if padded else 0)
    raise UnreadableAudio("the header is damaged")


def _media_atom(file: BinaryIO, offset: int, size: int) -> tuple[int, int]:
    for _ in range(_MAX_CHUNKS):
        length, name = struct.unpack(">I4s", _read_at(file, offset, 8))
        if length == 1:
            (length,) = struct.unpack(">Q", file.read(8))
        stop = min(size, offset + max(8, length)) if length else size
        if name == b"mdat" and stop > file.tell():
            return file.tell(), stop
        offset = stop
    raise UnreadableAudio("the MP4 header is damaged")
