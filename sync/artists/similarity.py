"""Artist similarity, from TF-IDF profiles (Pohle 3.3, Schedl 3.3.3), years and ties."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from tonewheel.device.library.names import artist_key
from tonewheel.device.similarity.artists import ArtistSettings
from tonewheel.device.similarity.model import unit
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats, floats
from tonewheel.sync.artists.neighbours import nearest
from tonewheel.sync.artists.people import person_key
from tonewheel.sync.artists.reading import Counts, Matrix
from tonewheel.sync.artists.store import Subject

_NEIGHBOURS = 50
_DIMENSIONS = 96
_EMPHASIS = 1.5
_WEIGHTS = {"words": 1, "terms": 0.35, "names": 0.7, "links": 0.5, "era": 0.35}
_ERA_YEARS = 3
_MEMBER_LINK = 3
_MAX_BANDS = 30
"""A name in more bands than this is several people's, or nobody's."""
_LISTENER_LINK = 4
_SMOOTHING_NEIGHBOURS = 12
_FEWEST_WORDS = 8
"""A page with fewer different words, and no term or tie, says nothing about an artist."""
_FEW_ARTISTS = 20


def measure_similarity(
    subjects: Sequence[Subject], counts: Counts, settings: ArtistSettings
) -> tuple[Floats, Ints, Floats]:
    """Return the vectors, the neighbours (best first, padded with -1) and their scores."""
    links = _links(subjects, counts)
    vectors = _embed(_features(counts, links, settings))
    if near := min(_SMOOTHING_NEIGHBOURS, len(vectors) // 40):
        # A short or odd page says less about an artist than the pages around it do.
        rows, _ = nearest(vectors, links, near)
        around = sum(vectors[column] * (column >= 0)[:, None] for column in rows.T) / near
        vectors = unit(vectors + around)
    return vectors, *nearest(vectors, links, min(_NEIGHBOURS, len(vectors) - 1))


def _features(counts: Counts, links: Matrix, settings: ArtistSettings) -> Matrix:
    """Join the views of each artist, a block of rows at a time. It empties the counts' blocks."""
    by_page = settings.weighting == "pages"
    terms = by_noise(counts.term_pages) if by_page else ltc(counts.terms)
    is_linked = links.sum(axis=1) > 0
    whole = {
        "terms": terms,
        "links": _unit_length(links + Matrix(sparse.diags_array(0.2 * is_linked))),
        "era": _unit_length(_eras(counts.years)),
    }
    wordy = np.concatenate([np.diff(block.indptr) for block in counts.words]) >= _FEWEST_WORDS
    is_described = wordy | is_linked | (np.diff(terms.indptr) > 0)
    blocks, start = [], 0
    for words, names in zip(
        _profiles(counts.words, 0.5, by_page), _profiles(counts.names, 0.2, False), strict=True
    ):
        rows = slice(start, start := start + words.shape[0])
        views = {name: Matrix(view[rows]) for name, view in whole.items()}
        views |= {"words": views["terms"] if settings.dictionary else words, "names": names}
        joined = Matrix(sparse.hstack([views[name] * _WEIGHTS[name] for name in _WEIGHTS]))
        block = scaled(joined, rows=is_described[rows].astype(np.float32))
        block.indices, block.indptr = block.indices.astype(np.int32), block.indptr.astype(np.int32)
        blocks.append(block)
    return Matrix(sparse.vstack(blocks))


