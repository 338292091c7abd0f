"""Find an album's front cover in its files' tags and in its folder. Nothing is decoded."""

import base64
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from tonewheel.device.audio.container import USUAL_FORMATS, inspect
from tonewheel.device.errors import diagnose
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.text import fold

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp")
_DISC_FOLDER = re.compile(r"(?:cd|dis[ck])\W*\d+", re.IGNORECASE)
_ART_FOLDER = re.compile(r"art(?:work)?|covers?|scans?|images?", re.IGNORECASE)
_FRONT_WORDS = ("front", "cover", "folder", "albumart", "album")
_OTHER_WORDS = {"back", "rear", "inlay", "inside", "tray", "booklet", "cd", "disc", "disk"}
_OTHER_WORDS |= {"artist", "fanart", "logo", "banner", "spectrogram", "screenshot"}


def embedded_covers(path: Path) -> list[bytes]:
    """Return a file's front covers, then its pictures of no stated kind, and no others.

    Damaged tags give none. A failure that the file's content did not cause is raised.
    """
    from mutagen.id3 import PictureType

    from tonewheel.device.library.tags import open_tagged

    try:
        if (container := inspect(path)).format not in USUAL_FORMATS:
            from tonewheel.device.audio.ffmpeg import read_pictures

            return read_pictures(container)
        audio = open_tagged(container)
        pictures = [] if audio is None else list(_pictures(audio))
    except Exception as error:
        _, is_damaged = diagnose(error)
        if not is_damaged:
            raise
        return []
    maybe_front = (PictureType.COVER_FRONT, PictureType.OTHER)
    return [data for wanted in maybe_front for kind, data in pictures if kind == wanted]


def _pictures(audio: Any) -> Iterator[tuple[int, bytes]]:
    from mutagen.flac import Picture
    from mutagen.id3 import ID3, PictureType
    from mutagen.mp4 import MP4Tags

    yield from ((picture.type, picture.data) for picture in getattr(audio, "pictures", ()))
    if isinstance(audio.tags, ID3):
        yield from ((frame.type, frame.data) for frame in audio.tags.getall("APIC"))
    elif isinstance(audio.tags, MP4Tags):
        yield from ((PictureType.COVER_FRONT, bytes(each)) for each in audio.get("covr", ()))
    else:
        blocks = (Picture(base64.b64decode(e)) for e in audio.get("metadata_block_picture", ()))
        yield from ((picture.type, picture.data) for picture in blocks)


class CoverFolders:
    """Lists each folder once, however many albums lie in it. So it must not outlive one job."""

    def __init__(self) -> None:
        self.images = cache(self._list)

    def _list(self, folder: Path) -> dict[str, list[str]]:
        """Return the paths of a folder's images by their folded names."""
        images: dict[str, list[str]] = {}
        for path in _images(os.fspath(folder)):
            images.setdefault(fold(os.path.splitext(os.path.basename(path))[0]), []).append(path)
        return images


def folder_covers(
    library: Library, first: Track, album_ids: Collection[int], listed: CoverFolders | None = None
) -> list[Path]:
    """Return likely cover files, best first. Among mixed music, only the album's name counts."""
    listed = listed or CoverFolders()
    folders = [first.path.parent]
    if _DISC_FOLDER.search(first.path.parent.name):
        folders.append(first.path.parent.parent)
    if not any(map(listed.images, folders)):
        return []
    album, artist = fold(first.tags.album), fold(first.tags.album_artist or first.tags.artist)
    own_names = {fold(first.path.stem), album, artist + album} - {"", artist}
    covers = []
    for folder in folders:
        images = listed.images(folder)
        covers += _in_order(images.get(name, ()) for name in own_names)
        if images and _belongs_to_album(library, folder, album_ids):
            covers += _fronts(_in_order(images.values()), first.tags.album)
    return list(dict.fromkeys(covers))


def _images(folder: str, *, deeper: bool = True) -> list[str]:
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError:
        return []
    images = [os.path.join(folder, name) for name in names if name.lower().endswith(_SUFFIXES)]
    for name in filter(_ART_FOLDER.fullmatch, names if deeper else ()):
        images += _images(os.path.join(folder, name), deeper=False)
    return images


def _in_order(groups: Iterable[Iterable[str]]) -> list[Path]:
    """Sort images by name, with those in a folder of scans last."""
    paths = map(Path, chain.from_iterable(groups))
    return sorted(paths, key=lambda path: (len(path.parts), path.parts))


def _fronts(images: Sequence[Path], album: str) -> list[Path]:
    """Return the images that are named as front covers, or else the only candidate."""
    excluded = _OTHER_WORDS - _words(album)
    named = [(image, _words(image.stem)) for image in images]
    possible = [
        (image, words) for image, words in named if "front" in words or not words & excluded
    ]
    fronts = [image for word in _FRONT_WORDS for image, words in possible if word in words]
    return fronts or [image for image, _ in possible if len(possible) == 1]


def _words(name: str) -> set[str]:
    return set(re.findall("albumart|front|back|[a-z]+", name.lower()))


def _belongs_to_album(library: Library, folder: Path, ids: Collection[int]) -> bool:
    """Whether nearly all the music in and under the folder is this album's."""
    strays, own = len(ids) // 4, set(ids)
    under = library.ids_under(folder, len(ids) + strays + 1)
    return bool(library.folders.locate(folder / "x")) and len(set(under) - own) <= strays
