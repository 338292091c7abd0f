"""Words for tracks, from their tags and their sound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.text import fold
from tonewheel.device.wheel.listing import Listing, genres_in

_GENRES_A_TRACK = 3
SLOW, FAST = 100, 135

# Each word holds from the number before it up to the number after it.
_TEMPO = (0, "drifting", 1, "slow", SLOW, "mid-tempo", FAST, "fast", np.inf)
_TEXTURE = (0, "percussive", 0.35, "rhythmic", 0.47, "flowing", 0.58, "calm", np.inf)
_LOUDNESS = (-np.inf, "quiet", -21, "soft", -16, "full-bodied", -11, "loud", np.inf)
_LENGTH = (0, "short", 90, "", 480, "long", np.inf)


@dataclass(frozen=True)
class Words:
    """One kind of word, such as genres, for tracks by ascending ID."""

    vocabulary: Sequence[str]
    codes: NDArray[np.integer]
    """(tracks, any number): each track's different words as indices, and -1 for none."""
    weight: float
    """How good a name such a word makes. A genre has 1."""
    graded: bool = False
    """Whether the words are steps of one scale, and so contradict one another."""

    def tracks_with(self, wanted: Callable[[str], bool]) -> NDArray[np.bool_]:
        chosen = np.array([*map(wanted, self.vocabulary), False])
        return np.asarray(chosen[self.codes].any(axis=1))


def genre_words(listing: Listing) -> Words:
    tags = [genres_in(tag)[:_GENRES_A_TRACK] for tag in listing.texts("genre")]
    return unified(tags, listing["genre"], weight=1)


def artist_words(listing: Listing) -> Words:
    """The artists, each spelt as on most of their tracks."""
    spellings = listing.texts("artist")
    uses = np.bincount(listing["artist"], minlength=len(spellings))
    key_of = np.zeros(len(spellings), np.int64)
    key_of[listing["artist"]] = listing["artist_key"]
    rare_first = np.argsort(uses, kind="stable")[np.count_nonzero(uses == 0) :]
    spelt = dict(zip(key_of[rare_first].tolist(), rare_first.tolist(), strict=True))
    keys = range(len(listing.texts("artist_key")))
    vocabulary = [spellings[spelt[key]] if key in spelt else "" for key in keys]
    return _single(vocabulary, listing["artist_key"], weight=0.7)


def texture_words(listing: Listing) -> Words:
    return _graded(listing["h2a"], _TEXTURE, weight=0.5)


def listed_words(listing: Listing) -> list[Words]:
    """Every kind of word that the tags and the analysis give."""
    decades = listing["year"].astype(np.int32) // 10
    decade_names = ["", *(f"{n}0s" for n in range(1, decades.max(initial=0) + 1))]
    return [
        genre_words(listing),
        artist_words(listing),
        _single(listing.texts("album"), listing["album"], weight=0.3),
        _single(decade_names, decades, weight=0.3),
        _graded(listing["tempo"].round(), _TEMPO, weight=0.35),
        texture_words(listing),
        _graded(listing["loudness"], _LOUDNESS, weight=0.3),
        _graded(listing["seconds"], _LENGTH, weight=0.25),
    ]


def unified(entries: list[list[str]], column: NDArray[np.integer], weight: float) -> Words:
    """Give each track the words of the entry that `column` names, in their commonest spelling."""
    table = np.full((len(entries), max(map(len, entries), default=0)), -1, np.int32)
    known: dict[str, tuple[int, str]] = {}
    for entry in np.argsort(-np.bincount(column, minlength=len(entries)), kind="stable").tolist():
        codes = {known.setdefault(fold(word), (len(known), word))[0]: 0 for word in entries[entry]}
        table[entry, : len(codes)] = list(codes)
    return Words([word for _, word in known.values()], table[column], weight)


def _single(vocabulary: list[str], column: NDArray[np.integer], weight: float) -> Words:
    """Give each track one word, or none where that word is empty."""
    said = np.array(list(map(bool, vocabulary)), bool)[column]
    return Words(vocabulary, np.where(said, column, -1).astype(np.int32)[:, None], weight)


def _graded(values: NDArray[np.floating], scale: Sequence[float | str], weight: float) -> Words:
    grades = np.searchsorted(np.array(scale[2::2], float), values, "right")
    vocabulary = [*map(str, scale[1::2]), ""]  # NaN sorts past the scale's end
    return replace(_single(vocabulary, grades, weight), graded=True)
