"""The player's share of artist knowledge: a vector, neighbours and a few words for each artist."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import genres_in
from tonewheel.device.library.names import artist_key, has_words
from tonewheel.device.settings import Range, check_known, read_settings
from tonewheel.device.similarity.model import unit
from tonewheel.device.storage.arrays import Arrays, Ints, load_arrays, save_arrays
from tonewheel.device.text import fold
from tonewheel.native.kernels import Floats, floats

_FORMAT = 1
_WORD_GAP = "\n"
_TEXTS = ("names", "keys", "words")
_DOUBTED, _CONFIRMED = -1, 1
_SLIP_LETTERS, _SLIP_RATIO = 8, 0.88
_SHORT_GENRES = {
    "alternative": "alternative rock",
    "hardcore": "hardcore punk",
    "progressive": "progressive rock",
}
"""What these words mean alone. As adjectives they occur in every genre, and prove nothing."""


@dataclass(frozen=True)
class ArtistSettings:
    web_weight: Annotated[float, Range(ge=0, le=1)] = 0.45
    """How much artist knowledge counts beside sound. `similar --raw` ignores it."""
    weighting: str = "ltc"
    """How words are weighted: `ltc`, or `pages` if there are many pages for each artist."""
    dictionary: bool = False
    """Whether artists are compared only by the words of the music dictionary."""

    def __post_init__(self) -> None:
        check_known(self.weighting, ("ltc", "pages"), "weighting")


def artist_settings(home: Home) -> ArtistSettings:
    return read_settings(home, "artists", ArtistSettings)


def pack_texts(name: str, texts: Iterable[str]) -> Arrays:
    encoded = [text.encode(errors="replace") for text in texts]
    return {
        name: np.frombuffer(b"".join(encoded), np.uint8),
        f"{name}.bounds": np.cumsum([0, *map(len, encoded)]).astype(np.uint32),
    }


class Texts:
    def __init__(self, arrays: Arrays, name: str) -> None:
        self._data = arrays[name].data
        self._bounds = arrays[f"{name}.bounds"].data

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> str:
        return str(self._data[self._bounds[row] : self._bounds[row + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


class ArtistShare:
    """The artist knowledge that a player holds: one row for each artist, sorted by key."""

    def __init__(self, arrays: Arrays, revision: int) -> None:
        self.arrays = arrays
        self.revision = revision
        """A value that differs after any change to the knowledge."""
        self.names = Texts(arrays, "names")
        self.keys = Texts(arrays, "keys")
        self._words = Texts(arrays, "words")
        self.matches = arrays.get("matches", np.zeros(len(self.names), np.int8))
        """For each row, what `match_library` found. 0 is no objection."""

    @classmethod
    def of(
        cls,
        texts: Iterable[tuple[str, str, Sequence[str]]],
        vectors: Floats,
        neighbours: Ints,
        scores: Floats,
        revision: int,
    ) -> "ArtistShare":
        """Build a share. `texts` are each artist's name, key and words. -1 is no neighbour."""
        joined = [(name, key, _WORD_GAP.join(words)) for name, key, words in texts]
        peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-9)
        arrays: Arrays = {
            "vectors": np.rint(vectors / peaks * 127).astype(np.int8),
            "neighbours": neighbours.astype(np.int32),
            "scores": scores.astype(np.float16),
        }
        for column, name in enumerate(_TEXTS):
            arrays |= pack_texts(name, (each[column] for each in joined))
        return cls(arrays, revision)

    def __len__(self) -> int:
        return len(self.names)

    def namesakes(self, key: str) -> range:
        """The rows with this `artist_key`."""
        first = last = bisect_left(self.keys, key)
        while last < len(self) and self.keys[last] == key:
            last += 1
        return range(first, last)

    def row(self, key: str) -> int | None:
        """The artist's row, or None if the key is unknown or could mean another artist."""
        rows = self.namesakes(key)
        return rows[0] if len(rows) == 1 and not self.is_doubted(rows[0]) else None

    def is_doubted(self, row: int) -> bool:
        """Whether the library's artist with this row's key may well be someone else."""
        return bool(self.matches[row] == _DOUBTED)

    def rows(self, keys: Sequence[str]) -> Ints:
        """The artists' rows, with -1 for each that is unlisted or has no web data."""
        found = {key: self.row(key) for key in set(keys)}
        rows = np.array([-1 if (row := found[key]) is None else row for key in keys], np.int64)
        listed = np.flatnonzero(rows >= 0)
        rows[listed[~self.arrays["vectors"][rows[listed]].any(axis=1)]] = -1
        return rows

    def words(self, row: int) -> list[str]:
        """Names for a region of this artist's music, from its topic down to its own styles."""
        return list(filter(None, self._words[row].split(_WORD_GAP)))

    def vectors(self, rows: ArrayLike) -> Floats:
        """The rows' unit vectors, with zeros for an artist that has no web data."""
        return unit(floats(self.arrays["vectors"][np.asarray(rows, np.int64)]))

    def neighbours(self, row: int) -> tuple[Ints, Floats]:
        """The most similar artists, best first, and their scores between 0 and 1."""
        rows = self.arrays["neighbours"][row]
        scores = self.arrays["scores"][row]
        return rows[rows >= 0].astype(np.int64), scores[rows >= 0].astype(np.float32)

    def similarity(self, row: int, others: Ints) -> Floats:
        """Score `others` against `row`. Stored neighbours rank first, and the rest by cosine."""
        near, scores = self.neighbours(row)
        cosines = self.vectors(others) @ self.vectors([row])[0]
        rough = scores.min(initial=1) * (1 + cosines) / 2.01
        stored = np.zeros(len(self), np.float32)
        stored[near] = scores
        return np.asarray(np.maximum(stored[others], rough), np.float32)

    def subset(self, keys: Iterable[str]) -> "ArtistShare":
        """The share of only these artists, for a player that holds part of the library."""
        rows = sorted({row for key in set(keys) if (row := self.row(key)) is not None})
        # One more entry, so that -1 stays -1.
        renumbered = np.full(len(self) + 1, -1)
        renumbered[rows] = np.arange(len(rows))
        part = ArtistShare.of(
            ((self.names[row], self.keys[row], self.words(row)) for row in rows),
            self.vectors(rows),
            renumbered[self.arrays["neighbours"][rows]],
            self.arrays["scores"][rows],
            self.revision,
        )
        return ArtistShare(part.arrays | {"matches": self.matches[rows]}, self.revision)


