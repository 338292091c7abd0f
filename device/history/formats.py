"""Read listening logs: our own JSON Lines, Rockbox's .scrobbler.log and Spotify's history."""

import json
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import OUTCOMES, VERDICTS, EventKind
from tonewheel.device.text import open_input

MOST_ROWS = 5_000_000
LONGEST_LINE = 100_000
LARGEST_ARRAY_MB = 100
_LARGEST_NUMBER = 2**53
_KINDS: dict[str, EventKind] = {kind: kind for kind in (*OUTCOMES, *VERDICTS)}
_ROCKBOX_KINDS: dict[str, EventKind] = {"L": "finished", "S": "skipped"}


class Reference(NamedTuple):
    """What a log says about a track."""

    track: int | None = None
    path: str = ""
    start: float | None = None
    artist: str = ""
    title: str = ""
    album: str = ""


class Row(NamedTuple):
    """One event of a log. It has only the fields that we use, so no IP address is kept."""

    reference: Reference
    kind: EventKind
    seconds: float | None = None
    time: float | None = None
    mark: object = None
    """What distinguishes this play of the track from others, as the log wrote it."""
    identity: tuple[int, int, int] | None = None
    """The run, sequence and rank, if the log is in our own format."""
    undone: bool = False
    foreign: bool = False
    """Whether it is from another program, which logs no play twice and may log a late skip."""


class BadRow(NamedTuple):
    place: str
    reason: str


def read_log(path: Path) -> Iterator[Row | BadRow]:
    """Yield a log's rows, in the format that its content shows. A bad row doesn't stop it."""
    with open_input(path) as raw, TextIOWrapper(raw, "utf-8-sig", "surrogateescape") as file:
        for count, (place, parse) in enumerate(_unparsed(path, file)):
            if count == MOST_ROWS:
                raise TonewheelError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")
            try:
                yield parse()
            except UnicodeError:
                yield BadRow(place, "not UTF-8 text")
            except json.JSONDecodeError as error:
                yield BadRow(place, f"not one whole JSON object ({error.msg})")
            except (ValueError, OverflowError, RecursionError) as error:
                yield BadRow(place, str(error))


def _unparsed(path: Path, file: TextIO) -> Iterator[tuple[str, Callable[[], Row]]]:
    in_utc = has_rows = False
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), start=1):
        text = line.lstrip("\ufeff").strip()
        if not has_rows and text.startswith("[") and text[1:].lstrip()[:1] in "{]":
            for index, record in enumerate(_array(path, line, file), start=1):
                yield f"entry {index}", partial(_from_json, record)
            return
        if len(line) == LONGEST_LINE:
            raise TonewheelError(f"{path}: line {number} has over {LONGEST_LINE:,} characters.")
        # An artist's name may start with "#" too.
        if text.startswith("#") and "\t" not in text:
            in_utc |= text.upper() == "#TZ/UTC"
        elif text:
            has_rows = True
            yield f"line {number}", partial(_from_line, line.lstrip("\ufeff"), in_utc)


def _array(path: Path, first_line: str, file: TextIO) -> list[object]:
    text = first_line + file.read(LARGEST_ARRAY_MB * 1_000_000)
    if file.read(1):
        raise TonewheelError(f"{path} is larger than the limit of {LARGEST_ARRAY_MB} MB.")
    try:
        text.encode()
        return list(json.loads(text))
    except UnicodeError:
        raise TonewheelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise TonewheelError(f"{path} is not valid JSON: {error}") from None


def _from_line(line: str, in_utc: bool) -> Row:
    line.encode()  # fails on the bytes that could not be decoded
    if line.count("\t") >= 6 and not line.lstrip().startswith('{"'):
        return _rockbox([field.strip() for field in line.split("\t")], in_utc)
    if line.lstrip().startswith("{"):
        return _from_json(json.loads(line))
    raise ValueError("neither a JSON object nor Rockbox's seven fields between tabs")


def _from_json(record: object) -> Row:
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    fields = {name.strip().lower(): value for name, value in record.items() if value != ""}
    if "msplayed" in fields:
        raise ValueError("Spotify's short history lacks outcomes: ask it for the extended one")
    return _spotify(fields) if "ms_played" in fields or "reason_end" in fields else _own(fields)


def _rockbox(fields: list[str], in_utc: bool) -> Row:
    artist, album, title, _, length, rating, timestamp = fields[:7]
    if rating.upper() not in _ROCKBOX_KINDS:
        raise ValueError(f"the sixth field must be L or S, not '{rating}'")
    kind = _ROCKBOX_KINDS[rating.upper()]
    written = when = _number(timestamp or 0, "time")
    if written and not in_utc:  # the player's wall clock, counted as if it were UTC
        when = time.mktime((*datetime.fromtimestamp(written, UTC).timetuple()[:8], -1))
    seconds = _number(length, "length") if length and kind == "finished" else None
    reference = Reference(artist=artist, title=title, album=album)
    return Row(reference, kind, seconds, when, written, foreign=True)


def _spotify(fields: dict[str, Any]) -> Row:
    artist, title, album = (
        _text(fields, f"master_metadata_{name}_name")
        for name in ("album_artist", "track", "album_album")
    )
    reason = _text(fields, "reason_end").lower()
    skipped = reason == "fwdbtn" or (_is_true(fields.get("skipped")) and reason != "backbtn")
    kind: EventKind = "finished" if reason == "trackdone" else "skipped" if skipped else "stopped"
    seconds = _number(fields.get("ms_played") or 0, "ms_played") / 1000
    when = _time(fields, "ts")
    # Plays made offline can share the time at which they were uploaded.
    mark = (when, seconds, _number(fields.get("offline_timestamp") or 0, "offline_timestamp"))
    reference = Reference(artist=artist, title=title, album=album)
    return Row(reference, kind, seconds, when, mark, foreign=True)


def _own(fields: dict[str, Any]) -> Row:
    word = (_text(fields, "outcome") or _text(fields, "kind")).strip().lower()
    if word not in _KINDS:
        raise ValueError(f"'outcome' must be one of {', '.join(_KINDS)}, not '{word}'")
    track, start, seconds, run, sequence, rank = (
        None if fields.get(name) is None else _number(fields[name], name)
        for name in ("track", "start", "seconds", "run", "sequence", "rank")
    )
    path, artist, title, album = (_text(fields, n) for n in ("path", "artist", "title", "album"))
    if not path and not title and track is None:
        raise ValueError("it has no 'path'")
    reference = Reference(None if track is None else int(track), path, start, artist, title, album)
    when = _time(fields, "time")
    row = Row(reference, _KINDS[word], seconds, when, when, undone=_is_true(fields.get("undone")))
    if run is None or sequence is None:
        return row
    return row._replace(identity=(int(run), int(sequence), int(rank or 0)))


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if isinstance(value, dict | list):
        raise ValueError(f"'{name}' must be text")
    return "" if value is None else str(value)


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "1")


def _number(value: Any, name: str) -> float:
    try:
        if 0 <= (number := float(value)) <= _LARGEST_NUMBER:
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(f"'{name}' must be a number from 0 up, not '{value}'")


def _time(fields: dict[str, Any], name: str) -> float | None:
    if not (text := _text(fields, name).strip()):
        return None
    if text.replace(".", "", 1).isdigit():
        in_milliseconds = len(text.partition(".")[0]) == 13
        return _number(float(text) / 1000 if in_milliseconds else text, name)
    try:
        return datetime.fromisoformat(text.upper()).timestamp()
    except ValueError:
        raise ValueError(f"'{name}' must be like 2026-03-31T20:15:00Z, not '{text}'") from None
