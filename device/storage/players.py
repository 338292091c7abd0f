"""What any command may ask of the home computer's record of its players.

That store belongs to `sync`, which a player lacks. So this reads only what all of its formats have.
"""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from tonewheel.device.home import Home
from tonewheel.device.storage.database import connect_read_only, is_sound
from tonewheel.device.storage.files import size_of


def pinned_playlists(home: Home) -> list[Path]:
    rows = _rows(home, "SELECT key FROM pins WHERE kind = 'playlist'")
    return [Path(os.fsdecode(key)) for (key,) in rows]


def players_by_run(home: Home) -> dict[int, str]:
    """The name of the player that each run of events came from."""
    return dict(_rows(home, "SELECT run, name FROM runs JOIN players ON id = player"))


def _rows(home: Home, sql: str) -> list[Any]:
    for store in (home.kept / "players.db", home.backups / "players.db"):
        # SQLite would delete the log of an emptied file on opening it.
        if size_of(store) and is_sound(store):
            with closing(connect_read_only(store)) as connection:
                return connection.execute(sql).fetchall()
    return []
