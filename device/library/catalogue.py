"""The library: every track with its tags, present or missing."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonewheel.device.home import Home
from tonewheel.device.library import names
from tonewheel.device.library.folders import Comment, MusicFolders, ScannedFiles
from tonewheel.device.storage.database import Database
from tonewheel.device.text import plain, track_label

if TYPE_CHECKING:
    from tonewheel.device.storage.arrays import Ints

_MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value);
    CREATE TABLE roots (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE);
    CREATE TABLE tracks (
        id INTEGER PRIMARY KEY, root INTEGER NOT NULL, path BLOB NOT NULL,
        start REAL NOT NULL, stop REAL, seconds REAL NOT NULL, size INTEGER NOT NULL,
        stamp INTEGER NOT NULL, audio_hash INTEGER NOT NULL, missing INTEGER NOT NULL,
        title TEXT, artist TEXT, main_artist TEXT, artist_key TEXT,
        album TEXT, album_artist TEXT, album_key TEXT, disc INTEGER, number INTEGER,
        year INTEGER, genre TEXT, artist_mbid TEXT, album_mbid TEXT,
        gain_db REAL, peak REAL, tagged INTEGER, words TEXT,
        edition INTEGER NOT NULL DEFAULT (random())
    );
    CREATE INDEX tracks_by_path ON tracks (root, path, stamp, missing);
    CREATE INDEX tracks_by_audio ON tracks (audio_hash);
    CREATE INDEX tracks_by_presence ON tracks (missing, id, edition);
    CREATE INDEX tracks_by_words ON tracks (words, missing);
    CREATE INDEX tracks_by_artist ON tracks (artist_key);
    CREATE INDEX tracks_by_album ON tracks (album_key);
    CREATE TABLE failures (
        root INTEGER, path BLOB, stamp INTEGER NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (root, path)
    )
    """,
    # Without its stamp, a file has its tags read again by the next scan.
    """
    ALTER TABLE tracks ADD COLUMN mood TEXT NOT NULL DEFAULT '';
    ALTER TABLE tracks ADD COLUMN bpm REAL NOT NULL DEFAULT 0;
    ALTER TABLE tracks ADD COLUMN track_mbid TEXT NOT NULL DEFAULT '';
    CREATE INDEX tracks_by_mbid ON tracks (track_mbid) WHERE track_mbid != '';
    ALTER TABLE tracks ADD COLUMN artists TEXT NOT NULL DEFAULT '';
    ALTER TABLE tracks ADD COLUMN other_keys TEXT NOT NULL DEFAULT '';
    CREATE INDEX tracks_by_others ON tracks (other_keys) WHERE other_keys != '';
    ALTER TABLE tracks ADD COLUMN composer TEXT NOT NULL DEFAULT '';
    ALTER TABLE tracks ADD COLUMN own_album_key TEXT NOT NULL DEFAULT '';
    ALTER TABLE tracks ADD COLUMN compilation INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tracks ADD COLUMN side TEXT NOT NULL DEFAULT '';
    ALTER TABLE tracks ADD COLUMN album_gain_db REAL;
    ALTER TABLE tracks ADD COLUMN album_peak REAL;
    ALTER TABLE tracks ADD COLUMN stars REAL NOT NULL DEFAULT 0;
    ALTER TABLE tracks ADD COLUMN plays INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tracks ADD COLUMN comment TEXT;
    ALTER TABLE tracks ADD COLUMN comment_stamp INTEGER;
    UPDATE tracks SET stamp = 0, own_album_key = album_key;
    CREATE TABLE former_albums (album_key TEXT, track INTEGER, PRIMARY KEY (album_key, track));
    CREATE TABLE region_names (
        name TEXT PRIMARY KEY, tracks TEXT NOT NULL, synced INTEGER NOT NULL
    );
    CREATE TABLE arrivals (track INTEGER NOT NULL UNIQUE, batch INTEGER NOT NULL)
    """,
)


