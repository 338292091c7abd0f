"""Choose what a player should hold next. Nothing is read or written here.

With no new listening, music or wishes, it chooses what the player already has.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tonewheel.device.storage.arrays import Ints, Mask
from tonewheel.device.taste import Reals, TrackHistory, estimate_taste
from tonewheel.sync.refresh.collection import Amount, Candidates, Packing
from tonewheel.sync.refresh.players import Stay

_ENOUGH_TO_GO_BY = 10
"""With fewer tracks judged than this, less is left to taste. So it is when taste has moved."""
_ONE_TYPICAL_IN = 4
_NOVELTY = 0.1
"""The lead that a track has for never having been heard."""
_ARTIST_CROWDING, _MOST_CROWDING = 0.02, 0.15
"""What a track loses for each better one by its artist, and at most."""
_GOOD_ENOUGH, _STANDING_OUT = 0.75, 0.6
"""A score is good enough if it is this high, and so many deviations above the mean."""
_LENIENCE = 0.2
"""How much lower it may be for a listener who finishes everything, and so can afford variety."""

_FINISHES_OF_A_FAVOURITE = 3
_SKIPS_TO_END_A_FAVOURITE, _SKIPS_TO_END_A_LIKE = 2, 3
"""In a row."""
_WORN_AFTER = 30
"""Listens in one stay, for a track that isn't liked."""
_FAVOURITES, _FAMILIAR, _RETURNING_LIKES = 0.5, 0.35, 0.25
"""Shares of the budget. The second is for favourites and other finished tracks together."""
_SHORTEST_LAP, _LONGEST_LAP = 20, 300
"""A lap is as many listens as the player has tracks. Taste fades, and tracks rest, by laps."""
_LAPS_REMEMBERED = 3
"""The half-life of a steady taste, which one unlucky lap must not end."""
_LAPS_TO_BE_PLAYED = 2
_LAPS_AFTER_A_SKIP = 10


