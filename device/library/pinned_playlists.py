"""A read-only view of the playlists that the home computer has pinned.

The store belongs to `sync`, which a player can't import. Every format of it has these columns, so
this view reads any version, and never creates, migrates or restores the file.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home

_FILE = "players.db"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
"""The last is what an emptied file gives: no such table."""


def pinned_playlists(home: Home) -> list[Path]:
    """For any player. If the store is lost or damaged, its backup has the pins that will return."""
    for store in filter(Path.exists, (home.kept / _FILE, home.backups / _FILE)):
        try:
            return _read(store)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGED:
                raise TonewheelError(f"The pins in {store} can't be read: {error}.") from error
    return []


def _read(store: Path) -> list[Path]:
    # Even a read-only connection would leave a write-ahead log behind, unless it is immutable.
    mode = "mode=ro" if os.path.exists(f"{store}-wal") and store.stat().st_size else "immutable=1"
    with closing(sqlite3.connect(f"{store.as_uri()}?{mode}", uri=True)) as connection:
        rows = connection.execute("SELECT key FROM pins WHERE kind = 'playlist'")
        return [Path(os.fsdecode(key)) for (key,) in rows]
