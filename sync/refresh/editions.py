"""The form in which a track reaches a player: as it is, or encoded anew.

A track of a CUE sheet is cut out as a file of its own, so that it comes and goes by itself.
"""

import hashlib
import os
from dataclasses import astuple
from pathlib import PurePath

from tonewheel.device.delivery.manifest import Asked, TrackTransfer
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.text import printable

_BITRATES = {"opus": 96, "mp3": 192}
"""The default bit rates, in kbit/s."""
_TAGS_AND_COVER = 30_000
_CUT_BYTES_A_SECOND = 140_000  # FLAC from a CD, on the safe side
_WORTH_ENCODING = 1.25


def _format_for(size: int, seconds: float, cut: bool, path: bytes, wishes: Asked) -> str | None:
    """Return the format to encode a track in, or None if its file is copied as it is."""
    if not (wanted := wishes.transcode):
        return "flac" if cut else None
    is_in_format = not cut and path.lower().endswith(f".{wanted}".encode())
    is_small = size <= _WORTH_ENCODING * _encoded_size(seconds, wishes)
    return None if is_in_format and is_small else wanted


def copy_size(size: int, seconds: float, cut: bool, path: bytes, wishes: Asked) -> int:
    return _encoded_size(seconds, wishes) if _format_for(size, seconds, cut, path, wishes) else size


def format_of(track: Track, wishes: Asked) -> str | None:
    return _format_for(track.size, track.seconds, _is_cut(track), bytes(track.path), wishes)


def bitrate(wishes: Asked) -> int:
    return (wishes.bitrate or _BITRATES[wishes.transcode]) if wishes.transcode else 0


def _is_cut(track: Track) -> bool:
    return track.start > 0 or track.stop is not None


def transfer_for(library: Library, track: Track, wishes: Asked, why: str) -> TrackTransfer:
    """Describe a track's copy. It keeps its path, which may be all that names its artist."""
    place = library.folders.locate(track.path)
    name = PurePath(os.fsdecode(place[1]) if place else track.path.name)
    stem, encoding = name.stem, format_of(track, wishes)
    if _is_cut(track):
        stem = f"{track.tags.number:02} {track.tags.title}".replace("/", "_")
    # The track's ID already identifies the audio. A stamp would change when a drive moves.
    form = (encoding, bitrate(wishes)) if encoding else track.size
    edition = hashlib.blake2b(ascii((form, astuple(track.tags))).encode(), digest_size=8)
    return TrackTransfer(
        track=track.id,
        edition=edition.hexdigest(),
        name=printable(name.parent / (stem + (f".{encoding}" if encoding else name.suffix))),
        size=_encoded_size(track.seconds, wishes) if encoding else track.size,
        seconds=track.seconds,
        tags=track.tags,
        why=why,
    )


def _encoded_size(seconds: float, wishes: Asked) -> int:
    rate = 1.04 * 125 * bitrate(wishes) or _CUT_BYTES_A_SECOND
    return round(rate * seconds) + _TAGS_AND_COVER
