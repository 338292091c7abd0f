"""The listening log. It only grows, so any two copies merge without loss."""

import os
from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import starmap
from operator import lt
from typing import Any, Literal, NamedTuple, get_args

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import EARLIEST, LEAP, last_sync, stamp_sync, trusted_time
from tonewheel.device.home import Home
from tonewheel.device.progress import batched
from tonewheel.device.storage.database import Database, retry_after_damage

Outcome = Literal["finished", "skipped", "stopped"]
Verdict = Literal["like", "ban", "unban"]
EventKind = Outcome | Verdict

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class Event(NamedTuple):
    run: int
    """Random for each run of a program, and below 2**53 so that JSON carries it exactly."""
    sequence: int
    """With `run`, the event's identity in every log that it reaches."""
    rank: int
    """Orders the log, even where a player has no clock.

    It is the time in Unix milliseconds. If that is unknown, or not above every rank that the player
    has seen or was told at its last sync, it is one more than the highest of those. This is a
    hybrid logical clock (Kulkarni et al., 2014).
    """
    track: int
    kind: EventKind
    seconds: float | None = None
    """How long it was heard. None for a verdict, or where an imported log doesn't say."""
    time: float | None = None
    """Unix time. None if the clock was absent or wrong, until a sync estimates it."""
    undone: bool = False

    def order(self) -> tuple[int, int, int]:
        """The key that puts events in the order of the log."""
        return self.rank, self.run, self.sequence


EventRow = tuple[Any, ...]
"""An event, or a plain tuple of its fields, which is far cheaper to read in bulk."""

UNTIMED = 1 << 39
"""Sequence numbers from here on mark imported listens with no time of their own.

Those are play counts, and Rockbox's plays without a clock. Other imported runs begin at 0, and
those of our own players at 1, which tells them apart. A verdict from here on is a copy
that a scan made for another track, when a CUE sheet came or went.
"""

LEAST_LISTEN, FULL_LISTEN = 30.0, 240.0
_LAST_SECONDS, _LAST_SHARE = 15.0, 0.2


def last_seconds(length: float) -> float:
    """How close to its end a track may be left and still be finished."""
    return min(_LAST_SECONDS, _LAST_SHARE * length)


def least_listen(length: float) -> float:
    return min(LEAST_LISTEN, length / 2)


def is_real_listen(heard: float, length: float) -> bool:
    """Whether enough was heard for a finish: 30 seconds, or half of a shorter track."""
    return heard >= least_listen(length)


def share_heard(heard: float, length: float) -> float:
    """The part heard of a full listen: half of the track, or four minutes. 1 is never a skip."""
    return min(1.0, heard / min(FULL_LISTEN, length / 2)) if length else 1.0


_COLUMNS = ", ".join(Event._fields)
_OLDEST_FIRST = "ORDER BY rank, run, sequence"
_NEWEST_FIRST = "ORDER BY rank DESC, run DESC, sequence DESC"
_IS_VERDICT = f"kind IN {VERDICTS}"
_BATCH = 2000  # events in one transaction, so that a long merge holds a player up only briefly
_BULK_CACHE_KB = 32_000

_RANKS_BETWEEN_SYNCS = 100_000
"""More events than a player logs between two syncs."""

# A merge fills in a missing date, and corrects one that is years ahead. Other dates never change.
_NEW_DATE = f"""(
    time IS NULL AND excluded.time IS NOT NULL
    OR excluded.time >= {EARLIEST} AND time > excluded.time + {LEAP}
)"""
_MERGE = f"""
    INSERT INTO events ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (run, sequence) DO UPDATE SET
        rank = min(rank, excluded.rank),
        time = iif({_NEW_DATE}, excluded.time, time),
        undone = max(undone, excluded.undone)
    WHERE excluded.rank < rank OR {_NEW_DATE} OR excluded.undone > undone
"""


