"""The rows that every imported format is read into, and the parsing of their fields."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from tonewheel.device.history.log import EventKind

_LARGEST_NUMBER = 2**53

Origin = Literal["own", "spotify", "scrobbler", "playback", "scrobble", "count", "like"]
"""What a row is, which decides how it is recognised at the next import.

`scrobbler` and `playback` are Rockbox's two logs. A `scrobble` is a listen of which only the time
is known, and a `count` is one that was only counted.
"""


class Reference(NamedTuple):
    """What a log says about a track."""

    artist: str = ""
    title: str = ""
    album: str = ""
    mbid: str = ""
    """The recording's MusicBrainz ID."""
    path: str = ""
    start: float | None = None
    track: int | None = None


class Row(NamedTuple):
    """One event of a log. It has only the fields that we use, so no IP address is kept."""

    origin: Origin
    reference: Reference
    kind: EventKind
    time: float | None = None
    seconds: float | None = None
    mark: Any = None
    """What distinguishes this play of the track from others, as the log wrote it."""
    identity: tuple[int, int, int] | None = None
    """The run, sequence and rank, if the log is in our own format."""
    undone: bool = False


class BadRow(NamedTuple):
    place: str
    reason: str


Entries = Iterator[tuple[str, Callable[[], Row | list[Row]]]]
"""Each entry's place in its file, and a function that parses it or raises ValueError."""


def text_of(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    if isinstance(value, dict | list):
        raise ValueError(f"'{name}' must be text")
    return "" if value is None else str(value)


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "1")


def number(value: Any, name: str) -> float:
    try:
        if 0 <= (parsed := float(value)) <= _LARGEST_NUMBER:
            return parsed
    except (TypeError, ValueError):
        pass
    raise ValueError(f"'{name}' must be a number from 0 up, not '{value}'")


def time_of(fields: Mapping[str, Any], name: str) -> float | None:
    """Read Unix seconds or milliseconds, or ISO 8601."""
    if not (text := text_of(fields, name).strip()):
        return None
    if text.replace(".", "", 1).isdigit():
        in_milliseconds = len(text.partition(".")[0]) == 13
        return number(float(text) / 1000 if in_milliseconds else text, name)
    try:
        return datetime.fromisoformat(text.upper()).timestamp()
    except ValueError:
        raise ValueError(f"'{name}' must be like 2026-03-31T20:15:00Z, not '{text}'") from None
