"""Choose what a player should hold next. Nothing is read or written here.

With no new listening, music or options, the choice is what the player already has.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tonewheel.device.storage.arrays import Ints, Mask
from tonewheel.device.taste import PROMISING, Reals, TrackHistory, estimate_taste
from tonewheel.sync.refresh.candidates import Candidates, Footprint, TrackSelection
from tonewheel.sync.refresh.players import Placement

_ENOUGH_JUDGED = 10
"""With fewer judged tracks than this, fewer are chosen by taste, as when taste has moved."""
_ONE_TYPICAL_IN = 4
_NOVELTY = 0.1
"""The bonus for a track that has never been heard."""
_ARTIST_CROWDING, _MOST_CROWDING = 0.02, 0.15
"""A track's penalty for each better track by its artist, and the largest such penalty."""
_GOOD_ENOUGH, _STANDING_OUT = 0.75, 0.6
"""A score is good enough if it is this high, and this many deviations above the mean."""
_LENIENCE = 0.2
"""How much lower a good score may be for a listener who finishes everything."""

_FINISHES_OF_A_FAVOURITE = 3
_SKIPS_TO_END_A_FAVOURITE, _SKIPS_TO_END_A_LIKE = 2, 3
"""Both count skips in a row."""
_WORN_AFTER = 30
"""A track that isn't liked leaves after this many listens since it came."""
_FAVOURITES, _FAMILIAR, _RETURNING_LIKES = 0.5, 0.35, 0.25
"""Shares of the budget. The second is for favourites and other finished tracks together."""
_SHORTEST_CYCLE, _LONGEST_CYCLE = 20, 300
"""A cycle is as many listens as the player has tracks. Taste fades and tracks rest in cycles."""
_HALF_LIFE_CYCLES = 3
"""The half-life of a steady taste. It is long enough to outlast one unlucky cycle."""
_CYCLES_TO_BE_PLAYED = 2
_CYCLES_AFTER_A_SKIP = 10
_CYCLES_TO_BE_MISSED = 4


@dataclass(frozen=True)
class PlanInputs:
    candidates: Candidates
    listening: TrackHistory
    placements: Mapping[int, Placement]
    new_listens: int
    pinned: Sequence[int]
    liked: set[int]
    banned: set[int]
    own: Sequence[int]
    """The tracks that the user put on the player by hand."""
    fixed: Mapping[int, int]
    """The sizes of the copies that must stay in any case."""
    budget: Footprint
    explore: float
    seed: int


