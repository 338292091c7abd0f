"""Work out what no single file tells: which tracks form one album, and whom a credit names."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from tonewheel.device.library import names
from tonewheel.device.library.catalogue import Library
from tonewheel.device.text import fold, printable

_VARIOUS = "various artists"
"""The owner of a compilation. No artist's key has a space."""
_MOST_COMPARED = 50
_FEWEST_SCATTERED = 3
_BATCH = 1000

Change = tuple[int, dict[str, Any]]
"""A track's ID, and new values for some of its tags."""


def regroup(library: Library) -> None:
    """Bring albums and credits up to date, if a scan has read any file since the last time."""
    if library.is_grouped:
        return
    with library.transaction():
        changes: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        for track, values in chain(_divided_credits(library), _album_changes(library)):
            changes[track] |= values
        ids = list(changes)
        for start in range(0, len(ids), _BATCH):
            tracks = library.tracks(ids[start : start + _BATCH])
            library.retag({track.id: replace(track.tags, **changes[track.id]) for track in tracks})
        library.set_grouped(True)


def _divided_credits(library: Library) -> Iterator[Change]:
    """Divide 'A & B' if the library has both A and B, and its tags don't call it one artist."""
    credits = list(library.ids_by_credit())
    mbids: defaultdict[str, set[str]] = defaultdict(set)
    for main, artists, mbid, _ in credits:
        for place, name in enumerate(artists.split("; ") if artists else [main]):
            mbids[names.artist_key(name)].add("" if place else mbid)
    mbids.pop("", None)
    single = set()
    for main, artists, mbid, _ in credits:
        # beets gives a joint credit its first artist's ID. Any other ID is the duo's own.
        first = names.artist_key(names.known_parts(main, mbids)[0])
        if artists == main or (mbid and mbid not in mbids.get(first, ())):
            single.add(names.artist_key(main))

    def divided(name: str) -> list[str]:
        parts = [name] if names.artist_key(name) in single else names.known_parts(name, mbids)
        return parts if len(parts) == 1 else [each for part in parts for each in divided(part)]

    for main, artists, _, ids in credits:
        credited = artists.split("; ") if artists else [main]
        if (parts := [part for name in credited for part in divided(name)]) != credited:
            values = {"main_artist": parts[0], "artist_key": names.artist_key(parts[0])}
            values["artists"] = names.listed(parts)
            yield from ((track, values) for track in json.loads(ids))


class _Row(NamedTuple):
    id: int
    root: int
    path: bytes
    title: str
    artist_key: str
    album_artist: str
    album_key: str
    own_album_key: str
    album_mbid: str
    compilation: int
    year: int
    disc: int
    number: int
    side: str

    @property
    def folder(self) -> str:
        return _folder_of(self.root, self.path.rpartition(b"/")[0])

    @property
    def place(self) -> tuple[int, int | str]:
        return self.disc or 1, self.side or self.number


class _Album:
    """Tracks that surely belong together, with the evidence on where else they may belong."""

    def __init__(self, folder: str, rows: list[_Row]) -> None:
        self.folder, self.rows = folder, rows
        self.titles = {row.place: row.title for row in rows if row.place[1]}
        self.mbids = {row.album_mbid for row in rows} - {""}
        self.years = {row.year for row in rows} - {0}
        self.discs = {row.disc for row in rows} - {0}
        self.is_compilation = any(row.compilation for row in rows)
        self.is_named = bool(named := rows[0].album_artist)
        if named:
            self.owner = names.artist_key(named) or _VARIOUS
        else:
            is_solo = len({row.artist_key for row in rows}) == 1 and not self.is_compilation
            self.owner = rows[0].artist_key if is_solo else _VARIOUS * self.is_compilation

    def take(self, other: "_Album") -> None:
        self.rows += other.rows
        self.titles |= other.titles
        self.mbids |= other.mbids
        self.years |= other.years
        self.discs |= other.discs

    def clashes(self, other: "_Album") -> bool:
        """Whether most of the numbers that both have are given to different songs."""
        shared = self.titles.keys() & other.titles.keys()
        pairs = ((self.titles[place], other.titles[place]) for place in shared)
        differing = sum(a != b and names.title_key(a) != names.title_key(b) for a, b in pairs)
        return 2 * differing > len(shared)

    def belongs_with(self, other: "_Album", scattered: set[int]) -> bool:
        """Whether both are one album.

        `scattered` holds the years of compilations that were filed under their artists. Two parts
        interlock if both have track numbers and share none.
        """
        if self.mbids & other.mbids:
            return True
        interlock = bool(self.titles and other.titles) and not self.titles.keys() & other.titles
        same_folder, same_owner = self.folder == other.folder, self.owner == other.owner != ""
        if same_folder and interlock and (same_owner or self._is_loose() or other._is_loose()):
            return True
        same_years = not (self.years and other.years) or bool(self.years & other.years)
        other_discs = bool(self.discs and other.discs) and not self.discs & other.discs
        if self.mbids and other.mbids:
            return same_owner and other_discs and same_years
        if same_owner and self.is_named and other.is_named:
            is_one = same_years or other_discs or (self.owner == _VARIOUS and interlock)
            return is_one and not self.clashes(other)
        if same_owner:
            return interlock and (same_years or other_discs or self.owner == _VARIOUS)
        if self.is_compilation and other.is_compilation and same_years:
            return interlock and self.is_named == other.is_named and self._is_small(other)
        if self.is_named or other.is_named or not interlock:
            return False
        are_siblings = os.path.dirname(self.folder) == os.path.dirname(other.folder)
        are_discs = other_discs and are_siblings and same_years and "" in (self.owner, other.owner)
        return are_discs or bool(self.years & other.years & scattered)

    def _is_loose(self) -> bool:
        return self.is_compilation or not self.is_named

    def _is_small(self, other: "_Album") -> bool:
        return min(len(self.rows), len(other.rows)) < _FEWEST_SCATTERED


