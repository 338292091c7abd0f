"""Give tracks their IDs, so that their history follows the music when files move or are divided."""

import hashlib
import itertools
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tonewheel.device.history.log import UNTIMED, Event, History
from tonewheel.device.library.catalogue import Library, Track

_ID_BITS = 52

_Bounds = tuple[float, float | None]
"""A track's start and stop."""
_Verdicts = Mapping[int, Sequence[Event]]
"""Each track's verdicts, with the copies and the undone ones."""


@dataclass
class _Twins:
    """The known tracks of one span of one audio that no file has claimed yet."""

    free: list[tuple[str, int]] = field(default_factory=list)
    """Each one's path backwards, and its ID. Sorted, so paths that end alike are neighbours."""
    copies: int = 0
    """How many new IDs have been tried."""

    def nearest(self, track: Track) -> int:
        """Return the index of the free track whose path ends most like this one's."""
        backwards = str(track.path)[::-1]
        after = bisect_left(self.free, (backwards,))

        def shared(index: int) -> int:
            same = map(str.__eq__, self.free[index][0], backwards)
            return sum(itertools.takewhile(bool, same))

        return max(range(max(0, after - 1), min(after + 1, len(self.free))), key=shared)


def _twins_by_span(tracks: Iterator[Track]) -> defaultdict[_Bounds, _Twins]:
    spans = defaultdict[_Bounds, _Twins](_Twins)
    for track in tracks:
        spans[track.start, track.stop].free.append((str(track.path)[::-1], track.id))
    for twins in spans.values():
        twins.free.sort()
    return spans


class TrackIds:
    """Assigns the IDs of one scan."""

    def __init__(self, library: Library, taken: set[int]) -> None:
        self._library = library
        self.taken = taken
        """The tracks whose file has been found. Leaving them out keeps identical files apart."""
        self._repeated: dict[int, defaultdict[_Bounds, _Twins]] = {}
        """The audio that several files have, which is looked up only once."""
        self._arrivals: dict[int, Path] = {}
        """The new files whose audio was known in another cut, by that audio."""
        self._moves: dict[Path, Path] = {}
        """The new paths of the files that are known in several cuts."""

    def assign(self, track: Track, audio_hash: int) -> int:
        """Return the ID of a known track with this audio that is not taken, or else a new one.

        A new ID comes from the audio alone, so all homes agree on it and a lost library finds its
        history again.
        """
        spans = self._unclaimed(audio_hash)
        twins = spans[track.start, track.stop]
        has_other_cut = any(each.free for each in spans.values() if each is not twins)
        if has_other_cut and not self._library.at(track.path):
            self._arrivals[audio_hash] = track.path
        if twins.free:
            backwards, track_id = twins.free.pop(twins.nearest(track))
            if has_other_cut:
                self._moves[Path(backwards[::-1])] = track.path
        else:
            for copy in itertools.count(twins.copies):
                track_id = _derived_id(audio_hash, track, copy)
                if track_id not in self.taken and not any(self._library.tracks([track_id])):
                    break
            if copy:
                twins.copies, self._repeated[audio_hash] = copy + 1, spans
        self.taken.add(track_id)
        return track_id

    def earlier_split(self, whole: Track, audio_hash: int) -> list[Track]:
        """Return the tracks that a CUE sheet last made of this audio, at its new path.

        If there are none, return `[whole]`.
        """
        if not any(start for start, _ in self._unclaimed(audio_hash)):
            return [whole]
        known = [each for each in self._library.with_audio(audio_hash) if each.id not in self.taken]
        known.sort(key=lambda track: (track.missing, track.path != whole.path, track.stop is None))
        by_start = {track.start: track for track in reversed(known)}
        tracks: list[Track] = []
        start: float | None = 0.0
        while start is not None and (track := by_start.get(start)):
            tracks.append(replace(track, path=whole.path, size=whole.size, missing=False))
            start = track.stop
        return tracks if start is None and len(tracks) > 1 else [whole]

    def follow_moves(self, gone: Collection[int]) -> None:
        """Give a file's former tracks its new path, even if it was moved and cut anew at once."""
        for old, new in self._moves.items():
            if (left_behind := self._library.at(old)) and left_behind[0].missing:
                self._library.move(old, new)
        if not self._arrivals:
            return
        for audio_hash in self._arrivals.keys() & self._library.audio_still_present(gone):
            new, tracks = self._arrivals[audio_hash], self._library.with_audio(audio_hash)
            present = {track.path for track in tracks if not track.missing}
            cuts = {(track.start, track.stop) for track in tracks if track.path == new}
            left = (t for t in tracks if t.id in gone and (t.start, t.stop) not in cuts)
            for old in {track.path for track in left} - present:
                self._library.move(old, new)

    def _unclaimed(self, audio_hash: int) -> defaultdict[_Bounds, _Twins]:
        if audio_hash in self._repeated:
            return self._repeated[audio_hash]
        known = self._library.with_audio(audio_hash)
        spans = _twins_by_span(track for track in known if track.id not in self.taken)
        if len({track.path for track in known}) > 1:
            self._repeated[audio_hash] = spans
        return spans


def _derived_id(audio_hash: int, track: Track, copy: int) -> int:
    return _digest(f"{audio_hash} {track.start:.3f} {track.stop or 0:.3f} {copy}")


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode()).digest()[:8]) >> (64 - _ID_BITS)


