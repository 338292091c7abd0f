"""Add another log to ours. Every row gets an identity from its content, so twice is as once."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import EARLIEST, LEAP, SLACK, last_sync, trusted_time
from tonewheel.device.history.formats import BadRow, Row, read_log
from tonewheel.device.history.log import Event, History
from tonewheel.device.history.matching import Matcher
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.track import Track
from tonewheel.device.storage.database import retry_after_damage

_START_OF_2005 = 1_104_537_600  # a clock that lost power restarts in 1970 or 2000
_LAST_SECONDS = 10
_EXAMPLES = 10
_BAD_ROWS_AT_START = 100


@dataclass
class HistoryImportReport:
    added: int = 0
    known: int = 0
    """Already in the history."""
    unmatched: int = 0
    """Of no track in the library. A later import takes them if the music has arrived."""
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)
    """The first few unreadable rows, each with its place and cause."""


@retry_after_damage
def import_history(home: Home, path: Path, library: Library | None = None) -> HistoryImportReport:
    """`library` is where to look for the tracks, if not in the home's own."""
    now = trusted_time(home)
    latest = now + SLACK if now else (last_sync(home).time or EARLIEST) + LEAP
    with Library(home) as own, History(home, write=True) as history:
        importer = _Importer(path, Matcher(library or own), history.highest_rank(), latest)
        report = importer.report
        report.added = history.merge(importer.events())
        report.known -= report.added
    return report


class _Importer:
    def __init__(self, path: Path, matcher: Matcher, highest_rank: int, latest: float) -> None:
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
            marked = row if row.time else row._replace(mark=self._next_link(row))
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
        when = self._believed(row.time)
        run, sequence, rank = row.identity or self._identity(row, track)
        kind = "finished" if row.foreign and _reached_end(row, track) else row.kind
        rank = rank or self._rank(when)
        return Event(run, sequence, rank, track.id, kind, row.seconds, when, row.undone)

    def _next_link(self, row: Row) -> int:
        """A row with no time is known by all such rows up to it, as a log that grows keeps them."""
        reference = row.reference
        self._chain = _digest(self._chain, reference.file_name() or reference.names(), row.kind)
        return self._chain

    def _identity(self, row: Row, track: Track) -> tuple[int, int, int]:
        # Another player's rows go by their names, since new music may change what they match.
        run = _digest(row.reference.names() if row.foreign else track.id, row.kind, row.mark)
        if not row.time or (row.foreign and self._believed(row.time)):
            return run, 0, 0
        # Equal rows are real repeats where the time is only a day, or the clock was stuck.
        self._repeats[run] += 1
        return run, self._repeats[run] - 1, 0

    def _believed(self, when: float | None) -> float | None:
        return when if when and _START_OF_2005 <= when <= self._latest else None

    def _rank(self, when: float | None) -> int:
        """By time, and in the file's order where times are absent or equal."""
        if when is None:
            rank = self._highest_rank + 1
        elif when == self._previous_time:
            rank = self._previous_rank + 1
        else:
            rank = round(when * 1000)
        self._previous_time, self._previous_rank = when, rank
        self._highest_rank = max(self._highest_rank, rank)
        return rank


def _digest(*values: object) -> int:
    """53 bits, as a run's ID has."""
    return int.from_bytes(hashlib.blake2s(ascii(values).encode()).digest()[:7]) >> 3


def _reached_end(row: Row, track: Track) -> bool:
    return abs(track.seconds - (row.seconds or 0)) <= min(_LAST_SECONDS, track.seconds / 10)