def _profiles(blocks: list[Matrix], max_share: float, by_page: bool) -> Iterator[Matrix]:
    """Take out each block of counts, and yield it weighted.

    Columns that are too rare to link artists, or too common to tell them apart, are dropped.
    """
    total = sum(block.shape[0] for block in blocks)
    artists = np.zeros(max(block.indices.max(initial=0) for block in blocks) + 1, np.int32)
    for block in blocks:
        np.add.at(artists, block.indices, np.int32(1))
    least, most = max(2, total // 1500), max(_FEW_ARTISTS, max_share * total)
    is_kept = (artists >= least) & (artists <= most)
    columns, width = np.cumsum(is_kept, dtype=np.int32) - 1, np.count_nonzero(is_kept)
    for place, block in enumerate(blocks):
        kept = is_kept[block.indices]
        bounds = np.append(0, kept.cumsum())[block.indptr].astype(np.int32)
        parts = block.data[kept], columns[block.indices[kept]], bounds
        blocks[place] = Matrix(parts, shape=(block.shape[0], int(width)))
    weights = _clarity(blocks) if by_page else _rarity(artists[is_kept], total)
    while blocks:
        yield _weighted(blocks.pop(0), weights)


def _eras(years: Matrix) -> Matrix:
    """Blur the years, so that those near each other count as alike."""
    span = np.arange(years.shape[1])
    apart = (span[:, None] - span[::_ERA_YEARS]) / _ERA_YEARS
    blur = Matrix(np.where(abs(apart) < 3, np.exp(-(apart**2) / 2), 0).astype(np.float32))
    return Matrix(years.sqrt() @ blur)


def _links(subjects: Sequence[Subject], counts: Counts) -> Matrix:
    """Build symmetric ties between artists, each weaker the more ties its ends have."""
    mentions = scaled(counts.mentions.log1p() / np.log(2), columns=counts.trust)
    people = _incidence(
        {person_key(person) for person in (subject.name, *(member.name for member in members))}
        for subject, members in zip(subjects, counts.members, strict=True)
    )
    people = Matrix(people[:, np.flatnonzero(people.sum(axis=0) <= _MAX_BANDS)])
    sharing = Matrix(sparse.triu(people @ people.T, k=1)).sign()
    ties = Matrix(mentions + _MEMBER_LINK * sharing + _LISTENER_LINK * _played_together(subjects))
    ties = Matrix(ties + ties.T)
    damping = 1 / np.sqrt(ties.sum(axis=1) + 3)
    return scaled(ties, rows=damping, columns=damping)


def _incidence(groups: Iterable[set[str]]) -> Matrix:
    numbers: dict[str, int] = {}
    columns = [[numbers.setdefault(one, len(numbers)) for one in sorted(each)] for each in groups]
    bounds = np.cumsum([0, *map(len, columns)])
    return Matrix((np.ones(bounds[-1], np.float32), np.concatenate(columns), bounds))


def _played_together(subjects: Sequence[Subject]) -> Matrix:
    rows = {subject.key: row for row, subject in reversed(list(enumerate(subjects)))}
    together: Any = sparse.dok_array((len(subjects), len(subjects)), dtype=np.float32)
    for row, subject in enumerate(subjects):
        for rank, name in enumerate(subject.facts.similar):
            if (other := rows.get(artist_key(name), row)) != row:
                together[row, other] = 10 / (10 + rank)
    return Matrix(together)


def _embed(features: Matrix) -> Floats:
    """Reduce the features by latent semantic analysis. An artist with none gets a zero vector."""
    known = np.asarray(features.sum(axis=1) > 0)
    vectors = np.zeros((len(known), _DIMENSIONS), np.float32)
    if known.any():
        size = min(_DIMENSIONS, known.sum(), features.shape[1])
        axes, strengths, _ = randomized_svd(features, size, n_iter=3, random_state=0)
        points = unit(axes[known] * strengths**_EMPHASIS)
        # Remove what all have in common. The mean of a few is unreliable, so it is shrunk.
        vectors[known, :size] = unit(floats(points - points.sum(axis=0) / (len(points) + 5)))
    return vectors


def ltc(counts: Matrix) -> Matrix:
    """Weight by 1 + log2 of the count, times the log inverse share of artists with the term."""
    artists = np.bincount(counts.indices, minlength=counts.shape[1])
    return _weighted(counts, _rarity(artists, counts.shape[0]))


def _rarity(artists: NDArray[np.integer], total: int) -> NDArray[np.floating]:
    # One more artist than there are, or else two artists could never share a weighted term.
    return np.asarray(np.log((total + 1) / np.maximum(artists, 1)))


def by_noise(page_counts: Matrix) -> Matrix:
    """Weight by Pohle's best variant, numPagesAbs.tf_c3.idf_h, which discounts diffuse terms."""
    return _weighted(page_counts, _clarity([page_counts]))


def _clarity(blocks: Sequence[Matrix]) -> NDArray[np.floating]:
    """For each column, the greatest possible entropy over the artists less its own."""
    width = blocks[0].shape[1]
    totals, noise = np.zeros(width), np.zeros(width)
    for block in blocks:
        totals += np.bincount(block.indices, block.data, width)
    for block in blocks:
        shares = block.data / totals[block.indices]
        noise += np.bincount(block.indices, -shares * np.log2(shares), width)
    return np.asarray(np.log2(sum(block.shape[0] for block in blocks) + 1) - noise)


def _unit_length(matrix: Matrix) -> Matrix:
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
    return _unit_length(scaled(logs, columns=term_weights))
