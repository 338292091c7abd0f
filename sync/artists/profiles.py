"""TF-IDF profiles (Pohle 3.3, Schedl 3.3.3), and topics by matrix factorisation (Pohle 5)."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from tonewheel.device.similarity.model import unit
from tonewheel.native.kernels import Floats
from tonewheel.sync.artists.dictionary import STYLES, TERMS

Matrix = sparse.csr_array

_FEW_ARTISTS = 20

TOPICS = 16
_LABEL_TERMS = 3
_LISTED_TERMS = 10
_PREFERENCE = np.array([1 if term in STYLES else 0.5 for term in TERMS])


def ltc(counts: Matrix) -> Matrix:
    """1 + log2 of the count, times the log of the inverse share of artists with the term."""
    artists = np.bincount(counts.indices, minlength=counts.shape[1])
    # One more artist than there are, or else two artists could never share a weighted term.
    return _weighted(counts, np.log((counts.shape[0] + 1) / np.maximum(artists, 1)))


def by_noise(page_counts: Matrix) -> Matrix:
    """Pohle's best variant, numPagesAbs.tf_c3.idf_h: an evenly spread term weighs little."""
    width = page_counts.shape[1]
    totals = np.bincount(page_counts.indices, page_counts.data, width)
    shares = page_counts.data / totals[page_counts.indices]
    noise = np.bincount(page_counts.indices, -shares * np.log2(shares), width)
    return _weighted(page_counts, np.log2(page_counts.shape[0] + 1) - noise)


def telling_columns(counts: Matrix, most_share: float) -> Matrix:
    """Without what too few artists have to link them, and what too many have to tell them apart."""
    total = counts.shape[0]
    artists = np.bincount(counts.indices, minlength=counts.shape[1])
    least, most = max(2, total // 1500), max(_FEW_ARTISTS, most_share * total)
    return Matrix(counts[:, np.flatnonzero((artists >= least) & (artists <= most))])


def unit_length(matrix: Matrix) -> Matrix:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return scaled(matrix, rows=1 / np.maximum(lengths, 1e-12))


def scaled(
    matrix: Matrix,
    rows: NDArray[np.floating] | None = None,
    columns: NDArray[np.floating] | None = None,
) -> Matrix:
    data = matrix.data.astype(np.float32)
    if rows is not None:
        data *= np.repeat(rows.astype(np.float32), np.diff(matrix.indptr))
    if columns is not None:
        data *= columns.astype(np.float32)[matrix.indices]
    return Matrix((data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def _weighted(counts: Matrix, term_weights: NDArray[np.floating]) -> Matrix:
    logs = Matrix((1 + np.log2(counts.data), counts.indices, counts.indptr), shape=counts.shape)
    return unit_length(scaled(logs, columns=term_weights))


@dataclass(frozen=True)
class Factors:
    weights: Floats
    """For each artist, the topics' shares."""
    terms: list[list[str]]
    labels: list[str]
    merges: list[tuple[int, int, float]]
    """Pairs of branches and their distance. Merge i becomes branch i + the number of topics."""


def find_topics(terms: Matrix, vectors: Floats) -> Factors:
    """There are fewer than 16 where there are too few artists or terms."""
    profiles = ltc(terms)
    described = np.count_nonzero(np.diff(profiles.indptr))
    count = min(TOPICS, described, len(np.unique(profiles.indices)))
    if not count:
        return Factors(np.zeros((len(vectors), 0), np.float32), [], [], [])
    model = NMF(count, init="nndsvda", tol=1e-3, random_state=0)
    # An exact fit, as to pages that are all alike, reports the root of an error just below zero.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        np.errstate(invalid="ignore"),
    ):
        weights = model.fit_transform(scaled(profiles, columns=_PREFERENCE))
    weights *= np.linalg.norm(model.components_, axis=1)
    sizes = weights.sum(axis=0)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes > 1e-3)]
    weights = weights[:, order] / weights.sum(axis=1, keepdims=True).clip(1e-9)
    listed = [_strongest(basis) for basis in model.components_[order]]
    labels = list(map(_label, listed))
    return Factors(weights, listed, labels, _merges(unit(weights.T @ vectors)))


def _strongest(basis: Floats) -> list[str]:
    return [TERMS[term] for term in np.argsort(-basis)[:_LISTED_TERMS] if basis[term] > 0]


def _label(terms: list[str]) -> str:
    """No term that is part of an earlier one, or that only adds "rock" to it."""
    fresh = [
        term
        for place, term in enumerate(terms)
        if not any(f" {term.removesuffix(' rock')} " in f" {other} " for other in terms[:place])
    ]
    return ", ".join(fresh[:_LABEL_TERMS])


def _merges(centres: Floats) -> list[tuple[int, int, float]]:
    """Topics share few terms by design, so they are compared by where their artists lie."""
    if len(centres) < 2:
        return []
    tree = linkage(centres, "average", optimal_ordering=True)
    return [(int(left), int(right), float(height)) for left, right, height, _ in tree]
