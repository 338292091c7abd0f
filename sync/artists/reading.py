"""One pass over all pages, which counts the words, terms and mentions of artists in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tonewheel.device.progress import Progress
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import EVERYDAY, TERMS, spellings
from tonewheel.sync.artists.members import find_members, merge_members
from tonewheel.sync.artists.store import Member, PageStore, Subject, bare_name
from tonewheel.sync.artists.tokens import (
    POSSESSIVE,
    QUOTE,
    Flags,
    PhraseFinder,
    Tokens,
    Vocabulary,
    split,
)

Matrix = sparse.csr_array

_BEFORE_A_PLACE = "in at near across throughout around outside from to toured 's"
_DOUBTFUL_SHARES = (0.25, 0.75)
_BATCH_CHARACTERS = 4_000_000
_MAX_WORDS = 1 << 30
_NAME_SLOTS = 1 << 23
_YEARS = range(1600, 2100)
_OPENING_TOKENS = 60
_OPENING_WEIGHT = 3
_LOWER_CASE_TERM = np.array([term.split()[-1].islower() for term in TERMS])


@dataclass(frozen=True)
class Counts:
    """What the pages hold. Every matrix has one row for each artist."""

    words: Matrix
    """Occurrences, or under `by_page` the number of pages with the word."""
    terms: Matrix
    """Occurrences of the dictionary's terms. Those in a page's opening lines count more."""
    term_pages: Matrix
    mentions: Matrix
    """How often each other artist is named."""
    mention_pages: Matrix
    trust: Floats
    """From 0 to 1: how surely each artist's name means the artist."""
    names: Matrix
    """Occurrences of any proper name of several words, by its hash: people, labels, places."""
    years: Matrix
    pages: Ints
    members: list[tuple[Member, ...]]


def read_pages(
    store: PageStore, subjects: Sequence[Subject], *, by_page: bool, progress: Progress
) -> Counts:
    vocabulary = Vocabulary()
    term_finder = PhraseFinder([spellings(term) for term in TERMS], vocabulary)
    mention_finder = _MentionFinder([subject.name for subject in subjects], vocabulary)
    parts: list[dict[str, Matrix]] = []
    members: list[tuple[Member, ...]] = []
    for texts, owners in _batches(store, subjects):
        progress("Reading pages", len(members), len(subjects))
        tokens = Tokens.of(texts, vocabulary)
        is_word = tokens.folded > POSSESSIVE
        words = _tally(tokens, tokens.page[is_word], tokens.folded[is_word], _MAX_WORDS)
        terms = _count_terms(tokens, term_finder)
        mentions = _tally(tokens, *mention_finder.find(tokens, owners), len(subjects))
        by_pages = {
            "words": words.sign() if by_page else words,
            "terms": terms,
            "term_pages": terms.sign(),
            "mentions": mentions,
            "mention_pages": mentions.sign(),
            "names": _count_names(tokens),
            "years": _count_years(tokens),
        }
        parts.append({name: _by_artist(part, owners) for name, part in by_pages.items()})
        for artist in np.unique(owners):
            subject = subjects[artist]
            found = find_members(tokens, np.flatnonzero(owners == artist), subject.name)
            members.append(merge_members(subject.facts.members, found))
    whole = {name: Matrix(sparse.vstack([p.pop(name) for p in parts])) for name in list(parts[0])}
    whole["words"] = Matrix(whole["words"][:, : int(whole["words"].indices.max(initial=0)) + 1])
    pages = np.array([len(subject.pages) for subject in subjects])
    return Counts(**whole, trust=mention_finder.trust(), pages=pages, members=members)


class _MentionFinder:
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

    def find(self, tokens: Tokens, artist_of_page: Ints) -> tuple[Ints, Ints]:
        """Return the page and the artist of each mention, leaving out a page's own artist."""
        start, stop, artist = self._finder.find(tokens)
        foreign = artist != artist_of_page[tokens.page[start]]
        capitalised = tokens.capital[stop - 1] | ~self._capital[artist]
        start, stop, artist = (each[foreign & capitalised] for each in (start, stop, artist))
        quoted = (tokens.folded[start - 1] == QUOTE) & (tokens.folded[stop] == QUOTE)
        counts = ~quoted & (~self._short[artist] | _stand_alone(tokens, start, stop))
        np.add.at(self._uses, artist, 1)
        np.add.at(self._mentions, artist[counts], 1)
        return tokens.page[start[counts]], artist[counts]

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


def _batches(store: PageStore, subjects: Sequence[Subject]) -> Iterator[tuple[list[str], Ints]]:
    """Yield texts with the artist of each. An artist's tags are read as one more page."""
    texts: list[str] = []
    owners: list[int] = []
    size = 0
    for artist, subject in enumerate(subjects):
        own = [page.text for _, page in store.pages_by_id(subject.pages)]
        own.append(", ".join(_as_in_prose(tag) for tag in subject.facts.tags))
        texts += own
        owners += [artist] * len(own)
        size += sum(map(len, own))
        if size > _BATCH_CHARACTERS or artist == len(subjects) - 1:
            yield texts, np.array(owners)
            texts, owners, size = [], [], 0


def _as_in_prose(tag: str) -> str:
    tag = tag.lower()
    return f"{tag} music" if tag in EVERYDAY else tag


def _tally(tokens: Tokens, page: Ints, column: Ints, width: int, weight: ArrayLike = 1) -> Matrix:
    weights = np.broadcast_to(np.asarray(weight, np.float32), page.shape)
    places = (page.astype(np.int32), column.astype(np.int32))
    return Matrix((weights, places), shape=(len(tokens.starts) - 1, width))


def _by_artist(by_page: Matrix, owners: Ints) -> Matrix:
    """Sum the rows of each artist's pages."""
    first_pages = np.searchsorted(owners, np.arange(owners[0], owners[-1] + 2))
    summed = Matrix(
        (by_page.data.copy(), by_page.indices.copy(), by_page.indptr[first_pages]),
        shape=(len(first_pages) - 1, by_page.shape[1]),
    )
    summed.sum_duplicates()
    return summed


def _count_terms(tokens: Tokens, finder: PhraseFinder) -> Matrix:
    start, stop, term = finder.find(tokens)
    # Capitals mark a title or a name, as in "Rock and Roll Hall of Fame".
    opens_sentence = tokens.begin_sentence(stop - 1) & ~tokens.capital[stop]
    plain = ~(_LOWER_CASE_TERM[term] & tokens.capital[stop - 1]) | opens_sentence
    start, term = start[plain], term[plain]
    page = tokens.page[start]
    weight = np.where(start - tokens.starts[page] < _OPENING_TOKENS, _OPENING_WEIGHT, 1)
    return _tally(tokens, page, term, len(TERMS), weight)


def _count_names(tokens: Tokens) -> Matrix:
    """Count every pair of capitalised words in a row, which also covers the longer names."""
    first = np.flatnonzero(tokens.capital[:-1] & tokens.capital[1:])
    slot = (tokens.folded[first] * 2_654_435_761 + tokens.folded[first + 1]) % (_NAME_SLOTS - 15)
    return _tally(tokens, tokens.page[first], slot, _NAME_SLOTS)


def _year(word: str) -> int:
    return int(word) if len(word) == 4 and word.isdecimal() and int(word) in _YEARS else 0


def _count_years(tokens: Tokens) -> Matrix:
    years = tokens.vocabulary.column(_year)[tokens.written]
    at = np.flatnonzero(years)
    return _tally(tokens, tokens.page[at], years[at] - _YEARS.start, len(_YEARS))