class Newcomers:
    def __init__(
        self, collection: Candidates, listening: TrackHistory, taste: Reals, lap: int, seed: int
    ) -> None:
        self._collection, self._listening, self._taste = collection, listening, taste
        self._steadiness = listening.steadiness(lap)
        self._good_enough = max(
            _GOOD_ENOUGH - _LENIENCE * listening.finish_rate(0, lap),
            taste.mean() + _STANDING_OUT * taste.std() if len(taste) else 0,
        )
        self._random = np.random.default_rng([seed, listening.total])

    def offers(
        self, candidates: Mask, unsent: Mask, chosen: Ints, explore: float
    ) -> Iterator[tuple[int, str]]:
        """Every candidate's row with a reason. The `chosen` rows have their places already."""
        parts = [candidates & unsent, candidates & ~unsent]
        if not (judged := len(np.unique(self._listening.rows))):
            typical = self._typical(np.flatnonzero(parts[0]))
            parts = [typical, parts[0] & ~typical, parts[1]]
        to_explore = np.concatenate([self._evenly(np.flatnonzero(part)) for part in parts])
        if not judged:
            return ((row, "first") for row in to_explore.tolist())
        for_taste = self._by_taste(np.flatnonzero(candidates), chosen)
        # Two queues, each served at its own rate. The random lead lets even one place explore.
        share = (1 - explore) * min(1, judged / _ENOUGH_TO_GO_BY) * self._steadiness**0.5
        turns, lead = np.arange(len(for_taste)), self._random.random()
        due = np.r_[(turns + lead) / max(share, 1e-9), (turns + 1 - lead) / max(1 - share, 1e-9)]
        order = due.argsort(kind="stable")
        offered = zip(np.r_[for_taste, to_explore][order].tolist(), order.tolist(), strict=True)
        return ((row, "taste" if index < len(for_taste) else "explore") for row, index in offered)

    def varied(self, rows: Ints, scores: Reals, chosen: Ints) -> Ints:
        """Best first. But those that are good enough take turns by region, so every taste lives on.

        A region's turn comes later by as many of its tracks as are `chosen` already.
        """
        if not len(rows):
            return rows
        regions = self._collection.regions[rows]
        good = scores >= self._good_enough
        ahead = np.bincount(self._collection.regions[chosen], minlength=regions.max() + 1)
        turns = np.where(good, _ranks_within(regions, scores) + ahead[regions], np.inf)
        return rows[np.lexsort((-scores, turns))]

    def _by_taste(self, rows: Ints, chosen: Ints) -> Ints:
        listening = self._listening
        scores = self._taste[rows] - _NOVELTY * (listening.sums(listening.is_listen)[rows] > 0)
        if not listening.pleased.any():
            # Skips alone tell what to avoid, and no more. The least like them is merely odd.
            worst, others = np.split(rows[scores.argsort(kind="stable")], [len(rows) // 3])
            return np.concatenate([self._evenly(others), worst[::-1]])
        if (albums := self._collection.albums[rows]).any():
            means = np.bincount(albums, scores) / np.maximum(np.bincount(albums), 1)
            scores = np.where(albums > 0, means[albums], scores)
        else:
            artists = self._collection.likeness.artists[rows]
            crowding = _ARTIST_CROWDING * _ranks_within(artists, scores) * (artists > 0)
            scores -= np.minimum(crowding, _MOST_CROWDING)
        return self.varied(rows, scores, chosen)

    def _typical(self, rows: Ints) -> Mask:
        """Of each few neighbours on the wheel, the one most like its region.

        A verdict on it says the most about the others.
        """
        sounds, regions = self._collection.likeness.sounds, self._collection.regions
        closeness = np.zeros(len(sounds))
        for region in np.unique(regions):
            members = sounds[regions == region]
            closeness[regions == region] = members @ members.sum(axis=0) / len(members)
        around = rows[self._collection.positions[rows].argsort()]
        groups = np.arange(len(around)) // _ONE_TYPICAL_IN
        typical = np.zeros(len(sounds), bool)
        typical[around[_ranks_within(groups, closeness[around]) == 0]] = True
        return typical

    def _evenly(self, rows: Ints) -> Ints:
        """In an order whose first few always lie evenly around the wheel (van der Corput)."""
        if not len(rows):
            return rows
        around = rows[self._collection.positions[rows].argsort()]
        fractions = np.zeros(1)
        while len(fractions) < len(rows):
            fractions = np.r_[fractions, fractions + 0.5 / len(fractions)]
        slots = (fractions * len(rows)).astype(np.int64)
        slots = slots[np.sort(np.unique(slots, return_index=True)[1])]
        return around.take(slots + self._random.integers(len(rows)), mode="wrap")


def _ranks_within(groups: Ints, scores: Reals) -> Ints:
    """For each, how many of its group score higher."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


@dataclass(frozen=True)
class Situation:
    collection: Candidates
    listening: TrackHistory
    stays: Mapping[int, Stay]
    new_listens: int
    pinned: Sequence[int]
    liked: set[int]
    banned: set[int]
    own: Sequence[int]
    """The player has them already, by hand."""
    fixed: Mapping[int, int]
    """The sizes of copies that must stay, whatever they are."""
    budget: Amount
    explore: float
    seed: int


class Chooser:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._collection = collection = situation.collection
        self._listening = listening = situation.listening
        self._lap = _lap(collection, situation.budget)
        half_life = _LAPS_REMEMBERED * self._lap * listening.steadiness(self._lap)
        self._taste = estimate_taste(listening, collection.likeness, half_life)
        self._newcomers = Newcomers(collection, listening, self._taste, self._lap, situation.seed)
        self.heard = listening.sums(listening.is_listen).astype(np.int64)
        self._skips = listening.skips_in_a_row()
        self._banned = collection.with_duplicates(collection.mask(situation.banned))

        rows = collection.rows(situation.stays)
        stays = [situation.stays[track] for track in collection.ids[rows].tolist()]
        self._held = collection.mask(stay.track for stay in stays if stay.held)
        self._waited = np.full(len(collection), np.inf)
        """Listens since each track came or went."""
        self._waited[rows] = [listening.total - stay.since for stay in stays]
        self._heard_here = np.zeros(len(collection), np.int64)
        self._heard_here[rows] = self.heard[rows] - [stay.heard for stay in stays]
        self._unplayed = self._had_their_chance()

    def choose(self) -> dict[int, str]:
        """Rows with their reasons, the most wanted first. The fixed copies are not among them."""
        situation, collection = self._situation, self._collection
        unwanted = (collection.excluded & ~collection.mask(situation.pinned)) | self._banned
        allowed = ~unwanted & ~collection.mask([*situation.own, *situation.fixed])
        used = Amount.of(situation.fixed.values())
        packing = Packing(collection, situation.budget, used, allowed)
        liked = collection.mask(situation.liked) & (self._skips < _SKIPS_TO_END_A_LIKE)

        packing.take((row, "pinned") for row in collection.rows(situation.pinned).tolist())
        packing.take(self._best(liked & self._held, "liked"))
        self._keep_finished(packing)
        packing.take(self._best(self._held & (self._heard_here <= 0) & ~self._unplayed))
        packing.take(self._best(liked & ~self._held, "liked"), packing.share(_RETURNING_LIKES))
        packing.take(self._new(packing, allowed))
        # Better than an empty place: first what is there already, and what was skipped last of all.
        packing.take(self._best(self._held))
        packing.take(self._best(self._skips == 0, "room"))
        packing.take(self._best(self._skips > 0, "room"))
        return packing.chosen

    def why_not(self, row: int) -> str:
        """For a track that was held and is not chosen."""
        if self._banned[row]:
            return "banned"
        if self._collection.excluded[row]:
            return "excluded"
        if self._heard_here[row] > 0:
            return "skipped" if self._skips[row] else "worn"
        return "unplayed" if self._unplayed[row] else "budget"

    def _keep_finished(self, packing: Packing) -> None:
        listening = self._listening
        for_favourites, for_all = packing.share(_FAVOURITES), packing.share(_FAMILIAR)
        played = self._held & (self._heard_here > 0) & (self._heard_here < _WORN_AFTER)
        finishes = listening.sums(listening.is_listen & listening.pleased)
        favourite = (finishes >= _FINISHES_OF_A_FAVOURITE) & (2 * finishes > self.heard)
        favourite &= played & (self._skips < _SKIPS_TO_END_A_FAVOURITE)
        standing = listening.sums(listening.recent_weights(self._lap) * listening.pleased)
        rows = _ordered(favourite, standing)
        packing.take(((row, "favourite") for row in rows.tolist()), for_favourites)
        rows = np.flatnonzero(played & (self._skips == 0))
        rows = self._newcomers.varied(rows, self._taste[rows], packing.rows())
        packing.take(((row, "enjoyed") for row in rows.tolist()), for_all)

    def _had_their_chance(self) -> Mask:
        """The least promising of those that have waited long: at most one for each new listen."""
        overdue = self._waited >= _LAPS_TO_BE_PLAYED * self._lap
        rows = _ordered(self._held & (self._heard_here <= 0) & overdue, -self._taste)
        return self._mask(rows[: self._situation.new_listens])

    def _new(self, packing: Packing, allowed: Mask) -> Iterator[tuple[int, str]]:
        collection, listening = self._collection, self._listening
        since_skip = listening.since(listening.is_listen & ~listening.pleased)
        resting = self._waited < self._lap
        resting |= (self._skips > 0) & (since_skip < _LAPS_AFTER_A_SKIP * self._lap)
        there = self._held | self._mask(packing.rows()) | collection.mask(self._situation.own)
        barred = collection.held_back | collection.with_duplicates(there | resting)
        rows = np.flatnonzero(allowed & ~barred)
        distinct = self._mask(rows[np.unique(collection.recordings[rows], return_index=True)[1]])
        unsent = np.isinf(self._waited) & (self.heard == 0)
        return self._newcomers.offers(distinct, unsent, packing.rows(), self._situation.explore)

    def _best(self, chosen: Mask, why: str = "") -> Iterator[tuple[int, str]]:
        """With no reason given, each keeps the one that it has, unless that was a pin."""
        stays, ids = self._situation.stays, self._collection.ids
        for row in _ordered(chosen, self._taste).tolist():
            reason = why or stays[int(ids[row])].why
            yield row, "room" if reason == "pinned" else reason

    def _mask(self, rows: Ints) -> Mask:
        return np.isin(np.arange(len(self._collection)), rows)


def _lap(collection: Candidates, budget: Amount) -> int:
    typical = Amount.of([int(np.median(collection.sizes)) if len(collection) else 1])
    fitting = min(limit / one for limit, one in zip(budget, typical, strict=True))
    return int(max(_SHORTEST_LAP, min(fitting, len(collection), _LONGEST_LAP)))


def _ordered(chosen: Mask, scores: Reals) -> Ints:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(-scores[rows], kind="stable")]