class Chooser:
    def __init__(self, inputs: PlanInputs) -> None:
        self._inputs = inputs
        self._candidates = candidates = inputs.candidates
        self._listening = listening = inputs.listening
        self._cycle = _cycle(candidates, inputs.budget)
        half_life = _HALF_LIFE_CYCLES * self._cycle * listening.steadiness(self._cycle)
        self._taste = estimate_taste(listening, candidates.kernel, half_life)
        self._recommender = Recommender(inputs, self._taste, self._cycle)
        self.listens = listening.count(listening.is_listen).astype(np.int64)
        self._skips = listening.skips_in_a_row()
        self._banned = candidates.with_duplicates(candidates.mask(inputs.banned))

        rows = candidates.rows(inputs.placements)
        placements = [inputs.placements[track] for track in candidates.ids[rows].tolist()]
        self._held = candidates.mask(each.track for each in placements if each.held)
        self._waited = np.full(len(candidates), np.inf)
        """Listens since each track came or went."""
        self._waited[rows] = [listening.total - each.since for each in placements]
        self._listens_here = np.zeros(len(candidates), np.int64)
        self._listens_here[rows] = self.listens[rows] - [each.listens for each in placements]
        self._unplayed = self._long_unplayed()

    def choose(self) -> dict[int, str]:
        """Return rows with their reasons, the most wanted first, without the fixed copies."""
        inputs, candidates = self._inputs, self._candidates
        unwanted = (candidates.excluded & ~candidates.mask(inputs.pinned)) | self._banned
        allowed = ~unwanted & ~candidates.mask([*inputs.own, *inputs.fixed])
        used = Footprint.of(inputs.fixed.values())
        selection = TrackSelection(candidates, inputs.budget, used, allowed)
        liked = candidates.mask(inputs.liked) & (self._skips < _SKIPS_TO_END_A_LIKE)

        selection.take((row, "pinned") for row in candidates.rows(inputs.pinned).tolist())
        selection.take(self._best(liked & self._held, "liked"))
        self._keep_finished(selection)
        unheard = self._held & (self._listens_here <= 0) & ~self._unplayed
        selection.take(self._best(unheard & ~candidates.held_back))
        selection.take(self._best(liked & ~self._held, "liked"), selection.share(_RETURNING_LIKES))
        selection.take(self._new(selection, allowed))
        # Fill what is left: first with tracks already there, and with held-back ones last.
        selection.take(self._best(self._held & ~candidates.held_back))
        selection.take(self._best((self._skips == 0) & ~candidates.held_back, "room"))
        selection.take(self._best(~candidates.held_back, "room"))
        selection.take(self._best(self._held))
        selection.take(self._best(candidates.held_back, "room"))
        return selection.chosen

    def why_removed(self, row: int) -> str:
        """Return why a track that was held is no longer chosen."""
        if self._banned[row]:
            return "banned"
        if self._candidates.excluded[row]:
            return "excluded"
        if self._listens_here[row] > 0:
            return "skipped" if self._skips[row] else "worn"
        return "unplayed" if self._unplayed[row] else "budget"

    def _keep_finished(self, selection: TrackSelection) -> None:
        listening = self._listening
        for_favourites, for_all = selection.share(_FAVOURITES), selection.share(_FAMILIAR)
        played = self._held & (self._listens_here > 0) & (self._listens_here < _WORN_AFTER)
        finishes = listening.count(listening.is_listen & listening.is_positive)
        favourite = (finishes >= _FINISHES_OF_A_FAVOURITE) & (2 * finishes > self.listens)
        favourite &= played & (self._skips < _SKIPS_TO_END_A_FAVOURITE)
        standing = listening.sums(listening.recent_weights(self._cycle) * listening.is_positive)
        rows = _ordered(favourite, standing)
        selection.take(((row, "favourite") for row in rows.tolist()), for_favourites)
        rows = np.flatnonzero(played & (self._skips == 0))
        rows = self._recommender.varied(rows, self._taste[rows], selection.rows())
        selection.take(((row, "enjoyed") for row in rows.tolist()), for_all)

    def _long_unplayed(self) -> Mask:
        """Mark the least promising of the long unplayed tracks: one for each new listen at most."""
        overdue = self._waited >= _CYCLES_TO_BE_PLAYED * self._cycle
        rows = _ordered(self._held & (self._listens_here <= 0) & overdue, -self._taste)
        return self._mask(rows[: self._inputs.new_listens])

    def _new(self, selection: TrackSelection, allowed: Mask) -> Iterator[tuple[int, str]]:
        candidates, listening = self._candidates, self._listening
        since_skip = listening.since(listening.is_listen & ~listening.is_positive)
        resting = self._waited < self._cycle
        resting |= (self._skips > 0) & (since_skip < _CYCLES_AFTER_A_SKIP * self._cycle)
        there = self._held | self._mask(selection.rows()) | candidates.mask(self._inputs.own)
        barred = candidates.held_back | candidates.with_duplicates(there | resting)
        rows = np.flatnonzero(allowed & ~barred)
        distinct = self._mask(rows[_firsts(candidates.recordings[rows])])
        unsent = np.isinf(self._waited) & (self.listens == 0)
        comebacks = self._comebacks(allowed, selection.rows())
        yield from self._recommender.offers(distinct, unsent, selection.rows(), comebacks)

    def _comebacks(self, allowed: Mask, chosen: Ints) -> Ints:
        """Order what was heard before and is likely to be enjoyed again, longest ago first."""
        candidates, listening = self._candidates, self._listening
        free = allowed & ~candidates.held_back & ~candidates.with_duplicates(self._mask(chosen))
        promising = (self.listens > 0) & (self._taste >= PROMISING) & (self._skips < 2)
        ages = np.minimum(listening.since(listening.is_listen) / self._cycle, _CYCLES_TO_BE_MISSED)
        rows = _ordered(free & promising, self._taste + _NOVELTY * ages)
        return rows[_firsts(candidates.recordings[rows])]

    def _best(self, chosen: Mask, why: str = "") -> Iterator[tuple[int, str]]:
        """Yield rows by taste. With no `why`, each keeps its old reason unless that was a pin."""
        placements, ids = self._inputs.placements, self._candidates.ids
        for row in _ordered(chosen, self._taste).tolist():
            reason = why or placements[int(ids[row])].why
            yield row, "room" if reason == "pinned" else reason

    def _mask(self, rows: Ints) -> Mask:
        return np.isin(np.arange(len(self._candidates)), rows)


