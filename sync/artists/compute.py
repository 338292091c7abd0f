"""From stored pages to the knowledge file, with terms, genres and co-occurrence (Schedl 3.3)."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from tonewheel.device.progress import Progress
from tonewheel.device.similarity.artists import ArtistSettings, ArtistShare, pack_texts
from tonewheel.device.storage.arrays import Arrays, Ints
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import GENRES, INSTRUMENTS, STYLES, TERMS
from tonewheel.sync.artists.profiles import Factors, Matrix, find_topics, scaled
from tonewheel.sync.artists.reading import Counts, read_pages
from tonewheel.sync.artists.similarity import measure_similarity
from tonewheel.sync.artists.store import PageStore, Subject

_NEIGHBOURS = 10
_KIND_WEIGHTS = np.array([1 if t in STYLES else 0.5 if t in INSTRUMENTS else 0.65 for t in TERMS])
_GENRE_OF_TERM = np.array([[term in styles for styles in GENRES.values()] for term in TERMS])

_OWN_STYLES = 4


def conditional(counts: Counts) -> Matrix:
    """Formula 3.1: the share of a row's pages that name the column's artist."""
    return scaled(counts.mention_pages, rows=1 / np.maximum(counts.pages, 1))


def prototypicality(shares: Matrix, trust: Floats, genres: Ints) -> Floats:
    """Formula 3.5, scaled so that the first of each genre has 1.

    A backlink counts as much as the name is trusted.
    """
    total = len(genres)
    trusted = scaled(shares, columns=trust)
    surplus = Matrix(trusted - trusted.T).tocoo()
    naming, named = (side[surplus.data > 0] for side in surplus.coords)
    overall = np.bincount(named, minlength=total) * trust
    within = np.bincount(named[genres[naming] == genres[named]], minlength=total) * trust
    peers = np.bincount(genres + 1)[genres + 1] - 1
    ratio = within / (peers - within + 1)
    # Formula 3.6, over its possible range. Over the observed one, the Beatles would get 0.
    popularity = np.log((total - overall) / (overall + 1)) / np.log(total + 1)
    ranking = ratio * ((1 + popularity) / 2) ** 2
    best = np.full(genres.max() + 2, 1e-12)
    np.maximum.at(best, genres + 1, ranking)
    return np.where(genres >= 0, ranking / best[genres + 1], 0).astype(np.float32)


def neighbourhoods(neighbours: Ints) -> Matrix:
    """Multiplying by it gives each artist the mean of its nearest neighbours."""
    count = min(_NEIGHBOURS, len(neighbours) // 20)
    rows, places = np.nonzero(neighbours[:, :count] >= 0)
    weights = np.full(len(rows), 1 / max(count, 1), np.float32)
    return Matrix((weights, (rows, neighbours[rows, places])), shape=(len(neighbours),) * 2)


def term_scores(counts: Counts, around: Matrix) -> Matrix:
    """How well each term describes each artist, from 0 to 1.

    Listeners in Schedl's study preferred document and term frequency to TF-IDF, so rarity has
    only a small say. A term that similar artists lack is more likely to be an accident.
    """
    held = counts.terms.sign()
    rarity = np.log(1 + held.shape[0] / (1 + held.sum(axis=0))) ** 0.5
    frequency = counts.terms.log1p().multiply(counts.term_pages.sqrt())
    support = 0.5 * held + held.multiply(around @ held)
    scores = scaled(Matrix(frequency.multiply(support)), columns=rarity * _KIND_WEIGHTS)
    return scaled(scores, rows=1 / scores.max(axis=1).toarray().clip(1e-9))


def assign_genres(counts: Counts, around: Matrix) -> Ints:
    """The genre whose styles occur most with the artist and its neighbours, or -1."""
    together = counts.terms @ _GENRE_OF_TERM.astype(np.float32)
    shares: Floats = together / (together.sum(axis=1, keepdims=True) + 1)
    votes = shares + around @ shares
    return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)


def compute(
    store: PageStore,
    subjects: Sequence[Subject],
    settings: ArtistSettings,
    revision: int,
    progress: Progress,
) -> tuple[ArtistShare, Arrays, dict[str, Any]]:
    """The player's share, and the further arrays and facts that `Knowledge` reads."""
    counts = read_pages(store, subjects, by_page=settings.weighting == "pages", progress=progress)
    progress("Comparing artists", 0, 0)
    similarity = measure_similarity(subjects, counts, settings)
    progress("Describing artists", 0, 0)
    around = neighbourhoods(similarity.neighbours)
    genres = assign_genres(counts, around)
    terms = term_scores(counts, around)
    topics = find_topics(counts.terms, similarity.vectors)
    shares = conditional(counts)
    trusted = scaled(shares, columns=counts.trust)
    arrays: Arrays = {
        "genres": genres.astype(np.int8),
        "prototypicality": prototypicality(shares, counts.trust, genres),
        "topics": topics.weights.astype(np.float32),
        "pages": np.array([page for subject in subjects for page in subject.pages], np.int64),
        "pages.bounds": np.cumsum([0, *counts.pages]),
        **_ranked("terms", terms),
        **_ranked("term_artists", Matrix(terms.T)),
        **_ranked("cooccurring", Matrix((trusted + trusted.T) / 2)),
        **pack_texts("members", (msgspec.json.encode(m).decode() for m in counts.members)),
    }
    texts = (
        (subject.name, subject.key, _region_words(row, topics, arrays))
        for row, subject in enumerate(subjects)
    )
    share = ArtistShare.of(
        texts, similarity.vectors, similarity.neighbours, similarity.scores, revision
    )
    facts = {
        "terms": TERMS,
        "genres": list(GENRES),
        "topics": list(zip(topics.labels, topics.terms, strict=True)),
        "merges": topics.merges,
    }
    return share, arrays, facts


def _ranked(name: str, matrix: Matrix) -> Arrays:
    """Each row's columns, highest score first."""
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order = np.lexsort((matrix.indices, -matrix.data, rows))
    return {
        name: matrix.indices[order].astype(np.int32),
        f"{name}.scores": matrix.data[order].astype(np.float32),
        f"{name}.bounds": matrix.indptr.astype(np.int64),
    }


def _region_words(row: int, topics: Factors, arrays: Arrays) -> list[str]:
    """The leading term of the artist's topic (Pohle 7.2.3.2), then its own best styles."""
    weights = topics.weights[row]
    topic = topics.terms[weights.argmax()][:1] if weights.any() else []
    own = arrays["terms"][slice(*arrays["terms.bounds"][row : row + 2])]
    styles = [TERMS[term] for term in own[own < len(STYLES)][:_OWN_STYLES]]
    return list(dict.fromkeys(topic + styles))
