"""What a listener likes, estimated from finishes, skips, likes, bans and the tags' ratings.

The player chooses the next track by this model, and a sync chooses the next music by it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.history.log import FULL_LISTEN, LEAST_LISTEN, Event, EventKind, EventRow
from tonewheel.device.home import Home
from tonewheel.device.library.listing import Listing
from tonewheel.device.playable import too_short
from tonewheel.device.progress import batched
from tonewheel.device.similarity.artists import artist_settings, load_share
from tonewheel.device.similarity.model import Space
from tonewheel.device.storage.arrays import Ints, is_among
from tonewheel.native.kernels import Floats, floats

Reals = NDArray[np.float64]

PROMISING = 0.5
"""The least chance of being finished at which a track is chosen by taste."""

_WEIGHTS = {"finished": 1.0, "skipped": 1.0, "like": 3.0, "ban": 2.0}
_HALF_LIFE_SECONDS = 365 * 24 * 3600
_LAPS_COMPARED = 4
_KEPT_APART = 20_000
"""Events from before so many listens are summed by track. Each has faded to 1% or less by then."""
_EVENT_COLUMNS = ("rows", "is_positive", "is_listen", "weights", "ages", "counts")
_STAR, _PLAYS_OF_A_FINISH = 0.75, 15
"""The weight of each star above or below three, and the play count that weighs as one finish."""
_OWN_RATING = 0.2
"""What a rating adds to its own track's chance for each unit of weight."""
_FADED_RATING, _RATINGS_SHARE = 0.25, 0.25
"""The least share of their weight, and of the examples, that ratings keep as listens add up."""

_BLOCK = 128
_SHARPNESS = 1.5
_SAME_ARTIST = 0.15
_RELATED_ARTIST = 0.3
_RIDGE = 1.0
_HIGHEST_PRIOR = 0.4
"""The highest estimate for music that is unlike all that was heard."""
_MOST_WEIGHT = 3.0
"""One track played a hundred times says little more about the others than one played thrice."""


class Lesson(NamedTuple):
    """An event that says something about taste."""

    track: int
    kind: EventKind
    weight: float
    time: float | None = None


Lessons = NDArray[np.void]
"""An array of `LESSON`, in which an unknown time is NaN."""
LESSON = np.dtype({"names": Lesson._fields, "formats": ("i8", "U8", "f8", "f8")})
_EVENT = np.dtype({"names": Event._fields, "formats": (*["i8"] * 4, "U8", "f8", "f8", "?")})


def distinct(*parts: Ints) -> Ints:
    """The IDs in ascending order. Without the counts, numpy would import 1 MB for masked arrays."""
    return np.unique(np.concatenate(parts), return_counts=True)[0]


def lessons_in(events: Sequence[EventRow], listing: Listing | None = None) -> Lessons:
    """Weigh events by what was heard, and drop those that teach nothing.

    A late skip and a finish of only the end count less. Without `listing`, lengths are unknown.
    """
    table = np.fromiter(events, _EVENT, len(events))
    tracks, kinds = table["track"].copy(), table["kind"]
    weights, lengths = np.zeros(len(table)), np.zeros(len(table))
    for kind, weight in _WEIGHTS.items():
        weights[kinds == kind] = weight
    if listing:
        lengths[:] = listing.at(tracks, np.where(too_short(listing), -1, listing["seconds"]))
        weights[lengths < 0] = 0
    # These are the log's `share_heard` and `is_real_listen`, for all events at once.
    timed = ~np.isnan(table["seconds"]) & (lengths > 0)
    heard, half = table["seconds"][timed], lengths[timed] / 2
    share = np.minimum(1, heard / np.minimum(FULL_LISTEN, half))
    is_real = heard >= np.minimum(LEAST_LISTEN, half)
    weights[timed] *= np.where((kinds == "finished")[timed], share * is_real, 1 - share / 2)
    lessons = np.empty(len(table), LESSON)
    for name, column in zip(Lesson._fields, (tracks, kinds, weights, table["time"]), strict=True):
        lessons[name] = column
    return lessons.compress(weights != 0)


