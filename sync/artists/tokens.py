"""Text as an array of numbers, one for each word, and a search for many phrases in it at once."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.text import fold

Flags = NDArray[np.bool_]

PARAGRAPH, STOP, COMMA, OPENING, CLOSING, QUOTE, POSSESSIVE = range(7)
"""The numbers of the tokens that are no words, both as written and folded."""
_PLAIN = {"’": "'", "‘": "'", "“": '"', "”": '"', "–": ",", "—": ",", "\xa0": " ", "&": " & "}
_SEPARATORS = bytes.maketrans(b"!?;:[]/=*_|\t\r\v\f\0", b"..,,()          ")
_WORD_BITS = 32
_AS_SPLIT = str.maketrans(
    {chr(code): chr(plain) for code, plain in enumerate(_SEPARATORS[:128])}
    | {fancy: plain for fancy, plain in _PLAIN.items() if len(plain) == 1}
)
"""Spells a text as its tokens are spelled, and keeps each character in its place."""


def split(text: str) -> list[bytes]:
    """Split text into tokens. Words keep their letter case, hyphens and inner apostrophes."""
    for fancy, plain in _PLAIN.items():
        text = text.replace(fancy, plain)
    data = text.encode(errors="replace").translate(_SEPARATORS)
    for mark in (b".", b",", b"(", b")", b'"'):
        data = data.replace(mark, b" %b " % mark)
    return data.replace(b"\n", b" \0 ").replace(b"'s ", b" 's ").split()


class Vocabulary:
    """Numbers each word as written, and each folded word, in the order they are first met."""

    def __init__(self) -> None:
        self._written: dict[bytes, int] = defaultdict(itertools.count().__next__)
        self._folded: dict[str, int] = defaultdict(itertools.count().__next__)
        self.words: list[str] = []
        self._columns: dict[Callable[[str], Any], tuple[NDArray[Any], int]] = {}
        self.number(["\n . , ( ) \" 's "])

    def number(self, texts: Iterable[str]) -> list[Ints]:
        known = self._written.__getitem__
        numbered = [np.fromiter(map(known, split(text)), np.int64) for text in texts]
        new = list(itertools.islice(reversed(self._written), len(self._written) - len(self.words)))
        self.words.extend(word.decode() for word in reversed(new))
        return numbered

    def column(self, describe: Callable[[str], Any]) -> NDArray[Any]:
        """Map `describe` over all written words, calling it only once for each."""
        column, done = self._columns.get(describe) or (np.array([describe(self.words[0])]), 1)
        total = len(self.words)
        if len(column) < total:
            column = np.resize(column, 2 * total)  # with room, so that it is seldom copied
        column[done:total] = [describe(word) for word in self.words[done:]]
        self._columns[describe] = column, total
        return column[:total]

    def folded_number(self, word: str) -> int:
        if word.isascii() and word.isalnum():
            return self._folded[word.lower()]
        return self._folded[word if word == "'s" else fold(word)]


def _is_capitalised(word: str) -> bool:
    return word[0].isupper()


@dataclass(frozen=True)
class Tokens:
    """Several pages end to end, each between paragraph marks. Arrays have one entry a token."""

    vocabulary: Vocabulary
    written: Ints
    folded: Ints
    capital: Flags
    page: Ints
    starts: Ints
    """Where each page begins, and then where the last one ends."""
    texts: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[str], vocabulary: Vocabulary) -> "Tokens":
        pages = vocabulary.number(f"\n{text.strip()}\n" for text in texts)
        lengths = [len(page) for page in pages]
        written = np.concatenate(pages)
        return cls(
            vocabulary,
            written,
            vocabulary.column(vocabulary.folded_number)[written],
            vocabulary.column(_is_capitalised)[written],
            np.repeat(np.arange(len(pages)), lengths),
            np.cumsum([0, *lengths]),
            texts,
        )

    @cached_property
    def paragraph_marks(self) -> Ints:
        return np.flatnonzero(self.folded == PARAGRAPH)

    def paragraph(self, position: int) -> tuple[str, dict[int, tuple[int, int]]]:
        """Return the paragraph that holds a token, and where each of its tokens stands in it."""
        marks, page = self.paragraph_marks, self.page[position]
        after, first = marks.searchsorted([position, self.starts[page]])
        text = self.texts[page].strip().split("\n")[after - first - 1]
        plain, words, spans, stop = text.translate(_AS_SPLIT), self.vocabulary.words, {}, 0
        begin = int(marks[after - 1]) + 1
        for place, word in enumerate(self.written[begin : marks[after]].tolist(), begin):
            start = plain.find(words[word], stop)
            stop = start + len(words[word])
            spans[place] = start, stop
        return text, spans

    def among(self, positions: Ints, words: str) -> Flags:
        """Which of the positions hold one of the words, in any letter case."""
        numbers = [self.vocabulary.folded_number(word) for word in words.split()]
        return np.isin(self.folded.take(positions, mode="clip"), numbers)

    def near(self, positions: Ints, words: str, offsets: range) -> Flags:
        """Which positions have one of the words at one of the offsets, in the same sentence."""
        around = (positions[:, None] + np.array(offsets)).clip(0, len(self.folded) - 1)
        in_sentence = np.logical_and.accumulate(self.folded[around] > STOP, axis=1)
        return np.asarray((self.among(around, words) & in_sentence).any(axis=1))

    def begin_sentence(self, positions: Ints) -> Flags:
        return self.folded[positions - 1] <= STOP


class PhraseFinder:
    def __init__(self, phrases: Sequence[Iterable[str]], vocabulary: Vocabulary) -> None:
        """Each phrase is given as its spellings. Letter case, accents and hyphens don't matter."""
        spelled = [
            (number, form)
            for number, spellings in enumerate(phrases)
            for spelling in spellings
            for form in dict.fromkeys(_hyphenations(spelling))
        ]
        numbered = vocabulary.number(f"{form} " for _, form in spelled)
        folded = vocabulary.column(vocabulary.folded_number)
        edges: dict[int, int] = {}
        ends: dict[int, int] = {}
        for (number, _), written in zip(spelled, numbered, strict=True):
            words = folded[written].tolist()
            while words and words[-1] == STOP:
                words.pop()
            if words and words[0] > POSSESSIVE:
                node = 0
                for word in words:
                    node = edges.setdefault(node << _WORD_BITS | word, len(edges) + 1)
                ends.setdefault(node, number)
        # The last edge is a sentinel, on which the search for any larger one ends.
        self._edges = np.array([*sorted(edges), np.iinfo(np.int64).max])
        self._targets = np.array([edges.get(edge, 0) for edge in self._edges.tolist()])
        self._phrase_at = np.full(len(edges) + 1, -1)
        self._phrase_at[list(ends)] = list(ends.values())

    def find(self, tokens: Tokens) -> tuple[Ints, Ints, Ints]:
        """Return the matches' starts, stops and phrases in text order, except nested matches."""
        first_words = self._edges[self._edges < 1 << _WORD_BITS]
        start = np.flatnonzero(np.isin(tokens.folded, first_words, kind="table"))
        stop, phrase = start.copy(), np.full(len(start), -1)
        walking, node = np.arange(len(start)), np.zeros(len(start), np.int64)
        length = 0
        while len(walking):
            edge = node << _WORD_BITS | tokens.folded.take(start[walking] + length, mode="clip")
            found = np.searchsorted(self._edges, edge)
            goes_on = self._edges[found] == edge
            walking, node = walking[goes_on], self._targets[found[goes_on]]
            length += 1
            complete = self._phrase_at[node] >= 0
            ended = walking[complete]
            stop[ended], phrase[ended] = start[ended] + length, self._phrase_at[node[complete]]
        reached = np.maximum.accumulate(np.append(0, stop))[:-1]
        keep = (phrase >= 0) & (stop > reached)
        return start[keep], stop[keep], phrase[keep]


def _hyphenations(spelling: str) -> list[str]:
    apart = " ".join(spelling.replace("-", " ").split())
    joined = [apart.replace(" ", "-")] if apart.count(" ") == 1 and apart.islower() else []
    return [" ".join(spelling.split()), apart, *joined]
