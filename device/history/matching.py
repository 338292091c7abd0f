"""Which of the library's tracks another log speaks of."""

import os
import unicodedata
from collections import defaultdict
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key, title_key
from tonewheel.device.library.track import Track
from tonewheel.device.text import fold

_LONGEST_NAME = 500
_LONGEST_PATH = 4096


class Reference(NamedTuple):
    """As much as a log says about a track."""

    track: int | None = None
    path: str = ""
    start: float | None = None
    artist: str = ""
    title: str = ""
    album: str = ""

    def names(self) -> tuple[str, str]:
        return artist_key(self.artist[:_LONGEST_NAME]), title_key(self.title)

    def file_name(self) -> str:
        return _parts(self.path)[-1]


class Matcher:
    def __init__(self, library: Library) -> None:
        self._library = library
        self.find = lru_cache(maxsize=20_000)(self._find)
        self._titles = cache(self._read_titles)

    def _find(self, wanted: Reference) -> Track | None:
        """By ID, by path, by the end of the path if the music lay elsewhere, or by tags."""
        if wanted.track is not None:
            for track in self._library.tracks([wanted.track]):
                return track
        tracks = self._at(wanted.path) if 0 < len(wanted.path) <= _LONGEST_PATH else []
        if len(tracks) > 1 and wanted.start is not None:
            tracks = [track for track in tracks if abs(track.start - wanted.start) < 1]
        return tracks[0] if len(tracks) == 1 else self._named(wanted)

    def _at(self, path: str) -> list[Track]:
        try:
            if tracks := self._library.at(Path(path)):
                return tracks
        except (OSError, ValueError, RuntimeError):
            return []  # no path that this system can have
        parts = _parts(path)
        # One must be the whole end of the other: many albums have a "CD1/01.mp3".
        shared = {
            track: min(len(parts), len(known))
            for known, track in self._by_file_name.get(parts[-1], [])
            if all(a == b for a, b in zip(parts[::-1], known[::-1], strict=False))
        }
        longest = max(shared.values(), default=0)
        return list(self._library.tracks(track for track in shared if shared[track] == longest))

    def _named(self, wanted: Reference) -> Track | None:
        artist, title = wanted.names()
        if not artist or not title:
            return None

        def likeness(track: Track) -> tuple[bool, bool, bool]:
            same_album = title_key(track.tags.album) == title_key(wanted.album)
            return same_album, not track.missing, fold(track.tags.title) == fold(wanted.title)

        if not (ids := self._titles(artist).get(title)):
            return None
        tracks = list(self._library.tracks(ids))
        return max(tracks, key=likeness) if len(tracks) > 1 else tracks[0]

    def _read_titles(self, artist: str) -> dict[str, list[int]]:
        titles = defaultdict(list)
        for track, title in self._library.titles_by(artist):
            titles[title_key(title)].append(track)
        return titles

    @cached_property
    def _by_file_name(self) -> dict[str, list[tuple[list[str], int]]]:
        tracks = defaultdict(list)
        for track, path in self._library.columns("id", "path"):
            parts = _parts(os.fsdecode(path))
            tracks[parts[-1]].append((parts, track))
        return tracks


def _parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path.strip()).casefold().replace("\\", "/").split("/")
