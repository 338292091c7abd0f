"""The home computer's record of its players: their budgets, tracks, pins and runs."""

import os
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from tonewheel.device.delivery.handover import Receipt
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library
from tonewheel.device.storage.database import Database
from tonewheel.device.text import fold, printable
from tonewheel.sync.refresh.pins import Pin as Pin
from tonewheel.sync.refresh.pins import PinnedTrack, ResolvedPin, recover, resolve_pin

EVERY_PLAYER = ""
_SPARE_RECEIPTS = 3
"""An earlier receipt may fit a cloned or restored card, or a log whose last events have changed."""


@dataclass(frozen=True)
class KnownPlayer:
    id: str
    name: str
    options: Asked = field(default_factory=Asked)
    """The options that are remembered from one sync to the next."""
    target: Path | None = None
    """Where its card was last mounted, or None if it has only synced over the LAN."""
    mount: Path | None = None
    """The mount point that `target` was under."""
    synced: float | None = None
    room: int = 0
    """The bytes that its card had for our music."""
    listens: int = 0
    """The number of listens that counted for it at the last sync."""
    unfinished: bool = False
    """Whether its latest sync is still running, was cut short, or could not send every track."""


class Placement(NamedTuple):
    """The planner's last decision on a track. Time is counted in the player's listens."""

    track: int
    held: bool
    why: str
    since: int
    """When the track came or, if it is not `held`, when it left."""
    listens: int
    """How often the track had been heard when it came."""
    size: int


class Runs:
    """A set of runs in a tenth of a set's memory. Each imported listen is a run of its own."""

    def __init__(self, ascending: Iterable[tuple[int]]) -> None:
        self._runs = array("q", (run for (run,) in ascending))

    def __len__(self) -> int:
        return len(self._runs)

    def __contains__(self, run: Any) -> bool:
        at = bisect_left(self._runs, run)
        return at < len(self._runs) and self._runs[at] == run


