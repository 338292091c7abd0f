"""Find the dictionary's terms and artists' names in pages, in the sense that is meant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import AMBIGUOUS, MOODS, TERMS, spellings
from tonewheel.sync.artists.store import bare_name
from tonewheel.sync.artists.tokens import (
    COMMA,
    PARAGRAPH,
    QUOTE,
    STOP,
    Flags,
    PhraseFinder,
    Tokens,
    Vocabulary,
    split,
)

_BEFORE_A_PLACE = "in at near across throughout around outside from to toured 's"
_DOUBTFUL_SHARES = (0.25, 0.75)
_LOWER_CASE_TERM = np.array([term.split()[-1].islower() for term in TERMS])
_NEEDS_MUSIC = np.array([term in AMBIGUOUS or term in MOODS for term in TERMS])
_TAKES_OF = np.array([term.endswith("wave") or term in ("soul", "rock") for term in TERMS])
_MUSIC = """music musical musically sound sounds sounding style styles song songs songwriting lyric
    lyrics lyrical lyricism vocal vocals vocalist voice singing singer sing sang guitar guitars
    drums drumming bass riff riffs melody melodies rhythm rhythms beats tone tones track tracks
    album albums genre genres themes arrangements production playing delivery harmonies ballads
    rock pop metal punk jazz rap hip techno dance compositions works pieces band producer"""
_NO_MUSIC_AFTER = """fans fan girls teenagers crowd crowds audience audiences culture
    bottom climbing detector detectors mate mates searching failure donor transplant party parties
    campaign asylum prisoners relationship relationships partner comedy film"""
_NO_MUSIC_BEFORE = "soap sheet scrap"
_IS_A_THING = np.array([term in ("rock", "soul", "metal") for term in TERMS])
_DEFINITE = "the his her their its my your our"
_AFTER_A_NOUN = "to in on at for from with was is that 's"
_CONTRAST = """unlike rejected rejecting rejection opposed opposition contrast
    ended ending displaced displacing supplanted supplanting dethroned killed killing demise
    decline dominance dominated backlash reaction antithesis disliked hated despised disdain mocked
    mocking eschewed eschewing avoided neither nor"""
_CLOSE_CONTRAST = "against end"
_DENIAL = "not never no"


class TermMatches(NamedTuple):
    start: Ints
    stop: Ints
    term: Ints
    describes: Flags
    """Whether the term is said of the music, and not of fans or of what the artist is unlike."""


class TermFinder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._finder = PhraseFinder([spellings(term) for term in TERMS], vocabulary)

    def find(self, tokens: Tokens) -> TermMatches:
        start, stop, term = self._finder.find(tokens)
        # Capitals mark a title or a name, as in "Rock and Roll Hall of Fame".
        opens_sentence = tokens.begin_sentence(stop - 1) & ~tokens.capital[stop]
        plain = ~(_LOWER_CASE_TERM[term] & tokens.capital[stop - 1]) | opens_sentence
        start, stop, term = start[plain], stop[plain], term[plain]
        ends_phrase = (tokens.folded[stop] <= STOP) | tokens.among(stop, _AFTER_A_NOUN)
        other_sense = (
            tokens.among(stop, _NO_MUSIC_AFTER)
            | tokens.among(start - 1, _NO_MUSIC_BEFORE)
            | (_NEEDS_MUSIC[term] & tokens.among(stop, "career"))
            | (_TAKES_OF[term] & tokens.among(stop, "of"))
            | (
                _IS_A_THING[term]
                & (stop - start == 1)
                & tokens.among(start - 1, _DEFINITE)
                & ends_phrase
            )
            | _is_contrasted(tokens, start)
        )
        doubtful = np.flatnonzero(_NEEDS_MUSIC[term])
        first, last = start[doubtful], stop[doubtful] - 1
        other_sense[doubtful] |= ~(
            tokens.near(first, _MUSIC, range(-1, -6, -1))
            | tokens.near(last, _MUSIC, range(1, 6))
            | _is_listed(tokens, first, last)
        )
        return TermMatches(start, stop, term, ~other_sense)


def _is_contrasted(tokens: Tokens, start: Ints) -> Flags:
    """Which phrases name what the artist is not.

    The weaker words count only close by, since "by the end of 1979", "more than twenty" and
    "instead, they played" oppose nothing.
    """

    def follows(words: str, reach: int) -> Flags:
        return tokens.near(start, words, range(-1, -reach - 1, -1))

    return (
        follows(_CONTRAST, 7)
        | follows(_CLOSE_CONTRAST, 3)
        | follows(_DENIAL, 2)
        | follows("than", 1)
        | (follows("than", 6) & follows("rather", 7))
        | (follows("than", 4) & follows("the", 3))
        | (follows("instead", 4) & follows("of", 3))
    )


def _is_listed(tokens: Tokens, first: Ints, last: Ints) -> Flags:
    """Which phrases are whole entries of a list, as tags are."""
    marks = (PARAGRAPH, COMMA)
    return np.isin(tokens.folded[first - 1], marks) & np.isin(tokens.folded[last + 1], marks)


class MentionFinder:
    """Finds artists' names, though many are also words, places or surnames: Yes, Boston, Bush.

    A use counts if it stands alone and outside a title. The share of a name's capitalised uses
    that pass this test tells how far to trust it.
    """

    def __init__(self, names: Sequence[str], vocabulary: Vocabulary) -> None:
        names = [bare_name(name) for name in names]
        self._finder = PhraseFinder([[name] for name in names], vocabulary)
        words = [name.split() or [""] for name in names]
        self._capital = np.array([_needs_capital(name) for name in names])
        self._short = np.array([len(name) == 1 + (name[0].lower() == "the") for name in words])
        self._uses = np.zeros(len(names))
        self._mentions = np.zeros(len(names))

    def find(self, tokens: Tokens, artist_of_page: Ints) -> tuple[Ints, Ints, Ints]:
        """Return each mention's start, stop and artist, leaving out a page's own artist."""
        start, stop, artist = self._finder.find(tokens)
        foreign = artist != artist_of_page[tokens.page[start]]
        capitalised = tokens.capital[stop - 1] | ~self._capital[artist]
        start, stop, artist = (each[foreign & capitalised] for each in (start, stop, artist))
        quoted = (tokens.folded[start - 1] == QUOTE) & (tokens.folded[stop] == QUOTE)
        counts = ~quoted & (~self._short[artist] | _stand_alone(tokens, start, stop))
        np.add.at(self._uses, artist, 1)
        np.add.at(self._mentions, artist[counts], 1)
        return start[counts], stop[counts], artist[counts]

    def trust(self) -> Floats:
        """How surely each name means its artist, from 0 to 1, by all the pages read so far."""
        share = (self._mentions + 1) / (self._uses + 1)
        return np.interp(share, _DOUBTFUL_SHARES, (0, 1)).astype(np.float32) ** 2


def _needs_capital(name: str) -> bool:
    """Whether prose capitalises the last word. A tag may say 'heart', but deadmau5 means it."""
    words = (word.decode() for word in split(f"{name.rstrip('.!?')} ")[-1:])
    return any((word.title() if word.isalpha() else word)[0].isupper() for word in words)


def _stand_alone(tokens: Tokens, start: Ints, stop: Ints) -> Flags:
    continues_a_name = tokens.capital[start - 1] & ~tokens.begin_sentence(start - 1)
    unclear = tokens.begin_sentence(start) | tokens.among(start - 1, _BEFORE_A_PLACE)
    in_title = tokens.folded[start - 1] == QUOTE
    one_word = stop - start == 1
    return np.asarray(~(continues_a_name | tokens.capital[stop] | in_title | (one_word & unclear)))
