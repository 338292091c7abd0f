"""Find the library's track that a row of another log speaks of."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.history.rockbox import UNTAGGED
from tonewheel.device.history.rows import Reference
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key, bare_title, title_key
from tonewheel.device.text import fold

_LONGEST_NAME, _LONGEST_PATH = 500, 4096
_MOST_CACHED = 200_000
_NOBODY = {"", "the"}  # "Beatles, The" is split like a list of artists
_NO_REMARKS: frozenset[str] = frozenset()
_JOINED = re.compile(
    r"[&,/、;+×]|\s[(\[]?(?:and|with|x|vs\.?|feat\.?|ft\.?|featuring)\s", re.IGNORECASE
)
_REMARK = re.compile(
    r"[(\[（【][^()\[\]（）【】]*[)\]）】]|\s[-–—/]\s(?:(?!\s[-–—/]\s)[^()\[\]])*"
    r"|\s(?:feat\.?|ft\.|featuring)\s[^()\[\]]*",
    re.IGNORECASE,
)
_CREDIT = re.compile(
    r"\W*(?:with|w(?=/)|feat|ft|featuring|prod|from|duet with)\b(?!.*\b(?:remix|live)[)\]]?$)",
    re.IGNORECASE,
)
_SAME_RECORDING = re.compile(
    r"\b(?:(?:original|album|single|radio|mono|stereo|clean|explicit) (?:mix|edit|version)"
    r"|(?:\d{4} )?(?:digital(?:ly)? )?(?:re-?)?master(?:ed)?(?: version)?(?: \d{4})?|mono|stereo"
    r"|(?:lp|ep|uk|us|main|soundtrack|bonus track|deluxe) version|explicit|clean|\d{4} mix)\b",
    re.IGNORECASE,
)
_OTHER_RECORDING = re.compile(
    r"\b(?:live|(?:re-?)?(?:mix(?:ed)?|edit|recorded|work)|rmx|demo|acoustic|unplugged|reprise"
    r"|instrumental|karaoke|a ?cappella|extended|dub|alternat(?:e|ive)|(?:out)?take|sessions?"
    r"|version|slowed|sped|en vivo|ao vivo|(?:part|pt|no|act|movement)\b\.?\s*\w+)\b"
    r"|^\W*(?:\d\d?|[ivx]+)\b(?:\.|\W*$)",
    re.IGNORECASE,
)


class Match(NamedTuple):
    """What importing needs of a track. Whole tracks would take most of its time."""

    id: int
    artist: str
    title: str
    album: str
    album_artist: str
    seconds: float
    start: float
    missing: bool


class _Title(NamedTuple):
    key: str
    """The title with the remarks that make it another recording, like '(Live)'."""
    remarks: frozenset[str]
    """Other remarks, like '(Night)', which belong to the title or were added by a service."""
    letters: str
    """The title with all remarks except a reissue's, to match a log that writes no brackets."""


