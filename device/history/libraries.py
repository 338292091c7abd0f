"""Read the taste in other programs' libraries: iTunes' XML, and beets' and Navidrome's databases.

They keep a rating and counts for each track, and seldom more than the date of its last play.
"""

import os
import plistlib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.parsers.expat import ExpatError

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.rows import Entries, Reference, Row, is_true, number, text_of, time_of

_MOST_LISTENS = 5
"""Taste learns no more from a track's further plays."""
_LIKED_STARS, _DISLIKED_STARS = 4, 2

# The fields of beets' plugins mpdstats, lastimport, listenbrainz and metasync.
_BEETS_PLAYS = (
    "play_count",
    "lastfm_play_count",
    "listenbrainz_play_count",
    "itunes_playcount",
    "amarok_playcount",
)
_BEETS_SKIPS = ("skip_count", "itunes_skipcount")
_BEETS_PLAYED = ("last_played", "itunes_lastplayed", "amarok_lastplayed")
_BEETS_SCALES = {"itunes_rating": 100.0, "amarok_rating": 10.0}
_BEETS_FIELDS = (*_BEETS_PLAYS, *_BEETS_SKIPS, *_BEETS_PLAYED, *_BEETS_SCALES, "rating", "loved")

# Broken tags bring these into a library's XML, and one of them would cost the whole file.
_NOT_IN_XML = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#0*(?:[12]?\d|3[01]|[xX]0*1?[\da-fA-F]);"
)
_XML_DATE = re.compile(r"<date>([^<]*)</date>")


class UnknownFormat(Exception):
    """The file is of no kind that is read."""


def _rows(
    reference: Reference,
    *,
    plays: float,
    skips: float = 0,
    stars: float = 0,
    loved: bool = False,
    added: float | None,
    played: float | None = None,
    liked: float | None = None,
) -> list[Row]:
    """Turn a track's counts into a few listens in the same proportion, and its rating into one."""
    share = min(1, _MOST_LISTENS / (plays + skips or 1))
    finishes, skips = round(plays * share), round(skips * share)
    added = min(filter(None, (added, played)), default=None)  # counts may be older than a library
    rows = []
    if loved or stars >= _LIKED_STARS:
        rows.append(Row("like", reference, "like", liked))
    elif 0 < stars <= _DISLIKED_STARS:  # no ban, which would hide the track on every player
        finishes, skips = 0, max(1, skips)
    if finishes and played:
        rows.append(Row("scrobble", reference, "finished", played))
        finishes -= 1
    rows += (Row("count", reference, "finished", added, mark=n) for n in range(finishes))
    return rows + [Row("count", reference, "skipped", added, mark=n) for n in range(skips)]


def _count(fields: Mapping[str, Any], *names: str) -> float:
    """Return the largest of some numbers, any of which may be absent."""
    return max(number(fields.get(name) or 0, name) for name in names)


