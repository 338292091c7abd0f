"""Take new and changed files into the library: read, identify, analyse, store."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_for_excerpts
from tonewheel.device.audio.excerpts import length_in_frames
from tonewheel.device.errors import TonewheelError, UnreadableAudio, UnusableFile, diagnose
from tonewheel.device.library import cue, walk
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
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
    unreadable: dict[bytes, JobFailure]
    """The sheets that could not be read, whichever files they name."""


def read_contents(
    root: Path, relative: bytes, sheets: tuple[bytes, ...], code_page: str = ""
) -> FileContents:
    """Read one file. Its path and those of the CUE sheets beside it are relative to `root`."""
    name = PurePath(os.fsdecode(relative))
    container = inspect(root / name)
    raw = read_tags(container, code_page)
    with closing(open_for_excerpts(container)) as decoder:
        seconds = length_in_frames(decoder) / decoder.rate
    if not seconds:
        raise UnreadableAudio("the file holds no audio")
    listings, unreadable = _listings(root, sheets, container.path, code_page)
    spans, problem = _split([*listings, cue.parse_cue(raw.pop("cuesheet", ""))], seconds)
    if len(spans) > 1:
        raw = {key: text for key, text in raw.items() if key not in _PER_TRACK_TAGS}
        if disc := split_disc(name.stem)[1]:
            raw.setdefault("disc", str(disc))
    problem = problem or (raw | spans[0].tags).get("problem", "")
    size = container.path.stat().st_size
    tracks = [
        Track(
            id=0,
            path=container.path,
            start=span.start,
            stop=span.stop,
            seconds=(span.stop or seconds) - span.start,
            size=size,
            missing=False,
            tags=make_tags(raw | span.tags, name),
        )
        for span in spans
    ]
    return FileContents(container.audio_hash(), tracks, problem, unreadable)


def _listings(
    root: Path, sheets: tuple[bytes, ...], audio: Path, code_page: str
) -> tuple[list[list[cue.CueTrack]], dict[bytes, JobFailure]]:
    """Return what each sheet lists for `audio`, and the sheets that can't be read."""
    listings, unreadable = [], {}
    for path in sheets:
        sheet = root / os.fsdecode(path)
        try:
            listings.append(cue.tracks_in(cue.read_cue(sheet, code_page), sheet, audio))
        except UnusableFile as error:
            unreadable[path] = JobFailure(f"it {error.problem}", permanent=True)
        except OSError as error:
            unreadable[path] = JobFailure(*diagnose(error))
    return listings, unreadable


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
        self._reported: set[tuple[int, bytes]] = set()
        """Problem files of this scan. A sheet's problem outlasts the batch that found it."""
        self._stamps: dict[walk.FileVersion, int] = {}
        """The stamp that a problem file's tracks are stored with, in version of the file's own."""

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
        read = {file for found in batch for file in walk.files_read_for(found)} - self._reported
        self._reported.update(version[:2] for version in self._failures)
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

    def _read(self, batch: Sequence[walk.FoundFile]) -> list[tuple[walk.FileVersion, LibraryEntry]]:
        roots, code_page = self.library.folders.roots, self.library.code_page
        jobs = {
            version: (roots[version[0]], version[1], sheets.paths, code_page)
            for version, sheets in batch
        }
        read = dict(self.workers.run(read_contents, jobs))
        entries = []
        for version, sheets in batch:  # in the walk's order, so that IDs don't depend on timing
            if isinstance(contents := read[version], JobFailure):
                self._fail(version, contents)
                continue
            if contents.problem:
                self._fail(version, JobFailure(contents.problem, permanent=True))
            for sheet, failure in contents.unreadable.items():
                self._failures[version[0], sheet, walk.RETRY] = walk.UNREADABLE_SHEET.format(
                    failure.reason
                )
                self._restamp(version, failure.permanent)
            tracks = contents.tracks
            if len(tracks) == 1 and (contents.unreadable or not sheets.complete):
                tracks = self.ids.earlier_split(tracks[0], contents.audio_hash)
            for track in tracks:
                track_id = self.ids.assign(track, contents.audio_hash)
                entry = LibraryEntry(replace(track, id=track_id), version[2], contents.audio_hash)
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
