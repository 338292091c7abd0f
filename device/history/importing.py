"""Import another log into the history, matching its rows with the library's tracks.

Importing is idempotent, since every row gets an identity from its content.
"""

import hashlib
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import EARLIEST, LEAP, SLACK, last_sync, trusted_time
from tonewheel.device.history.formats import BadRow, Reference, Row, read_log
from tonewheel.device.history.log import Event, EventKind, History, is_real_listen, share_heard
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.names import artist_key, title_key
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.text import fold

_START_OF_2005 = 1_104_537_600  # a clock that lost power restarts in 1970 or 2000
_LAST_SECONDS = 10
_LONGEST_NAME, _LONGEST_PATH = 500, 4096
_EXAMPLES = 10
_BAD_ROWS_AT_START = 100


@dataclass
class HistoryImportReport:
    added: int = 0
    known: int = 0
    """Rows that were already in the history."""
    unmatched: int = 0
    """Rows that match no track. A later import takes them if the music has arrived."""
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)
    """The first few unreadable rows, each with its place and cause."""


@retry_after_damage
def import_history(home: Home, path: Path, library: Library | None = None) -> HistoryImportReport:
    """Import a log. Its tracks are looked up in `library`, or else in the home's own."""
    now = trusted_time(home)
    latest = now + SLACK if now else (last_sync(home).time or EARLIEST) + LEAP
    with Library(home) as own, History(home, write=True) as history:
        importer = _Importer(path, _Matcher(library or own), history.highest_rank(), latest)
        report = importer.report
        report.added = history.merge(importer.events())
        report.known -= report.added
    return report


class _Importer:
    def __init__(self, path: Path, matcher: "_Matcher", highest_rank: int, latest: float) -> None:
        self.report = HistoryImportReport()
        self._path = path
        self._matcher = matcher
        self._highest_rank = highest_rank
        self._previous_time: float | None = None
        self._previous_rank = 0
        self._repeats: Counter[int] = Counter()
        self._chain = 0
        self._latest = latest

    def events(self) -> Iterator[Event]:
        report = self.report
        for row in read_log(self._path):
            if isinstance(row, BadRow):
                report.unreadable += 1
                if len(report.problems) < _EXAMPLES:
                    report.problems.append(f"{self._path}, {row.place}: {row.reason}")
                if report.unreadable == _BAD_ROWS_AT_START and self._nothing_read():
                    break
                continue
            marked = row if row.time else row._replace(mark=self._next_chain_hash(row))
            if track := self._matcher.find(row.reference):
                report.known += 1
                yield self._event(marked, track)
            else:
                report.unmatched += 1
        if report.unreadable and self._nothing_read():
            raise TonewheelError(f"Nothing could be read. {report.problems[0]}.")

    def _nothing_read(self) -> bool:
        return not self.report.known and not self.report.unmatched

    def _event(self, row: Row, track: Track) -> Event:
        when = self._plausible(row.time)
        run, sequence, rank = row.identity or self._identity(row, track)
        kind = row.kind if row.identity else _judged(row, track)
        rank = rank or self._rank(when)
        return Event(run, sequence, rank, track.id, kind, row.seconds, when, row.undone)

    def _next_chain_hash(self, row: Row) -> int:
        """Identify an undated row by a hash of those up to it, which stays as the log grows."""
        file_name = _parts(row.reference.path)[-1]
        self._chain = _digest(self._chain, file_name or _names(row.reference), row.kind)
        return self._chain

    def _identity(self, row: Row, track: Track) -> tuple[int, int, int]:
        # Another program's rows are identified by name, since new music may change what they match.
        run = _digest(_names(row.reference) if row.foreign else track.id, row.kind, row.mark)
        if not row.time or (row.foreign and self._plausible(row.time)):
            return run, 0, 0
        # Equal rows are real repeats where the time is only a day, or the clock was stuck.
        self._repeats[run] += 1
        return run, self._repeats[run] - 1, 0

    def _plausible(self, when: float | None) -> float | None:
        return when if when and _START_OF_2005 <= when <= self._latest else None

    def _rank(self, when: float | None) -> int:
        """Return the next rank: by time, and in the file's order if times are absent or equal."""
        if when is None:
            rank = self._highest_rank + 1
        elif when == self._previous_time:
            rank = self._previous_rank + 1
        else:
            rank = round(when * 1000)
        self._previous_time, self._previous_rank = when, rank
        self._highest_rank = max(self._highest_rank, rank)
        return rank