def _album_changes(library: Library) -> Iterator[Change]:
    by_title: defaultdict[str, list[int]] = defaultdict(list)
    for album_title, ids in library.ids_by_album_title():
        by_title[fold(names.split_disc(album_title)[0] or album_title)] += json.loads(ids)
    for tracks in by_title.values():
        rows = map(_Row._make, library.columns(*_Row._fields, ids=tracks))
        albums = _albums(sorted(rows, key=lambda row: (row.path, row.id)))
        for album, key in zip(albums, _keys(albums), strict=True):
            numbers = _numbers_over_sides(album)
            for row in album:
                number = numbers.get(row.place, row.number)
                if (key, number) != (row.album_key, row.number):
                    yield row.id, {"album_key": key, "number": number}


def _albums(rows: Sequence[_Row]) -> list[list[_Row]]:
    """Divide the tracks that share an album's title into albums."""
    by_folder = defaultdict(list)
    for row in rows:
        owner = row.album_artist and names.artist_key(row.album_artist)
        by_folder[owner, bool(row.album_artist), row.folder].append(row)
    parts = [
        _Album(folder, part)
        for (*_, folder), together in sorted(by_folder.items())
        for part in _unshuffled(together)
    ]
    if len(parts) == 1:
        return [parts[0].rows]
    scattered = _scattered_years(parts)
    albums: list[_Album] = []
    for part in parts:
        # There may be thousands of "Greatest Hits", but those of one owner are neighbours.
        near = reversed(albums[-_MOST_COMPARED:])
        if album := next((each for each in near if each.belongs_with(part, scattered)), None):
            album.take(part)
        else:
            albums.append(part)
    return [album.rows for album in albums]


@lru_cache(maxsize=256)
def _folder_of(root: int, folder: bytes) -> str:
    return f"{root}/{names.album_folder(os.fsdecode(folder))}"


def _unshuffled(rows: list[_Row]) -> list[list[_Row]]:
    """Divide one folder's tracks by MBID, year or artist, if that explains repeated numbers."""
    repeats = max(Counter(row.place for row in rows if row.place[1]).values(), default=1)
    is_loose = not any(row.album_artist or row.compilation or row.album_mbid for row in rows)
    for name in ("album_mbid", "year", *["artist_key"] * is_loose) if repeats > 1 else ():
        parts = defaultdict(list)
        for row in rows:
            parts[getattr(row, name)].append(row)
        is_explained = all(len({r.place for r in part}) == len(part) for part in parts.values())
        if is_explained and len(parts) == repeats and all(parts):
            return list(parts.values())
    return [rows]


def _scattered_years(parts: Sequence[_Album]) -> set[int]:
    """Return the years in which several artists' folders hold tracks that never share a number."""
    by_year = defaultdict(list)
    for part in parts:
        if not part.is_named and len(part.years) == 1:
            by_year[min(part.years)].append(part.titles)
    return {
        year
        for year, found in by_year.items()
        if len(found) >= _FEWEST_SCATTERED and len(set().union(*found)) == sum(map(len, found))
    }


def _keys(albums: Sequence[list[_Row]]) -> Iterator[str]:
    """Yield each album's key: its files' own, with a further mark where albums share that."""
    own = [min(row.own_album_key or row.album_key for row in album) for album in albums]
    counts, taken = Counter(own), set()
    for album, key in zip(albums, own, strict=True):
        if counts[key] > 1:
            mark = max(row.album_mbid for row in album) or max(row.year for row in album)
            folder = fold(printable(album[0].folder))
            choices = (f"{key}/{mark}", f"{key}/{mark}/{folder}", f"{key}/{album[0].id}")
            taken.add(free := next(choice for choice in choices if choice not in taken))
            yield free
        else:
            yield key


def _numbers_over_sides(album: Sequence[_Row]) -> dict[tuple[int, int | str], int]:
    """Number a record's A1, A2, B1 as 1, 2, 3 on each disc."""

    def order(row: _Row) -> tuple[str, int]:
        letters = row.side.rstrip("0123456789")
        return letters, int(row.side[len(letters) :] or 0)

    numbers: dict[tuple[int, int | str], int] = {}
    counts: Counter[int] = Counter()
    for row in sorted((row for row in album if row.side), key=order):
        if row.place not in numbers:
            counts[row.place[0]] += 1
            numbers[row.place] = counts[row.place[0]]
    return numbers
