"""Compute the knowledge: terms, genres, co-occurrence (Schedl 3.3) and topics (Pohle 5)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from tonewheel.device.progress import Progress
from tonewheel.device.similarity.artists import ArtistSettings, ArtistShare, pack_texts, save_share
from tonewheel.device.similarity.model import unit
from tonewheel.device.storage.arrays import Arrays, Ints
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import GENRES, INSTRUMENTS, STYLES, TERMS
from tonewheel.sync.artists.knowledge import save_knowledge
from tonewheel.sync.artists.reading import Counts, Matrix, read_pages
from tonewheel.sync.artists.similarity import ltc, measure_similarity, scaled
from tonewheel.sync.artists.store import PageStore, Subject

_NEIGHBOURS = 10
_KIND_WEIGHTS = np.array([1 if t in STYLES else 0.5 if t in INSTRUMENTS else 0.65 for t in TERMS])
_KIND_WEIGHTS[[TERMS.index(styles[0]) for styles in GENRES.values()]] = 0.8  # the broadest
_GENRE_OF_TERM = np.array([[term in styles for styles in GENRES.values()] for term in TERMS])
_OWN_STYLES = 4
_TOPICS = 16
_LABEL_TERMS = 3
_LISTED_TERMS = 10
_TOPIC_TERM_WEIGHTS = np.array([1 if term in STYLES else 0.5 for term in TERMS])


@dataclass(frozen=True)
class _TopicModel:
    weights: Floats
    """For each artist, the topics' shares."""
    terms: list[list[str]]
    labels: list[str]
    merges: list[tuple[int, int, float]]
    """Pairs of branches and their distance. Merge i becomes branch i + the number of topics."""


