"""The library: every track with its tags, present or missing."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonewheel.device.home import Home
from tonewheel.device.library.folders import MusicFolders, ScannedFiles
from tonewheel.device.library.track import Tags, Track
from tonewheel.device.storage.database import Database
from tonewheel.device.text import fold, printable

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
    # No table changes. Other formats of the home do, and this makes 0.1.0 refuse it as a whole.
    "",
)
_TAG_COLUMNS = [field.name for field in fields(Tags)]
_TRACK_COLUMNS = (
    "id",
    "root",
    "path",
    "start",
    "stop",
    "seconds",
    "size",
    "missing",
    *_TAG_COLUMNS,
)
_COLUMNS = {*_TRACK_COLUMNS, "audio_hash"}


@dataclass(frozen=True, slots=True)
class Entry:
    """A track, with what recognises its file again."""

    track: Track
    stamp: int
    """Changes whenever the file does."""
    audio_hash: int
    """Stays the same when the file is moved or retagged."""


class Library(Database):
    FILE = "kept/library.db"
    MIGRATIONS = _MIGRATIONS

    def __init__(self, home: Home, *, write: bool = False) -> None:
        super().__init__(home, write=write)
        self.folders = MusicFolders(self)
        self.files = ScannedFiles(self, self.folders)

    @property
    def revision(self) -> int:
        """Differs after any change to the tracks."""
        return int(self._fact("revision") or 0)

    @property
    def measure(self) -> str:
        """The similarity measure in use."""
        return str(self._fact("measure") or "compact")

    def use_measure(self, name: str) -> None:
        if name != self.measure:
            self._set_fact("measure", name)

    def track(self, track_id: int) -> Track:
        """Raises KeyError for an unknown ID."""
        for track in self._select("id = ?", [track_id]):
            return track
        raise KeyError(track_id)

    def tracks(self, ids: Iterable[int]) -> Iterator[Track]:
        """The known ones among `ids`, missing or not, in the order given."""
        return map(self._track, self.columns(*_TRACK_COLUMNS, ids=list(map(int, ids))))

    def present(self) -> Iterator[Track]:
        return self._select("missing = 0")

    def present_ids(self) -> list[int]:
        """In ascending order."""
        return [row[0] for row in self.rows("SELECT id FROM tracks WHERE missing = 0 ORDER BY id")]

    def columns(self, *names: str, ids: Sequence[int] | None = None) -> Iterator[tuple[Any, ...]]:
        """Some fields of every present track, by ascending ID: far cheaper than whole tracks.

        With `ids`, of the known ones among those, missing or not, in the order given.
        """
        if unknown := set(names) - _COLUMNS:
            raise KeyError(unknown)
        select = f"SELECT {', '.join(names)} FROM"
        if ids is None:
            return self.rows(f"{select} tracks WHERE NOT missing ORDER BY id")
        wanted = "(SELECT key, value FROM json_each(?)) CROSS JOIN tracks ON id = value"
        return self.rows(f"{select} {wanted}", [json.dumps(ids)])

    def texts(self, column: str, ids: Sequence[int]) -> list[str]:
        """One tag for each ID, and empty for an unknown one."""
        known = dict(self.columns("id", column, ids=ids))
        return [known.get(track_id) or "" for track_id in ids]

    def ids_by_artist(self) -> dict[str, str]:
        """For each artist key its IDs between commas, missing or not. Only an index is read."""
        sql = "SELECT artist_key, group_concat(id) FROM tracks WHERE artist_key != '' GROUP BY 1"
        return dict(self.rows(sql))

    def titles_by(self, artist_key: str) -> Iterator[tuple[int, str]]:
        """Each ID and title, missing or not."""
        sql = "SELECT id, title FROM tracks WHERE artist_key = ? ORDER BY id"
        return self.rows(sql, [artist_key])

    def track_revisions(self) -> "tuple[Ints, Ints]":
        """The present IDs, each with a number that differs after its tags or place are written."""
        import numpy as np  # late, so that `history` starts without it

        # As two texts, which is several times faster than as rows.
        sql = "SELECT group_concat(id), group_concat(edition) FROM tracks WHERE missing = 0"
        ids, editions = (
            np.fromstring(text or "", np.int64, sep=",") for text in next(self.rows(sql))
        )
        return ids, editions

    def album(self, album_key: str, *, missing: bool = False) -> list[Track]:
        """Its present tracks, or else its missing ones, in playing order."""
        order = "ORDER BY max(disc, 1), number, path, start"
        return list(self._select(f"album_key = ? AND missing = ? {order}", [album_key, missing]))

    def by_artist(self, artist_key: str) -> list[Track]:
        order = "ORDER BY year, album_key, disc, number, path"
        return list(self._select(f"artist_key = ? AND NOT missing {order}", [artist_key]))

    def ids_under(self, folder: Path, limit: int) -> list[int]:
        """The first present tracks in a folder, by name."""
        if not (place := self.folders.locate(folder / "x")):
            return []
        root, prefix = place[0], place[1].removesuffix(b"x")
        rows = self.rows(
            "SELECT id FROM tracks WHERE root = ? AND path > ? AND path < ? AND NOT missing "
            "LIMIT ?",
            [root, prefix, prefix + b"\xff", limit],
        )
        return [row[0] for row in rows]

    def with_words(self, words: Sequence[str], limit: int) -> list[Track]:
        """`words` are folded. The narrow index makes this scan several times cheaper."""
        rows = self.rows(
            "SELECT id FROM tracks INDEXED BY tracks_by_words "
            f"WHERE {'instr(words, ?) AND ' * len(words)} NOT missing "
            "ORDER BY length(words), id LIMIT ?",
            [*map(printable, words), limit],
        )
        return list(self.tracks(row[0] for row in rows))

    def at(self, path: Path) -> list[Track]:
        """The tracks in a file: several under a CUE sheet, none if it isn't in the library."""
        spellings = (Path(os.path.abspath(path)), path.parent.resolve() / path.name, path.resolve())
        for place in filter(None, map(self.folders.locate, spellings)):
            if tracks := list(self._select("root = ? AND path = ? ORDER BY start", place)):
                return [track for track in tracks if not track.missing] or tracks
        return []

    def count(self, *, missing: bool = False) -> int:
        return int(self.value("SELECT count(*) FROM tracks WHERE missing = ?", [missing]))

    def with_audio(self, audio_hash: int) -> list[Track]:
        return list(self._select("audio_hash = ? ORDER BY id", [audio_hash]))

    def with_present_copy(self, ids: Iterable[int]) -> list[tuple[int, int]]:
        """Those of `ids` whose audio a present track has, each with its hash."""
        rows = self.rows(
            "SELECT id, audio_hash FROM tracks AS this "
            "WHERE id IN (SELECT value FROM json_each(?)) AND EXISTS "
            "(SELECT 1 FROM tracks WHERE audio_hash = this.audio_hash AND NOT missing)",
            [json.dumps(list(ids))],
        )
        return list(rows)

    def exchange_ids(self, one: int, other: int) -> None:
        with self.transaction():
            for old, new in ((one, -1), (other, one), (-1, other)):
                self.execute("UPDATE tracks SET id = ? WHERE id = ?", [new, old])
            self._changed()

    def put(self, entries: Iterable[Entry]) -> None:
        """Add tracks, or replace those with the same ID. Their paths must lie under a root."""
        with self.transaction():
            self.tables.table("tracks").insert_all(map(self._row, entries), replace=True)
            self._changed()

    def move(self, old: Path, new: Path) -> None:
        """Follow a file that we renamed ourselves."""
        sql = "UPDATE tracks SET root = ?, path = ?, edition = random() WHERE root = ? AND path = ?"
        with self.transaction():
            self.execute(sql, [*self.folders.relative(new), *self.folders.relative(old)])
            self._changed()

    def mark_missing(self, ids: Iterable[int], missing: bool = True) -> None:
        sql = "UPDATE tracks SET missing = ?1 WHERE id = ?2 AND missing != ?1"
        with self.transaction():
            if self.execute_many(sql, ((missing, int(track_id)) for track_id in ids)) > 0:
                self._changed()

    def remove(self, ids: Iterable[int]) -> None:
        """Only for copies that sync takes off a player. An absent file is marked missing."""
        with self.transaction():
            self.execute_many("DELETE FROM tracks WHERE id = ?", ((int(i),) for i in ids))
            self._changed()

    def forget_folder(self, root: int) -> None:
        """Drop a root with its tracks. IDs come from the audio, so their history is not lost."""
        with self.transaction():
            for table, column in (("tracks", "root"), ("failures", "root"), ("roots", "id")):
                self.execute(f"DELETE FROM {table} WHERE {column} = ?", [root])
            self._changed()
        self.folders.reload()

    def _select(self, condition: str, parameters: Sequence[Any] = ()) -> Iterator[Track]:
        sql = f"SELECT {', '.join(_TRACK_COLUMNS)} FROM tracks WHERE {condition}"
        return map(self._track, self.rows(sql, parameters))

    def _fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = ?", [name])

    def _set_fact(self, name: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])

    def _changed(self) -> None:
        # Random, since a counter would repeat after a backup is restored.
        self._set_fact("revision", int.from_bytes(os.urandom(6)))

    def _track(self, row: Sequence[Any]) -> Track:
        track_id, root, path, start, stop, seconds, size, missing = row[:8]
        tags = Tags(*row[8:-1], tagged=bool(row[-1]))  # type: ignore[misc]
        path = self.folders.absolute(root, path)
        return Track(track_id, path, start, stop, seconds, size, bool(missing), tags)

    def _row(self, entry: Entry) -> dict[str, Any]:
        track = entry.track
        place = self.folders.relative(track.path)
        return {
            **{n: getattr(track, n) for n in ("id", "start", "stop", "seconds", "size", "missing")},
            **{name: getattr(track.tags, name) for name in _TAG_COLUMNS},
            "root": place[0],
            "path": place[1],
            "words": " ".join(map(fold, (track.tags.artist, track.tags.title, track.tags.album))),
            "stamp": entry.stamp,
            "audio_hash": entry.audio_hash,
        }
