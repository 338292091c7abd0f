"""The player's record of what sync put there. Sync deletes nothing else."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from tonewheel.device.storage.database import Database


class Copy(NamedTuple):
    track: int
    path: bytes
    """Within the music folder."""
    audio_hash: int
    edition: str
    size: int


class Ledger(Database):
    """A file is entered before it appears and struck out after it goes, so none is forgotten."""

    FILE = "kept/delivery.db"
    MIGRATIONS = (
        """
        CREATE TABLE identity (player TEXT NOT NULL);
        INSERT INTO identity VALUES (lower(hex(randomblob(8))));
        CREATE TABLE copies (
            track INTEGER PRIMARY KEY, path BLOB NOT NULL, audio_hash INTEGER NOT NULL,
            edition TEXT NOT NULL, size INTEGER NOT NULL
        );
        CREATE TABLE extras (path BLOB, digest TEXT, PRIMARY KEY (path, digest))
        """,
    )

    @property
    def player(self) -> str:
        """The name that home knows this player by, wherever it is mounted."""
        return str(self.value("SELECT player FROM identity"))

    def copies(self) -> dict[int, Copy]:
        return {row[0]: Copy._make(row) for row in self.rows("SELECT * FROM copies")}

    def enter(self, copies: Iterable[Copy]) -> None:
        self.execute_many("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?)", copies)
        self.back_up()  # now, since a copy that a restored ledger lacks would stay for good

    def strike(self, tracks: Iterable[int]) -> None:
        self.execute_many("DELETE FROM copies WHERE track = ?", ((track,) for track in tracks))

    def extras(self) -> set[tuple[str, str]]:
        """Covers and playlists: each one's path within the home, and a digest of its bytes."""
        return {(os.fsdecode(path), digest) for path, digest in self.rows("SELECT * FROM extras")}

    def enter_extras(self, extras: Iterable[tuple[str, str]]) -> None:
        rows = ((os.fsencode(path), digest) for path, digest in extras)
        self.execute_many("INSERT OR IGNORE INTO extras VALUES (?, ?)", rows)

    def strike_extras(self, extras: Iterable[tuple[str, str]]) -> None:
        rows = ((os.fsencode(path), digest) for path, digest in extras)
        self.execute_many("DELETE FROM extras WHERE path = ? AND digest = ?", rows)