class Recommender:
    """Orders the tracks that could be added, by taste and for exploring."""

    def __init__(self, inputs: PlanInputs, taste: Reals, cycle: int) -> None:
        self._candidates, self._taste, self._explore = inputs.candidates, taste, inputs.explore
        self._listening = listening = inputs.listening
        self._steadiness = listening.steadiness(cycle)
        self._good_enough = max(
            _GOOD_ENOUGH - _LENIENCE * listening.finish_rate(0, cycle),
            taste.mean() + _STANDING_OUT * taste.std() if len(taste) else 0,
        )
        self._random = np.random.default_rng([inputs.seed, listening.total])

    def offers(
        self, eligible: Mask, unsent: Mask, chosen: Ints, comebacks: Ints
    ) -> Iterator[tuple[int, str]]:
        """Yield each eligible row with its reason. The `chosen` rows already have a place.

        When no promising track is left, the `comebacks` go before the others.
        """
        ratings = self._listening.ratings
        unknown = eligible & (ratings >= 0)  # there is nothing to explore in a bad rating
        parts = [unknown & unsent, unknown & ~unsent]
        if not (judged := len(np.union1d(self._listening.rows, np.flatnonzero(ratings)))):
            typical = self._typical(np.flatnonzero(parts[0]))
            parts = [typical, parts[0] & ~typical, parts[1]]
        to_explore = np.concatenate([self._evenly(np.flatnonzero(part)) for part in parts])
        if not judged:
            return ((row, "first") for row in to_explore.tolist())
        for_taste = self._by_taste(np.flatnonzero(eligible), chosen)
        is_good = self._taste[for_taste] >= min(PROMISING, self._taste.max() - _NOVELTY)
        is_good |= not self._listening.likes_any
        is_good &= ratings[for_taste] >= 0
        good, poor = for_taste[is_good], for_taste[~is_good]
        for_taste = np.r_[good, comebacks, poor]
        reasons = ["taste"] * len(good) + ["again"] * len(comebacks) + ["room"] * len(poor)
        reasons += ["explore"] * len(to_explore)
        # Merge the two queues at their rates. The random lead lets even a single place explore.
        share = (1 - self._explore) * min(1, judged / _ENOUGH_JUDGED) * self._steadiness**0.5
        lead = self._random.random()
        due = np.r_[
            (np.arange(len(for_taste)) + lead) / max(share, 1e-9),
            (np.arange(len(to_explore)) + 1 - lead) / max(1 - share, 1e-9),
        ]
        due[: len(for_taste)][ratings[for_taste] < 0] = np.inf
        order = due.argsort(kind="stable")
        offered = zip(np.r_[for_taste, to_explore][order].tolist(), order.tolist(), strict=True)
        return ((row, reasons[index]) for row, index in offered)

    def varied(self, rows: Ints, scores: Reals, chosen: Ints) -> Ints:
        """Order rows by score, but let the good ones take turns by region to keep every taste.

        A region's turns are delayed by the number of its tracks that are `chosen` already.
        """
        if not len(rows):
            return rows
        regions = self._candidates.regions[rows]
        good = scores >= self._good_enough
        ahead = np.bincount(self._candidates.regions[chosen], minlength=regions.max() + 1)
        turns = np.where(good, _ranks_within(regions, scores) + ahead[regions], np.inf)
        return rows[np.lexsort((-scores, turns))]

    def _by_taste(self, rows: Ints, chosen: Ints) -> Ints:
        listening = self._listening
        scores = self._taste[rows] - _NOVELTY * (listening.count(listening.is_listen)[rows] > 0)
        if not listening.likes_any:
            # Skips show only what to avoid. The track least like them is just an outlier.
            worst, others = np.split(rows[scores.argsort(kind="stable")], [len(rows) // 3])
            return np.concatenate([self._evenly(others), worst[::-1]])
        if (albums := self._candidates.albums[rows]).any():
            means = np.bincount(albums, scores) / np.maximum(np.bincount(albums), 1)
            scores = np.where(albums > 0, means[albums], scores)
        else:
            artists = self._candidates.kernel.artists[rows]
            crowding = _ARTIST_CROWDING * _ranks_within(artists, scores) * (artists > 0)
            scores -= np.minimum(crowding, _MOST_CROWDING)
        return self.varied(rows, scores, chosen)

    def _typical(self, rows: Ints) -> Mask:
        """Mark, among each few neighbours on the wheel, the track most like its region.

        A verdict on that track says the most about the others.
        """
        sounds, regions = self._candidates.kernel.sounds, self._candidates.regions
        closeness = np.zeros(len(sounds))
        for region in np.unique(regions):
            members = sounds[regions == region]
            closeness[regions == region] = members @ members.sum(axis=0) / len(members)
        around = rows[self._candidates.positions[rows].argsort()]
        groups = np.arange(len(around)) // _ONE_TYPICAL_IN
        typical = np.zeros(len(sounds), bool)
        typical[around[_ranks_within(groups, closeness[around]) == 0]] = True
        return typical

    def _evenly(self, rows: Ints) -> Ints:
        """Order rows so that any first few lie evenly around the wheel (van der Corput)."""
        if not len(rows):
            return rows
        around = rows[self._candidates.positions[rows].argsort()]
        fractions = np.zeros(1)
        while len(fractions) < len(rows):
            fractions = np.r_[fractions, fractions + 0.5 / len(fractions)]
        slots = (fractions * len(rows)).astype(np.int64)
        slots = slots[_firsts(slots)]
        return around.take(slots + self._random.integers(len(rows)), mode="wrap")


def _ranks_within(groups: Ints, scores: Reals) -> Ints:
    """Count, for each item, how many in its group score higher."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


def _cycle(candidates: Candidates, budget: Footprint) -> int:
    typical = Footprint.of([int(np.median(candidates.sizes)) if len(candidates) else 1])
    fitting = min(limit / one for limit, one in zip(budget, typical, strict=True))
    return int(max(_SHORTEST_CYCLE, min(fitting, len(candidates), _LONGEST_CYCLE)))


def _firsts(values: Ints) -> Ints:
    """Where each distinct value first stands, in order."""
    return np.sort(np.unique(values, return_index=True)[1])


def _ordered(chosen: Mask, scores: Reals) -> Ints:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(-scores[rows], kind="stable")]
