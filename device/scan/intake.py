"""Take new and changed files into the library: read, identify, analyse, store."""

import hashlib
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Entry, Library
from tonewheel.device.library.track import Track
from tonewheel.device.library.walk import (
    RETRY,
    UNREADABLE_SHEET,
    FileVersion,
    Found,
    files_read_for,
    judged,
)
from tonewheel.device.progress import Progress
from tonewheel.device.scan.reading import read_contents
from tonewheel.device.scan.workers import JobFailure, Workers
from tonewheel.device.similarity.measures import (
    analyse,
    analysed_tracks,
    measure_named,
    scanned_measures,
)
from tonewheel.device.similarity.store import Analyses

_ID_BITS = 52

FIRST_BATCH = 4
_LARGEST_BATCH = 128


def identify(library: Library, track: Track, audio_hash: int, taken: set[int]) -> int:
    """`taken` holds the tracks whose file is accounted for, so that identical files stay apart.

    A new ID comes from the audio alone, so every home gives one file the same ID,
    and a lost library finds its history again.
    """
    if free := _free(library, track, audio_hash, taken):
        return max(free, key=lambda known: _shared_ending(known, track)).id
    ids = (_derived_id(audio_hash, track, copy) for copy in itertools.count())
    return next(
        new for new in ids if new not in taken and not any(library.columns("id", ids=[new]))
    )


def earlier_split(library: Library, whole: Track, audio_hash: int, taken: set[int]) -> list[Track]:
    """The tracks that a CUE sheet last made of this audio, at its present path. Else `whole`."""
    known = [track for track in library.with_audio(audio_hash) if track.id not in taken]
    known.sort(key=lambda track: (track.missing, track.path != whole.path, track.stop is None))
    by_start = {track.start: track for track in reversed(known)}
    tracks: list[Track] = []
    start: float | None = 0.0
    while start is not None and (track := by_start.get(start)):
        tracks.append(replace(track, path=whole.path, size=whole.size, missing=False))
        start = track.stop
    return tracks if start is None and len(tracks) > 1 else [whole]


def mark_gone(library: Library, gone: Collection[int]) -> None:
    """Mark tracks as missing. Where an identical file remains, the two may exchange IDs.

    So history follows a folder that was copied and scanned before its original was deleted.
    Events can't be merged under one ID, since other homes hold them too.
    """
    with library.transaction():
        library.mark_missing(gone)
        for lost, copy in list(_successions(library, gone)):
            library.exchange_ids(lost, copy)


def _successions(library: Library, gone: Collection[int]) -> Iterator[tuple[int, int]]:
    """Each lost track with its heir: a copy with less history, or with none if it came later."""
    if not (copied := library.with_present_copy(gone)):
        return
    with History(library.home) as history:
        tallies = defaultdict[int, tuple[int, ...]](tuple, history.tallies())
    taken: set[int] = set()
    for lost_id, audio_hash in sorted(copied, key=lambda pair: tallies[pair[0]], reverse=True):
        lost = library.track(lost_id)
        is_original = lost_id == _derived_id(audio_hash, lost, 0)
        if not tallies[lost_id] and not is_original:
            continue
        copies = [known for known in _free(library, lost, audio_hash, taken) if not known.missing]
        heir = max(copies, key=lambda known: _shared_ending(known, lost), default=None)
        if heir and (not tallies[heir.id] or tallies[heir.id] < tallies[lost_id]):
            taken.add(heir.id)
            yield lost_id, heir.id


def _free(library: Library, track: Track, audio_hash: int, taken: set[int]) -> list[Track]:
    return [
        known
        for known in library.with_audio(audio_hash)
        if known.id not in taken and (known.start, known.stop) == (track.start, track.stop)
    ]


