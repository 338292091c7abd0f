"""What plays next: the queue, and then a list, a shuffle, a radio, or the wheel by taste."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse, islice

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import EventKind, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.playback.commands import BadCommand
from tonewheel.device.playback.state import Resume
from tonewheel.device.playback.steering import Ranking, Station, Steering
from tonewheel.device.storage.files import file_stamp
from tonewheel.device.taste import Lesson
from tonewheel.device.wheel.filters import TrackFilter
from tonewheel.device.wheel.model import Region, load_wheel, require_wheel, wheel_file
from tonewheel.device.wheel.onward import PassOver, PlayRules, ShuffleOrder, TrackOrder, WheelOrder

_MAX_RECENT = 500
_MAX_PLAYED = 100
_MAX_CANDIDATES = 30
MAX_QUEUED, _MAX_RESUMED = 10_000, 1000
_STAY_LISTENS, _SKIPS_TO_LEAVE = 20, 3
"""Play keeps to a chosen region for so many listens, or until so many skips in a row."""


@dataclass
class ListMode:
    """An album or a playlist, in its own order."""

    name: str
    ids: Sequence[int]
    left_at: Track
    """The track after which play along the wheel resumes."""
    album: Sequence[Track] = ()
    """The same tracks, if they are an album."""
    reached: int = -1
    queued: set[int] = field(default_factory=set)
    """The tracks that the queue has put in between."""


@dataclass
class ShuffleMode:
    region: str
    """An address, or empty for the whole wheel."""
    track_filter: TrackFilter | None
    new_round: Callable[[], TrackOrder]
    order: TrackOrder


@dataclass
class Stay:
    """Playing on, but within the region that the listener chose."""

    level: int
    track: int
    """A track in that region, which finds it on a new wheel too."""
    listens: int = _STAY_LISTENS
    skips: int = 0


class PlayOrder:
    """Chooses tracks from the wheel, given the mode, the verdicts and what was played."""

    def __init__(self, home: Home, library: Library, *, learn: bool = True) -> None:
        self.home, self.library, self._learn = home, library, learn
        self.mode: ListMode | ShuffleMode | Station | Stay | None = None
        self.queue: deque[int] = deque()
        self.unplayable: set[int] = set()
        self._stamp = file_stamp(wheel_file(home))
        self.wheel = require_wheel(home)
        if not self.wheel:
            raise TonewheelError("There is no music to play. 'tonewheel status' lists bad files.")
        self.rules = PlayRules(home, self.wheel, library)
        self._share = 0.0
        """How far round the wheel we are, for a track that has since left it."""
        self._played: deque[Track] = deque(maxlen=_MAX_PLAYED)
        self._recent: deque[int] = deque(maxlen=_MAX_RECENT)
        self._before_queue: Track | None = None
        """The track after which play goes on, while queued ones are playing."""
        self._ranked: dict[object, Ranking] = {}
        with History(home) as history:
            history.use_small_cache()
            self._recent.extend(event.track for event in reversed(history.recent(_MAX_RECENT)))
            self.likes, self.banned = history.likes(), history.banned()
            self._steering = Steering(history, self.likes, self.banned)

    @property
    def mode_name(self) -> str:
        if isinstance(self.mode, ListMode):
            return "album" if self.mode.album else "list"
        return {Station: "radio", ShuffleMode: "shuffle"}.get(type(self.mode), "wheel")

    @property
    def mode_subject(self) -> str:
        """Name the list, or what is shuffled."""
        if isinstance(mode := self.mode, ShuffleMode):
            decades = mode.track_filter.decades if mode.track_filter else ()
            region = mode.region.rpartition(">")[2].strip()
            return ", ".join(filter(None, [region, *(f"{decade}s" for decade in decades)]))
        return mode.name if isinstance(mode, ListMode) else ""

    @property
    def is_from_queue(self) -> bool:
        """Whether the current track was queued."""
        return self._before_queue is not None

    def record(self, track: Track, kind: EventKind, heard: float | None = None) -> None:
        """Learn from an event that goes into the history."""
        self._steering.record(track.id, kind, heard)
        self._ranked.clear()
        if kind == "ban":
            self.queue = deque(each for each in self.queue if each != track.id)
        if isinstance(stay := self.mode, Stay) and kind in ("finished", "skipped", "ban"):
            stay.listens -= 1
            stay.skips = 0 if kind == "finished" else stay.skips + 1
            if stay.listens <= 0 or stay.skips >= _SKIPS_TO_LEAVE:
                self.mode = None

    def undo(self, track: Track, kind: EventKind) -> None:
        self._steering.undo(track.id, kind)
        self._ranked.clear()

    def resume_point(self, track: Track, seconds: float, volume: float) -> Resume:
        queue = tuple(islice(self.queue, _MAX_RESUMED))
        point = Resume(track.id, round(seconds, 2), volume, self.mode_name, queue=queue)
        match self.mode:
            # An album is found again from its track, which a queued track can't do.
            case ListMode(name, ids, _, album, reached) if not album or self.is_from_queue:
                rest = tuple(ids[reached + 1 :][:_MAX_RESUMED])
                return point._replace(mode="list", region=name, ids=rest)
            case ShuffleMode(region, track_filter):
                return point._replace(region=region, track_filter=track_filter)
            case Station(seeds):
                return point._replace(ids=seeds)
            case Stay() as stay if kept_to := self._region_of(stay):
                return point._replace(region=self.wheel.address(kept_to), stay=stay.listens)
        return point

    def resume(self, resume: Resume, track: Track) -> None:
        """Take up the mode and the queue of an earlier run, as far as they still can be."""
        self.queue.extend(resume.queue)
        with suppress(TonewheelError):
            if resume.mode == "album":
                self.enter_album(track)
            elif resume.mode == "list":
                self.mode = ListMode(resume.region, [track.id, *resume.ids], track)
            elif resume.mode == "radio":
                self.enter_radio(resume.ids)
            elif resume.mode == "shuffle":
                self._resume_shuffle(resume.region, resume.track_filter)
            elif resume.stay:
                self.mode = Stay(resume.region.count(">"), track.id, resume.stay)

    @property
    def last_position(self) -> int:
        return round(self._share * len(self.wheel))

    def position(self, track: Track) -> int:
        if track.id in self.wheel:
            return self.wheel.position(track.id)
        return self.last_position % len(self.wheel)

    def track_at(self, position: int) -> Track | None:
        """Return the track at a position, or None if a sync has just removed it."""
        return self._by_id(self.wheel.ids[position % len(self.wheel)])

    def find(self, place: str) -> Track:
        """Find a track by @POSITION, #ID, path or words."""
        from tonewheel.device.library.lookup import find_track

        if not re.fullmatch("[@#][0-9]{1,18}", place):
            return find_track(self.library, place)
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
        fit = WheelOrder(self.rules).next(position - 1, [], self._is_excluded)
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
        before = self._played[-1] if self._played else None
        self._recent.append(track.id)
        self._played.append(track)
        self._ranked.clear()
        self._share = self.position(track) / len(self.wheel)
        listed = self.mode if isinstance(self.mode, ListMode) else None
        is_back_at_queued = not in_order and listed and track.id in listed.queued
        is_queued = in_order and track.id in self.queue
        while in_order and self.queue and self.queue.popleft() != track.id:
            pass  # it would not play
        if is_queued or is_back_at_queued:
            self._before_queue = self._before_queue or before or track
            if listed:
                listed.queued.add(track.id)
            return
        self._before_queue = None
        if listed:
            try:
                listed.reached = listed.ids.index(track.id, listed.reached + 1 if in_order else 0)
            except ValueError:
                self.mode = None

    def next_tracks(self, track: Track, leaving: Lesson | None = None) -> Iterator[Track]:
        """Yield the track to play after this one. Add it to `unplayable` to get another.

        `leaving` is what this track is about to teach.
        """
        yield from self._tracks(i for i in tuple(self.queue) if i not in self.unplayable)
        yield from self.after_queue(track, leaving)

    def prepare(self, track: Track, leaving: Lesson) -> None:
        """Do the slow part of `next_tracks` ahead of time."""
        if not self.queue and not isinstance(self.mode, ListMode | ShuffleMode):
            next(self.after_queue(track, leaving), None)

    def after_queue(self, track: Track, leaving: Lesson | None) -> Iterator[Track]:
        track = self._before_queue or track
        if isinstance(listed := self.mode, ListMode):
            rest = islice(listed.ids, listed.reached + 1, None)
            yield from self._tracks(filterfalse(self._is_excluded, rest))
            track = listed.left_at
        elif isinstance(self.mode, ShuffleMode):
            yield from self._shuffled(self.mode, track, leaving)
        if isinstance(self.mode, Station) or (
            self._learn and self._steering.has_learnt(self.rules, leaving)
        ):
            yield from self._steered(track, leaving)
        yield from self._candidates(WheelOrder(self.rules), track, [self._is_excluded])
        # So much is unplayable that a drive must be gone. Applying every rule would take minutes.
        lap = self.lap_from(self.position(track) + 1, 1, automatic=True)
        yield from (track for track in lap if track.id not in self.unplayable)

    def lap_from(self, position: int, direction: int, automatic: bool = False) -> Iterator[Track]:
        """Yield one lap without banned tracks, and if `automatic` without held-back ones."""
        for each in range(position, position + direction * len(self.wheel), direction):
            track = None if automatic and self.rules.held_back(each) else self.track_at(each)
            if track and track.id not in self.banned:
                yield track

    def enqueue(self, ids: Sequence[int]) -> None:
        if len(self.queue) + len(ids) > MAX_QUEUED:
            raise BadCommand(f"The queue holds at most {MAX_QUEUED:,} tracks.")
        self.queue.extend(ids)

    def went_back_from(self, track: Track, *, was_queued: bool) -> None:
        """Make the track that was left come next again, in the queue or in its list."""
        if was_queued:
            self.queue.appendleft(track.id)
        elif self.is_from_queue and isinstance(self.mode, ListMode):
            self.mode.reached -= 1

    def requeue(self, seen: Sequence[int], ids: Sequence[int]) -> None:
        if tuple(self.queue) != tuple(seen):
            raise BadCommand("The queue has just changed.")
        self.queue.clear()
        self.enqueue(ids)

    def stay_at(self, track: Track, level: int = 0) -> None:
        """End any mode, and keep to this track's region for a while, however it was rated."""
        self.mode = Stay(level, track.id)

    def enter_album(self, track: Track) -> ListMode:
        tracks = self.library.album(track.tags.album_key) if track.tags.album_key else [track]
        tracks = tracks or [track]
        self.mode = ListMode(track.tags.album, [each.id for each in tracks], track, tracks)
        return self.mode

    def enter_list(self, name: str, ids: Sequence[int], current: Track) -> Iterator[Track]:
        """Start a playlist, and yield its tracks. The wheel goes on from where it was left."""
        if all(map(self._is_excluded, ids)):
            raise BadCommand(f"'{name}' has no track that can play.")
        left_at = self.mode.left_at if isinstance(self.mode, ListMode) else current
        self.mode = ListMode(name, ids, left_at)
        return self._tracks(filterfalse(self._is_excluded, ids))

    def enter_radio(self, seeds: Sequence[int]) -> None:
        self.mode = self._steering.station(self.rules, seeds)

    def enter_shuffle(self, region: Region | None, track_filter: TrackFilter | None = None) -> None:
        """Start shuffling a region, or with None the whole wheel."""
        new_round = partial(ShuffleOrder, self.rules, region, track_filter)
        if (order := new_round()).next(0, [], self._is_excluded) is None:
            raise BadCommand("There is nothing to shuffle that fits.")
        address = self.wheel.address(region) if region else ""
        self.mode = ShuffleMode(address, track_filter, new_round, order)

    def reload_wheel(self) -> bool:
        """Load the wheel if a scan or sync has published a new one, and tell whether it has."""
        before, self._stamp = self._stamp, file_stamp(wheel_file(self.home))
        if self._stamp == before or not (wheel := load_wheel(self.home)):
            return False
        self.wheel, self.rules = wheel, PlayRules(self.home, wheel, self.library)
        self.unplayable.clear()
        self._ranked.clear()
        self._steering.reload()
        if isinstance(shuffle := self.mode, ShuffleMode):
            self._resume_shuffle(shuffle.region, shuffle.track_filter)
        elif isinstance(self.mode, Station):
            self.enter_radio(self.mode.seeds)
        return True

    def reload_verdicts(self, unsaved: set[int]) -> None:
        """Load the verdicts that a sync brought, but keep ours for the `unsaved` tracks."""
        with History(self.home) as history:
            for ours, stored in ((self.likes, history.likes()), (self.banned, history.banned())):
                ours.intersection_update(unsaved)
                ours.update(stored - unsaved)
        self._steering.reconsider()
        self._ranked.clear()

    def is_liked(self, track: Track) -> bool:
        return track.id in self.likes and track.id not in self.banned

    def _resume_shuffle(self, address: str, track_filter: TrackFilter | None) -> None:
        """Shuffle the region again, or play along the wheel if it no longer exists."""
        self.mode = None
        with suppress(TonewheelError):
            self.enter_shuffle(self.wheel.find_region(address) if address else None, track_filter)

    def _by_id(self, track_id: int) -> Track | None:
        return next(self.library.tracks([track_id]), None)

    def _is_excluded(self, track_id: int) -> bool:
        return track_id in self.banned or track_id in self.unplayable

    def _tracks(self, ids: Iterable[int]) -> Iterator[Track]:
        return filter(None, map(self.rules.track, ids))

    def _region_of(self, stay: Stay) -> Region | None:
        if stay.track not in self.wheel:
            return None
        return self.wheel.regions_at(self.wheel.position(stay.track))[: stay.level + 1][-1]

    def _steered(self, track: Track, leaving: Lesson | None) -> Iterator[Track]:
        within: Region | Station | None = self.mode if isinstance(self.mode, Station) else None
        if isinstance(stay := self.mode, Stay):
            is_skip = leaving is not None and leaving.kind == "skipped"
            is_over = stay.skips + 1 >= _SKIPS_TO_LEAVE and is_skip
            within = None if is_over else self._region_of(stay)
        recent = list(self._recent)
        key = leaving, within.seeds if isinstance(within, Station) else within
        if key not in self._ranked:
            position = self.position(track)
            self._ranked[key] = self._steering.ranked(self.rules, position, recent, leaving, within)
        ranking = self._ranked[key]
        variety = self.rules.variety(recent[-ranking.no_repeat - 1 :])

        def is_unwanted(track_id: int) -> bool:
            found = None if self._is_excluded(track_id) else self.rules.track(track_id)
            return not found or variety.repeats(found)

        for _ in range(_MAX_CANDIDATES):
            best = islice(ranking.leading(is_unwanted), _MAX_CANDIDATES)
            if not (found := variety.choose(self._tracks(best))):
                return
            yield found

    def _shuffled(
        self, shuffle: ShuffleMode, track: Track, leaving: Lesson | None
    ) -> Iterator[Track]:
        rules: list[PassOver] = [self._is_excluded]
        if self._learn:
            is_unwanted = self._steering.out_of_mood(self.rules, leaving)
            rules.insert(0, lambda each: self._is_excluded(each) or is_unwanted(each))
        yield from self._candidates(shuffle.order, track, rules)
        shuffle.order = shuffle.new_round()
        yield from self._candidates(shuffle.order, track, rules)

    def _candidates(
        self, order: TrackOrder, after: Track, rules: Sequence[PassOver]
    ) -> Iterator[Track]:
        """Yield what `order` offers under each rule in turn."""
        recent = list(self._recent)
        for pass_over in rules:
            track = after
            for _ in range(_MAX_CANDIDATES):
                if not (found := order.next(self.position(track), recent, pass_over)):
                    break
                yield (track := found)