def itunes_entries(name: str, text: str) -> Entries:
    # The declaration may name the encoding that the file had before an editor saved it.
    text = re.sub(r"\A\s*<\?xml[^>]*>", "", text, count=1)
    body = _XML_DATE.sub(_possible_date, _NOT_IN_XML.sub("", text)).encode(errors="replace")
    try:
        library = plistlib.loads(body, fmt=plistlib.FMT_XML)
    except (ExpatError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise TonewheelError(f"{name} is not valid XML from iTunes or Music: {error}") from None
    if not isinstance(library, dict) or not isinstance(library.get("Tracks"), dict):
        raise UnknownFormat
    for key, track in library["Tracks"].items():
        yield f"track {key}", partial(_itunes, track)


def _possible_date(found: re.Match[str]) -> str:
    try:
        datetime.fromisoformat(found[1])
    except ValueError:
        return "<string/>"
    return found[0]


def _itunes(track: object) -> list[Row]:
    if not isinstance(track, dict):
        raise ValueError("not a track's entry")
    added, played = (
        when.replace(tzinfo=UTC).timestamp() if isinstance(when, datetime) else None
        for when in (track.get("Date Added"), track.get("Play Date UTC"))
    )
    location = re.sub(r"^file://[^/]*", "", text_of(track, "Location"))
    artist, title, album = (text_of(track, name) for name in ("Artist", "Name", "Album"))
    # A computed rating is only the album's.
    stars = 0 if track.get("Rating Computed") else _count(track, "Rating") / 20
    return _rows(
        Reference(artist, title, album, path=unquote(location, errors="surrogateescape")),
        plays=_count(track, "Play Count"),
        skips=_count(track, "Skip Count"),
        stars=1 if track.get("Disliked") else stars,
        loved=bool(track.get("Loved") or track.get("Favorited")),
        added=added,
        # It notes a play's end, and a scrobble its start.
        played=played and played - _count(track, "Total Time") // 1000,
    )


def database_entries(path: Path, user: str | None) -> Entries:
    path = path.resolve()
    # Without a journal nobody is writing, and "immutable" leaves no files beside the database.
    is_in_use = any(os.path.exists(f"{path}-{suffix}") for suffix in ("wal", "journal"))
    address = f"{path.as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = os.fsdecode
            sql = "SELECT name FROM sqlite_master WHERE type = 'table'"
            tables = {name for (name,) in database.execute(sql)}
            if {"items", "item_attributes"} <= tables:
                yield from _beets_entries(database)
            elif {"media_file", "annotation", "user"} <= tables:
                user_id = _navidrome_user(database, user)
                yield from _navidrome_entries(database, user_id, "scrobbles" in tables)
            else:
                raise UnknownFormat
    except sqlite3.Error as error:
        raise TonewheelError(f"The database {path} can't be read: {error}.") from None


def _beets_entries(database: sqlite3.Connection) -> Entries:
    attributes: dict[int, dict[str, Any]] = defaultdict(dict)
    wanted = f"key IN ({', '.join('?' * len(_BEETS_FIELDS))})"
    sql = f"SELECT entity_id, key, value FROM item_attributes WHERE {wanted}"
    for item, key, value in database.execute(sql, _BEETS_FIELDS):
        attributes[item][key] = value
    # Users keep `rating` on a scale of their own choice.
    sql = "SELECT max(CAST(value AS REAL)) FROM item_attributes WHERE key = 'rating'"
    best = database.execute(sql).fetchone()[0] or 0
    scale = next((scale for scale in (1, 5, 10) if best <= scale), 100)
    sql = "SELECT id, path, artist, title, album, mb_trackid, added FROM items ORDER BY id"
    for item in database.execute(sql):
        if fields := attributes.get(item["id"]):
            yield f"item {item['id']}", partial(_beets, fields | dict(item), scale)


def _beets(item: dict[str, Any], scale: float) -> list[Row]:
    artist, title, album, mbid = (
        text_of(item, n) for n in ("artist", "title", "album", "mb_trackid")
    )
    # mpdstats works out a rating from 0 to 1 from the counts, so that one says nothing new.
    is_derived = scale == 1 and ("play_count" in item or "skip_count" in item)
    scales = _BEETS_SCALES if is_derived else _BEETS_SCALES | {"rating": scale}
    return _rows(
        Reference(artist, title, album, mbid, os.fsdecode(item["path"] or "")),
        plays=_count(item, *_BEETS_PLAYS),
        skips=_count(item, *_BEETS_SKIPS),
        stars=max(5 * _count(item, name) / top for name, top in scales.items()),
        loved=is_true(item.get("loved")),
        added=_count(item, "added"),
        played=_count(item, *_BEETS_PLAYED),
    )


def _navidrome_user(database: sqlite3.Connection, wanted: str | None) -> str:
    """Return the ID of the user who was asked for, or of the only one who has listened."""
    sql = "SELECT user_name, id FROM user WHERE id IN (SELECT user_id FROM annotation) ORDER BY 1"
    users = dict(map(tuple, database.execute(sql)))
    chosen = [id for name, id in users.items() if not wanted or name.lower() == wanted.lower()]
    if users and len(chosen) != 1:
        raise TonewheelError(f"Choose one of Navidrome's users with --user: {', '.join(users)}.")
    return str(chosen[0]) if chosen else ""


def _navidrome_entries(database: sqlite3.Connection, user: str, has_scrobbles: bool) -> Entries:
    scrobbles = defaultdict(list)
    if has_scrobbles:
        sql = "SELECT media_file_id, submission_time FROM scrobbles WHERE user_id = ? ORDER BY 2"
        for file, when in database.execute(sql, [user]):
            scrobbles[file].append(when)
    # Old versions have these columns in both tables, and `dict` takes the first.
    sql = """
        SELECT annotation.*, media_file.* FROM annotation JOIN media_file ON media_file.id = item_id
        WHERE item_type = 'media_file' AND user_id = ?
    """
    for file in map(dict, database.execute(sql, [user])):
        yield str(file["path"]), partial(_navidrome, file, scrobbles[file["item_id"]])


def _navidrome(file: dict[str, Any], scrobbles: list[Any]) -> list[Row]:
    artist, title, album, path = (text_of(file, n) for n in ("artist", "title", "album", "path"))
    mbid = text_of(file, "mbz_recording_id") or text_of(file, "mbz_track_id")
    reference = Reference(artist, title, album, mbid, path)
    listens = [Row("scrobble", reference, "finished", number(when, "time")) for when in scrobbles]
    return listens + _rows(
        reference,
        plays=max(0, min(_MOST_LISTENS, _count(file, "play_count")) - len(listens)),
        stars=_count(file, "rating"),
        loved=is_true(file.get("starred")),
        added=time_of(file, "created_at"),
        played=None if listens else time_of(file, "play_date"),
        liked=time_of(file, "starred_at"),
    )
