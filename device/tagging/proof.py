"""Proof that a retagged copy has the audio of its original, from the first sample to the last."""

import hashlib
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import av

from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_decoder
from tonewheel.device.errors import UnreadableAudio

_BLOCK_FRAMES = 1 << 16


def same_audio(original: Path, copy: Path) -> bool:
    """Raises UnreadableAudio if the original can't be decoded, since nothing is proved then.

    The samples are what we play. The packets also cover what only other players reach: further
    streams, and audio past a wrong length in the header.
    """
    samples, packets = _samples(original), _packets(original)
    try:
        return _samples(copy) == samples and (not packets or _packets(copy) == packets)
    except UnreadableAudio:
        return False


def _samples(path: Path) -> tuple[int, int, bytes]:
    """The rate, the number of frames, and a digest of them all."""
    digest, frames = hashlib.sha256(), 0
    with closing(open_decoder(inspect(path))) as decoder:
        while len(block := decoder.read(_BLOCK_FRAMES)):
            digest.update(block.tobytes())
            frames += len(block)
        if not frames:
            raise UnreadableAudio("it holds no audio that can be decoded")
        return decoder.rate, frames, digest.digest()


def _packets(path: Path) -> list[bytes]:
    """A digest of each stream but the cover, as far as FFmpeg can read the file."""
    digests = defaultdict[int, "hashlib._Hash"](hashlib.sha256)
    with (
        suppress(av.FFmpegError, IndexError),
        av.open(f"file:{path}", format=inspect(path).format, metadata_errors="ignore") as file,
    ):
        for packet in file.demux():
            if packet.size and not packet.stream.disposition & av.stream.Disposition.attached_pic:
                digests[packet.stream.index].update(bytes(packet))
    return sorted(digest.digest() for digest in digests.values())