@dataclass(frozen=True, slots=True)
class Tags:
    """Unknown text is empty and an unknown number is 0."""

    title: str = ""
    artist: str = ""
    """As credited, guests included."""
    main_artist: str = ""
    """The first name in the credit."""
    artist_key: str = ""
    """Equal for every spelling of `main_artist`."""
    album: str = ""
    album_artist: str = ""
    album_key: str = ""
    """Equal for the tracks of one album, over all its discs."""
    disc: int = 0
    number: int = 0
    year: int = 0
    genre: str = ""
    artist_mbid: str = ""
    album_mbid: str = ""
    gain_db: float | None = None
    """ReplayGain's track gain, towards -18 LUFS."""
    peak: float | None = None
    tagged: bool = False
    """Whether the artist comes from a tag, and is no guess from a folder or file name."""
    mood: str = ""
    bpm: float = 0
    track_mbid: str = ""
    """The MusicBrainz ID of the recording."""
    artists: str = ""
    """All the credited artists, divided by "; ". It is empty where only `main_artist` is known."""
    composer: str = ""
    own_album_key: str = ""
    """The album's key by this file alone. `album_key` also heeds the rest of the library."""
    compilation: bool = False
    side: str = ""
    """A place on a record, such as "B2". `number` then counts on over the sides."""
    album_gain_db: float | None = None
    album_peak: float | None = None
    stars: float = 0
    """The rating that another program stored, from 0.5 to 5."""
    plays: int = 0
    """The play count that another program stored."""

    @property
    def artist_keys(self) -> list[str]:
        """The keys of all the artists that the track counts for, the main one first."""
        keys = [self.artist_key, *map(names.artist_key, self.artists.split("; "))]
        return list(filter(None, dict.fromkeys(keys)))

    @property
    def checksum(self) -> int:
        """Equal on every machine for equal tags."""
        values = (getattr(self, name) for name in _TAG_COLUMNS)
        numbers_alike = [float(v) + 0 if isinstance(v, int | float) else v for v in values]
        return zlib.crc32(ascii(numbers_alike).encode())


@dataclass(frozen=True, slots=True)
class Track:
    id: int
    """Below 2**53, so that JSON carries it exactly."""
    path: Path
    start: float
    stop: float | None
    """With `start`, the span in seconds. None is the file's real end."""
    seconds: float
    size: int
    """Of the whole file, in bytes."""
    missing: bool
    tags: Tags

    @property
    def label(self) -> str:
        return track_label(self.tags.artist, self.tags.title)

    @property
    def is_cut(self) -> bool:
        """Whether it is only a part of its file, as a CUE sheet makes it."""
        return self.start > 0 or self.stop is not None


_TAG_COLUMNS = [field.name for field in fields(Tags)]
_PLAIN_COLUMNS = ("id", "start", "stop", "seconds", "size", "missing")
"""The fields of a track that are stored as they are."""
_TRACK_COLUMNS = ("root", "path", *_PLAIN_COLUMNS, *_TAG_COLUMNS)
_MOST_ARRIVALS = 200
_BY = (
    "id IN (SELECT id FROM tracks WHERE artist_key = ?1 UNION ALL SELECT id FROM tracks "
    "INDEXED BY tracks_by_others WHERE other_keys != '' AND instr(other_keys, ' ' || ?1 || ' '))"
)
_NAMES = "tracks INDEXED BY tracks_by_words"
"""Scanning this narrow index is several times faster than scanning the table."""
_HOLDS = "(instr(words, ?) > 0)"
_TITLE_LENGTH = "instr(words || ' ', ' ') - 1"
_TITLE = f"substr(words, 1, {_TITLE_LENGTH})"
_FLAGS = [_TAG_COLUMNS.index(name) for name in ("tagged", "compilation")]
_COLUMNS = {*_TRACK_COLUMNS, "audio_hash"}


