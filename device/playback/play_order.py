"""What plays next: along the wheel, through an album, or at random in a region."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.playback.commands import BadCommand
from tonewheel.device.wheel.filters import TrackFilter
from tonewheel.device.wheel.model import Region, Wheel, load_wheel, require_wheel, wheel_file
from tonewheel.device.wheel.onward import PlayRules, ShuffleOrder, TrackOrder, WheelOrder

_SKIP_MEMORY = 20
"""Listens after which a skip is forgotten."""
_STREAK_LISTENS = 5
_MAX_ARC_SHARE = 1 / 3
_MAX_ARC = 1000
_MAX_RECENT = 500
_MAX_PLAYED = 100
_MAX_CANDIDATES = 30


class Steering:
    """Avoids an arc of the wheel around a skipped track. Each further skip doubles the arc.

    The wheel's neighbours steer about as well as the nearest vectors, which would all have to be
    read from the card while the listener waits.
    """

    def __init__(self) -> None:
        self._listens: deque[tuple[int | None, frozenset[int]]] = deque(maxlen=_SKIP_MEMORY)
        """For each recent listen, the track if it was skipped, and the tracks to avoid."""

    def avoids(self, track_id: int) -> bool:
        return any(track_id in avoided for _, avoided in self._listens)

    def finished(self) -> None:
        self._listens.append((None, frozenset()))

    def skipped(self, track_id: int, wheel: Wheel) -> None:
        if track_id not in wheel:
            return
        streak = sum(skip is not None for skip, _ in list(self._listens)[-_STREAK_LISTENS:])
        # The square root keeps one skip from emptying a small library, or vanishing in a large one.
        arc = min(math.sqrt(len(wheel)) / 2 * 2**streak, _MAX_ARC_SHARE * len(wheel), _MAX_ARC)
        positions = wheel.position(track_id) + np.arange(-int(arc / 2), int(arc / 2) + 1)
        self._listens.append((track_id, frozenset(wheel.ids[positions % len(wheel)].tolist())))

    def forget_skip(self, track_id: int) -> None:
        kept = [listen for listen in self._listens if listen[0] != track_id]
        self._listens = deque(kept, maxlen=_SKIP_MEMORY)


@dataclass
class AlbumMode:
    tracks: list[Track]
    left_at: Track
    """The track after which play along the wheel resumes."""
    reached: int = -1


@dataclass
class ShuffleMode:
    region: str
    """An address, or empty for the whole wheel."""
    track_filter: TrackFilter | None
    new_round: Callable[[], TrackOrder]
    order: TrackOrder


class PlayOrder:
    """Chooses tracks from the wheel, given the mode, the verdicts and what was played."""

    def __init__(self, home: Home, library: Library) -> None:
        self.home, self._library = home, library
        self.mode: AlbumMode | ShuffleMode | None = None
        self.steering = Steering()
        self.unplayable: set[int] = set()
        self._stamp = self._wheel_stamp()
        self.wheel = require_wheel(home)
        if not self.wheel:
            raise TonewheelError("There is no music to play. 'tonewheel status' lists bad files.")
        self._rules = PlayRules(home, self.wheel, library)
        self._share = 0.0
        """How far round the wheel we are, for a track that has since left it."""
        self._played: deque[Track] = deque(maxlen=_MAX_PLAYED)
        self._recent: deque[int] = deque(maxlen=_MAX_RECENT)
        with History(home) as history:
            self._recent.extend(event.track for event in reversed(history.recent(_MAX_RECENT)))
            self.likes, self.banned = history.likes(), history.banned()

    @property
    def mode_name(self) -> str:
        return {AlbumMode: "album", ShuffleMode: "shuffle"}.get(type(self.mode), "wheel")

    def position(self, track: Track) -> int:
        if track.id in self.wheel:
            return self.wheel.position(track.id)
        return int(self._share * len(self.wheel))

    def track_at(self, position: int) -> Track | None:
        """Return the track at a position, or None if a sync has just removed it."""
        return self._by_id(self.wheel.ids[position % len(self.wheel)])

    def find(self, place: str) -> Track:
        """Find a track by @POSITION, #ID, path or words."""
        from tonewheel.device.library.lookup import find_track

        if not re.fullmatch("[@#][0-9]{1,18}", place):
            return find_track(self._library, place)
        number = int(place[1:])
        track = self.track_at(number) if place[0] == "@" else self._by_id(number)
        if not track:
            raise BadCommand(f"There is no track {place}.")
        return track

    def last_banned(self) -> Track | None:
        with History(self.home) as history:
            bans = (event.track for event in history.recent(_MAX_RECENT, ["ban"]))
        return next(filter(None, map(self._by_id, filter(self.banned.__contains__, bans))), None)

    def first_track(self, position: int) -> Track:
        """Return the first track from `position` on that is fit for automatic play, or else any."""
        fit = WheelOrder(self._rules).next(position - 1, [], self._is_excluded)
        if not (track := fit or self.track_at(position)):
            raise TonewheelError("The wheel is out of date. Run 'tonewheel scan'.")
        return track

    def previous_tracks(self) -> Iterator[Track]:
        """Yield what this run has played, latest first, forgetting each track as it goes."""
        if self._played:
            self._played.pop()
        while self._played:
            if (track := self._played.pop()).id not in self.banned:
                yield track

    def track_started(self, track: Track, *, in_order: bool) -> None:
        """Note that a track has started. It is `in_order` if it came from `next_tracks`."""
        self._recent.append(track.id)
        self._played.append(track)
        self._share = self.position(track) / len(self.wheel)
        if isinstance(album := self.mode, AlbumMode):
            first = album.reached + 1 if in_order else 0
            ids = [member.id for member in album.tracks]
            if track.id in ids[first:]:
                album.reached = ids.index(track.id, first)
            else:
                self.mode = None

    def next_tracks(self, track: Track) -> Iterator[Track]:
        """Yield the track to play after this one. Add it to `unplayable` to get another."""
        if isinstance(album := self.mode, AlbumMode):
            yield from (t for t in album.tracks[album.reached + 1 :] if not self._is_excluded(t.id))
            track = album.left_at
        elif isinstance(shuffle := self.mode, ShuffleMode):
            yield from self._candidates(shuffle.order, track)
            shuffle.order = shuffle.new_round()
            yield from self._candidates(shuffle.order, track)
        yield from self._candidates(WheelOrder(self._rules), track)
        # So much is unplayable that a drive must be gone. Applying every rule would take minutes.
        lap = self.lap_from(self.position(track) + 1, 1, automatic=True)
        yield from (track for track in lap if track.id not in self.unplayable)

    def lap_from(self, position: int, direction: int, automatic: bool = False) -> Iterator[Track]:
        """Yield one lap without banned tracks, and if `automatic` without held-back ones."""
        for each in range(position, position + direction * len(self.wheel), direction):
            track = None if automatic and self._rules.held_back(each) else self.track_at(each)
            if track and track.id not in self.banned:
                yield track

    def enter_album(self, track: Track) -> AlbumMode:
        tracks = self._library.album(track.tags.album_key) if track.tags.album_key else []
        self.mode = AlbumMode(tracks or [track], left_at=track)
        return self.mode

    def enter_shuffle(self, region: Region | None, track_filter: TrackFilter | None = None) -> None:
        """Start shuffling a region, or with None the whole wheel."""
        new_round = partial(ShuffleOrder, self._rules, region, track_filter)
        if (order := new_round()).next(0, [], self._is_excluded) is None:
            raise BadCommand("There is nothing to shuffle that fits.")
        address = self.wheel.address(region) if region else ""
        self.mode = ShuffleMode(address, track_filter, new_round, order)

    def reload_wheel(self) -> bool:
        """Load the wheel if a scan or sync has published a new one, and tell whether it has."""
        before, self._stamp = self._stamp, self._wheel_stamp()
        if self._stamp == before or not (wheel := load_wheel(self.home)):
            return False
        self.wheel, self._rules = wheel, PlayRules(self.home, wheel, self._library)
        self.unplayable.clear()
        if isinstance(shuffle := self.mode, ShuffleMode):
            self.resume_shuffle(shuffle.region, shuffle.track_filter)
        return True

    def reload_verdicts(self, unsaved: set[int]) -> None:
        """Load the verdicts that a sync brought, but keep ours for the `unsaved` tracks."""
        with History(self.home) as history:
            self.likes = (history.likes() - unsaved) | (self.likes & unsaved)
            self.banned = (history.banned() - unsaved) | (self.banned & unsaved)

    def is_liked(self, track: Track) -> bool:
        return track.id in self.likes and track.id not in self.banned

    def resume_shuffle(self, address: str, track_filter: TrackFilter | None = None) -> None:
        """Shuffle the region again, or play along the wheel if it no longer exists."""
        self.mode = None
        with suppress(TonewheelError):
            self.enter_shuffle(self.wheel.find_region(address) if address else None, track_filter)

    def _wheel_stamp(self) -> tuple[int, int] | None:
        try:
            status = wheel_file(self.home).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _by_id(self, track_id: int) -> Track | None:
        return next(self._library.tracks([track_id]), None)

    def _is_excluded(self, track_id: int) -> bool:
        return track_id in self.banned or track_id in self.unplayable

    def _is_avoided(self, track_id: int) -> bool:
        return self._is_excluded(track_id) or self.steering.avoids(track_id)

    def _candidates(self, order: TrackOrder, after: Track) -> Iterator[Track]:
        recent = list(self._recent)
        for exclude in (self._is_avoided, self._is_excluded):
            track = after
            for _ in range(_MAX_CANDIDATES):
                if not (found := order.next(self.position(track), recent, exclude)):
                    break
                yield (track := found)