class _Log(Database):
    """The table of events, which the history and its backup both have."""

    COUNTS_COMMITS = False
    MIGRATIONS = (
        """
        CREATE TABLE events (
            run INTEGER NOT NULL, sequence INTEGER NOT NULL, rank INTEGER NOT NULL,
            track INTEGER NOT NULL, kind TEXT NOT NULL, seconds REAL, time REAL,
            undone INTEGER NOT NULL, UNIQUE (run, sequence)
        );
        CREATE INDEX events_by_rank ON events (rank);
        CREATE INDEX events_by_kind ON events (kind, track, undone, rank)
        """,
    )

    def everything(self) -> Iterator[Event]:
        """Yield all events, oldest first. Another log needs the undone ones too, to merge."""
        return self._select(_OLDEST_FIRST)

    def stretch(self, first: int, last: int) -> list[Event]:
        """The events from the `first` to the `last` to arrive in this log, counted from 1."""
        return list(self._select("WHERE rowid BETWEEN ? AND ? ORDER BY rowid", [first, last]))

    def as_arrived(self) -> Iterator[Event]:
        """Yield all events in the order of their arrival, without holding up a writer."""
        for first in range(1, self.count() + 1, _BATCH):
            yield from self.stretch(first, first + _BATCH - 1)

    def count(self) -> int:
        # Nothing is ever deleted, and count(*) would read a whole index.
        return int(self.value("SELECT max(rowid) FROM events") or 0)

    def merge(self, events: Iterable[Event], batch_size: int = _BATCH) -> int:
        """Add new events, and the dates and undoings of known ones. Returns the number added."""
        added = 0
        for batch in batched(events, batch_size):
            if len(batch) > _BATCH:  # with the small cache, index pages would be rewritten often
                self.connection.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KB}")
            with self.transaction():
                before = self.count()
                changed = self.execute_many(_MERGE, batch)
                added += self.count() - before
            if changed:
                self._merged(batch)
        return added

    def is_behind(self, other: "_Log") -> bool:
        """Whether the other log has events or undone verdicts that this one lacks."""
        theirs = other._extent()  # first, or an event that reaches both meanwhile would seem lost
        return any(map(lt, self._extent(), theirs))

    def set_ranks(self, events: Iterable[Event]) -> None:
        """Give known events these ranks, which a merge could only lower."""
        sql = "UPDATE events SET rank = ?3 WHERE run = ?1 AND sequence = ?2"
        self.execute_many(sql, (event[:3] for event in events))

    def _extent(self) -> tuple[int, ...]:
        """Counts that only ever rise, so a lower one shows a loss. They need no table scan."""
        sql = f"SELECT count(*), total(undone) FROM events WHERE {_IS_VERDICT}"
        return self.count(), self._top_rank(), *next(self.rows(sql))

    def _merged(self, events: Sequence[Event]) -> None:
        """Called with each batch that changed the log."""

    def _top_rank(self) -> int:
        return int(self.value("SELECT max(rank) FROM events") or 0)

    def _select(self, clauses: str, parameters: Sequence[Any] = ()) -> Iterator[Event]:
        rows = self.rows(f"SELECT {_COLUMNS} FROM events {clauses}", parameters)
        for run, sequence, rank, track, kind, seconds, time, undone in rows:
            yield Event(run, sequence, rank, track, kind, seconds, time, bool(undone))


class _Backup(_Log):
    FILE = "backups/history.db"


