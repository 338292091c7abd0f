"""What a listener likes, estimated from finishes, skips, likes and bans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.history.log import Event
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats, floats

Reals = NDArray[np.float64]

_WEIGHTS = {"finished": 1.0, "skipped": 1.0, "like": 3.0, "ban": 2.0}
_HALF_LIFE_SECONDS = 365 * 24 * 3600
_LAPS_COMPARED = 4

_MOST_EXAMPLES = 1000
_BLOCK = 2048
_SHARPNESS = 1.5
_SAME_ARTIST = 0.15
_RELATED_ARTIST = 0.3
_RIDGE = 1.0
_HIGHEST_PRIOR = 0.4
"""The highest estimate for music that is unlike all that was heard."""
_MOST_WEIGHT = 3.0
"""One track played a hundred times says little more about the others than one played thrice."""


@dataclass(frozen=True)
class TrackHistory:
    """Finishes, skips, likes and bans in force, oldest first. A stop says nothing about taste."""

    size: int
    """The number of tracks that `rows` point into."""
    total: int
    """The number of finishes and skips, including those of tracks that are gone."""
    rows: Ints
    is_positive: NDArray[np.bool_]
    is_listen: NDArray[np.bool_]
    weights: Reals
    ages: Ints
    """How many listens have followed each event."""

    @classmethod
    def of(
        cls, events: Sequence[Event], ids: Ints, liked: set[int], banned: set[int]
    ) -> "TrackHistory":
        """Collect the events that bear on the tracks `ids`, which must ascend."""
        verdicts = {"like": liked, "ban": banned}
        counted = [
            event
            for event in events
            if event.kind in ("finished", "skipped") or event.track in verdicts.get(event.kind, ())
        ]
        tracks = np.array([event.track for event in counted], np.int64)
        kinds = np.array([event.kind for event in counted], str)
        is_listen = np.isin(kinds, ("finished", "skipped"))
        times = np.array([event.time or np.nan for event in counted])
        # From the latest event and not from now, so that a plan doesn't change by waiting.
        seconds = np.nan_to_num(np.nanmax(times, initial=0) - times)
        weights = np.array([_WEIGHTS[event.kind] for event in counted])
        known = np.isin(tracks, ids)
        return cls(
            size=len(ids),
            total=int(is_listen.sum()),
            rows=ids.searchsorted(tracks[known]),
            is_positive=np.isin(kinds, ("finished", "like"))[known],
            is_listen=is_listen[known],
            weights=(weights * 0.5 ** (seconds / _HALF_LIFE_SECONDS))[known],
            ages=(is_listen.sum() - is_listen.cumsum())[known],
        )

    def sums(self, values: NDArray[np.generic]) -> Reals:
        """Sum the events' `values` for each track."""
        return np.bincount(self.rows, values.astype(np.float64), self.size).astype(np.float64)

    def recent_weights(self, half_life: float) -> Reals:
        """Each event's weight. It fades with later listens, fast at first and then slowly."""
        return self.weights / (1 + (self.ages / half_life) ** 2)

    def finish_rate(self, newest: float, oldest: float) -> float:
        """The share finished among listens of these ages, after adding a finish and a skip."""
        is_positive = self.is_positive[
            self.is_listen & (self.ages >= newest) & (self.ages < oldest)
        ]
        return float(is_positive.sum() + 1) / (len(is_positive) + 2)

    def steadiness(self, lap: int) -> float:
        """The last `lap` listens' finish rate over the earlier one, up to 1: low if taste moved."""
        if self.total < 2 * lap:
            return 1.0
        return min(1.0, self.finish_rate(0, lap) / self.finish_rate(lap, _LAPS_COMPARED * lap))

    def since(self, chosen: NDArray[np.bool_]) -> Reals:
        """Count each track's listens since its last `chosen` event, or infinity if it has none."""
        ages = np.full(self.size, np.inf)
        np.minimum.at(ages, self.rows[chosen], self.ages[chosen].astype(np.float64))
        return ages

    def skips_in_a_row(self) -> Reals:
        """Count each track's skips since it was last finished or liked."""
        latest = self.ages < self.since(self.is_positive)[self.rows]
        return self.sums(latest & self.is_listen & ~self.is_positive)


@dataclass(frozen=True)
class SimilarityKernel:
    """The similarity of two tracks, from their sound, their artists and the artists' web data."""

    sounds: Floats
    artists: Ints
    """Each track's row in `web`. Row 0 stands for no artist."""
    web: Floats
    """Unit vectors, or zero for an artist without web data."""

    def by_sound(self, rows: Ints | slice, others: Ints) -> Floats:
        kernel: Floats = self.sounds[rows] @ (_SHARPNESS * self.sounds[others]).T
        kernel -= _SHARPNESS
        return np.exp(kernel, out=kernel)

    def between(self, rows: Ints) -> Floats:
        artists = self.artists[rows]
        same = (artists[:, None] == artists) & (artists > 0)
        related = self.web[artists] @ self.web[artists].T
        return floats(self.by_sound(rows, rows) + _SAME_ARTIST * same + _RELATED_ARTIST * related)

    def spread(self, rows: Ints, amounts: Reals) -> Reals:
        """Sum every track's similarities to `rows`, each weighted by that row's amount."""
        starts = range(0, len(self.sounds), _BLOCK)
        blocks = [self.by_sound(slice(at, at + _BLOCK), rows) @ floats(amounts) for at in starts]
        own = np.bincount(self.artists[rows], amounts, len(self.web))
        own[0] = 0
        by_artist = _SAME_ARTIST * own + _RELATED_ARTIST * self.web @ (own @ self.web)
        return np.asarray(np.concatenate(blocks) + by_artist[self.artists], np.float64)


def estimate_taste(history: TrackHistory, similarity: SimilarityKernel, half_life: float) -> Reals:
    """Estimate each track's chance of being finished. `half_life` is counted in listens."""
    if not len(history.rows):
        return np.full(history.size, 0.5)
    event_weights = history.recent_weights(half_life)
    weights = history.sums(event_weights)
    rows = np.argsort(-weights, kind="stable")[: min(_MOST_EXAMPLES, np.count_nonzero(weights))]
    shares = history.sums(event_weights * history.is_positive)[rows] / weights[rows]
    weights = np.minimum(weights[rows], _MOST_WEIGHT)
    # Never 0 or 1, so that finishes alone, or skips alone, still tell tracks apart.
    prior = min(_HIGHEST_PRIOR, float((weights @ shares + 1) / (weights.sum() + 2)))
    kernel = similarity.between(rows).astype(np.float64) + np.diag(_RIDGE / weights)
    amounts = np.linalg.solve(kernel, shares - prior).astype(np.float64)
    return np.asarray(prior + similarity.spread(rows, amounts))