def ratings_of(listing: Listing, ids: Ints) -> Reals:
    """Weigh what other programs stored in the tags. Below three stars, plays don't count."""
    half_stars, plays = (listing.at(ids, listing[name]) for name in ("half_stars", "plays"))
    by_stars = np.where(half_stars > 0, _STAR * (half_stars / 2 - 3), 0)
    by_plays = np.minimum(1, np.log(plays + 1.0) / np.log(_PLAYS_OF_A_FINISH + 1))
    return np.asarray(np.where(by_stars < 0, by_stars, np.maximum(by_stars, by_plays)))


def rated_sample(listing: Listing, count: int) -> Ints:
    """Return the IDs of the tracks whose tags say the most, from an even sample of the library."""
    found = (np.flatnonzero(listing[name]) for name in ("half_stars", "plays"))
    ids = distinct(*(listing["id"][rows[:: len(rows) // (10 * count) + 1]] for rows in found))
    return np.asarray(ids[np.sort(_heaviest(np.abs(ratings_of(listing, ids)), count))])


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
    counts: Ints
    """How many events each one stands for. That is 1, except far back in a long log."""
    latest_time: float
    ratings: Reals
    """Each track's weight by its tags: above 0 if it was rated well or played, below if badly."""

    @classmethod
    def of(
        cls,
        lessons: Lessons,
        ids: Ints,
        liked: set[int],
        banned: set[int],
        latest_time: float = 0,
    ) -> "TrackHistory":
        """Collect the events that bear on the tracks `ids`, which must ascend."""
        kinds = lessons["kind"]
        is_listen = (kinds == "finished") | (kinds == "skipped")
        counted = is_listen.copy()
        for kind, in_force in (("like", liked), ("ban", banned)):
            at = np.flatnonzero(kinds == kind)
            counted[at] = [track in in_force for track in lessons["track"][at].tolist()]
        is_listen = is_listen[counted]
        is_positive = ((kinds == "finished") | (kinds == "like"))[counted]
        tracks, weights, times = (lessons[name][counted] for name in ("track", "weight", "time"))
        times[times == 0] = np.nan
        # From the latest event and not from now, so that a plan doesn't change by waiting.
        latest_time = float(np.nanmax(times, initial=latest_time))
        seconds = np.nan_to_num(latest_time - times)
        known = is_among(tracks, ids)
        return cls(
            size=len(ids),
            total=int(is_listen.sum()),
            rows=ids.searchsorted(tracks[known]),
            is_positive=is_positive[known],
            is_listen=is_listen[known],
            weights=(weights * 0.5 ** (seconds / _HALF_LIFE_SECONDS))[known],
            ages=(is_listen.sum() - is_listen.cumsum())[known],
            counts=np.ones(known.sum(), np.int64),
            latest_time=latest_time,
            ratings=np.zeros(len(ids)),
        )

    @classmethod
    def of_log(
        cls,
        newest_first: Iterable[EventRow],
        listing: Listing,
        ids: Ints,
        liked: set[int],
        banned: set[int],
    ) -> "TrackHistory":
        """Collect a log of any length, in memory that grows only with the number of tracks."""
        history, summed = cls.of(lessons_in([]), ids, liked, banned), 0
        for batch in batched(newest_first, _KEPT_APART // 2):
            lessons = lessons_in(batch[::-1], listing)
            history = history._after(cls.of(lessons, ids, liked, banned, history.latest_time))
            if len(history.rows) > 2 * max(summed, _KEPT_APART):
                history = history._summed()
                summed = len(history.rows)
        return history

    def _after(self, older: "TrackHistory") -> "TrackHistory":
        older = replace(older, ages=older.ages + self.total)
        joined = {name: np.r_[getattr(older, name), getattr(self, name)] for name in _EVENT_COLUMNS}
        return replace(older, total=older.total + self.total, **joined)

    def _summed(self) -> "TrackHistory":
        """Let the latest of a track's old events of one kind stand for the others.

        Skips since its last finish or like are a kind of their own, so all counts stay exact.
        """
        kinds = 8 * self.rows + 4 * self._are_skips_in_a_row() + 2 * self.is_listen
        old = np.flatnonzero(self.ages >= _KEPT_APART)[::-1]
        _, latest, groups = np.unique(
            (kinds + self.is_positive)[old], return_index=True, return_inverse=True
        )
        heads, weights, counts = old[latest], self.weights.copy(), self.counts.copy()
        # So far back, `recent_weights` falls with the square of the age.
        faded = weights[old] * (self.ages[heads][groups] / self.ages[old]) ** 2
        weights[heads], counts[heads] = np.bincount(groups, faded), np.bincount(groups, counts[old])
        kept = self.ages < _KEPT_APART
        kept[heads] = True
        return replace(self, weights=weights, counts=counts)._only(kept)

    def rated(
        self, listing: Listing, ids: Ints, liked: set[int], banned: set[int]
    ) -> "TrackHistory":
        """Add the ratings of its tracks `ids`. A verdict overrules one, and a skip a good one."""
        ratings = ratings_of(listing, ids)
        # A verdict may be older than these events, and still no rating may contradict it.
        for in_force, is_contrary in ((liked, ratings < 0), (banned, ratings > 0)):
            rows = np.flatnonzero(is_contrary)
            ratings[rows] *= [track not in in_force for track in ids[rows].tolist()]
        is_skip, verdicts = self.is_listen & ~self.is_positive, self.rows[~self.is_listen]
        ratings[verdicts] = 0
        ratings[self.rows[is_skip]] = np.minimum(ratings[self.rows[is_skip]], 0)
        return replace(self, ratings=ratings)

    @property
    def likes_any(self) -> bool:
        return bool(self.is_positive.any() or (self.ratings > 0).any())

    def latest(self, listens: int) -> "TrackHistory":
        """The events of the last `listens` listens."""
        return replace(self._only(self.ages < listens), ratings=np.zeros(self.size))

    def on(self, ids: Ints, others: Ints) -> "TrackHistory":
        """The events on the tracks `others`, from a history on `ids`. Both must ascend."""
        tracks = ids[self.rows]
        moved = replace(
            self, size=len(others), rows=others.searchsorted(tracks), ratings=np.zeros(len(others))
        )
        return moved._only(is_among(tracks, others))

    def _only(self, kept: NDArray[np.bool_]) -> "TrackHistory":
        return replace(self, **{name: getattr(self, name)[kept] for name in _EVENT_COLUMNS})

    def latest_skips(self) -> int:
        """Count the skips and bans since the last finish or like."""
        return int(np.argmax(np.r_[self.is_positive[::-1], True]))

    def sums(self, values: NDArray[np.generic]) -> Reals:
        """Sum the events' `values` for each track."""
        return np.bincount(self.rows, values.astype(np.float64), self.size).astype(np.float64)

    def count(self, chosen: NDArray[np.bool_]) -> Reals:
        """Count each track's `chosen` events."""
        return self.sums(chosen * self.counts)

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
        return self.count(self._are_skips_in_a_row())

    def _are_skips_in_a_row(self) -> NDArray[np.bool_]:
        latest = self.ages < self.since(self.is_positive)[self.rows]
        return np.asarray(latest & self.is_listen & ~self.is_positive)


def likeness(sounds: Floats, others: Floats) -> Floats:
    """From near 0 to 1, for each pair of unit vectors."""
    kernel: Floats = sounds @ (_SHARPNESS * others).T
    kernel -= _SHARPNESS
    return np.exp(kernel, out=kernel)


@dataclass(frozen=True)
class SimilarityKernel:
    """The similarity of two tracks, from their sound, their artists and the artists' web data."""

    sounds: Floats
    artists: Ints
    """Each track's row in `web`. Row 0 stands for no artist."""
    web: Floats
    """Unit vectors, or zero for an artist without web data."""

    @classmethod
    def of(cls, home: Home, space: Space, listing: Listing, ids: Ints) -> "SimilarityKernel":
        """The kernel of these tracks, which must all be in the space."""
        codes, artists = np.unique(
            np.r_[0, listing.at(ids, listing["artist_key"])], return_inverse=True
        )
        web = np.zeros((len(codes), 0), np.float32)
        if share := load_share(home):
            keys = listing.texts("artist_key")
            rows = share.rows([keys[code] for code in codes.tolist()])
            weight = np.sqrt(2 * artist_settings(home).web_weight)
            web = floats(weight * share.vectors(rows) * (rows >= 0)[:, None])
        return cls(space.scattered_vectors(space.ids.searchsorted(ids)), artists[1:], web)

    @classmethod
    def by_sound_alone(cls, sounds: Floats) -> "SimilarityKernel":
        return cls(sounds, np.zeros(len(sounds), np.int64), np.zeros((1, 0), np.float32))

    def by_sound(self, rows: Ints | slice, others: Ints) -> Floats:
        return likeness(self.sounds[rows], self.sounds[others])

    def between(self, rows: Ints) -> Floats:
        artists = self.artists[rows]
        same = (artists[:, None] == artists) & (artists > 0)
        kernel = self.by_sound(rows, rows)
        kernel[same] += _SAME_ARTIST
        kernel += _RELATED_ARTIST * self.web[artists] @ self.web[artists].T
        return kernel

    def spread(self, rows: Ints, amounts: Reals) -> Reals:
        """Sum every track's similarities to `rows`, each weighted by that row's amount."""
        starts = range(0, len(self.sounds), _BLOCK)
        blocks = [self.by_sound(slice(at, at + _BLOCK), rows) @ floats(amounts) for at in starts]
        own = np.bincount(self.artists[rows], amounts, len(self.web))
        own[0] = 0
        by_artist = _SAME_ARTIST * own + _RELATED_ARTIST * self.web @ (own @ self.web)
        return np.asarray(np.concatenate(blocks) + by_artist[self.artists], np.float64)


def estimate_taste(
    history: TrackHistory,
    similarity: SimilarityKernel,
    half_life: float,
    before: Reals | None = None,
    most_examples: int = 1000,
) -> Reals:
    """Estimate each track's chance of being finished. `half_life` is counted in listens.

    With `before`, only what departs from that estimate is learnt, as a mood does from a taste.
    """
    if not len(history.rows) and not history.ratings.any():
        return np.full(history.size, 0.5) if before is None else before
    expected, rows, amounts = fit_taste(history, similarity, half_life, before, most_examples)
    return np.asarray(expected + similarity.spread(rows, amounts) + _OWN_RATING * history.ratings)


def fit_taste(
    history: TrackHistory,
    similarity: SimilarityKernel,
    half_life: float,
    before: Reals | None,
    most_examples: int,
) -> tuple[Reals, Ints, Reals]:
    """Kernel ridge regression. Returns the prior, the rows learnt from, and each one's amount."""
    event_weights = history.recent_weights(half_life)
    weights = history.sums(event_weights)
    ratings = history.ratings * max(_FADED_RATING, half_life / (half_life + history.total))
    unheard = np.abs(ratings) * (weights == 0)
    room = max(most_examples - int(np.count_nonzero(weights)), int(_RATINGS_SHARE * most_examples))
    rated = _heaviest(unheard, room)
    rows = np.r_[_heaviest(weights, most_examples - len(rated)), rated]
    weights += np.abs(ratings)
    liking = history.sums(event_weights * history.is_positive) + np.maximum(ratings, 0)
    shares = liking[rows] / weights[rows]
    weights = np.minimum(weights[rows], _MOST_WEIGHT)
    # Never 0 or 1, so that finishes alone, or skips alone, still tell tracks apart.
    prior = min(_HIGHEST_PRIOR, float((weights @ shares + 1) / (weights.sum() + 2)))
    expected = np.full(history.size, prior) if before is None else before
    kernel = similarity.between(rows)
    kernel[np.diag_indices(len(rows))] += _RIDGE / weights
    return (
        expected,
        rows,
        np.linalg.solve(kernel, floats(shares - expected[rows])).astype(np.float64),
    )


def _heaviest(weights: Reals, most: int) -> Ints:
    return np.argsort(-weights, kind="stable")[: min(most, int(np.count_nonzero(weights)))]