@dataclass(frozen=True, slots=True)
class LibraryEntry:
    """A track, with the values by which a scan recognises its file."""

    track: Track
    stamp: int
    """Changes whenever the file does."""
    audio_hash: int
    """Stays the same when the file is moved or retagged."""
    comment: Comment | None = None


class Library(Database):
    FILE = "kept/library.db"
    MIGRATIONS = _MIGRATIONS

    def __init__(self, home: Home, *, write: bool = False) -> None:
        super().__init__(home, write=write)
        self.folders = MusicFolders(self)
        self.files = ScannedFiles(self, self.folders)
        self._batch: int | None = None

    @property
    def revision(self) -> int:
        """A number that differs after any change to the tracks."""
        return int(self._fact("revision") or 0)

    @property
    def measure(self) -> str:
        """The similarity measure in use."""
        return str(self._fact("measure") or "compact")

    @property
    def wanted_measure(self) -> str:
        """The measure that the next scan works towards, while the one in use plays on."""
        return str(self._fact("wanted_measure") or self.measure)

    @property
    def is_network_settled(self) -> bool:
        """Whether the choice of a network has been made, so that none is offered again."""
        return bool(self._fact("network_settled"))

    @property
    def code_page(self) -> str:
        """The setting with which the files' tags were read."""
        return str(self._fact("code_page") or "")

    def use_code_page(self, name: str) -> None:
        if name != self.code_page:
            with self.transaction():
                self.execute("UPDATE tracks SET stamp = 0")
                self.execute("DELETE FROM failures")
                self._set_fact("code_page", name)

    @property
    def is_grouped(self) -> bool:
        """Whether albums and credits have been worked out since a scan last read a file."""
        return not self._fact("ungrouped")

    def set_grouped(self, is_grouped: bool) -> None:
        self._set_fact("ungrouped", not is_grouped)

    def settle_network(self) -> None:
        self._set_fact("network_settled", True)

    def want_measure(self, name: str) -> None:
        if name != self.wanted_measure:
            self._set_fact("wanted_measure", name)

    def use_measure(self, name: str) -> None:
        if name != self.measure or self._fact("wanted_measure"):
            with self.transaction():
                self._set_fact("measure", name)
                self._set_fact("wanted_measure", "")

    def region_names(self) -> dict[str, list[int]]:
        """Return each name that the listener gave to a region, with the tracks that it had then."""
        rows = self.rows("SELECT name, tracks FROM region_names ORDER BY synced, rowid DESC")
        return {name: json.loads(tracks) for name, tracks in rows}

    def name_region(self, old: str, new: str, ids: Sequence[int]) -> None:
        """Replace one given name by another. Either may be empty."""
        with self.transaction():
            self.execute("DELETE FROM region_names WHERE name = ?", [old])
            if new:
                self.execute("REPLACE INTO region_names VALUES (?, ?, 0)", [new, json.dumps(ids)])
            self._new_revision()

    def sync_region_names(self, names: Mapping[str, Sequence[int]]) -> None:
        """Replace the names from the home computer. Those given on this player stay."""
        rows = {(name, json.dumps(ids)) for name, ids in names.items()}
        if rows != set(self.rows("SELECT name, tracks FROM region_names WHERE synced")):
            with self.transaction():
                self.execute("DELETE FROM region_names WHERE synced")
                self.execute_many(
                    "INSERT OR IGNORE INTO region_names VALUES (?, ?, 1)", sorted(rows)
                )
                self._new_revision()

    def track(self, track_id: int) -> Track:
        """Return one track, or raise KeyError for an unknown ID."""
        for track in self._select("id = ?", [track_id]):
            return track
        raise KeyError(track_id)

    def tracks(self, ids: Iterable[int]) -> Iterator[Track]:
        """Return the known tracks among `ids`, missing or not, in the order given."""
        return map(self._track, self.columns(*_TRACK_COLUMNS, ids=list(map(int, ids))))

    def present(self) -> Iterator[Track]:
        return self._select("missing = 0")

    def present_ids(self) -> list[int]:
        """Return the IDs of the present tracks in ascending order."""
        return [row[0] for row in self.rows("SELECT id FROM tracks WHERE missing = 0 ORDER BY id")]

    def columns(
        self, *names: str, ids: Sequence[int] | None = None, missing_too: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        """Return some fields of each present track by ascending ID, far faster than `tracks`.

        With `ids`, return those of the known tracks among them, missing or not, in that order.
        """
        if unknown := set(names) - _COLUMNS:
            raise KeyError(unknown)
        select = f"SELECT {', '.join(names)} FROM"
        if ids is None:
            return self.rows(f"{select} tracks WHERE ? OR NOT missing ORDER BY id", [missing_too])
        wanted = "(SELECT key, value FROM json_each(?)) CROSS JOIN tracks ON id = value"
        return self.rows(f"{select} {wanted}", [json.dumps(ids)])

    def texts(self, column: str, ids: Sequence[int]) -> list[str]:
        """Return one tag for each ID. It is empty for an unknown ID."""
        known = dict(self.columns("id", column, ids=ids))
        return [known.get(track_id) or "" for track_id in ids]

    def ids_by_artist(self) -> dict[str, str]:
        """Return each artist key's comma-separated IDs, missing or not. Only an index is read."""
        sql = "SELECT artist_key, group_concat(id) FROM tracks WHERE artist_key != '' GROUP BY 1"
        return dict(self.rows(sql))

    def shared_tracks(self) -> Iterator[tuple[int, str]]:
        """Return the ID and the `artists` of each track that has several, missing or not."""
        return self.rows("SELECT id, artists FROM tracks WHERE other_keys != ''")

    def ids_by_mbid(self) -> dict[str, list[int]]:
        """Return the tracks of each recording that has a MusicBrainz ID, missing or not."""
        sql = "SELECT track_mbid, json_group_array(id) FROM tracks WHERE track_mbid != ''"
        return {mbid: json.loads(ids) for mbid, ids in self.rows(f"{sql} GROUP BY 1")}

    def track_revisions(self) -> "tuple[Ints, Ints]":
        """Return the present IDs, and revisions that change with a track's tags or path."""
        import numpy as np  # late, so that `history` starts without it

        # Two long texts are several times faster to fetch than rows.
        sql = "SELECT group_concat(id), group_concat(edition) FROM tracks WHERE missing = 0"
        ids, revisions = (
            np.fromstring(text or "", np.int64, sep=",") for text in next(self.rows(sql))
        )
        return ids, revisions

    def album(self, album_key: str, *, missing: bool = False) -> list[Track]:
        """Return an album's present tracks, or with `missing` the others, in playing order."""
        return list(self.tracks(self.album_ids(album_key, missing=missing)))

    def album_ids(self, album_key: str, *, missing: bool = False) -> list[int]:
        sql = "SELECT id, max(disc, 1), number FROM tracks WHERE album_key = ? AND missing = ?"
        rows = list(self.rows(f"{sql} ORDER BY 2, 3, path, start", [album_key, missing]))
        ids = [row[0] for row in rows]
        if 4 * len({row[1:] for row in rows}) > 3 * len(rows):
            return ids
        # The numbers start again, so each folder or CD image is a disc, or another rip.
        tracks = sorted(self.tracks(ids), key=lambda each: (max(each.tags.disc, 1), _disc_of(each)))
        return [track.id for track in tracks]

    def former_album(self, album_key: str) -> list[Track]:
        """Return the tracks that had this key before their album was divided, joined or renamed."""
        among = "id IN (SELECT track FROM former_albums WHERE album_key = ?)"
        return list(self._select(f"{among} ORDER BY album_key, disc, number", [album_key]))

    def ids_by_album_title(self) -> Iterator[tuple[str, str]]:
        """Return each album title with its IDs in JSON, missing or not."""
        sql = "SELECT album, json_group_array(id) FROM tracks WHERE album_key != '' GROUP BY 1"
        return self.rows(sql)

    def ids_by_credit(self) -> Iterator[tuple[str, str, str, str]]:
        """Return each `main_artist`, `artists` and `artist_mbid` with the IDs in JSON."""
        columns = "main_artist, artists, artist_mbid"
        return self.rows(f"SELECT {columns}, json_group_array(id) FROM tracks GROUP BY {columns}")

    def by_artist(self, artist_key: str) -> list[Track]:
        return list(self.tracks(self.ids_by(artist_key)))

    def ids_by(self, artist_key: str) -> list[int]:
        """Return the IDs of an artist's present tracks, oldest album first."""
        sql = f"SELECT id FROM tracks WHERE {_BY} AND NOT missing"
        rows = self.rows(f"{sql} ORDER BY year, album_key, disc, number, path", [artist_key])
        return [row[0] for row in rows]

    def one_by_each(self, artist_keys: Iterable[str]) -> dict[str, int]:
        """Find one present track by each artist that has any. It is a guest's only if need be."""
        sql = "SELECT id FROM tracks WHERE artist_key = ? AND NOT missing LIMIT 1"
        found = {key: self.value(sql, [key]) for key in artist_keys if key}
        if lacking := {key for key, track in found.items() if track is None}:
            guests = "SELECT other_keys, id FROM tracks INDEXED BY tracks_by_others"
            for others, track in self.rows(f"{guests} WHERE other_keys != ''"):
                keys = lacking.intersection(others.split())
                if keys and not self.value("SELECT missing FROM tracks WHERE id = ?", [track]):
                    found |= dict.fromkeys(keys, track)
                    lacking -= keys
        return {key: track for key, track in found.items() if track is not None}

    def ids_under(self, folder: Path, limit: int) -> list[int]:
        """Return the IDs of the first `limit` present tracks under a folder, by path."""
        if not (location := self.folders.locate(folder / "x")):
            return []
        root, prefix = location[0], location[1].removesuffix(b"x")
        rows = self.rows(
            "SELECT id FROM tracks WHERE root = ? AND path > ? AND path < ? AND NOT missing "
            "LIMIT ?",
            [root, prefix, prefix + b"\xff", limit],
        )
        return [row[0] for row in rows]

    def with_words(self, words: Sequence[str], limit: int, *, missing: bool = False) -> list[int]:
        """Return the IDs of the tracks whose plain names hold all `words`.

        A title that is exactly the words comes first, then a title that is a run of them, and then
        the tracks with the shortest names.
        """
        runs = ["".join(words[a:b]) for b in range(len(words) + 1) for a in range(b)]
        rows = self.rows(
            f"SELECT id FROM {_NAMES} WHERE {' AND '.join([_HOLDS] * len(words))} AND missing = ? "
            f"ORDER BY iif({_TITLE} IN ({', '.join('?' * len(runs))}), {_TITLE} != ?, 2), "
            "length(words), id LIMIT ?",
            [*sorted(words, key=len, reverse=True), missing, *runs, "".join(words), limit],
        )
        return [row[0] for row in rows]

    def with_most_words(
        self, parts: Mapping[str, Sequence[str]], longest_title: int = 0
    ) -> Iterator[tuple[int, str]]:
        """Yield the ID and plain names of the present tracks that lack at most one of some words.

        `parts` maps each word to parts of it, of which the names must hold one.
        """
        conditions = [
            *(f"({' OR '.join([_HOLDS] * len(each))})" for each in parts.values()),
            f"{' + '.join([_HOLDS] * len(parts))} >= {len(parts) - 1}",
        ]
        if longest_title:
            conditions.insert(0, f"{_TITLE_LENGTH} <= {longest_title}")
        sql = f"SELECT id, words FROM {_NAMES} WHERE {' AND '.join(conditions)} AND NOT missing"
        return self.rows(sql, [*chain(*parts.values()), *parts])

    def at(self, path: Path) -> list[Track]:
        """Return a file's tracks: several under a CUE sheet, none if it isn't in the library."""
        for location in filter(None, map(self.folders.locate, _spellings(path))):
            if tracks := list(self._select("root = ? AND path = ? ORDER BY start", location)):
                return [track for track in tracks if not track.missing] or tracks
        return []

    def count(self, *, missing: bool = False) -> int:
        return int(self.value("SELECT count(*) FROM tracks WHERE missing = ?", [missing]))

    def new_arrivals(self) -> list[int]:
        """Return the present tracks that came last, the latest scan's or sync's first."""
        sql = "SELECT id FROM arrivals JOIN tracks ON id = track WHERE NOT missing"
        return [row[0] for row in self.rows(f"{sql} ORDER BY batch DESC, path, start")]

    def with_audio(self, audio_hash: int) -> list[Track]:
        return list(self._select("audio_hash = ? ORDER BY id", [audio_hash]))

    def audio_still_present(self, ids: Iterable[int]) -> list[int]:
        """Return the audio hashes that both a missing track among `ids` and a present one have."""
        rows = self.rows(
            "SELECT DISTINCT audio_hash FROM tracks WHERE NOT missing AND audio_hash IN (SELECT "
            "audio_hash FROM json_each(?) CROSS JOIN tracks ON tracks.id = value WHERE missing)",
            [json.dumps(list(ids))],
        )
        return [row[0] for row in rows]

    def has_twin(self, track_id: int) -> bool:
        """Whether another track, missing or not, has the same audio."""
        sql = "SELECT 1 FROM tracks AS this JOIN tracks USING (audio_hash) WHERE this.id = ?1"
        return bool(self.value(f"{sql} AND tracks.id != ?1", [track_id]))

    def exchange_ids(self, one: int, other: int) -> None:
        with self.transaction():
            for old, new in ((one, -1), (other, one), (-1, other)):
                self.execute("UPDATE tracks SET id = ? WHERE id = ?", [new, old])
            self._new_revision()

    def put(self, entries: Iterable[LibraryEntry]) -> None:
        """Add tracks, or replace those with the same ID. Their paths must lie under a root."""
        with self.transaction():
            rows = list(map(self._row, entries))
            self._note_arrivals([row["id"] for row in rows])
            self._note_former_albums(rows)
            self.tables.table("tracks").insert_all(rows, replace=True)
            self._new_revision()

    def retag(self, tags: Mapping[int, Tags]) -> None:
        """Replace the tags of known tracks, whose files stay as they are."""
        if not (rows := [_tag_row(each) | {"id": track} for track, each in tags.items()]):
            return
        changes = ", ".join(f"{name} = ?" for name in rows[0] if name != "id")
        with self.transaction():
            self._note_former_albums(rows)
            sql = f"UPDATE tracks SET {changes}, edition = random() WHERE id = ?"
            self.execute_many(sql, (list(row.values()) for row in rows))
            self._new_revision()

    def move(self, old: Path, new: Path) -> None:
        """Store the new path of a file that we renamed ourselves."""
        sql = "UPDATE tracks SET root = ?, path = ?, edition = random() WHERE root = ? AND path = ?"
        with self.transaction():
            self.execute(sql, [*self.folders.relative(new), *self.folders.relative(old)])
            self._new_revision()

    def mark_missing(self, ids: Iterable[int], missing: bool = True) -> None:
        sql = "UPDATE tracks SET missing = ?1 WHERE id = ?2 AND missing != ?1"
        with self.transaction():
            if self.execute_many(sql, ((missing, int(track_id)) for track_id in ids)) > 0:
                self._new_revision()

    def remove(self, ids: Iterable[int]) -> None:
        """Delete the copies that a sync takes off a player. An absent file is only marked."""
        with self.transaction():
            self.execute_many("DELETE FROM tracks WHERE id = ?", ((int(i),) for i in ids))
            self._new_revision()

    def forget_folder(self, root: int) -> None:
        """Drop a root with its tracks. IDs come from the audio, so their history is not lost."""
        with self.transaction():
            for table, column in (("tracks", "root"), ("failures", "root"), ("roots", "id")):
                self.execute(f"DELETE FROM {table} WHERE {column} = ?", [root])
            self._new_revision()
        self.folders.reload()

    def _note_former_albums(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self.execute_many(
            "INSERT OR IGNORE INTO former_albums SELECT album_key, id FROM tracks "
            "WHERE id = ? AND album_key NOT IN (?, '')",
            ((row["id"], row["album_key"]) for row in rows),
        )

    def _note_arrivals(self, ids: Sequence[int]) -> None:
        """All that one scan or sync adds is one batch. A library's first batch is not new."""
        if self._batch is None:
            latest = self.value("SELECT max(batch) FROM arrivals") or 0
            self._batch = latest + 1 if self.value("SELECT 1 FROM tracks") else 0
        if self._batch:
            sql = "REPLACE INTO arrivals SELECT ?1, ?2 WHERE ?1 NOT IN (SELECT id FROM tracks)"
            self.execute_many(sql, ((track_id, self._batch) for track_id in ids))
            newest = "SELECT max(rowid) FROM arrivals"
            self.execute(f"DELETE FROM arrivals WHERE rowid <= ({newest}) - ?", [_MOST_ARRIVALS])

    def _select(self, condition: str, parameters: Sequence[Any] = ()) -> Iterator[Track]:
        sql = f"SELECT {', '.join(_TRACK_COLUMNS)} FROM tracks WHERE {condition}"
        return map(self._track, self.rows(sql, parameters))

    def _fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = ?", [name])

    def _set_fact(self, name: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])

    def _new_revision(self) -> None:
        # Random, since a counter would repeat after a backup is restored.
        self._set_fact("revision", int.from_bytes(os.urandom(6)))

    def _track(self, row: Sequence[Any]) -> Track:
        root, path, track_id, start, stop, seconds, size, missing = row[:8]
        values = list(row[8:])
        for index in _FLAGS:
            values[index] = bool(values[index])
        path = self.folders.absolute(root, path)
        return Track(track_id, path, start, stop, seconds, size, bool(missing), Tags(*values))

    def _row(self, entry: LibraryEntry) -> dict[str, Any]:
        track = entry.track
        root, path = self.folders.relative(track.path)
        return {
            **{name: getattr(track, name) for name in _PLAIN_COLUMNS},
            **_tag_row(track.tags),
            "root": root,
            "path": path,
            "stamp": entry.stamp,
            "audio_hash": entry.audio_hash,
            "comment": entry.comment and entry.comment.text,
            "comment_stamp": entry.comment and entry.comment.stamp,
        }


def _disc_of(track: Track) -> list[str]:
    """Return the track's CD image or folder, as a key that sorts "Part 9" before "Part 10"."""
    place = track.path if track.is_cut else track.path.parent
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", str(place))]


def _tag_row(tags: Tags) -> dict[str, Any]:
    """The tags' columns, with those that only serve to find a track."""
    searched = [tags.artist, tags.album, tags.composer, names.main_artist(tags.album_artist)]
    searched += [name for name in tags.artists.split("; ") if name not in tags.artist]
    # A duo is found under its joint name too.
    others = {*tags.artist_keys, names.artist_key(tags.artist)} - {tags.artist_key, ""}
    return {
        **{name: getattr(tags, name) for name in _TAG_COLUMNS},
        "words": " ".join(map(plain, (tags.title, *filter(None, dict.fromkeys(searched))))),
        "other_keys": f" {' '.join(sorted(others))} " if others and tags.artists else "",
    }


def _spellings(path: Path) -> Iterator[Path]:
    """A path as given, and with its links resolved. That is slow, and seldom needed."""
    yield Path(os.path.abspath(path))
    yield path.parent.resolve() / path.name
    yield path.resolve()
