"""Choose the next track by the listener's taste, their mood, and what is playing.

All of it comes from the history and is counted in listens, so it needs no clock and outlasts a
power cut. Only a few hundred candidates are scored, so a large library costs no more than a small.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from tonewheel.device.history.log import Event, EventKind, History
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space
from tonewheel.device.storage.arrays import Ints, is_among, release
from tonewheel.device.taste import (
    LESSON,
    PROMISING,
    Lesson,
    Lessons,
    Reals,
    SimilarityKernel,
    TrackHistory,
    distinct,
    estimate_taste,
    fit_taste,
    lessons_in,
    likeness,
    rated_sample,
    ratings_of,
)
from tonewheel.device.wheel.model import Region
from tonewheel.device.wheel.onward import PassOver, PlayRules

_LISTENS, _VERDICTS, _EXAMPLES = 2000, 300, 250
"""How many of the latest events are remembered, and how many of their tracks are learnt from."""
_MOST_HISTORIES = 3
"""A track teaches a finish, a skip or nothing. Previews log no event that would clear these."""
_RATED_EXAMPLES = 100
_TASTE_HALF_LIFE, _LAP = 300, 15
_FORGETTING = 4
"""Taste fades faster by this power of how far the last lap's finish rate has fallen."""
_MOOD_HALF_LIFE, _MOOD_LISTENS = 6, 20

_NEARBY, _SAMPLED, _FAVOURITES, _BESIDE = 60, 400, 12, 6
"""The candidates: to each side, spread over the wheel, and beside a few finished tracks."""
_RADIO_TRACKS, _RADIO_FLOOR = 600, 0.5
_GOLDEN_RATIO = 1.618034

# What is added to or taken from a track's chance of being finished.
_CLOSENESS = 0.2
"""For likeness to the track that plays. Each skip in a row halves it."""
_CURIOSITY = 0.15
"""For being unlike all that was judged."""
_FATIGUE, _FATIGUE_LISTENS = 0.35, 20
"""For likeness to the whole last stretch, which lets a second taste have its turn."""
_SURE = 0.85
"""Higher chances count as equal."""
_HEARD, _HEARD_LATELY, _SKIPPED = 0.1, 0.6, 0.3
_LEAST_LATELY, _LATELY = 120, 300
"""A track counts as heard lately for one listen per promising track, within these bounds."""
_GOOD_RUN, _RESTLESS, _SKIPS_TO_SETTLE = 8, 8, 80
"""After every 8 finishes in a row, one choice gets more fatigue. Each 80 skips halve the rise."""
_LIKED, _NEARLY_AS_GOOD = 0.15, 0.2
_STRAYING, _RADIO_NEIGHBOURS = 0.25, 15
"""For each doubling of a track's rank among a radio's tracks, beyond the nearest few."""

_NO_REPEAT = 100
"""No track returns within this many, or half of a smaller choice, while any other is left."""
_SKIPS_TO_REST = 2
_REPEATING, _RESTING = 2, 6
"""What a track loses for returning too soon, and for being skipped too often in a row."""
_DISLIKED, _MOST_JUDGED = 0.4, 300
"""A shuffle passes over a track with a lower chance, among the first so many that it draws."""


@dataclass(frozen=True)
class Station:
    """A radio: its seeds, and the tracks nearest to them, nearest first."""

    seeds: tuple[int, ...]
    ids: Ints


class Ranking(NamedTuple):
    ids: Ints
    """Best first."""
    scores: Reals
    no_repeat: int
    """No song should return within so many tracks."""

    def leading(self, pass_over: PassOver) -> Iterator[int]:
        """Yield the best track, and those that are so nearly as good that variety may decide."""
        least = None
        for track, score in zip(self.ids.tolist(), self.scores.tolist(), strict=True):
            if not pass_over(track):
                least = score - _NEARLY_AS_GOOD if least is None else least
                if score < least:
                    return
                yield track


