"""What time it is on a machine that may not know, and what its last sync told it."""

import json
import time
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.home import Home
from tonewheel.device.storage.files import read_kept, read_versioned, write_kept

SLACK = 24 * 3600
"""Seconds by which two sound clocks may differ: one may have been set in the wrong time zone."""
LEAP = 5 * 365 * 24 * 3600
"""A clock that is this many seconds ahead of another is taken to be wrong."""
EARLIEST = 1_735_689_600
"""The start of 2025. A clock that shows less has been reset."""

_FILE, _FORMAT = "last-sync.json", 2
_BOARD = Path("/sys/firmware/devicetree")
_SET_BY_NETWORK = Path("/run/systemd/timesync/synchronized")


class LastSync(NamedTuple):
    time: float | None = None
    """The home computer's time at the latest sync that believed it. Only a player has one."""
    doubted: float | None = None
    """Its time at a later sync, which did not fit."""
    rank: int = 0
    """Above every event that happened before the sync, on any player."""

    def believes(self, now: float) -> bool:
        """Whether the home computer's time fits. Two syncs that agree overrule an earlier one."""
        earlier = [when for when in (self.time, self.doubted) if when]
        fits = not self.time or any(-SLACK <= now - when <= LEAP for when in earlier)
        return now >= EARLIEST and fits


def last_sync(home: Home) -> LastSync:
    return read_kept(home, _FILE, _parse) or LastSync()


def stamp_sync(home: Home, now: float | None, rank: int = 0) -> None:
    """Remember a sync. `now` is the home computer's time, or None on that computer itself."""
    last = last_sync(home)
    if now is not None:
        last = LastSync(now, None, last.rank) if last.believes(now) else last._replace(doubted=now)
    facts = {"version": _FORMAT, **last._replace(rank=max(rank, last.rank))._asdict()}
    write_kept(home, _FILE, json.dumps(facts).encode())


def is_board() -> bool:
    """Whether this is a Raspberry Pi or its like, and no PC."""
    return _BOARD.exists()


def trusted_time(home: Home) -> float | None:
    """Unix time, or None if the clock can't be believed."""
    # A Pi's clock goes on from its last shutdown, which looks plausible and is wrong.
    if is_board() and not _SET_BY_NETWORK.exists():
        return None
    now = time.time()
    return now if now >= max(EARLIEST, (last_sync(home).time or 0) - SLACK) else None


def current_month(home: Home) -> int | None:
    """1 to 12: that of the last sync on a synced player, else the clock's. None if unknown."""
    when = last_sync(home).time or trusted_time(home)
    return time.localtime(when).tm_mon if when else None


def _parse(path: Path) -> LastSync | None:
    facts = read_versioned(path, _FORMAT)
    try:
        when, doubted = (float(value or 0) for value in (facts["time"], facts.get("doubted")))
        # The first format has neither a rank nor a check of the clock.
        rank = int(facts.get("rank", 1000 * when))
    except (ValueError, KeyError, TypeError, OverflowError):
        return None
    return LastSync(when if when >= EARLIEST else None, doubted or None, rank)
