"""Queries on the artist knowledge, which is precomputed and memory-mapped, so each is cheap."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.names import artist_key, has_words, main_artist
from tonewheel.device.similarity.artists import ArtistShare, Texts, load_share
from tonewheel.device.similarity.model import unit
from tonewheel.device.storage.arrays import Arrays, Ints, load_arrays, save_arrays
from tonewheel.device.text import fold
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import spellings
from tonewheel.sync.artists.store import Member

_FORMAT = 2
_MIN_MATCH = 70
_MIN_TERM_SCORE = 0.15


class Artist(NamedTuple):
    name: str
    key: str
    """The library's `artist_key`."""
    row: int
    """Valid only until the knowledge is rebuilt. `named(name)` always finds the artist again."""


class Scored(NamedTuple):
    artist: Artist
    score: float


class Term(NamedTuple):
    text: str
    score: float


class Topic(NamedTuple):
    label: str
    terms: tuple[str, ...]


@dataclass(frozen=True)
class Branch:
    """A node of the dendrogram. A leaf has one topic and no children."""

    topics: tuple[int, ...]
    height: float = 0
    children: tuple["Branch", ...] = ()


class Knowledge:
    """All known artists. Thread-safe. Lists come best first, and scores lie between 0 and 1."""

    def __init__(self, arrays: Arrays, facts: Mapping[str, Any]) -> None:
        self.share = ArtistShare(arrays, facts["stamp"])
        self.topics = [Topic(label, tuple(terms)) for label, terms in facts["topics"]]
        self._arrays = arrays
        self._facts = facts

    def __len__(self) -> int:
        return len(self.share)

    def artist(self, row: int) -> Artist:
        return Artist(self.share.names[row], self.share.keys[row], row)

    def named(self, name: str) -> Artist | None:
        """Find an artist by spelling or key. The exact spelling decides among namesakes.

        If the library's artist with that key may be someone else, only the exact spelling matches.
        """
        namesakes = map(self.artist, self.share.namesakes(artist_key(name)))
        spelled = fold(main_artist(name))
        return max(
            (a for a in namesakes if fold(a.name) == spelled or not self.share.is_doubted(a.row)),
            key=lambda each: (each.name == name, fold(each.name) == fold(name)),
            default=None,
        )

    def is_stranger(self, name: str) -> bool:
        """Whether this artist has pages, but may not be the library's artist of the same key."""
        return bool((artist := self.named(name)) and self.share.is_doubted(artist.row))

    def search(self, text: str, n: int = 10) -> list[Scored]:
        """Search by name, tolerating typing errors and missing words."""
        from rapidfuzz import fuzz, process

        wanted = artist_key(text[:200])
        whole, part = (
            process.cdist([wanted], self._keys, scorer=scorer, score_cutoff=_MIN_MATCH)[0]
            for scorer in (fuzz.ratio, fuzz.partial_ratio)
        )
        # Part of a name may be typed, but a short name within the text is no match.
        lengths = np.diff(self._arrays["keys.bounds"]).clip(1)
        part *= (lengths >= len(wanted)) * (0.8 + 0.1 * len(wanted) / lengths)
        scores = np.maximum(whole, part) / 100
        # Whole words beat all but the whole name, and the best known artist comes first.
        longest = max(map(fold, text[:200].split()), key=len, default="")
        for row in (
            row for row, key in enumerate(self._keys) if len(longest) > 2 and longest in key
        ):
            if scores[row] < 1 and has_words(self.share.names[row], text[:200]):
                scores[row] = 0.92 + 0.05 * self._arrays["prototypicality"][row]
        return self.best(np.where(scores >= _MIN_MATCH / 100, scores, 0), n)

    def similar(self, artist: Artist, n: int = 20) -> list[Scored]:
        rows, scores = self.share.neighbours(artist.row)
        if n > len(rows) > 0:
            covered = np.flatnonzero(self._arrays["vectors"].any(axis=1))
            rest = np.setdiff1d(covered, [artist.row, *rows])
            rough = self.share.similarity(artist.row, rest)
            order = np.argsort(-rough, kind="stable")
            rows, scores = np.append(rows, rest[order]), np.append(scores, rough[order])
        return self._scored(rows[:n], scores[:n])

    def cooccurring(self, artist: Artist, n: int = 20) -> list[Scored]:
        """Rank artists only by the share of each one's pages that name the other (Schedl 3.3.1)."""
        return self._scored(*self._ranked("cooccurring", artist.row, n))

    def terms(self, artist: Artist, n: int = 12) -> list[Term]:
        terms, scores = self._ranked("terms", artist.row, n)
        return [
            Term(self._facts["terms"][term], round(score, 3))
            for term, score in zip(terms.tolist(), scores.tolist(), strict=True)
            if score >= _MIN_TERM_SCORE
        ]

    def with_term(self, term: str, n: int = 20) -> list[Scored]:
        """Find the artists that a dictionary term describes. `search_pages` takes any words."""
        if (number := self._term_numbers.get(fold(term))) is None:
            return []
        rows, scores = self._ranked("term_artists", number, len(self))
        # Of the many artists that a broad term fits fully, the prototypical come first.
        scores = np.asarray(scores * (0.6 + 0.4 * self._arrays["prototypicality"][rows]))
        order = np.argsort(-scores, kind="stable")[:n]
        return self._scored(rows[order], scores[order])

    def members(self, artist: Artist) -> list[Member]:
        return msgspec.json.decode(Texts(self._arrays, "members")[artist.row], type=list[Member])

    def genre(self, artist: Artist) -> str | None:
        number = self._arrays["genres"][artist.row]
        return self._facts["genres"][number] if number >= 0 else None

    def genres(self) -> dict[str, int]:
        """Count the artists in each genre, largest genre first."""
        numbers = Counter(self._arrays["genres"].tolist()).most_common()
        return {self._facts["genres"][number]: size for number, size in numbers if number >= 0}

    def prototypicality(self, artist: Artist) -> float:
        """How typical the artist is of its own genre."""
        return round(float(self._arrays["prototypicality"][artist.row]), 3)

    def prototypes(self, genre: str, n: int = 10) -> list[Scored]:
        number = self._facts["genres"].index(genre) if genre in self._facts["genres"] else -2
        scores = self._arrays["prototypicality"] + 1e-6
        return self.best(scores * (self._arrays["genres"] == number), n)

    def topic_weights(self, artist: Artist) -> list[float]:
        """The share that each of `topics` has in the artist."""
        return [round(weight, 3) for weight in self._arrays["topics"][artist.row].tolist()]

    def topic_similarity(self, weights: Sequence[float]) -> Floats:
        """Every artist's cosine with the sliders of the artist browser (Pohle 7.3)."""
        if len(weights) != len(self.topics) or not all(0 <= each < 1e9 for each in weights):
            raise TonewheelError(
                f"Give a weight of 0 or more for each of {len(self.topics)} topics."
            )
        return unit(self._arrays["topics"]) @ unit(np.array([weights])).ravel()

    def with_topics(self, weights: Sequence[float], n: int = 20) -> list[Scored]:
        return self.best(self.topic_similarity(weights), n)

    def dendrogram(self) -> Branch | None:
        """The tree of topics, which it names by their index in `topics`."""
        branches = [Branch((topic,)) for topic in range(len(self.topics))]
        for left, right, height in self._facts["merges"]:
            pair = branches[left], branches[right]
            branches.append(Branch(pair[0].topics + pair[1].topics, height, pair))
        return branches[-1] if branches else None

    def page_ids(self, artist: Artist) -> list[int]:
        start, stop = self._arrays["pages.bounds"][artist.row : artist.row + 2]
        return list(self._arrays["pages"][start:stop].tolist())

    def by_pages(self, scores: Mapping[int, float], n: int) -> list[Scored]:
        """Rank artists by their best page, given scores by page ID."""
        pages, best = self._arrays["pages"], np.zeros(len(self), np.float32)
        places = np.flatnonzero(np.isin(pages, list(scores)))
        rows = self._arrays["pages.bounds"].searchsorted(places, side="right") - 1
        np.maximum.at(best, rows, [scores[page] for page in pages[places].tolist()])
        return self.best(best / best.max(initial=1e-30), n)

    def best(self, scores: Floats, n: int) -> list[Scored]:
        """The `n` artists with the highest scores above 0, given a score for each row."""
        rows = np.argsort(-scores, kind="stable")[: min(n, np.count_nonzero(scores > 0))]
        return self._scored(rows, scores[rows])

    @cached_property
    def _keys(self) -> list[str]:
        return list(self.share.keys)

    @cached_property
    def _term_numbers(self) -> dict[str, int]:
        numbered = reversed(list(enumerate(self._facts["terms"])))
        return {
            fold(form): number for number, term in numbered for form in (term, *spellings(term))
        }

    def _ranked(self, name: str, row: int, n: int) -> tuple[Ints, Floats]:
        span = slice(*self._arrays[f"{name}.bounds"][row : row + 2])
        return self._arrays[name][span][:n], self._arrays[f"{name}.scores"][span][:n]

    def _scored(self, rows: Ints, scores: Floats) -> list[Scored]:
        pairs = zip(rows.tolist(), scores.tolist(), strict=True)
        return [Scored(self.artist(row), round(score, 3)) for row, score in pairs]


def knowledge_file(home: Home) -> Path:
    return home.derived / "knowledge.arrays"


def save_knowledge(home: Home, share: ArtistShare, arrays: Arrays, facts: dict[str, Any]) -> None:
    save_arrays(knowledge_file(home), _FORMAT, share.arrays | arrays, stamp=share.revision, **facts)


def load_knowledge(home: Home) -> Knowledge | None:
    """Load the knowledge as last built, without checking whether pages have changed since."""
    if not (stored := load_arrays(knowledge_file(home), _FORMAT)):
        return None
    share = load_share(home)
    if share and share.revision == stored.facts["stamp"]:
        return Knowledge(stored.arrays | {"matches": share.matches}, stored.facts)
    return Knowledge(*stored)