class Steering:
    def __init__(self, history: History, likes: set[int], banned: set[int]) -> None:
        """`likes` and `banned` are the player's own sets, which it keeps up to date."""
        self._likes, self._banned = likes, banned
        listens = history.recent(_LISTENS, ("finished", "skipped"))
        events = sorted(
            listens + history.recent(_VERDICTS, ("like", "ban")), key=attrgetter("rank")
        )
        self._events = deque(events, maxlen=_LISTENS + _VERDICTS)
        self._lessons: Lessons | None = None
        self._histories: dict[Lesson | None, tuple[Ints, TrackHistory]] = {}
        """By what the current track is about to teach."""
        self._space: Space | None = None
        self._rated: Ints | None = None

    def record(self, track: int, kind: EventKind, seconds: float | None = None) -> None:
        self._events.append(Event(0, 0, 0, track, kind, seconds))
        self.reconsider()

    def undo(self, track: int, kind: EventKind) -> None:
        for index, event in reversed(list(enumerate(self._events))):
            if (event.track, event.kind) == (track, kind):
                del self._events[index]
                break
        self.reconsider()

    def reconsider(self) -> None:
        """Forget what was worked out from the events, the likes and the bans."""
        self._lessons = None
        self._histories.clear()

    def reload(self) -> None:
        """Forget what was read from the old wheel's files."""
        self._space = self._rated = None
        self.reconsider()

    def station(self, rules: PlayRules, seeds: Sequence[int]) -> Station:
        space = self._space_of(rules)
        own = space.vectors([space.row(seed) for seed in seeds if seed in space])
        _release(rules)
        distances = np.ones(len(space), np.float32)
        for rows, vectors in space.in_batches():
            # The geometric mean, as in a list of similar tracks.
            distances[rows] = np.log(_RADIO_FLOOR + 1 - vectors @ own.T).sum(axis=1)
        furthest = np.sort(distances)[:_RADIO_TRACKS].max(initial=-np.inf)
        nearest = np.flatnonzero(distances <= furthest)
        ids = space.ids[nearest[distances[nearest].argsort(kind="stable")[:_RADIO_TRACKS]]]
        return Station(tuple(seeds), ids)

    def has_learnt(self, rules: PlayRules, leaving: Lesson | None) -> bool:
        """Whether there is any skip, like, ban or rating to go by."""
        history = self._history(rules, leaving)[1]
        return len(self._rated_of(rules)) > 0 or not (history.is_listen & history.is_positive).all()

    def out_of_mood(self, rules: PlayRules, leaving: Lesson | None) -> PassOver:
        """For a shuffle: whether a track is resting, or is like those that were just skipped."""
        ids, history = self._history(rules, leaving)
        _release(rules)
        resting = set(ids[history.skips_in_a_row() >= _SKIPS_TO_REST].tolist())
        mood, space = history.latest(_MOOD_LISTENS), self._space_of(rules)
        if mood.is_positive.all():
            return resting.__contains__
        kernel = SimilarityKernel.by_sound_alone(
            space.scattered_vectors(space.ids.searchsorted(ids))
        )
        _, rows, amounts = fit_taste(
            mood, kernel, _MOOD_HALF_LIFE, np.full(len(ids), 0.5), _EXAMPLES
        )
        judging = iter(range(_MOST_JUDGED))

        @cache
        def is_unwanted(track: int) -> bool:
            if track in resting or track not in space or next(judging, None) is None:
                return track in resting
            alike = likeness(
                space.scattered_vectors(np.array([space.row(track)])), kernel.sounds[rows]
            )
            return bool(0.5 + alike[0] @ amounts < _DISLIKED)

        return is_unwanted

    def ranked(
        self,
        rules: PlayRules,
        position: int,
        recent: Sequence[int],
        leaving: Lesson | None,
        within: Region | Station | None,
    ) -> Ranking:
        """Score the candidates to follow `position`.

        `leaving` is what the current track will have taught. `recent` holds IDs, oldest first.
        """
        space, (judged, history) = self._space_of(rules), self._history(rules, leaving)
        weights = history.sums(history.recent_weights(_TASTE_HALF_LIFE))
        examples = judged[np.argsort(-weights, kind="stable")[:_EXAMPLES]]
        rated = self._rated_of(rules)
        esteemed = rated[ratings_of(rules.listing, rated) > 0]
        esteemed = esteemed[[track not in self._banned for track in esteemed.tolist()]]
        enjoyed = np.r_[esteemed, judged[history.rows[history.is_positive]]]
        candidates, choice = _candidates(rules, position, within, enjoyed, history.total)
        played = np.array(recent, np.int64)
        ids = space.among(distinct(candidates, examples, rated, played[-_FATIGUE_LISTENS:]))
        stretch = ids.searchsorted(space.among(played[-_FATIGUE_LISTENS:]))
        known = history.on(judged, ids).rated(rules.listing, ids, self._likes, self._banned)
        _release(rules)
        kernel = SimilarityKernel.of(rules.home, space, rules.listing, ids)
        _release(rules)

        chances = _chances(known, kernel)
        fatigue = _FATIGUE * (1 if within else 1 + _restlessness(history))
        scores = _appeal(chances, known, kernel, ids.searchsorted(examples), stretch, fatigue)
        scores += _LIKED * is_among(ids, np.array(sorted(self._likes), np.int64))
        rows, ages = np.flatnonzero(is_among(ids, np.sort(candidates))), _places(ids, played[::-1])
        # Where little music is promising, hearing it again is better than skipping the rest.
        promising = choice * int((chances[rows] >= PROMISING).sum()) // max(len(rows), 1)
        lately = min(max(promising, _LEAST_LATELY), _LATELY)
        no_repeat = min(_NO_REPEAT, choice // 2, lately // 2)
        scores -= _HEARD * np.isfinite(ages) + _HEARD_LATELY * np.maximum(0, 1 - ages / lately)
        scores -= _REPEATING * np.where(ages < no_repeat, 1 + 1 / (1 + ages), 0)
        skips = known.skips_in_a_row()
        scores -= np.where(skips >= _SKIPS_TO_REST, _RESTING, _SKIPPED * skips)
        if isinstance(within, Station):
            scores -= _STRAYING * np.log2(1 + _places(ids, candidates) / _RADIO_NEIGHBOURS)
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        return Ranking(ids[rows], scores[rows], no_repeat)

    def _history(self, rules: PlayRules, leaving: Lesson | None) -> tuple[Ints, TrackHistory]:
        """The tracks that have been judged, and the history on them."""
        if leaving in self._histories:
            return self._histories[leaving]
        if self._lessons is None:
            self._lessons = lessons_in(self._events, rules.listing)
        lessons = np.append(self._lessons, np.array([leaving] if leaving else [], LESSON))
        ids = distinct(lessons["track"])
        ids = self._space_of(rules).among(ids)
        history = TrackHistory.of(lessons, ids, self._likes - self._banned, self._banned)
        if len(self._histories) == _MOST_HISTORIES:
            del self._histories[next(iter(self._histories))]
        return self._histories.setdefault(leaving, (ids, history))

    def _rated_of(self, rules: PlayRules) -> Ints:
        if self._rated is None:
            self._rated = rated_sample(rules.listing, _RATED_EXAMPLES)
            _release(rules)
        return self._rated

    def _space_of(self, rules: PlayRules) -> Space:
        if not self._space:
            measure = rules.library.measure
            self._space = load_space(rules.home, measure) or Space.empty(measure)
        return self._space


def _release(rules: PlayRules) -> None:
    """Make room for the arithmetic, so that the player's peak of memory stays low."""
    release(rules.listing["id"])
    release(rules.wheel.ids)


def _candidates(
    rules: PlayRules, position: int, within: Region | Station | None, enjoyed: Ints, turn: int
) -> tuple[Ints, int]:
    """The IDs of the tracks to score, and the size of the choice that they stand for."""
    wheel = rules.wheel
    if isinstance(within, Station):
        positions = wheel.positions(within.ids)
        ids = within.ids[(positions >= 0) & rules.allowed[positions]]
        return ids, len(ids) // 4
    start, size = (within.start, within.size) if within else (0, len(wheel))
    # Each turn has another sample, and other favourites.
    spread = (np.arange(_SAMPLED) + turn * _GOLDEN_RATIO % 1) * size / _SAMPLED
    step = len(enjoyed) // _FAVOURITES + 1
    favourites = wheel.positions(enjoyed[turn % step :: step])[:, None]
    offsets = np.r_[
        np.arange(size) if size <= 2 * _SAMPLED else spread.astype(np.int64),
        position - start + np.arange(-_NEARBY, _NEARBY + 1),
        (favourites - start + np.arange(-_BESIDE, _BESIDE + 1)).ravel(),
    ] % len(wheel)
    positions = (start + offsets[offsets < size]) % len(wheel)
    return wheel.ids[positions[rules.allowed[positions]]], size


def _chances(history: TrackHistory, kernel: SimilarityKernel) -> Reals:
    """Each of the kernel's tracks' chance of being finished, by taste and then by mood."""
    half_life = _TASTE_HALF_LIFE * history.steadiness(_LAP) ** _FORGETTING
    taste = estimate_taste(history, kernel, half_life, most_examples=_EXAMPLES)
    return estimate_taste(history.latest(_MOOD_LISTENS), kernel, _MOOD_HALF_LIFE, taste)


def _restlessness(history: TrackHistory) -> float:
    """A good run is the time to try something else, or a second taste would never be found."""
    run = int(np.argmin(np.r_[history.is_positive[::-1], False]))
    skips = int((~history.is_positive).sum())
    return _RESTLESS * 0.5 ** (skips / _SKIPS_TO_SETTLE) if run and run % _GOOD_RUN == 0 else 0


def _appeal(
    chances: Reals,
    history: TrackHistory,
    kernel: SimilarityKernel,
    judged: Ints,
    stretch: Ints,
    fatigue: float,
) -> Reals:
    """Score the kernel's tracks. `judged` and the last `stretch` that was played are its rows."""
    scores = np.minimum(chances, _SURE)
    batches = np.array_split(np.arange(len(scores)), 8)  # to save memory
    nearest = [kernel.by_sound(rows, judged).max(axis=1, initial=0) for rows in batches]
    scores += _CURIOSITY * (1 - np.concatenate(nearest))
    if len(stretch):
        alike = kernel.by_sound(slice(None), stretch)
        scores += _CLOSENESS * 0.5 ** history.latest_skips() * alike[:, -1]
        scores -= fatigue * alike.sum(axis=1) / _FATIGUE_LISTENS
    return scores


def _places(ids: Ints, listed: Ints) -> Reals:
    """Where each of the ascending `ids` first stands in `listed`, or infinity."""
    known = np.flatnonzero(is_among(listed, ids))[::-1]
    places = np.full(len(ids), np.inf)
    places[ids.searchsorted(listed[known])] = known
    return places
