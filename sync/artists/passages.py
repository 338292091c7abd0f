"""Which of an artist's passages hold which terms and names, and excerpts that show them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tonewheel.sync.artists.dictionary import TERMS
from tonewheel.sync.artists.matches import MentionFinder, TermFinder
from tonewheel.sync.artists.tokens import Tokens, Vocabulary

_CONTEXT = 130
"""The characters shown on each side of a match."""
_MOST_PARAGRAPHS = 12


class Piece(NamedTuple):
    text: str
    is_match: bool


class Passages:
    """Texts, read by the rules that gave the artist its terms and its ties to other artists."""

    def __init__(
        self, texts: Sequence[str], artist: str, terms: Iterable[str], names: Sequence[str]
    ) -> None:
        vocabulary, wanted = Vocabulary(), set(terms)
        term_finder = TermFinder(vocabulary)
        name_finder = MentionFinder([artist, *names], vocabulary)
        self._tokens = tokens = Tokens.of([*texts, ""], vocabulary)
        self.held: list[dict[str, list[tuple[int, int]]]] = [defaultdict(list) for _ in texts]
        """For each text, the first and last token of every match of each term or name."""
        for start, stop, term, describes in zip(*term_finder.find(tokens), strict=True):
            if describes and TERMS[term] in wanted:
                self.held[tokens.page[start]][TERMS[term]].append((start, stop - 1))
        mentions = name_finder.find(tokens, np.zeros(len(texts) + 1, np.int64))
        for start, stop, name in zip(*mentions, strict=True):
            self.held[tokens.page[start]][names[name - 1]].append((start, stop - 1))

    def excerpt(self, number: int, chosen: Sequence[str]) -> tuple[list[Piece], list[Piece]]:
        """Return a cut that shows each chosen term, and the whole paragraphs with matches."""
        paragraphs: dict[str, list[tuple[int, int]]] = defaultdict(list)
        firsts = set()
        for term in chosen:
            for place, (first, last) in enumerate(self.held[number][term][:_MOST_PARAGRAPHS]):
                text, spans = self._tokens.paragraph(first)
                paragraphs[text].append(span := (spans[first][0], spans[last][1]))
                if not place:
                    firsts.add((text, span))
        if not chosen:
            text = self._tokens.texts[number].strip().partition("\n")[0]
            return _cut(text, [], [(0, _CONTEXT)]), [Piece(text, False)]
        short: list[Piece] = []
        whole: list[Piece] = []
        for text, found in paragraphs.items():
            matches = sorted(set(found))
            gap = [Piece("\n", False)]
            whole += gap * bool(whole) + _marked(text, matches, 0, len(text))
            if shown := [span for span in matches if (text, span) in firsts]:
                short += gap * bool(short) + _cut(text, matches, shown)
        return short, whole


def _cut(text: str, matches: list[tuple[int, int]], shown: list[tuple[int, int]]) -> list[Piece]:
    """Keep whole words around each span that is to be shown, and put dots for the rest."""
    windows: list[list[int]] = []
    for first, last in shown:
        left, right = max(first - _CONTEXT, 0), min(last + _CONTEXT, len(text))
        start = max(text.find(" ", left, first) + 1, left) if left else 0
        space = text.rfind(" ", last, right)
        stop = space if space >= 0 and right < len(text) else right
        if windows and start <= windows[-1][1] + _CONTEXT // 2:
            windows[-1][1] = stop
        else:
            windows.append([start, stop])
    pieces: list[Piece] = []
    for start, stop in windows:
        if start:
            pieces.append(Piece(" … " if pieces else "… ", False))
        pieces += _marked(text, matches, start, stop)
    return pieces + [Piece(" …", False)] * (windows[-1][1] < len(text))


def _marked(text: str, matches: list[tuple[int, int]], start: int, stop: int) -> list[Piece]:
    pieces = []
    for first, last in matches:
        if first >= start and last <= stop:
            pieces += [Piece(text[start:first], False), Piece(text[first:last], True)]
            start = last
    return [*pieces, Piece(text[start:stop], False)]