def _shared_ending(one: Track, other: Track) -> int:
    pairs = zip(reversed(str(one.path)), reversed(str(other.path)), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _derived_id(audio_hash: int, track: Track, copy: int) -> int:
    seed = f"{audio_hash} {track.start:.3f} {track.stop or 0:.3f} {copy}"
    return int.from_bytes(hashlib.blake2b(seed.encode()).digest()[:8]) >> (64 - _ID_BITS)


class Intake:
    def __init__(
        self, library: Library, analyses: Analyses, workers: Workers, measure: str
    ) -> None:
        self.library, self.analyses, self.workers = library, analyses, workers
        if measure != library.measure:
            measure_named(measure).check_installed()  # now, and not after hours of analysis
        self.measures = [scanned.name for scanned in scanned_measures(measure)]
        self.analysed = analysed_tracks(analyses, measure)
        """Tracks whose analysis is current."""
        self.accounted: set[int] = set()
        """Tracks whose file has been found."""
        self.newly_analysed = 0
        self._failures: dict[FileVersion, str] = {}
        self._reported: set[tuple[int, bytes]] = set()
        """Problem files of this scan. A sheet's problem outlasts the batch that found it."""
        self._stamps: dict[FileVersion, int] = {}
        """What the tracks of a file with a problem are stored with, in place of its own stamp."""

    def take_in_batches(self, pending: Sequence[Found], progress: Progress) -> Iterator[None]:
        """Yields after each batch. They are small at first, for early results."""
        done = 0

        def report(in_batch: int) -> None:
            progress("Analysing", done + in_batch, len(pending))

        while batch := pending[done : done + min(_LARGEST_BATCH, FIRST_BATCH + 3 * done)]:
            report(0)
            self.take(batch, report)
            done += len(batch)
            yield

    def take(self, batch: Sequence[Found], report: Callable[[int], None] = lambda _: None) -> None:
        """A track enters the library only after its analysis, so an interruption leaves no gap."""
        entries = self._identify(batch)
        jobs = {
            (place, entry): (entry.track.path, entry.track.start, entry.track.stop, self.measures)
            for place, entry in entries
            if entry.track.id not in self.analysed
        }
        for count, ((place, entry), result) in enumerate(self.workers.run(analyse, jobs), 1):
            if isinstance(result, JobFailure):
                self._fail(place, result)
                self.accounted.remove(entry.track.id)
            else:
                self.analyses.put(entry.track.id, result)
                self.analysed.add(entry.track.id)
                self.newly_analysed += 1
            report(count * len(batch) // len(jobs))
        read = {file for found in batch for file in files_read_for(found)} - self._reported
        self._reported.update(place[:2] for place in self._failures)
        with self.library.transaction():
            self.library.files.forget_stamps(place[:2] for place, _ in batch)
            self.library.put(
                replace(entry, stamp=self._stamps.get(place, entry.stamp))
                for place, entry in entries
                if entry.track.id in self.accounted
            )
            self.library.files.forget_failures(read)
            self.library.files.put_failures(self._failures)
        self._failures.clear()
        self._stamps.clear()

    def _identify(self, batch: Sequence[Found]) -> list[tuple[FileVersion, Entry]]:
        roots = self.library.folders.roots
        jobs = {place: (roots[place[0]], place[1], sheets.paths) for place, sheets in batch}
        read = dict(self.workers.run(read_contents, jobs))
        entries = []
        for place, sheets in batch:  # in the walk's order, so that IDs don't depend on timing
            if isinstance(contents := read[place], JobFailure):
                self._fail(place, contents)
                continue
            if contents.problem:
                self._fail(place, JobFailure(contents.problem, lasting=True))
            for sheet, failure in contents.unreadable.items():
                self._failures[place[0], sheet, RETRY] = UNREADABLE_SHEET.format(failure.reason)
                self._restamp(place, failure.lasting)
            tracks = contents.tracks
            if len(tracks) == 1 and (contents.unreadable or not sheets.complete):
                tracks = earlier_split(self.library, tracks[0], contents.audio_hash, self.accounted)
            for track in tracks:
                track_id = identify(self.library, track, contents.audio_hash, self.accounted)
                self.accounted.add(track_id)
                entry = Entry(replace(track, id=track_id), place[2], contents.audio_hash)
                entries.append((place, entry))
        return entries

    def _fail(self, place: FileVersion, failure: JobFailure) -> None:
        root, path, _ = place
        # A drive that was pulled makes a sound file look damaged.
        lasting = failure.lasting and os.path.exists(self.library.folders.absolute(root, path))
        self._failures[root, path, self._restamp(place, lasting)] = failure.reason

    def _restamp(self, place: FileVersion, lasting: bool) -> int:
        """One problem that may pass is enough to have the file read again by the next scan."""
        lasting = lasting and self._stamps.get(place) != RETRY
        self._stamps[place] = judged(place)[2] if lasting else RETRY
        return self._stamps[place]
