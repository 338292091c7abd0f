"""The form in which a track reaches a player: as it is, or encoded anew.

A track of a CUE sheet is cut out as a file of its own, so that it comes and goes by itself.
"""

import hashlib
import os
from dataclasses import astuple
from pathlib import PurePath

from tonewheel.device.delivery.manifest import TrackTransfer
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.track import Track
from tonewheel.device.text import printable
from tonewheel.sync.refresh.players import Wishes

BITRATES = {"opus": 96, "mp3": 192}
"""The usual ones, in kbit/s."""
_TAGS_AND_COVER = 30_000
_CUT_BYTES_A_SECOND = 140_000  # FLAC from a CD, on the safe side
_WORTH_ENCODING = 1.25


def format_for(size: int, seconds: float, cut: bool, path: bytes, wishes: Wishes) -> str | None:
    """What to encode it as. None if the file is copied."""
    if not (wanted := wishes.transcode):
        return "flac" if cut else None
    is_so = not cut and path.lower().endswith(f".{wanted}".encode())
    return None if is_so and size <= _WORTH_ENCODING * _encoded_size(seconds, wishes) else wanted


def copy_size(size: int, seconds: float, cut: bool, path: bytes, wishes: Wishes) -> int:
    if not format_for(size, seconds, cut, path, wishes):
        return size
    return _encoded_size(seconds, wishes)


def format_of(track: Track, wishes: Wishes) -> str | None:
    return format_for(track.size, track.seconds, is_cut(track), bytes(track.path), wishes)


def bitrate(wishes: Wishes) -> int:
    return (wishes.bitrate or BITRATES[wishes.transcode]) if wishes.transcode else 0


def is_cut(track: Track) -> bool:
    return track.start > 0 or track.stop is not None


def transfer_for(library: Library, track: Track, wishes: Wishes, why: str) -> TrackTransfer:
    """It keeps its path within its music folder, which may be all that names its artist."""
    place = library.folders.locate(track.path)
    name = PurePath(os.fsdecode(place[1]) if place else track.path.name)
    stem, encoding = name.stem, format_of(track, wishes)
    if is_cut(track):
        stem = f"{track.tags.number:02} {track.tags.title}".replace("/", "_")
    # An ID stands for its audio. The stamp is left out, since moving a drive changes it.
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


def _encoded_size(seconds: float, wishes: Wishes) -> int:
    rate = 1.04 * 125 * bitrate(wishes) or _CUT_BYTES_A_SECOND
    return round(rate * seconds) + _TAGS_AND_COVER
