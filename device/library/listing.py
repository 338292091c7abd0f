"""What is known about each track on the wheel, as arrays that open at once."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntFlag
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import listed, main_artist
from tonewheel.device.storage.arrays import Ints, load_arrays, save_arrays
from tonewheel.device.text import fold

_FORMAT = 3
_ANY_BYTES = "surrogateescape"
_TEXTS = ("genre", "artist", "artist_key", "album", "folder", "mood", "artists")
_NUMBERS = ("seconds", "year", "bpm", "tempo", "h2a", "loudness")
_REVISION = "edition"  # the stored name of the column of revisions
_ROW = np.dtype(
    [
        ("id", np.int64),
        (_REVISION, np.int64),
        *((name, np.int32) for name in _TEXTS),
        *((name, np.float32) for name in _NUMBERS),
        ("kind", np.uint8),
        ("half_stars", np.uint8),
        ("plays", np.uint8),
    ]
)


class TrackKind(IntFlag):
    AUDIOBOOK = 1
    PODCAST = 2
    CHRISTMAS = 4
    SILENCE = 8


_GENRE_SEPARATOR = re.compile(r"\s*[;,/|]\s*")
_NO_GENRE = {"", "other", "unknown", "misc", "none", "genre", "default", "unclassifiable"}

# A whole genre or folder name, as `fold` spells it.
_KIND_NAMES = {
    TrackKind.AUDIOBOOK: re.compile(
        r"(?:my)?audiobooks?|audible|spoken(?:word)?|speech|booksandspoken|spokenandaudio"
        r"|(?:audio|radio)(?:drama|play|theat(?:re|er))s?|h(?:o|oe)r(?:buch|bucher|buecher|spiele?)"
        r"|livres?audios?|audiolibr(?:os?|i)|luisterboek(?:en)?"
    ),
    TrackKind.PODCAST: re.compile(r"(?:my)?podcasts?"),
    TrackKind.CHRISTMAS: re.compile(r"holidays?(?:music)?|carols"),
}
_CHRISTMAS = re.compile(
    r"christmas|weihnacht|navidad|\b(?:x-?mas\b|(?:de|joyeux) no[eë]l\b|first no(?:e|ë|we)ll?\b"
    r"|jingle bell|silent night|stille nacht|o holy night|santa claus|santa baby|sleigh ride"
    r"|winter wonderland|let it snow|deck the hall|red.nosed reindeer|frosty the snowman"
    r"|little drummer boy|o tannenbaum)"
)


@dataclass(frozen=True, slots=True)
class Traits:
    """What can be said about a track's sound in plain words."""

    tempo: float
    """Beats a minute, or 0 without a beat."""
    h2a: float
    """Harmonicness over Attackness, scaled from 0 (all attacks) to 1 (all steady tones)."""
    loudness: float
    """LUFS, estimated from the excerpts."""
    preview: float
    """A characteristic place, in seconds from the track's start."""
    silent: bool


TraitsOf = Callable[[int], Traits | None]


@dataclass(frozen=True)
class Listing:
    """Columns by ascending ID. `kind` holds `TrackKind` flags, and an unknown trait is NaN.

    A column of text, such as `genre`, holds indices into the `texts` of the same name.
    """

    arrays: dict[str, NDArray[Any]]

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.arrays[column]

    def at(self, ids: Ints, column: NDArray[Any]) -> NDArray[Any]:
        """A column's values for these tracks, with zero for one that isn't listed."""
        if not len(known := self["id"]):
            return np.zeros(len(ids), column.dtype)
        rows = known.searchsorted(ids).clip(max=len(known) - 1)
        return np.asarray(np.where(known[rows] == ids, column[rows], 0), column.dtype)

    def texts(self, column: str) -> list[str]:
        """A column's distinct texts. A folder reads 'ROOT/path/within', with its root's number."""
        return self.arrays[f"{column} texts"].tobytes().decode(errors=_ANY_BYTES).split("\0")[:-1]


def load_listing(home: Home) -> Listing:
    """Load the stored listing, which is empty before the first scan."""
    stored = load_arrays(_listing_file(home), _FORMAT)
    arrays = stored.arrays if stored else {}
    # A column that an older release didn't store is empty, until a scan reads the tags again.
    blank = np.broadcast_to(np.zeros(1, _ROW), len(arrays.get("id", ())))
    return Listing(_packed(blank, {name: {"": 0} for name in _TEXTS}).arrays | arrays)


