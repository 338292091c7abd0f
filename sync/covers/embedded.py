"""The pictures in an audio file's tags."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mutagen.flac import Picture
from mutagen.id3 import ID3, PictureType
from mutagen.mp4 import MP4Tags

from tonewheel.device.audio.container import inspect
from tonewheel.device.faults import diagnose
from tonewheel.device.library.tags import open_tagged

_MAYBE_FRONT = (PictureType.COVER_FRONT, PictureType.OTHER)


def embedded_covers(path: Path) -> list[bytes]:
    """Front covers first, then pictures of no stated kind. Never a back, a disc or a portrait.

    Damaged tags hold none. A failure that isn't the file's is raised.
    """
    try:
        audio = open_tagged(inspect(path))
        pictures = [] if audio is None else list(_pictures(audio))
    except Exception as error:
        _, is_damaged = diagnose(error)
        if not is_damaged:
            raise
        return []
    return [data for wanted in _MAYBE_FRONT for kind, data in pictures if kind == wanted]


def _pictures(audio: Any) -> Iterator[tuple[int, bytes]]:
    yield from ((picture.type, picture.data) for picture in getattr(audio, "pictures", ()))
    if isinstance(audio.tags, ID3):
        yield from ((frame.type, frame.data) for frame in audio.tags.getall("APIC"))
    elif isinstance(audio.tags, MP4Tags):
        yield from ((PictureType.COVER_FRONT, bytes(each)) for each in audio.get("covr", ()))
    else:
        blocks = (Picture(base64.b64decode(e)) for e in audio.get("metadata_block_picture", ()))
        yield from ((picture.type, picture.data) for picture in blocks)
