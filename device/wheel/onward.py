"""What plays next when nobody chooses: the next fitting track along the wheel, or a shuffle."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import filterfalse, islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.listing import load_listing
from tonewheel.device.playable import held_back, playable
from tonewheel.device.similarity.duplicates import load_duplicates
from tonewheel.device.similarity.variety import Variety
from tonewheel.device.wheel.filters import TrackFilter
from tonewheel.device.wheel.model import Region, Wheel

PassOver = Callable[[int], bool]
"""Whether the track with this ID is unwanted just now."""

_RECENT = 200
_NEAR, _FAR = 60, 200
"""Playing on considers the next 60 tracks, and then 200 places where the artist changes."""
_HAND = 20
"""A shuffle picks each track from this many at the front of its random order."""
_MOST_MISFITS, _MOST_TOURED = 200, 1500


class TrackOrder(Protocol):
    def next(self, position: int, recent: Sequence[int], pass_over: PassOver) -> Track | None:
        """Choose the next track, the same each time. `recent` holds track IDs, oldest first."""


class PlayRules:
    """What automatic play needs to know about one wheel, under the settings as they are now."""

    def __init__(self, home: Home, wheel: Wheel, library: Library) -> None:
        self.home, self.wheel, self.library = home, wheel, library
        self.listing = load_listing(home)
        self.recording = lru_cache(2 * _RECENT)(load_duplicates(home).recording)
        self.allowed = self.around_wheel(playable(held_back(home, self.listing)))

    def held_back(self, position: int) -> bool:
        return not self.allowed[position % len(self.wheel)]

    def around_wheel(self, listed: NDArray[Any]) -> NDArray[Any]:
        """A column of the listing in circle order, with zero for a track that it lacks."""
        column = np.zeros(len(self.wheel), listed.dtype)
        if np.array_equal(self.wheel.ids[self.wheel.by_id], self.listing["id"]):
            column[self.wheel.by_id] = listed
        else:  # a scan has moved on since this wheel was loaded
            positions = self.wheel.positions(self.listing["id"])
            column[positions[positions >= 0]] = listed[positions >= 0]
        return column

    def variety(self, recent: Sequence[int]) -> Variety:
        return Variety(self.recording, self.library.tracks(recent[-_RECENT:]))

    def track(self, track_id: int) -> Track | None:
        """Read a track, or None if it has gone since the wheel was made."""
        return next((track for track in self.library.tracks([track_id]) if not track.missing), None)


class WheelOrder:
    """Plays clockwise, past what is held back, was played lately or would lack variety."""

    def __init__(self, rules: PlayRules) -> None:
        self._rules = rules
        self._positions = np.flatnonzero(rules.allowed).astype(np.int32)

    def next(self, position: int, recent: Sequence[int], pass_over: PassOver) -> Track | None:
        """Choose the next track, or None if every track is held back or passed over."""
        ahead = np.roll(self._positions, -int(self._positions.searchsorted(position, "right")))
        # When every track was played lately, forget the older half of them and try again.
        remembered = list(recent[-_RECENT:])
        while True:
            fresh = np.ones(len(self._rules.wheel) + 1, bool)  # the last is for position -1
            fresh[self._rules.wheel.positions(remembered)] = False
            variety = self._rules.variety(remembered)
            track = variety.choose(self._candidates(ahead[fresh[ahead]], variety, pass_over))
            if track or not remembered:
                return track
            remembered = remembered[len(remembered) - min(len(remembered), len(ahead)) // 2 :]

    def _candidates(
        self, ahead: NDArray[np.int32], variety: Variety, pass_over: PassOver
    ) -> Iterator[Track]:
        def tracks(positions: NDArray[np.int32]) -> Iterator[Track]:
            ids = (int(self._rules.wheel.ids[position]) for position in positions)
            found = map(self._rules.track, filterfalse(pass_over, ids))
            return (track for track in found if track and not variety.repeats(track))

        yield from islice(tracks(ahead), _NEAR)
        artists = self._rules.around_wheel(self._rules.listing["artist_key"])[ahead]
        yield from islice(tracks(ahead[1:][artists[1:] != artists[:-1]]), _FAR)


class ShuffleOrder:
    """DendroRandom (Pohle 7.4.1): each recording under a branch once, in random order."""

    def __init__(
        self,
        rules: PlayRules,
        region: Region | None = None,
        track_filter: TrackFilter | None = None,
        seed: int | None = None,
    ) -> None:
        """Held-back tracks are drawn only if the region or filter leaves nothing else."""
        self._rules = rules
        pool = rules.wheel.span(region).astype(np.int32)
        if track_filter and track_filter != TrackFilter():
            pool = pool[rules.around_wheel(track_filter.mask(rules.home, rules.listing))[pool]]
        # --without and --liked never bring back held-back tracks, even if nothing else is left.
        asked = replace(track_filter or TrackFilter(), without=(), liked=False) != TrackFilter()
        if rules.allowed[pool].any() or not (region or asked):
            pool = pool[rules.allowed[pool]]
        self.size = len(pool)
        # Not numpy.random, whose import costs the player 6 MB.
        lots = np.frombuffer(random.Random(seed).randbytes(4 * len(pool)), np.uint32)
        self._deck: Iterator[int] = (int(rules.wheel.ids[at]) for at in pool[lots.argsort()])
        self._hand: list[Track] = []
        self._offered: set[int] = set()
        self._drawn: set[int] = set()

    def tracks(self, pass_over: PassOver) -> Iterator[Track]:
        """The rest of the shuffle, as it would play with no skips."""
        variety = self._rules.variety([])
        self._deck = filterfalse(pass_over, self._deck)  # dropped for good, to keep the hand small
        while track := self._pick(variety, pass_over):
            self._drawn.add(self._rules.recording(track.id))
            variety.add(track)
            yield track

    def all_ids(self, pass_over: PassOver) -> list[int]:
        """One track of each recording, for a caller that orders them anew. Nothing is read."""
        wanted = filterfalse(pass_over, self._deck)
        return list({self._rules.recording(track): track for track in wanted}.values())

    def next(self, position: int, recent: Sequence[int], pass_over: PassOver) -> Track | None:
        """Choose a track, or None once all were drawn. One counts as drawn when in `recent`."""
        self._drawn.update(map(self._rules.recording, self._offered.intersection(recent[-1:])))
        if track := self._pick(self._rules.variety(recent), pass_over):
            self._offered.add(track.id)
        return track

    def _pick(self, variety: Variety, pass_over: PassOver) -> Track | None:
        """Choose from the hand. What is passed over stays in it, since it may be wanted later."""
        hand, recording = self._hand, self._rules.recording
        hand[:] = [track for track in hand if recording(track.id) not in self._drawn]
        wanted = [track for track in hand if not pass_over(track.id)]
        while len(wanted) < _HAND and (track_id := next(self._deck, None)) is not None:
            if recording(track_id) not in self._drawn and (track := self._rules.track(track_id)):
                hand.append(track)
                if not pass_over(track_id):
                    wanted.append(track)
        return variety.choose(wanted)


def lasting(tracks: Iterable[Track], seconds: float) -> Iterator[Track]:
    """Yield tracks for as near to `seconds` as fits, passing over those that would run over."""
    misfits = 0
    for track in tracks:
        if track.seconds <= seconds:
            seconds -= track.seconds
            yield track
        elif (misfits := misfits + 1) == _MOST_MISFITS:
            return


def smoothed(rules: PlayRules, ids: Sequence[int]) -> list[int]:
    """Order tracks by sound: along the wheel, and then by a shorter path if there are few."""
    from tonewheel.device.similarity.space import require_space
    from tonewheel.native.tour import shorten

    space = require_space(rules.home, rules.library.measure)
    tracks: list[int] = rules.wheel.ids[np.sort(rules.wheel.positions(ids))].tolist()
    if not 2 < len(tracks) <= _MOST_TOURED or not all(track in space for track in tracks):
        return tracks
    vectors = space.vectors(list(map(space.row, tracks)))
    # Squares make one long step dearer than two short ones. A node at no distance at each end
    # leaves the path free to start and end anywhere.
    distances = np.pad(np.square(1 - vectors @ vectors.T), 1)
    return [tracks[node - 1] for node in shorten(distances, 20 * len(tracks))[1:-1]]