class Matcher:
    """Each index is made when it is first needed, since most logs need only one."""

    def __init__(self, library: Library) -> None:
        self._library = library
        # A log repeats itself, but only the slow look-ups are worth the memory.
        self._by_path = lru_cache(maxsize=_MOST_CACHED)(self._find_path)
        self._by_names = lru_cache(maxsize=_MOST_CACHED)(self._find_names)
        self._titles_by = cache(self._read_titles)
        self._credits = cache(_credits)
        self._title_key = lru_cache(maxsize=20_000)(title_key)

    @cached_property
    def tracks(self) -> dict[int, Match]:
        rows = self._library.columns(*Match._fields, missing_too=True)
        shared = cache(str)  # one object for each artist's and album's name
        return {
            id: Match(id, shared(artist), title, shared(album), shared(by), seconds, start, missing)
            for id, artist, title, album, by, seconds, start, missing in rows
        }

    def find(self, wanted: Reference) -> Match | None:
        """Find a track by its ID, its path, its MusicBrainz ID, or else its names."""
        if wanted.track is not None and wanted.track in self.tracks:
            return self.tracks[wanted.track]
        is_untagged = wanted.artist in (UNTAGGED, "")
        if path := wanted.path or (wanted.title if is_untagged else ""):
            tracks = self._by_path(path)
            if len(tracks) > 1 and wanted.start is not None:
                tracks = [track for track in tracks if abs(track.start - wanted.start) < 1]
            if len(tracks) == 1:
                return tracks[0]
        if wanted.mbid and (ids := self._by_mbid.get(wanted.mbid.lower())):
            return self._closest(wanted, [self.tracks[id] for id in ids])
        if wanted.artist == UNTAGGED:
            tracks = self._untagged.get(fold(wanted.title), [])
            return tracks[0] if len(tracks) == 1 else None
        if is_untagged or not wanted.title:
            return None
        return self._by_spelling.get(wanted[:3]) or self._by_names(wanted)

    def _find_path(self, path: str) -> list[Match]:
        if len(path) > _LONGEST_PATH:
            return []
        try:
            # A failing lookup is slow, so a path outside our folders is first tried by its end.
            is_here = self._library.folders.locate(Path(path))
            ids = [] if is_here else self._by_end(path)
            if len(ids) != 1:
                ids = [track.id for track in self._library.at(Path(path))] or self._by_end(path)
        except (OSError, ValueError, RuntimeError):
            return []  # no path that this system can have
        return [self.tracks[id] for id in ids if id in self.tracks]

    def _by_end(self, path: str) -> list[int]:
        parts = path_parts(path)
        # One path must end with all of the other, since many albums have a "CD1/01.mp3".
        files = self._by_ending.get(tuple(parts[-2:]), [])
        files = files + (self._by_ending.get((parts[-1],), []) if len(parts) > 1 else [])
        if len(parts) == 1:
            files = self._by_file_name.get(parts[0], [])
        shared = {
            track: length
            for known, track in files
            if parts[-(length := min(len(parts), len(known))) :] == known[-length:]
        }
        longest = max(shared.values(), default=0)
        return [track for track in shared if shared[track] == longest]

    def _find_names(self, wanted: Reference) -> Match | None:
        if track := self._by_spelling.get((wanted.artist, bare_title(wanted.title), wanted.album)):
            return track
        credits = self._credits(wanted.artist)
        if self._by_credit.keys().isdisjoint(credits):
            return None
        title = _title(wanted.title)
        # "A & B" is also by A, by B and by "B & A", but not by "C & B".
        tracks = {
            track: _title(track.title)
            for credit in set(credits)
            for key in {title.key, title.letters}
            for track in self._titles_by(credit).get(key, ())
            if credit in credits[:2] or credit in self._credits(track.artist)[:2]
        }
        found = {
            track: title.remarks if known.letters == title.letters else known.remarks
            for track, known in tracks.items()
        }
        if same := [track for track in found if found[track] == title.remarks]:
            return self._closest(wanted, same)
        # One title may have further remarks, but not both: "Theme (Day)" is not "Theme (Night)".
        near = [t for t, said in found.items() if said < title.remarks or said > title.remarks]
        return self._closest(wanted, near) if len({found[track] for track in near}) == 1 else None

    def _closest(self, wanted: Reference, tracks: Sequence[Match]) -> Match:
        def closeness(track: Match) -> tuple[bool, ...]:
            return (
                self._credits(track.artist)[1] == self._credits(wanted.artist)[1],
                self._title_key(track.album) == self._title_key(wanted.album),
                not track.missing,
                title_key(track.title) == title_key(wanted.title),
                fold(track.title) == fold(wanted.title),
            )

        return max(sorted(tracks), key=closeness) if len(tracks) > 1 else tracks[0]

    def _read_titles(self, credit: str) -> dict[str, list[Match]]:
        titles = defaultdict(list)
        for track in self._by_credit.get(credit, ()):
            title = _title(track.title)
            for key in {title.key, title.letters}:
                titles[key].append(track)
        return titles

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, ...], Match]:
        present = (track for track in reversed(self.tracks.values()) if not track.missing)
        return {track[1:4]: track for track in present}

    @cached_property
    def _by_credit(self) -> dict[str, list[Match]]:
        """Each artist's tracks. An album's artist counts too, since Spotify logs only that."""
        by_artists = defaultdict(list)
        for track in self.tracks.values():
            by_artists[track.artist, track.album_artist].append(track)
        tracks: dict[str, list[Match]] = defaultdict(list)
        for (artist, album_artist), theirs in by_artists.items():
            for credit in {*self._credits(artist), self._credits(album_artist)[0]} - _NOBODY:
                tracks[credit] += theirs
        return tracks

    @cached_property
    def _by_mbid(self) -> dict[str, list[int]]:
        return self._library.ids_by_mbid()

    @cached_property
    def _untagged(self) -> dict[str, list[Match]]:
        tracks = defaultdict(list)
        for id, title, is_tagged in self._library.columns("id", "title", "tagged"):
            if not is_tagged and id in self.tracks:
                tracks[fold(title)].append(self.tracks[id])
        return tracks

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[tuple[list[str], int]]]:
        """The paths by their last folder and file name."""
        files = defaultdict(list)
        for track, path in self._library.columns("id", "path"):
            parts = path_parts(os.fsdecode(path))
            files[tuple(parts[-2:])].append((parts, track))
        return files

    @cached_property
    def _by_file_name(self) -> dict[str, list[tuple[list[str], int]]]:
        files: dict[str, list[tuple[list[str], int]]] = defaultdict(list)
        for ending, known in self._by_ending.items():
            files[ending[-1]] += known
        return files


def _credits(credit: str) -> tuple[str, ...]:
    """Return the keys of a whole credit, of its first artist and of the others."""
    credit = credit[:_LONGEST_NAME]
    return tuple(map(artist_key, (credit, *_JOINED.split(credit))))


def _title(title: str) -> _Title:
    title, remarks = title[:_LONGEST_NAME], set()
    if not _REMARK.search(title):
        return _Title(key := fold(title), _NO_REMARKS, key)

    def sort_out(found: re.Match[str]) -> str:
        if _CREDIT.match(found[0]) and found.start():
            return " "
        rest = _SAME_RECORDING.sub("", found[0])
        if _OTHER_RECORDING.search(rest):
            return rest
        if any(map(str.isalnum, rest)):
            remarks.add(fold(rest))
        return " "

    bare = _REMARK.sub(sort_out, title).strip()
    return _Title(fold(bare or title), frozenset(remarks), title_key(title))


def path_parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path.strip()).casefold().replace("\\", "/").split("/")