def share_file(home: Home) -> Path:
    return home.derived / "artists.arrays"


def save_share(home: Home, share: ArtistShare) -> None:
    save_arrays(share_file(home), _FORMAT, share.arrays, stamp=share.revision)


def load_share(home: Home) -> ArtistShare | None:
    stored = load_arrays(share_file(home), _FORMAT)
    return ArtistShare(stored.arrays, stored.facts["stamp"]) if stored else None


def match_library(library: Library, names_titles: Callable[[int], bool] | None = None) -> bool:
    """Doubt each artist whose name the library spells otherwise, as The Prodigy is not Prodigy.

    A genre tag that fits the artist lifts the doubt. So does `names_titles`, which says whether
    a row's pages name the library's titles. Only the home computer has pages, so its answer is
    kept. Returns whether anything changed.
    """
    if not (share := load_share(library.home)):
        return False
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    genres: dict[str, set[str]] = defaultdict(set)
    tags = Counter(library.columns("artist_key", "main_artist", "genre"))
    for (key, name, genre), tracks in tags.items():
        spellings[key][name] += tracks
        genres[key].update(genres_in(genre))
    matches = share.matches.clip(0)
    for key, names in spellings.items():
        ((name, _),) = names.most_common(1)
        for row in share.namesakes(key):
            if matches[row] or fold(name) == fold(share.names[row]):
                continue
            if not fits_genres(share.words(row), genres[key]):
                matches[row] = _CONFIRMED if names_titles and names_titles(row) else _DOUBTED
    if np.array_equal(matches, share.matches):
        return False
    save_share(library.home, ArtistShare(share.arrays | {"matches": matches}, share.revision))
    return True


def fits_genres(styles: Iterable[str], genres: Iterable[str]) -> bool:
    """Whether a genre tag is one of the styles, or a broader or narrower one."""

    def in_full(genre: str) -> str:
        return _SHORT_GENRES.get(genre.strip().lower(), genre).replace("-", " ")

    pairs = product(map(in_full, styles), map(in_full, genres))
    return any(has_words(style, genre) or has_words(genre, style) for style, genre in pairs)


def is_meant(typed: str, name: str) -> bool:
    """Whether the text is whole words of the name, or the name with a slip of the finger.

    A short name is often one letter from another artist's, as Sade is from Slade.
    """
    import difflib

    key = artist_key(typed[:200])
    is_slip = difflib.SequenceMatcher(None, key, artist_key(name)).ratio() >= _SLIP_RATIO
    return has_words(name, typed[:200]) or (len(key) >= _SLIP_LETTERS and is_slip)


def did_you_mean(names: Sequence[str]) -> str:
    """A question to append to an error, or ''."""
    return f" Did you mean {' or '.join(names)}?" if names else ""