def mark_gone(library: Library, gone: Collection[int]) -> None:
    """Mark tracks as missing. Where an identical file remains, the two may exchange IDs.

    So history follows a folder that was twinned and scanned before its original was deleted.
    Events can't be merged under one ID, since other homes hold them too.
    """
    with library.transaction():
        library.mark_missing(gone)
        if not (hashes := library.audio_still_present(gone)):
            return
        with History(library.home) as history:
            tallies = defaultdict[int, tuple[int, ...]](tuple, history.tallies())
        gone = set(gone)
        for audio_hash in hashes:
            for lost, twin in _exchanges(library.with_audio(audio_hash), audio_hash, gone, tallies):
                library.exchange_ids(lost, twin)


def _exchanges(
    tracks: Sequence[Track],
    audio_hash: int,
    gone: Collection[int],
    tallies: Mapping[int, tuple[int, ...]],
) -> Iterator[tuple[int, int]]:
    """Pair each lost track with a twin that has less history, or that has none and came later."""
    spans = _twins_by_span(track for track in tracks if not track.missing)
    # A file that is still there was only divided anew, and its verdicts stay with it.
    present = {track.path for track in tracks if not track.missing}
    lost_tracks = (track for track in tracks if track.id in gone and track.path not in present)
    for lost in sorted(lost_tracks, key=lambda track: tallies[track.id], reverse=True):
        twins = spans[lost.start, lost.stop]
        if twins.free and (tallies[lost.id] or lost.id == _derived_id(audio_hash, lost, 0)):
            _, twin = twins.free[index := twins.nearest(lost)]
            if not tallies[twin] or tallies[twin] < tallies[lost.id]:
                del twins.free[index]
                yield lost.id, twin


def carry_verdicts(library: Library) -> None:
    """Copy likes and bans to the tracks that hold the same music since a CUE sheet came or went.

    A copy keeps its original's run and rank, so it belongs to the same player and yields to the
    same later verdicts. Every home makes the same copies, and making them again changes nothing.
    Every scan does so, since a player may still have the old track and send a verdict on it.
    """
    if not library.count(missing=True):
        return
    verdicts = defaultdict(list)
    with History(library.home) as history:
        for event in history.verdicts():
            verdicts[event.track].append(event)
    copies: list[Event] = []
    for audio_hash in library.audio_still_present(verdicts):
        tracks = library.with_audio(audio_hash)
        judged = [track for track in tracks if track.missing and verdicts[track.id]]
        for heir in tracks if any(track.start for track in tracks) else ():
            if any(_is_inherited(track, heir) for track in judged):
                former = [track for track in tracks if _is_inherited(track, heir)]
                copies += _copies(heir, former, verdicts)
    if copies:
        with History(library.home, write=True) as history:
            history.merge(copies)


def _copies(heir: Track, former: Sequence[Track], verdicts: _Verdicts) -> Iterator[Event]:
    """Yield the former tracks' verdicts as the heir's. No part's verdict lifts another's ban.

    One that has been taken back wherever it held in the heir comes undone, even the heir's own.
    """
    tracks = (heir, *former)
    given = [event for track in tracks for event in verdicts[track.id] if event.sequence < UNTIMED]
    standing, bans = set(), []
    for part in former:
        middle = sum(_overlap(part, heir)) / 2
        there = {t.id for t in tracks if t.start <= middle < (t.stop or math.inf)}
        events = [e for e in given if e.track in there and not _is_taken_back(e, there, verdicts)]
        standing.update(events)
        if events and (last := max(events, key=Event.order)).kind == "ban":
            bans.append(last.order())
    for event in given:
        copy = _copy_for(heir.id, event)
        lifts_a_ban = event.kind != "ban" and bans and event.order() > max(bans)
        if event not in standing:
            yield copy._replace(undone=True)
        elif not lifts_a_ban or event.track == heir.id:
            yield copy
        elif any(copy[:2] == known[:2] for known in verdicts[heir.id]):  # made before the ban came
            yield copy._replace(undone=True)


def _is_taken_back(event: Event, tracks: Collection[int], verdicts: _Verdicts) -> bool:
    """Whether the listener has undone the verdict, or its copy on one of these tracks."""
    for track in tracks:
        copy = _copy_for(track, event)
        if any(known.undone and known[:2] == copy[:2] for known in verdicts[track]):
            # After a ban on that track, the scan itself may have undone the copy.
            earlier = (known.kind for known in verdicts[track] if known.rank <= event.rank)
            if track == event.track or event.kind == "ban" or "ban" not in earlier:
                return True
    return False


def _copy_for(track: int, event: Event) -> Event:
    if track == event.track:
        return event
    sequence = UNTIMED + _digest(f"{event.sequence} {track}") % UNTIMED
    return event._replace(sequence=sequence, track=track)


def share_music(one: Track, other: Track) -> bool:
    """Whether most of either lies in the other, as cuts of the same audio."""
    start, stop = _overlap(one, other)
    return stop - start > min(one.seconds, other.seconds) / 2


def _is_inherited(former: Track, heir: Track) -> bool:
    """Whether a missing track is another cut of the file, and shares the heir's music."""
    if former.path != heir.path or heir.missing or not former.missing:
        return False
    return (former.start, former.stop) != (heir.start, heir.stop) and share_music(former, heir)


def _overlap(one: Track, other: Track) -> tuple[float, float]:
    return max(one.start, other.start), min(one.start + one.seconds, other.start + other.seconds)
