"""Rockbox: its two logs, whether it keeps them, and the longest path that it can open."""

import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from tonewheel.device.history.log import LEAST_LISTEN, EventKind
from tonewheel.device.history.rows import Reference, Row, number
from tonewheel.device.text import read_bytes

UNTAGGED = "<UNTAGGED>"
"""Stands for the artist of a file without one. The title is then its name or path."""

PLAYBACK_LINE = re.compile(r"\s*[!@]?\s*(\d+):(\d+):(\d+):(.*\S)")
"""timestamp:elapsed_ms:length_ms:path. An export puts a mark before it in playback_old.log."""

_KINDS: dict[str, EventKind] = {"L": "finished", "S": "skipped"}
_SCROBBLER_LOGS = (".scrobbler.log", ".scrobbler-timeless.log")
_LONGEST_PATH = 259
_VOLUME = "/<microSD1>"


def scrobbler_row(line: str, in_utc: bool) -> Row:
    artist, album, title, _, length, rating, timestamp, *rest = map(str.strip, line.split("\t"))
    if rating.upper() not in _KINDS:
        raise ValueError(f"the sixth field must be L or S, not '{rating}'")
    kind = _KINDS[rating.upper()]
    written = number(timestamp or 0, "time")
    seconds = number(length, "length") if length and kind == "finished" else None
    reference = Reference(artist, title, album, rest[0] if rest else "")
    when = written if in_utc else _from_wall_clock(written)
    return Row("scrobbler", reference, kind, when, seconds, written)


def playback_row(entry: re.Match[str], following: str) -> Row:
    """Read an entry of playback.log. It doesn't say why a track was left, so the next line must."""
    written, elapsed, path = number(entry[1], "time"), number(entry[2], "elapsed"), entry[4]
    if after := PLAYBACK_LINE.match(following):
        is_stop = after[4] == path  # it was resumed, or started again
    else:  # the player was switched off or plugged in
        is_stop = elapsed >= 1000 * LEAST_LISTEN
    kind: EventKind = "stopped" if is_stop else "skipped"
    when = _from_wall_clock(written)
    return Row("playback", Reference(path=path), kind, when, elapsed / 1000, (written, elapsed))


def _from_wall_clock(written: float) -> float:
    """Rockbox counts its local time as if it were UTC."""
    return written and time.mktime((*datetime.fromtimestamp(written, UTC).timetuple()[:8], -1))


def disk_top(folder: Path) -> Path | None:
    """Return the top of the disk that holds the folder, if Rockbox is installed there."""
    return next((top for top in (folder, *folder.parents) if (top / ".rockbox").is_dir()), None)


def logs(home: Path) -> list[Path]:
    """Return a player's logs, oldest first. Scrobbler logs come last, since they say less."""
    top = disk_top(home) or home
    own = top / ".rockbox"
    rotated = sorted(own.glob("playback_[0-9][0-9][0-9][0-9].log"))
    scrobbled = (folder / name for folder in sorted({home, top}) for name in _SCROBBLER_LOGS)
    paths = (own / "playback_old.log", *rotated, own / "playback.log", *scrobbled)
    return list(filter(Path.is_file, paths))


def is_logging_off(home: Path) -> bool:
    """Whether Rockbox is installed on the player's disk and logs no plays."""
    if not (top := disk_top(home)):
        return False
    files = filter(Path.is_file, (top / ".rockbox/config.cfg", top / ".rockbox/rockbox-info.txt"))
    text = b"\n".join(read_bytes(file, limit_mb=1) for file in files)
    if setting := re.search(rb"(?im)^(?:play log|last\.fm logging):\s*(\S+)", text):
        return setting[1].lower() == b"off"
    # A setting at its default is not saved. That is off in 4.0, and on in later builds.
    return bool(re.search(rb"(?m)^Version: 4\.0\b", text)) or not logs(home)


def room_for_path(home: Path) -> int:
    """Return the bytes that a playlist's entry may have, after the '../' that leads to the home.

    Rockbox joins it to the playlist's folder as it is, and ends the playlist at one that overflows.
    """
    top = disk_top(home) or next(filter(os.path.ismount, (home, *home.parents)))
    start = Path(_VOLUME, home.relative_to(top), "playlists")
    return _LONGEST_PATH - len(os.fsencode(f"{start}/../"))
