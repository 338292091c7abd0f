"""Score a measure: leave-one-out precision at k, hubness, and their statistical significance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_CONFIDENCE = 0.95

Query = tuple[int, NDArray[Any]]
"""A track's row, and its distance to every track."""


@dataclass(frozen=True)
class Estimate:
    """A share, with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Friedman:
    statistic: float
    p: float
    mean_ranks: dict[str, float]
    """Higher is better."""
    critical_difference: float
    """Two mean ranks that lie further apart differ significantly (Nemenyi, at 5%)."""


@dataclass(frozen=True)
class Score:
    precision: Estimate | None
    """Precision without the query's own artist. It is None if there is only one artist."""
    unfiltered: Estimate
    hubness: float
    """The skewness of how many lists each track is in. High if a few are in very many."""
    orphans: float
    """The share of tracks that are in no list."""
    by_query: NDArray[np.float64]
    """Each track's precision: with the artist filter, unless that leaves nothing."""


class Truth:
    """The genre and artist of each row. A track without an artist is an artist of its own."""

    def __init__(self, genres: Sequence[str], artists: Sequence[str]) -> None:
        self.genres = np.unique(genres, return_inverse=True)[1]
        names = [artist or f"\n{row}" for row, artist in enumerate(artists)]
        self.artists = np.unique(names, return_inverse=True)[1]

    @property
    def chance(self) -> float:
        """The precision of random neighbours, without the artist filter."""
        sizes, total = np.bincount(self.genres), len(self.genres)
        return float(sizes @ (sizes - 1) / (total * (total - 1)))

    def score(self, queries: Iterable[Query], k: int) -> Score:
        """Score one query for each row. Where fewer than `k` tracks remain, all of them count."""
        rows = np.arange(len(self.genres))
        plain, filtered, listed = np.zeros((3, len(rows)))
        several_artists = bool(self.artists.any())
        for row, distances in queries:
            nearest = _nearest(distances, rows != row, k)
            listed[nearest] += 1
            plain[row] = np.mean(self.genres[nearest] == self.genres[row])
            if several_artists:
                nearest = _nearest(distances, self.artists != self.artists[row], k)
            filtered[row] = np.mean(self.genres[nearest] == self.genres[row])
        deviations = listed - listed.mean()
        return Score(
            precision=clustered_mean(filtered, self.artists) if several_artists else None,
            unfiltered=clustered_mean(plain, self.artists if several_artists else rows),
            hubness=float(np.mean(deviations**3) / max(deviations.std(), 1e-9) ** 3),
            orphans=float(np.mean(listed == 0)),
            by_query=filtered,
        )


def clustered_mean(shares: NDArray[Any], clusters: NDArray[Any]) -> Estimate:
    """Estimate the mean share, with an interval that counts clusters instead of tracks.

    One artist's tracks succeed or fail together. `clusters` numbers two or more clusters from 0.
    """
    mean = float(shares.mean())
    residuals = np.bincount(clusters, shares - mean)
    count = len(residuals)
    error = np.sqrt(residuals @ residuals * count / (count - 1)) / len(shares)
    margin = float(stats.t.ppf((1 + _CONFIDENCE) / 2, count - 1) * error)
    return Estimate(mean, max(0.0, mean - margin), min(1.0, mean + margin))


def friedman(scores: Mapping[str, NDArray[Any]]) -> Friedman:
    """Test whether the measures' ranks over the queries differ (Pohle 2.2.3), correcting for ties.

    SciPy's own test refuses two measures, which is the commonest comparison.
    """
    ranks = stats.rankdata(np.column_stack(list(scores.values())), axis=1)
    queries, measures = ranks.shape
    mean_ranks = ranks.mean(axis=0)
    variance = max(float(ranks.var(axis=1, ddof=1).mean()) / queries, 1e-12)
    statistic = float(np.sum((mean_ranks - mean_ranks.mean()) ** 2) / variance)
    widest = stats.studentized_range.ppf(_CONFIDENCE, measures, np.inf)
    return Friedman(
        statistic=statistic,
        p=float(stats.chi2.sf(statistic, measures - 1)),
        mean_ranks=dict(zip(scores, mean_ranks.tolist(), strict=True)),
        critical_difference=float(widest * np.sqrt(variance)),
    )


def _nearest(distances: NDArray[Any], allowed: NDArray[np.bool_], k: int) -> NDArray[np.intp]:
    rows = np.flatnonzero(allowed)
    return rows[np.argpartition(distances[rows], k)[:k]] if len(rows) > k else rows