class PlayerStore(Database):
    FILE = "kept/players.db"
    MIGRATIONS = (
        """
        CREATE TABLE players (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, target BLOB, mount BLOB, synced REAL,
            room INTEGER NOT NULL, listens INTEGER NOT NULL,
            size INTEGER, tracks INTEGER, transcode TEXT, bitrate INTEGER, albums INTEGER NOT NULL
        );
        CREATE TABLE stays (
            player TEXT, track INTEGER, held INTEGER NOT NULL, why TEXT NOT NULL,
            since INTEGER NOT NULL, heard INTEGER NOT NULL, size INTEGER NOT NULL,
            PRIMARY KEY (player, track)
        ) WITHOUT ROWID;
        CREATE TABLE runs (player TEXT, run INTEGER, PRIMARY KEY (player, run)) WITHOUT ROWID;
        CREATE TABLE pins (player TEXT, kind TEXT, key BLOB, UNIQUE (player, kind, key));
        CREATE TABLE own_tracks (player TEXT, track INTEGER, PRIMARY KEY (player, track))
        """,
        """
        ALTER TABLE players ADD COLUMN unfinished INTEGER NOT NULL DEFAULT 0;
        CREATE TABLE copies (
            player TEXT, track INTEGER, size INTEGER NOT NULL, PRIMARY KEY (player, track)
        ) WITHOUT ROWID;
        INSERT INTO copies SELECT player, track, size FROM stays WHERE held
        """,
        """
        CREATE TABLE pin_members (
            kind TEXT, key BLOB, position INTEGER, track INTEGER NOT NULL, label TEXT NOT NULL,
            audio_hash INTEGER, start REAL NOT NULL, entry BLOB NOT NULL,
            PRIMARY KEY (kind, key, position)
        )
        """,
        "CREATE TABLE departures (player TEXT, track INTEGER, PRIMARY KEY (player, track))",
        """
        CREATE TABLE receipts (
            player TEXT, first INTEGER, last INTEGER, digest TEXT,
            PRIMARY KEY (player, first, last, digest)
        ) WITHOUT ROWID
        """,
    )

    def _before_writing_new_format(self) -> None:
        Library(self.home).close()

    def all(self) -> list[KnownPlayer]:
        return [_player(row) for row in self.rows("SELECT * FROM players ORDER BY name")]

    def get(self, player_id: str) -> KnownPlayer | None:
        return next((player for player in self.all() if player.id == player_id), None)

    def named(self, text: str) -> KnownPlayer:
        """Find a player by its name or its ID."""
        for player in self.all():
            if text == player.id or fold(text) == fold(player.name):
                return player
        raise TonewheelError(f"No player is called '{text}'. See 'tonewheel-sync players'.")

    def changed(self, player: KnownPlayer, asked: Asked) -> KnownPlayer:
        """Return the player with these options and a name that no other has. It is not saved."""
        options = player.options.updated(asked)
        taken = {fold(other.name) for other in self.all() if other.id != player.id}
        wanted = printable(asked.name or player.name).strip()[:60] or "player"
        names = (f"{wanted} {number}" if number > 1 else wanted for number in count(1))
        return replace(player, name=next(n for n in names if fold(n) not in taken), options=options)

    def save(self, player: KnownPlayer) -> None:
        paths = [path and os.fsencode(path) for path in (player.target, player.mount)]
        state = (player.id, player.name, *paths, player.synced, player.room, player.listens)
        row = (*state, *player.options.remembered().values(), player.unfinished)
        self.execute(f"INSERT OR REPLACE INTO players VALUES ({', '.join('?' * len(row))})", row)

    def forget(self, player_id: str) -> None:
        """Delete a player. Its listening then counts for all, like the home computer's own."""
        with self.transaction():
            self.execute("DELETE FROM players WHERE id = ?", [player_id])
            tables = ("stays", "runs", "receipts", "pins", "own_tracks", "copies", "departures")
            for table in tables:
                self.execute(f"DELETE FROM {table} WHERE player = ?", [player_id])
            self._drop_unpinned_members()

    def placements(self, player_id: str) -> dict[int, Placement]:
        sql = "SELECT track, held, why, since, heard, size FROM stays WHERE player = ?"
        return {row[0]: Placement._make(row) for row in self.rows(sql, [player_id])}

    def save_placements(self, player_id: str, placements: Iterable[Placement]) -> None:
        sql = "INSERT OR REPLACE INTO stays VALUES (?, ?, ?, ?, ?, ?, ?)"
        self.execute_many(sql, ((player_id, *placement) for placement in placements))

    def copies(self, player_id: str) -> dict[int, int]:
        """Return the tracks that have really reached the player, with their sizes."""
        return dict(self.rows("SELECT track, size FROM copies WHERE player = ?", [player_id]))

    def save_copies(self, player_id: str, sizes: Mapping[int, int]) -> None:
        with self.transaction():
            old = self.copies(player_id)
            gone = [(player_id, track) for track in old.keys() - sizes.keys()]
            self.execute_many("INSERT OR IGNORE INTO departures VALUES (?, ?)", gone)
            self.execute_many("DELETE FROM copies WHERE player = ? AND track = ?", gone)
            new = ((player_id, *copy) for copy in sizes.items() - old.items())
            self.execute_many("INSERT OR REPLACE INTO copies VALUES (?, ?, ?)", new)

    def departures(self, player_id: str) -> list[int]:
        """Return the tracks that left in the latest sync, and in any that it had to finish."""
        rows = self.rows("SELECT track FROM departures WHERE player = ?", [player_id])
        return [track for (track,) in rows]

    def clear_departures(self, player_id: str) -> None:
        self.execute("DELETE FROM departures WHERE player = ?", [player_id])

    def own_tracks(self, player_id: str) -> list[int]:
        """Return the tracks that the user put on the player by hand."""
        sql = "SELECT track FROM own_tracks WHERE player = ?"
        return [track for (track,) in self.rows(sql, [player_id])]

    def save_own_tracks(self, player_id: str, tracks: Iterable[int]) -> None:
        with self.transaction():
            self.execute("DELETE FROM own_tracks WHERE player = ?", [player_id])
            rows = ((player_id, track) for track in tracks)
            self.execute_many("INSERT OR IGNORE INTO own_tracks VALUES (?, ?)", rows)

    def claim_runs(self, player_id: str, runs: Iterable[int]) -> None:
        """Record that these runs of the history happened on this player."""
        rows = ((player_id, run) for run in runs)
        self.execute_many("INSERT OR IGNORE INTO runs VALUES (?, ?)", rows)

    def runs(self, player_id: str) -> Runs:
        return Runs(self.rows("SELECT run FROM runs WHERE player = ? ORDER BY run", [player_id]))

    def other_runs(self, player_id: str) -> Runs:
        """Return the runs that happened only on other players."""
        others, own = (f"SELECT run FROM runs WHERE player {test} ?1" for test in ("!=", "="))
        return Runs(self.rows(f"{others} EXCEPT {own} ORDER BY run", [player_id]))

    def receipts(self, player_id: str) -> list[Receipt]:
        """Return the stretches of the player's log whose runs have been claimed."""
        rows = self.rows("SELECT first, last, digest FROM receipts WHERE player = ?", [player_id])
        return list(map(Receipt._make, rows))

    def receipt_digests(self) -> set[str]:
        return {digest for (digest,) in self.rows("SELECT digest FROM receipts")}

    def add_receipt(self, player_id: str, receipt: Receipt) -> None:
        """Store a receipt in place of all but the latest few that begin within its stretch."""
        within = "FROM receipts WHERE player = ?1 AND first BETWEEN ?2 AND ?3"
        spare = f"SELECT digest {within} ORDER BY last DESC LIMIT {_SPARE_RECEIPTS}"
        with self.transaction():
            self.execute(f"DELETE {within} AND digest NOT IN ({spare})", [player_id, *receipt[:2]])
            self.execute(
                "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)", [player_id, *receipt]
            )

    def pins(self, player_id: str = EVERY_PLAYER) -> list[Pin]:
        """Return the player's pins and those for every player, oldest first."""
        sql = "SELECT kind, key FROM pins WHERE player IN (?, ?) ORDER BY rowid"
        rows = self.rows(sql, [player_id, EVERY_PLAYER])
        return list(dict.fromkeys(Pin(kind, os.fsdecode(key)) for kind, key in rows))

    def pinned(self, library: Library) -> dict[Pin, ResolvedPin]:
        """Map the stored pins of all players to what each stands for now."""
        rows = self.rows("SELECT DISTINCT kind, key FROM pins")
        pins = [Pin(kind, os.fsdecode(key)) for kind, key in rows]
        found = {pin: resolve_pin(library, pin, self._members(pin)) for pin in pins}
        if lost := [pin for pin in pins if not found[pin].members]:
            claimed = {track for pinned in found.values() for track in pinned.tracks}
            sent = self.rows("SELECT DISTINCT track FROM stays WHERE held AND why = 'pinned'")
            unclaimed = [track for (track,) in sent if track not in claimed]
            found |= {pin: recover(library, found[pin], unclaimed) for pin in lost}
        return found

    def resolved_pins(self, library: Library, player_id: str) -> list[ResolvedPin]:
        """Return what each of the player's pins stands for now, oldest first."""
        resolved = self.pinned(library)
        return [resolved[pin] for pin in self.pins(player_id) if pin in resolved]

    def update_pins(self, library: Library) -> None:
        """Store what each pin stands for now."""
        changed = {
            pin: pinned
            for pin, pinned in self.pinned(library).items()
            if (pinned.pin, pinned.members) != (pin, self._members(pin))
        }
        if not changed:
            return
        with self.transaction():
            # All at once, since two pins may have exchanged their keys.
            rows = list(self.rows("SELECT player, kind, key FROM pins ORDER BY rowid"))
            self.execute("DELETE FROM pins")
            for player_id, kind, key in rows:
                pin = Pin(kind, os.fsdecode(key))
                self._insert_pin(changed[pin].pin if pin in changed else pin, player_id)
            for pinned in changed.values():
                self._save_members(pinned)
            self._drop_unpinned_members()

    def pin(self, pin: Pin, player_id: str = EVERY_PLAYER) -> None:
        with Library(self.home) as library, self.transaction():
            pinned = resolve_pin(library, pin, self._members(pin))
            self._insert_pin(pin, player_id)
            self._save_members(replace(pinned, pin=pin))

    def unpin(self, pin: Pin, player_id: str = EVERY_PLAYER) -> bool:
        """Remove a pin, by default from every player. Returns whether there was one."""
        with Library(self.home) as library:
            followed = [old for old, now in self.pinned(library).items() if now.pin == pin]
        sql = "DELETE FROM pins WHERE ?1 IN (player, ?2) AND kind = ?3 AND key = ?4"
        with self.transaction():
            rows = ((player_id, EVERY_PLAYER, *_stored(each)) for each in followed or [pin])
            removed = self.execute_many(sql, rows)
            self._drop_unpinned_members()
        return removed > 0

    def _insert_pin(self, pin: Pin, player_id: str) -> None:
        self.execute("INSERT OR IGNORE INTO pins VALUES (?, ?, ?)", [player_id, *_stored(pin)])

    def _members(self, pin: Pin) -> list[PinnedTrack]:
        sql = f"SELECT {', '.join(PinnedTrack._fields)} FROM pin_members WHERE kind = ? AND key = ?"
        rows = self.rows(f"{sql} ORDER BY position", _stored(pin))
        return [PinnedTrack._make((*row[:-1], os.fsdecode(row[-1]))) for row in rows]

    def _save_members(self, pinned: ResolvedPin) -> None:
        self.execute("DELETE FROM pin_members WHERE kind = ? AND key = ?", _stored(pinned.pin))
        rows = (
            (*_stored(pinned.pin), position, *member[:-1], os.fsencode(member.entry))
            for position, member in enumerate(pinned.members)
        )
        self.execute_many("INSERT INTO pin_members VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def _drop_unpinned_members(self) -> None:
        self.execute(
            "DELETE FROM pin_members WHERE (kind, key) NOT IN (SELECT kind, key FROM pins)"
        )


def _stored(pin: Pin) -> tuple[str, bytes]:
    return pin.kind, os.fsencode(pin.key)


def _player(row: Any) -> KnownPlayer:
    id, name, target, mount, synced, room, listens, *options, albums, unfinished = row
    target, mount = (path and Path(os.fsdecode(path)) for path in (target, mount))
    asked = Asked(*options, albums=bool(albums))  # type: ignore[misc]
    return KnownPlayer(id, name, asked, target, mount, synced, room, listens, bool(unfinished))