class History(_Log):
    """What was heard, liked and banned. Each instance records under a run ID of its own.

    A player is switched off by pulling its plug, so every event goes into the backup at once.
    """

    FILE = "kept/history.db"

    def __init__(self, home: Home, *, write: bool = False) -> None:
        super().__init__(home, write=write)
        self._run = int.from_bytes(os.urandom(7)) >> 3
        self._sequence = 0
        if not home.read_only:
            with suppress(OSError, TonewheelError), _Backup(home) as backup:
                if self.is_behind(backup):  # as when fsck has removed SQLite's log
                    for batch in batched(backup.as_arrived(), _BATCH):
                        self.execute_many(_MERGE, batch)
        if write:
            self._merged([])

    @retry_after_damage
    def record(self, track: int, kind: EventKind, seconds: float | None = None) -> Event:
        """Log an event. It is on the disk when this returns."""
        now = trusted_time(self.home)
        self._sequence += 1
        with self.transaction():
            rank = max(self.highest_rank() + 1, round((now or 0) * 1000))
            event = Event(self._run, self._sequence, rank, int(track), kind, seconds, now)
            self.execute(_MERGE, event)
        self._merged([event])
        return event

    @retry_after_damage
    def undo(self, event: Event | None = None) -> Event | None:
        """Take back `event`, or else the latest like, ban or lifted ban. Returns what it was."""
        event = event or next(iter(self.recent(1, VERDICTS)), None)
        if event:
            self.merge([event._replace(undone=True)])
        return event

    def events(self) -> Iterator[Event]:
        """Yield the events that were not undone, oldest first."""
        return self._select(f"WHERE NOT undone {_OLDEST_FIRST}")

    def newest_first(self) -> Iterator[EventRow]:
        """Yield the finishes, skips, likes and bans that were not undone.

        They go by time, since a player with no clock ranks a week's events all at its last sync.
        """
        return self.rows(
            f"SELECT {_COLUMNS} FROM events NOT INDEXED "
            "WHERE kind NOT IN ('stopped', 'unban') AND NOT undone "
            "ORDER BY iif(time, time, rank / 1000.0) DESC, rank DESC, run DESC, sequence DESC"
        )

    def verdicts(self) -> Iterator[Event]:
        """Yield all likes, bans and unbans, undone or not, in no order."""
        return self._select(f"WHERE {_IS_VERDICT}")

    def recent(self, n: int, kinds: Sequence[EventKind] = OUTCOMES) -> list[Event]:
        """The last `n` listens, or events of other `kinds`, newest first."""
        # Listens are most of the log, so they are found soonest from its end.
        index = "events_by_rank" if set(kinds) & set(OUTCOMES) else "events_by_kind"
        wanted = f"INDEXED BY {index} WHERE kind IN ({_marks(kinds)}) AND NOT undone"
        return list(self._select(f"{wanted} {_NEWEST_FIRST} LIMIT ?", [*kinds, n]))

    def has(self, run: int, sequence: int) -> bool:
        sql = "SELECT 1 FROM events WHERE run = ? AND sequence = ?"
        return bool(self.value(sql, [run, sequence]))

    def has_verdicts(self, run: int) -> bool:
        # The plus keeps SQLite from searching all verdicts.
        return bool(self.value(f"SELECT 1 FROM events WHERE run = ? AND +{_IS_VERDICT}", [run]))

    def digest(self, first: int, last: int) -> str:
        """A hash of a `stretch`, which differs after any change that a merge would pass on."""
        import hashlib  # late, since it loads OpenSSL, which playing does not need

        state = "printf('%d %d %d %d %d', run, sequence, rank, time, undone)"
        sql = f"SELECT group_concat({state}) FROM events WHERE rowid BETWEEN ? AND ?"
        return hashlib.sha256((self.value(sql, [first, last]) or "").encode()).hexdigest()[:24]

    def collected(self) -> set[str]:
        """The digests of the stretches of other logs that this one is known to contain."""
        try:
            return {digest for (digest,) in self.rows("SELECT digest FROM collected")}
        except TonewheelError:
            # Asked afterwards, since damage in the table restores the backup, which lacks it.
            if self.value("SELECT 1 FROM sqlite_master WHERE name = 'collected'"):
                raise
            return set()

    def mark_collected(self, digest: str, wanted: Container[str]) -> None:
        """Add a digest to the `collected` ones, and drop those that are no longer `wanted`."""
        # The table lies beside the events, so that no restore can keep it and lose them. It only
        # saves work, so it needs no new format, which would hide a card's log from older releases.
        with self.transaction():
            self.execute("CREATE TABLE IF NOT EXISTS collected (digest TEXT PRIMARY KEY)")
            self.execute("INSERT OR IGNORE INTO collected VALUES (?)", [digest])
            unwanted = [(each,) for each in self.collected() if each not in wanted]
            self.execute_many("DELETE FROM collected WHERE digest = ?", unwanted)

    def own_finishes(self, until: float) -> Iterator[Event]:
        """Yield the dated finishes on our own players, by when they began. Imports are left out."""
        own = f"sequence BETWEEN 1 AND {UNTIMED - 1} AND NOT EXISTS "
        own += "(SELECT 1 FROM events WHERE run = listen.run AND sequence = 0)"
        wanted = f"kind = 'finished' AND NOT undone AND time AND time <= ? AND {own}"
        order = "ORDER BY time - ifnull(seconds, 0), rank"
        return self._select(f"AS listen NOT INDEXED WHERE {wanted} {order}", [until])

    def timed_listens(self, count: int) -> Iterator[tuple[Any, ...]]:
        """Yield the listens with a time of their own, among the first `count` events to arrive.

        Each is its time, track, run, sequence and seconds, and whether it is a finish.
        """
        return self.rows(
            "SELECT time, track, run, sequence, ifnull(seconds, 0), kind = 'finished' "
            "FROM events NOT INDEXED WHERE rowid <= ? AND time AND sequence < ? "
            f"AND kind IN ({_marks(OUTCOMES)}) ORDER BY time",
            [count, UNTIMED, *OUTCOMES],
        )

    def listens_by_period(self, origin: int, length: int) -> Iterator[tuple[int, float, str, int]]:
        """Count dated finishes and skips by run, the start of their period, and kind."""
        return self.rows(
            "SELECT run, 1.0 * ?1 + CAST((time - ?1) / ?2 AS INTEGER) * ?2, kind, count(*) "
            "FROM events NOT INDEXED WHERE kind IN ('finished', 'skipped') AND time AND NOT undone "
            "GROUP BY 1, 2, 3",
            [origin, length],
        )

    def untimed_plays(self) -> list[int]:
        """The track of each listen from the playback log of a Rockbox player without a clock."""
        sql = "SELECT track FROM events WHERE sequence >= ? AND seconds IS NOT NULL"
        return [track for (track,) in self.rows(sql, [UNTIMED])]

    def likes(self) -> set[int]:
        """The tracks that have a like, even if a ban hides it for now."""
        sql = "SELECT track FROM events WHERE kind = 'like' AND undone = 0"
        return {track for (track,) in self.rows(sql)}

    def likes_of(self, track: int) -> list[Event]:
        return list(self._select("WHERE kind = 'like' AND track = ? AND undone = 0", [track]))

    def liked(self) -> set[int]:
        """The tracks that are liked, and not banned."""
        return self.likes() - self.banned()

    def banned(self) -> set[int]:
        """The tracks that were banned, and neither let back in nor liked since."""
        sql = """
            SELECT track FROM events AS ban WHERE kind = 'ban' AND NOT undone AND NOT EXISTS (
                SELECT 1 FROM events WHERE kind IN ('unban', 'like') AND track = ban.track
                AND undone = 0 AND (rank, run, sequence) > (ban.rank, ban.run, ban.sequence)
            )
        """
        return {track for (track,) in self.rows(sql)}

    def tallies(self) -> dict[int, tuple[int, int]]:
        """For each track in the log, its number of verdicts and of events of any kind."""
        sql = f"SELECT track, sum({_IS_VERDICT}), count(*) FROM events"
        rows = self.rows(f"{sql} WHERE NOT undone GROUP BY track")
        return {track: (verdicts, events) for track, verdicts, events in rows}

    def highest_rank(self) -> int:
        """The highest rank in this log, or the one that the last sync gave if that is higher."""
        return max(self._top_rank(), last_sync(self.home).rank)

    def rank_sync(self, now: float) -> int:
        """Give a sync a rank above all that has happened on any player. For the home computer."""
        known, clock = self.highest_rank(), round(1000 * now)
        has_leapt = known > 1000 * EARLIEST and clock > known + 1000 * LEAP
        rank = clock if clock > known and not has_leapt else known + _RANKS_BETWEEN_SYNCS
        stamp_sync(self.home, None, rank)
        return rank

    @retry_after_damage
    def raise_old_verdicts(self) -> None:
        """Rank the undated verdicts at the last sync. 0.1.0 ranked them far below it."""
        rank = last_sync(self.home).rank
        wanted = f"WHERE {_IS_VERDICT} AND time IS NULL AND rank < ? {_NEWEST_FIRST}"
        old = self._select(wanted, [rank])
        if raised := [event._replace(rank=rank - back) for back, event in enumerate(old)]:
            with _Backup(self.home, write=True) as backup:
                self.set_ranks(raised)
                backup.set_ranks(raised)

    def date_undated(self, now: float) -> int:
        """Spread the undated events evenly until `now`, if the home computer's time is believed.

        They begin at the last sync or the last dated event. With neither, they are taken to have
        played one after another. Returns their number.
        """
        last = last_sync(self.home)
        if not last.believes(now):
            return 0
        # A clock in the far future has also pushed up the ranks of all events since.
        far = max(round(1000 * (now + LEAP)), last.rank)
        due = "FROM events NOT INDEXED WHERE (time IS NULL OR rank > ?1)"
        places = array(
            "q", (at for (at,) in self.rows(f"SELECT rowid {due} {_OLDEST_FIRST}", [far]))
        )
        if not places:
            return 0
        base = self.value("SELECT max(rank) FROM events WHERE rank <= ?", [far]) or 0
        base = max(base, last.rank)
        sql = "SELECT max(time) FROM events NOT INDEXED WHERE rank < ? AND time <= ?"
        dated = self.value(sql, [self.stretch(places[0], places[0])[0].rank, now])
        sql = f"SELECT count(*), total(seconds) {due} AND (NOT ifnull(time, 0) OR time > ?2)"
        undated, seconds = next(self.rows(sql, [far, now + LEAP]))
        span = max(0, now - max(last.time or now - seconds, dated or 0))
        dates = (now - span * (1 - number / undated) for number in range(1, undated + 1))

        def corrected(number: int, place: int) -> Event:
            (event,) = self.stretch(place, place)
            is_undated = not event.time or event.time > now + LEAP
            return event._replace(
                rank=base + number if event.rank > far else event.rank,
                time=next(dates, now) if is_undated else event.time,
            )

        self.merge(starmap(corrected, enumerate(places, start=1)))
        return int(undated)

    def _merged(self, events: Sequence[Event]) -> None:
        """Add the events to the backup. If that fails, the next write makes up for it."""
        if self._write:
            with suppress(OSError, TonewheelError), _Backup(self.home, write=True) as backup:
                backup.merge(events, max(_BATCH, len(events)))
                if backup.is_behind(self):
                    backup.merge(self.as_arrived())


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