def update_listing(
    library: Library, traits_of: TraitsOf, ids: Ints, model_revision: int
) -> Listing:
    """Store a listing of the ascending `ids`, reading only changed tracks unless refitted."""
    old = load_listing(library.home)
    rows = np.zeros(len(ids), _ROW)
    rows["id"] = ids
    _, here, there = np.intersect1d(ids, old["id"], assume_unique=True, return_indices=True)
    for name in _ROW.names or ():
        rows[name][here] = old[name][there]
    codes = {name: {text: i for i, text in enumerate(old.texts(name))} for name in _TEXTS}

    present, revisions = library.track_revisions()
    _, here, there = np.intersect1d(ids, present, assume_unique=True, return_indices=True)
    revisions = revisions[there] ^ model_revision
    changed = ids[here[rows[_REVISION][here] != revisions]]
    for row in _read_rows(library, traits_of, changed, codes):
        rows[ids.searchsorted(row[0])] = row
    rows[_REVISION][here] = revisions
    listing = _packed(rows, codes)
    save_arrays(_listing_file(library.home), _FORMAT, listing.arrays)
    return listing


def genres_in(tag: str) -> list[str]:
    """Split a genre tag. 'Rock; Pop' gives both, and 'Unknown' gives nothing."""
    return [genre for genre in _GENRE_SEPARATOR.split(tag) if fold(genre) not in _NO_GENRE]


def _kind_of(folder: str, file_name: str, title: str, album: str, genre: str) -> int:
    """A track's `TrackKind` flags. `folder` runs from the music folder's own name downward."""
    kind = _kind_of_album(folder, album, genre)
    if file_name.lower().endswith(".m4b"):
        kind |= TrackKind.AUDIOBOOK.value
    if _CHRISTMAS.search(title.lower()):
        kind |= TrackKind.CHRISTMAS.value
    return kind


@lru_cache(maxsize=20_000)
def _kind_of_album(folder: str, album: str, genre: str) -> int:
    folders, genres = list(map(fold, folder.split("/"))), list(map(fold, genres_in(genre)))
    kind = TrackKind(0)
    if _CHRISTMAS.search(f"{folder}\n{album}\n{genre}".lower()):
        kind |= TrackKind.CHRISTMAS
    for flag, name in _KIND_NAMES.items():
        # A folder called Holiday is as likely to hold summer music.
        if any(map(name.fullmatch, genres if flag is TrackKind.CHRISTMAS else genres + folders)):
            kind |= flag
    return kind.value


def _read_rows(
    library: Library, traits_of: TraitsOf, ids: Ints, codes: dict[str, dict[str, int]]
) -> Iterator[tuple[Any, ...]]:
    """Yield a `_ROW` for each track, without its revision. New texts are added to `codes`."""
    tags = ("year", "bpm", "genre", "main_artist", "artist_key", "album", "title", "mood")
    more = ("artist", "artists", "stars", "plays")
    for row in library.columns("id", "root", "path", "seconds", *tags, *more, ids=ids.tolist()):
        track, root, path, seconds, year, bpm, genre, artist, key, album, title, mood = row[:-4]
        credit, artists, stars, plays = row[-4:]
        # A duo is found under its joint name too.
        artists = listed([*artists.split("; "), main_artist(credit)]) if ";" in artists else ""
        folder, _, name = os.fsdecode(path).rpartition("/")
        kind = _kind_of(f"{library.folders.roots[root].name}/{folder}", name, title, album, genre)
        texts = zip(
            codes.values(),
            (genre, artist, key, album, f"{root}/{folder}", mood, artists),
            strict=True,
        )
        coded = [table.setdefault(text, len(table)) for table, text in texts]
        sound = (np.nan,) * 3
        if (traits := traits_of(track)) and traits.silent:
            kind |= TrackKind.SILENCE.value
        elif traits:
            sound = (traits.tempo, traits.h2a, traits.loudness)
        yield (
            track,
            0,
            *coded,
            seconds,
            year,
            bpm,
            *sound,
            kind,
            round(2 * stars),
            min(plays, 255),
        )


def _packed(rows: NDArray[Any], codes: dict[str, dict[str, int]]) -> Listing:
    arrays = {name: rows[name] for name in _ROW.names or ()}
    for name, table in codes.items():
        joined = "".join(f"{text}\0" for text in table).encode(errors=_ANY_BYTES)
        arrays[f"{name} texts"] = np.frombuffer(joined, np.uint8)
    return Listing(arrays)


def _listing_file(home: Home) -> Path:
    return home.derived / "listing.arrays"
