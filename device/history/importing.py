"""Import another log into the history. Importing it again adds nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import EARLIEST, LEAP, SLACK, last_sync, trusted_time
from tonewheel.device.history.formats import read_log
from tonewheel.device.history.identity import Identities, KnownListens
from tonewheel.device.history.log import (
    Event,
    EventKind,
    History,
    is_real_listen,
    last_seconds,
    share_heard,
)
from tonewheel.device.history.matching import Match, Matcher
from tonewheel.device.history.rows import BadRow, Reference, Row
from tonewheel.device.history.submissions import EventId, SubmissionStore
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.playlist import is_playlist, playlist_tracks
from tonewheel.device.progress import batched
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.text import track_label

_START_OF_2005 = 1_104_537_600
"""A portable player's clock restarts in 1970 or 2000, so its dates before this are not believed."""
_START_OF_2001 = 978_307_200
"""The same for a computer's library or a web service, whose clocks are more reliable."""
_FIRST_RANK = 1
_BATCH = 50_000  # events in one transaction. A running player logs after it.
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
    misses: list[str] = field(default_factory=list)
    """The tracks that the unmatched rows name, the most frequent first."""


@retry_after_damage
def import_history(
    home: Home, path: Path, library: Library | None = None, *, user: str | None = None
) -> HistoryImportReport:
    """Import a log, a library's ratings and counts, or a playlist as likes.

    Its tracks are looked up in `library`, or else in the home's own. `user` is one of Navidrome's.
    """
    with Library(home) as own, History(home, write=True) as history:
        library = library or own
        rows = _playlist_rows(library, path) if is_playlist(path) else read_log(path, user)
        importer = _Importer(path, Matcher(library), history)
        report = importer.report
        for batch in batched(importer.events(rows), _BATCH):
            if importer.lookalikes:  # first, so that no interruption leaves one to be submitted
                with SubmissionStore(home, write=True) as submissions:
                    submissions.finish(importer.lookalikes)
                importer.lookalikes.clear()
            report.added += history.merge(batch, _BATCH)
        report.known -= report.added
    return report


def _playlist_rows(library: Library, path: Path) -> Iterator[Row]:
    ids, unknown = playlist_tracks(library, path)
    references = [Reference(track=id) for id in ids] + [Reference(path=str(p)) for p in unknown]
    return (Row("like", reference, "like") for reference in references)


class _Importer:
    def __init__(self, path: Path, matcher: Matcher, history: History) -> None:
        self.report = HistoryImportReport()
        self.lookalikes: list[EventId] = []
        """New finishes from an export of ours. They look as if played here, but are not."""
        self._path, self._matcher, self._history = path, matcher, history
        self._identities, self._known = Identities(), KnownListens(history, matcher)
        self._likes = history.likes()
        self._highest_rank = history.highest_rank()
        self._previous_time: float | None = None
        self._previous_rank = 0
        self._now = now = trusted_time(history.home)
        self._latest = now + SLACK if now else (last_sync(history.home).time or EARLIEST) + LEAP

    def events(self, rows: Iterable[Row | BadRow]) -> Iterator[Event]:
        report = self.report
        misses: Counter[str] = Counter()
        for row in rows:
            if isinstance(row, BadRow):
                report.unreadable += 1
                if len(report.problems) < _EXAMPLES:
                    report.problems.append(f"{self._path}, {row.place}: {row.reason}")
                if report.unreadable == _BAD_ROWS_AT_START and self._nothing_read():
                    break
                continue
            marked, wanted = self._identities.marked(row), row.reference
            if track := self._matcher.find(wanted):
                report.known += 1
                if event := self._event(marked, track):
                    yield event
            else:
                report.unmatched += 1
                misses[track_label(wanted.artist, wanted.title) or wanted.path or wanted.mbid] += 1
        report.misses = [name for name, _ in misses.most_common() if name]
        if report.unreadable and self._nothing_read():
            raise TonewheelError(f"Nothing could be read. {report.problems[0]}.")

    def _nothing_read(self) -> bool:
        return not self.report.known and not self.report.unmatched

    def _event(self, row: Row, track: Match) -> Event | None:
        """Return the row's event, or None if the history has it from elsewhere."""
        is_undatable = row.origin in ("scrobble", "count", "like")
        earliest = _START_OF_2001 if is_undatable else _START_OF_2005
        when = row.time if row.time and earliest <= row.time <= self._latest else None
        if row.identity:
            run, sequence, rank = row.identity
            rank = rank or self._rank(when)
            if row.kind == "finished" and not self._history.has(run, sequence):
                self.lookalikes.append((run, sequence))
            return Event(run, sequence, rank, track.id, row.kind, row.seconds, when, row.undone)
        identity = self._identities.of(row, track.id, bool(when))
        is_liked = row.origin == "like" and track.id in self._likes
        if is_liked or self._known.has(row, identity, track, bool(when)):
            return None
        # An undated like or count goes first in the log, so it lifts no ban and is not recent.
        rank = _FIRST_RANK if is_undatable and not when else self._rank(when)
        when = when or (self._now if row.origin == "like" else None)
        return Event(*identity, rank, track.id, _judged(row, track), row.seconds, when, row.undone)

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


def _judged(row: Row, track: Match) -> EventKind:
    """Apply the player's own rules to a listen, where the log says how much was heard."""
    if row.seconds is None:
        return row.kind
    if row.origin != "own" and abs(track.seconds - row.seconds) <= last_seconds(track.seconds):
        return "finished"
    is_empty_finish = row.kind == "finished" and not is_real_listen(row.seconds, track.seconds)
    is_late_skip = row.kind == "skipped" and share_heard(row.seconds, track.seconds) == 1
    return "stopped" if is_empty_finish or is_late_skip else row.kind