class _Matcher:
    def __init__(self, library: Library) -> None:
        self._library = library
        self.find = lru_cache(maxsize=20_000)(self._find)
        self._titles = cache(self._read_titles)

    def _find(self, wanted: Reference) -> Track | None:
        """Find a track by its ID, its path, the end of its path, or else its tags."""
        if wanted.track is not None:
            for track in self._library.tracks([wanted.track]):
                return track
        tracks = self._by_path(wanted.path) if 0 < len(wanted.path) <= _LONGEST_PATH else []
        if len(tracks) > 1 and wanted.start is not None:
            tracks = [track for track in tracks if abs(track.start - wanted.start) < 1]
        return tracks[0] if len(tracks) == 1 else self._by_tags(wanted)

    def _by_path(self, path: str) -> list[Track]:
        try:
            if tracks := self._library.at(Path(path)):
                return tracks
        except (OSError, ValueError, RuntimeError):
            return []  # no path that this system can have
        parts = _parts(path)
        # One path must end with all of the other, since many albums have a "CD1/01.mp3".
        shared = {
            track: min(len(parts), len(known))
            for known, track in self._by_file_name.get(parts[-1], [])
            if all(a == b for a, b in zip(parts[::-1], known[::-1], strict=False))
        }
        longest = max(shared.values(), default=0)
        return list(self._library.tracks(track for track in shared if shared[track] == longest))

    def _by_tags(self, wanted: Reference) -> Track | None:
        artist, title = _names(wanted)
        if not artist or not title:
            return None

        def closeness(track: Track) -> tuple[bool, bool, bool]:
            same_album = title_key(track.tags.album) == title_key(wanted.album)
            return same_album, not track.missing, fold(track.tags.title) == fold(wanted.title)

        if not (ids := self._titles(artist).get(title)):
            return None
        tracks = list(self._library.tracks(ids))
        return max(tracks, key=closeness) if len(tracks) > 1 else tracks[0]

    def _read_titles(self, artist: str) -> dict[str, list[int]]:
        titles = defaultdict(list)
        for track, title in self._library.titles_by(artist):
            titles[title_key(title)].append(track)
        return titles

    @cached_property
    def _by_file_name(self) -> dict[str, list[tuple[list[str], int]]]:
        tracks = defaultdict(list)
        for track, path in self._library.columns("id", "path"):
            parts = _parts(os.fsdecode(path))
            tracks[parts[-1]].append((parts, track))
        return tracks


def _parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path.strip()).casefold().replace("\\", "/").split("/")


def _names(reference: Reference) -> tuple[str, str]:
    return artist_key(reference.artist[:_LONGEST_NAME]), title_key(reference.title)


def _digest(*values: object) -> int:
    """Hash the values to 53 bits, the size of a run's ID."""
    return int.from_bytes(hashlib.blake2s(ascii(values).encode()).digest()[:7]) >> 3


def _judged(row: Row, track: Track) -> EventKind:
    """Apply the player's own rules to a listen, where the log says how much was heard."""
    if row.seconds is None:
        return row.kind
    if row.foreign and abs(track.seconds - row.seconds) <= min(_LAST_SECONDS, track.seconds / 10):
        return "finished"
    is_empty_finish = row.kind == "finished" and not is_real_listen(row.seconds, track.seconds)
    is_late_skip = row.kind == "skipped" and share_heard(row.seconds, track.seconds) == 1
    return "stopped" if is_empty_finish or is_late_skip else row.kind