def build_knowledge(
    store: PageStore,
    subjects: Sequence[Subject],
    settings: ArtistSettings,
    revision: int,
    progress: Progress,
) -> None:
    """Compute and save the knowledge file and the player's share of it."""
    counts = read_pages(store, subjects, by_page=settings.weighting == "pages", progress=progress)
    progress("Comparing artists", 0, 0)
    vectors, neighbours, scores = measure_similarity(subjects, counts, settings)
    progress("Describing artists", 0, 0)
    around = _neighbour_means(neighbours)
    genres = _assign_genres(counts, around)
    terms = _term_scores(counts, around)
    topics = _find_topics(counts.descriptions, vectors)
    # Formula 3.1: the share of a row's pages that name the column's artist.
    shares = scaled(counts.mention_pages, rows=1 / np.maximum(counts.pages, 1))
    trusted = scaled(shares, columns=counts.trust)
    arrays: Arrays = {
        "genres": genres.astype(np.int8),
        "prototypicality": _prototypicality(shares, counts.trust, genres),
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
    share = ArtistShare.of(texts, vectors, neighbours, scores, revision)
    facts = {
        "terms": TERMS,
        "genres": list(GENRES),
        "topics": list(zip(topics.labels, topics.terms, strict=True)),
        "merges": topics.merges,
    }
    save_knowledge(store.home, share, arrays, facts)
    save_share(store.home, share)


def _prototypicality(shares: Matrix, trust: Floats, genres: Ints) -> Floats:
    """Rank artists within their genre by formula 3.5, scaled so that the first has 1.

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


def _neighbour_means(neighbours: Ints) -> Matrix:
    """Build the matrix that gives each artist the mean of its nearest neighbours."""
    count = min(_NEIGHBOURS, len(neighbours) // 20)
    rows, places = np.nonzero(neighbours[:, :count] >= 0)
    weights = np.full(len(rows), 1 / max(count, 1), np.float32)
    return Matrix((weights, (rows, neighbours[rows, places])), shape=(len(neighbours),) * 2)


def _term_scores(counts: Counts, around: Matrix) -> Matrix:
    """Score how well each term describes each artist, from 0 to 1.

    Listeners in Schedl's study preferred document and term frequency to TF-IDF, so rarity has
    only a small weight. A term that similar artists lack is more likely to be an accident.
    """
    held = counts.descriptions.sign()
    rarity = np.log(1 + held.shape[0] / (1 + held.sum(axis=0))) ** 0.5
    frequency = counts.descriptions.log1p().multiply(counts.description_pages.sqrt())
    support = 0.5 * held + held.multiply(around @ held)
    scores = scaled(Matrix(frequency.multiply(support)), columns=rarity * _KIND_WEIGHTS)
    return scaled(scores, rows=1 / scores.max(axis=1).toarray().clip(1e-9))


def _assign_genres(counts: Counts, around: Matrix) -> Ints:
    """Give each artist the genre whose styles occur most with it and its neighbours, or -1."""
    together = counts.descriptions @ _GENRE_OF_TERM.astype(np.float32)
    shares: Floats = together / (together.sum(axis=1, keepdims=True) + 1)
    # Neighbours only decide among the genres that the artist's own pages name.
    votes = (shares + around @ shares) * (together > 0)
    return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)


def _ranked(name: str, matrix: Matrix) -> Arrays:
    """Pack each row's columns and scores as named arrays, highest score first."""
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order = np.lexsort((matrix.indices, -matrix.data, rows))
    return {
        name: matrix.indices[order].astype(np.int32),
        f"{name}.scores": matrix.data[order].astype(np.float32),
        f"{name}.bounds": matrix.indptr.astype(np.int64),
    }


def _region_words(row: int, topics: _TopicModel, arrays: Arrays) -> list[str]:
    """List the leading term of the artist's topic (Pohle 7.2.3.2), then its own best styles."""
    weights = topics.weights[row]
    topic = topics.terms[weights.argmax()][:1] if weights.any() else []
    own = arrays["terms"][slice(*arrays["terms.bounds"][row : row + 2])]
    styles = [TERMS[term] for term in own[own < len(STYLES)][:_OWN_STYLES]]
    return list(dict.fromkeys(topic + styles))


def _find_topics(terms: Matrix, vectors: Floats) -> _TopicModel:
    """Factorise the term counts into 16 topics, or fewer if artists or terms are too few."""
    profiles = ltc(terms)
    described = np.count_nonzero(np.diff(profiles.indptr))
    count = min(_TOPICS, described, len(np.unique(profiles.indices)))
    if not count:
        return _TopicModel(np.zeros((len(vectors), 0), np.float32), [], [], [])
    model = NMF(count, init="nndsvda", tol=1e-3, random_state=0)
    # An exact fit, as to pages that are all alike, reports the root of an error just below zero.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        np.errstate(invalid="ignore"),
    ):
        weights = model.fit_transform(scaled(profiles, columns=_TOPIC_TERM_WEIGHTS))
    weights *= np.linalg.norm(model.components_, axis=1)
    sizes = weights.sum(axis=0)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes > 1e-3)]
    weights = weights[:, order] / weights.sum(axis=1, keepdims=True).clip(1e-9)
    listed = [_strongest(basis) for basis in model.components_[order]]
    labels = list(map(_label, listed))
    return _TopicModel(weights, listed, labels, _merges(unit(weights.T @ vectors)))


def _strongest(basis: Floats) -> list[str]:
    return [TERMS[term] for term in np.argsort(-basis)[:_LISTED_TERMS] if basis[term] > 0]


def _label(terms: list[str]) -> str:
    """Join the first terms, except one that is part of an earlier one or only adds "rock"."""
    fresh = [
        term
        for place, term in enumerate(terms)
        if not any(f" {term.removesuffix(' rock')} " in f" {other} " for other in terms[:place])
    ]
    return ", ".join(fresh[:_LABEL_TERMS])


def _merges(centres: Floats) -> list[tuple[int, int, float]]:
    """Cluster the topics by where their artists lie, since by design they share few terms."""
    if len(centres) < 2:
        return []
    tree = linkage(centres, "average", optimal_ordering=True)
    return [(int(left), int(right), float(height)) for left, right, height, _ in tree]
