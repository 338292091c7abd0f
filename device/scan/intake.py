"""Take new and changed files into the library: read, identify, analyse, store."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tonewheel.device.library.catalogue import Entry, Library
from tonewheel.device.progress import Progress
from tonewheel.device.scan.identity import earlier_split, identify
from tonewheel.device.scan.reading import read_contents
from tonewheel.device.scan.walk import RETRY, UNREADABLE_SHEET, Found, Place, files_read_for, judged
from tonewheel.device.scan.workers import Failed, Workers
from tonewheel.device.similarity.measures import (
    analyse,
    analysed_tracks,
    measure_named,
    scanned_measures,
)
from tonewheel.device.similarity.store import Analyses

FIRST_BATCH = 4
_LARGEST_BATCH = 128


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
        self._failures: dict[Place, str] = {}
        self._reported: set[tuple[int, bytes]] = set()
        """Problem files of this scan. A sheet's problem outlasts the batch that found it."""
        self._stamps: dict[Place, int] = {}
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
            if isinstance(result, Failed):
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
            self.library.forget_stamps(place[:2] for place, _ in batch)
            self.library.put(
                replace(entry, stamp=self._stamps.get(place, entry.stamp))
                for place, entry in entries
                if entry.track.id in self.accounted
            )
            self.library.forget_failures(read)
            self.library.put_failures(self._failures)
        self._failures.clear()
        self._stamps.clear()

    def _identify(self, batch: Sequence[Found]) -> list[tuple[Place, Entry]]:
        roots = self.library.roots
        jobs = {place: (roots[place[0]], place[1], sheets.paths) for place, sheets in batch}
        read = dict(self.workers.run(read_contents, jobs))
        entries = []
        for place, sheets in batch:  # in the walk's order, so that IDs don't depend on timing
            if isinstance(contents := read[place], Failed):
                self._fail(place, contents)
                continue
            if contents.problem:
                self._fail(place, Failed(contents.problem, lasting=True))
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

    def _fail(self, place: Place, failure: Failed) -> None:
        root, path, _ = place
        # A drive that was pulled makes a sound file look damaged.
        lasting = failure.lasting and os.path.exists(self.library.absolute(root, path))
        self._failures[root, path, self._restamp(place, lasting)] = failure.reason

    def _restamp(self, place: Place, lasting: bool) -> int:
        """One problem that may pass is enough to have the file read again by the next scan."""
        lasting = lasting and self._stamps.get(place) != RETRY
        self._stamps[place] = judged(place)[2] if lasting else RETRY
        return self._stamps[place]
