"""Take new and changed files into the library: read, identify, analyse, store."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import NamedTuple

from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_for_excerpts
from tonewheel.device.audio.excerpts import length_in_frames
from tonewheel.device.errors import TonewheelError, UnreadableAudio, UnusableFile
from tonewheel.device.library import cue, walk
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.folders import Comment
from tonewheel.device.library.names import split_disc
from tonewheel.device.library.tags import make_tags, read_tags
from tonewheel.device.progress import Progress
from tonewheel.device.scan.identity import TrackIds
from tonewheel.device.scan.workers import JobFailure, Workers
from tonewheel.device.similarity import space
from tonewheel.device.similarity.store import Analyses

_WHOLE_FILE = [cue.Span(0.0, None, {})]
_PER_TRACK_TAGS = ("title", "number", "artist_mbid", "track_mbid", "artists", "plays")

FIRST_BATCH = 4
_LARGEST_BATCH = 128


@dataclass(frozen=True)
class FileContents:
    audio_hash: int
    tracks: list[Track]
    """Their IDs are not assigned yet."""
    problem: str
    """Why the CUE sheet that names this file doesn't fit it, or why its names may be garbled."""
    comment: Comment | None


class _FolderSheets(NamedTuple):
    readable: cue.SheetIndex
    failures: list[JobFailure]
    """Those of the other sheets, whichever files they name."""


def read_contents(
    root: Path, relative: bytes, listings: Sequence[list[cue.CueTrack]], code_page: str = ""
) -> FileContents:
    """Read one file, for which the CUE sheets beside it list these tracks."""
    name = PurePath(os.fsdecode(relative))
    container = inspect(root / name)
    status = container.path.stat()
    raw = read_tags(container, code_page)
    comment = Comment(raw.pop("comment"), walk.stamp_of(status)) if "comment" in raw else None
    with closing(open_for_excerpts(container)) as decoder:
        seconds = length_in_frames(decoder) / decoder.rate
    if not seconds:
        raise UnreadableAudio("the file holds no audio")
    spans, problem = _split([*listings, cue.parse_cue(raw.pop("cuesheet", ""))], seconds)
    if len(spans) > 1:
        raw = {key: text for key, text in raw.items() if key not in _PER_TRACK_TAGS}
        if disc := split_disc(name.stem)[1]:
            raw.setdefault("disc", str(disc))
    problem = problem or (raw | spans[0].tags).get("problem", "")
    tracks = [
        Track(
            id=0,
            path=container.path,
            start=span.start,
            stop=span.stop,
            seconds=(span.stop or seconds) - span.start,
            size=status.st_size,
            missing=False,
            tags=make_tags(raw | span.tags, name),
        )
        for span in spans
    ]
    return FileContents(container.audio_hash(), tracks, problem, comment)


def _read_sheet(sheet: Path, code_page: str) -> list[cue.CueTrack] | JobFailure:
    try:
        return cue.read_cue(sheet, code_page)
    except UnusableFile as error:
        return JobFailure(f"it {error.problem}", permanent=True)


def _split(listings: list[list[cue.CueTrack]], seconds: float) -> tuple[list[cue.Span], str]:
    """Split a file by the first listing that fits, or else keep it whole and say what was wrong."""
    problem = ""
    for listed in (listed for listed in listings if len(listed) > 1):
        try:
            return cue.spans(listed, seconds), ""
        except TonewheelError as error:
            problem = problem or f"kept as one track, because of its CUE sheet: {error}"
    return _WHOLE_FILE, problem


