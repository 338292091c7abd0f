"""One pass over all pages, which counts the words, terms and mentions of artists in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tonewheel.device.progress import Progress
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import EVERYDAY, TERMS
from tonewheel.sync.artists.matches import MentionFinder, TermFinder
from tonewheel.sync.artists.members import find_members, merge_members
from tonewheel.sync.artists.store import Member, PageStore, Subject
from tonewheel.sync.artists.tokens import POSSESSIVE, Tokens, Vocabulary

Matrix = sparse.csr_array

_BATCH_CHARACTERS = 4_000_000
_MAX_WORDS = 1 << 30
_NAME_SLOTS = 1 << 23
_YEARS = range(1600, 2100)
_OPENING_TOKENS = 60
_OPENING_WEIGHT = 3


@dataclass(frozen=True)
class Counts:
    """What the pages hold. Every matrix has one row for each artist."""

    words: list[Matrix]
    """Occurrences, or under `by_page` the number of pages with the word. This is most of the
    memory, so it stays in blocks of rows, which `measure_similarity` uses up one by one."""
    terms: Matrix
    """Occurrences of the dictionary's terms. Those in a page's opening lines count more."""
    term_pages: Matrix
    descriptions: Matrix
    """The same, for only those uses of a term that describe the music."""
    description_pages: Matrix
    mentions: Matrix
    """How often each other artist is named."""
    mention_pages: Matrix
    trust: Floats
    """From 0 to 1: how surely each artist's name means the artist."""
    names: list[Matrix]
    """Occurrences of any proper name of several words, by its hash: people, labels, places."""
    years: Matrix
    pages: Ints
    members: list[tuple[Member, ...]]


def read_pages(
    store: PageStore, subjects: Sequence[Subject], *, by_page: bool, progress: Progress
) -> Counts:
    vocabulary = Vocabulary()
    term_finder = TermFinder(vocabulary)
    mention_finder = MentionFinder([subject.name for subject in subjects], vocabulary)
    parts: list[dict[str, Matrix]] = []
    members: list[tuple[Member, ...]] = []
    for texts, owners in _batches(store, subjects):
        progress("Reading pages", len(members), len(subjects))
        tokens = Tokens.of(texts, vocabulary)
        is_word = tokens.folded > POSSESSIVE
        words = _tally(tokens, tokens.page[is_word], tokens.folded[is_word], _MAX_WORDS)
        start, _, term, describes = term_finder.find(tokens)
        terms = _count_terms(tokens, start, term)
        descriptions = _count_terms(tokens, start[describes], term[describes])
        start, _, named = mention_finder.find(tokens, owners)
        mentions = _tally(tokens, tokens.page[start], named, len(subjects))
        by_pages = {
            "words": words.sign() if by_page else words,
            "terms": terms,
            "term_pages": terms.sign(),
            "descriptions": descriptions,
            "description_pages": descriptions.sign(),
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
    word_blocks, name_blocks = ([part.pop(name) for part in parts] for name in ("words", "names"))
    whole = {name: Matrix(sparse.vstack([p.pop(name) for p in parts])) for name in list(parts[0])}
    return Counts(
        **whole,
        words=word_blocks,
        names=name_blocks,
        trust=mention_finder.trust(),
        pages=np.array([len(subject.pages) for subject in subjects]),
        members=members,
    )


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


def _count_terms(tokens: Tokens, start: Ints, term: Ints) -> Matrix:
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