class Intake:
    def __init__(
        self, library: Library, analyses: Analyses, workers: Workers, measure: str, network: int
    ) -> None:
        self.library, self.analyses, self.workers = library, analyses, workers
        if measure != library.measure:
            space.measure_named(measure).check_installed()  # now, and not after hours of analysis
        versions = space.scanned_versions(measure, network)
        self._methods = list(versions), library.home.network_file if network else None
        self.analysed = space.analysed_tracks(analyses, versions)
        """Tracks whose analysis is current."""
        without_network = space.scanned_versions(measure)
        self._playable = (
            space.analysed_tracks(analyses, without_network) - self.analysed if network else set()
        )
        self.ids = TrackIds(library, set())
        self.newly_analysed = 0
        self._failures: dict[walk.FileVersion, str] = {}
        self._sheets: dict[tuple[int, bytes], _FolderSheets] = {}
        """The sheets of the latest batch's folders, by root and the first sheet's path."""
        self._stamps: dict[walk.FileVersion, int] = {}
        """The stamp that a problem file's tracks are stored with, in place of the file's own."""

    def take_in_batches(
        self, pending: Sequence[walk.FoundFile], progress: Progress
    ) -> Iterator[None]:
        """Take in the files and yield after each batch. Batches start small, for early results."""
        done = 0

        def report(in_batch: int) -> None:
            progress("Analysing", done + in_batch, len(pending))

        while batch := pending[done : done + min(_LARGEST_BATCH, FIRST_BATCH + 3 * done)]:
            report(0)
            self.take(batch, report)
            done += len(batch)
            yield

    def take(
        self, batch: Sequence[walk.FoundFile], report: Callable[[int], None] = lambda _: None
    ) -> None:
        """Read, analyse and store one batch. A track is stored only once it has been analysed."""
        read = self._read_sheets(batch) + [version[:2] for version, _ in batch]
        entries = self._read(batch)
        jobs = {
            (version, entry): (
                entry.track.path,
                entry.track.start,
                entry.track.stop,
                *self._methods,
            )
            for version, entry in entries
            if entry.track.id not in self.analysed
        }
        for count, ((version, entry), result) in enumerate(
            self.workers.run(space.analyse, jobs), 1
        ):
            if isinstance(result, JobFailure):
                self._fail(version, result)
                # A track that only the network has yet to hear plays on, with an estimated place.
                if entry.track.id not in self._playable:
                    self.ids.taken.remove(entry.track.id)
            else:
                self.analyses.put(entry.track.id, result)
                self.analysed.add(entry.track.id)
                self.newly_analysed += 1
            report(count * len(batch) // len(jobs))
        with self.library.transaction():
            self.library.files.forget_stamps(version[:2] for version, _ in batch)
            self.library.put(
                replace(entry, stamp=self._stamps.get(version, entry.stamp))
                for version, entry in entries
                if entry.track.id in self.ids.taken
            )
            self.library.set_grouped(False)
            self.library.files.forget_failures(read)
            self.library.files.put_failures(self._failures)
        self._failures.clear()
        self._stamps.clear()

    def _read_sheets(self, batch: Sequence[walk.FoundFile]) -> list[tuple[int, bytes]]:
        """Read the sheets of the folders that the last batch didn't reach, and return which."""
        absolute, code_page = self.library.folders.absolute, self.library.code_page
        folders = {(version[0], each.paths[0]): each.paths for version, each in batch if each.paths}
        self._sheets = {key: sheets for key, sheets in self._sheets.items() if key in folders}
        new = {key: paths for key, paths in folders.items() if key not in self._sheets}
        jobs = {
            (root, path): (absolute(root, path), code_page)
            for (root, _), paths in new.items()
            for path in paths
        }
        read = dict(self.workers.run(_read_sheet, jobs))
        for (root, first), paths in new.items():
            readable, failures = {}, []
            for path in paths:
                if isinstance(result := read[root, path], JobFailure):
                    reason = walk.UNREADABLE_SHEET.format(result.reason)
                    self._failures[root, path, walk.RETRY] = reason
                    failures.append(result)
                else:
                    readable[absolute(root, path)] = result
            self._sheets[root, first] = _FolderSheets(cue.SheetIndex(readable), failures)
        return list(jobs)

    def _read(self, batch: Sequence[walk.FoundFile]) -> list[tuple[walk.FileVersion, LibraryEntry]]:
        roots, code_page = self.library.folders.roots, self.library.code_page
        jobs, sheet_failures = {}, {}
        for version, sheets in batch:
            root, path, _ = version
            listings = {}
            if sheets.paths:
                readable, sheet_failures[version] = self._sheets[root, sheets.paths[0]]
                listings = readable.listings(PurePath(os.fsdecode(path)))
            jobs[version] = roots[root], path, list(listings.values()), code_page
        read = dict(self.workers.run(read_contents, jobs))
        entries = []
        for version, sheets in batch:  # in the walk's order, so that IDs don't depend on timing
            if isinstance(contents := read[version], JobFailure):
                self._fail(version, contents)
                continue
            if contents.problem:
                self._fail(version, JobFailure(contents.problem, permanent=True))
            if unreadable := sheet_failures.get(version):
                self._restamp(version, all(failure.permanent for failure in unreadable))
            tracks = contents.tracks
            if len(tracks) == 1 and (unreadable or not sheets.complete):
                tracks = self.ids.earlier_split(tracks[0], contents.audio_hash)
            for track in tracks:
                track_id = self.ids.assign(track, contents.audio_hash)
                entry = LibraryEntry(
                    replace(track, id=track_id), version[2], contents.audio_hash, contents.comment
                )
                entries.append((version, entry))
        return entries

    def _fail(self, version: walk.FileVersion, failure: JobFailure) -> None:
        root, path, _ = version
        # A drive that was pulled makes a sound file look damaged.
        permanent = failure.permanent and os.path.exists(self.library.folders.absolute(root, path))
        self._failures[root, path, self._restamp(version, permanent)] = failure.reason

    def _restamp(self, version: walk.FileVersion, permanent: bool) -> int:
        """Set a problem file's stamp. After any transient problem, the next scan reads it again."""
        permanent = permanent and self._stamps.get(version) != walk.RETRY
        self._stamps[version] = walk.problem_version(version)[2] if permanent else walk.RETRY
        return self._stamps[version]
