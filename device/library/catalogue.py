"""The library's tracks, and the files that could not be read."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonewheel.device.library.folders import MusicFolders
from tonewheel.device.library.track import Tags, Track
from tonewheel.device.text import fold, printable

if TYPE_CHECKING:
    from tonewheel.device.storage.arrays import Ints

_TAG_COLUMNS = [field.name for field in fields(Tags)]
_TRACK_COLUMNS = ", ".join(["id, root, path, start, stop, seconds, size, missing", *_TAG_COLUMNS])


@dataclass(frozen=True, slots=True)
class Entry:
    """A track, with what recognises its file again."""

    track: Track
    stamp: int
    """Changes whenever the file does."""
    audio_hash: int
    """Stays the same when the file is moved or retagged."""


@dataclass(frozen=True, slots=True)
class Failure:
    path: Path
    reason: str


class Library(MusicFolders):
    @property
    def measure(self) -> str:
        """The similarity measure in use."""
        return str(self._fact("measure") or "compact")

    def use_measure(self, name: str) -> None:
        if name != self.measure:
            self._set_fact("measure", name)

    def track(self, track_id: int) -> Track:
        """Raises KeyError for an unknown ID."""
        for track in self.select("id = ?", [track_id]):
            return track
        raise KeyError(track_id)

    def tracks(self, ids: Iterable[int]) -> Iterator[Track]:
        """The known ones among `ids`, missing or not, in the order given."""
        return map(self._track, self.columns_of(list(map(int, ids)), _TRACK_COLUMNS))

    def present(self) -> Iterator[Track]:
        return self.select("missing = 0")

    def present_ids(self) -> list[int]:
        """In ascending order."""
        return [row[0] for row in self.rows("SELECT id FROM tracks WHERE missing = 0 ORDER BY id")]

    def columns(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """Some fields of every present track, by ascending ID: far cheaper than whole tracks."""
        return self.rows(f"SELECT {', '.join(names)} FROM tracks WHERE NOT missing ORDER BY id")

    def columns_of(self, ids: Sequence[int], *names: str) -> Iterator[tuple[Any, ...]]:
        """Some fields of the known ones among `ids`, in the order given."""
        return self.rows(
            f"SELECT {', '.join(names)} FROM (SELECT key, value FROM json_each(?)) "
            "CROSS JOIN tracks ON id = value",
            [json.dumps(ids)],
        )

    def texts(self, column: str, ids: Sequence[int]) -> list[str]:
        """One tag for each ID, and empty for an unknown one."""
        known = dict(self.columns_of(ids, "id", column))
        return [known.get(track_id) or "" for track_id in ids]

    def ids_by_artist(self) -> dict[str, str]:
        """For each artist key its IDs between commas, missing or not. Only an index is read."""
        sql = "SELECT artist_key, group_concat(id) FROM tracks WHERE artist_key != '' GROUP BY 1"
        return dict(self.rows(sql))

    def titles_by(self, artist_key: str) -> Iterator[tuple[int, str]]:
        """Each ID and title, missing or not."""
        sql = "SELECT id, title FROM tracks WHERE artist_key = ? ORDER BY id"
        return self.rows(sql, [artist_key])

    def editions(self) -> "tuple[Ints, Ints]":
        """The present IDs, each with a number that differs after its tags or place are written."""
        import numpy as np  # late, so that `history` starts without it

        # As two texts, which is several times faster than as rows.
        sql = "SELECT group_concat(id), group_concat(edition) FROM tracks WHERE missing = 0"
        ids, editions = (
            np.fromstring(text or "", np.int64, sep=",") for text in next(self.rows(sql))
        )
        return ids, editions

    def album(self, album_key: str) -> list[Track]:
        """In playing order."""
        order = "ORDER BY max(disc, 1), number, path, start"
        return list(self.select(f"album_key = ? AND NOT missing {order}", [album_key]))

    def by_artist(self, artist_key: str) -> list[Track]:
        order = "ORDER BY year, album_key, disc, number, path"
        return list(self.select(f"artist_key = ? AND NOT missing {order}", [artist_key]))

    def ids_under(self, folder: Path, limit: int) -> list[int]:
        """The first present tracks in a folder, by name."""
        if not (place := self.locate(folder.resolve() / "x")):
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
        for place in filter(None, map(self.locate, spellings)):
            if tracks := list(self.select("root = ? AND path = ? ORDER BY start", place)):
                return [track for track in tracks if not track.missing] or tracks
        return []

    def select(self, condition: str, parameters: Sequence[Any] = ()) -> Iterator[Track]:
        rows = self.rows(f"SELECT {_TRACK_COLUMNS} FROM tracks WHERE {condition}", parameters)
        return map(self._track, rows)

    def count(self, *, missing: bool = False) -> int:
        return int(self.value("SELECT count(*) FROM tracks WHERE missing = ?", [missing]))

    def failures(self) -> list[Failure]:
        rows = self.rows("SELECT root, path, reason FROM failures ORDER BY root, path")
        return [Failure(self.absolute(root, path), reason) for root, path, reason in rows]

    def places(self) -> Iterator[tuple[int, bytes, int, int, int]]:
        """Root, path, stamp, ID and whether it is missing, for every track."""
        return self.rows("SELECT root, path, stamp, id, missing FROM tracks")

    def with_audio(self, audio_hash: int) -> list[Track]:
        return list(self.select("audio_hash = ? ORDER BY id", [audio_hash]))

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

    def has(self, track_id: int) -> bool:
        return bool(self.value("SELECT 1 FROM tracks WHERE id = ?", [track_id]))

    def failed_places(self) -> set[tuple[int, bytes, int]]:
        return set(self.rows("SELECT root, path, stamp FROM failures"))

    def put_failures(self, reasons: Mapping[tuple[int, bytes, int], str]) -> None:
        rows = ((*place, printable(reason)) for place, reason in reasons.items())
        self.execute_many("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", rows)

    def forget_failures(self, files: Iterable[tuple[int, bytes]]) -> None:
        self.execute_many("DELETE FROM failures WHERE root = ? AND path = ?", files)

    def forget_stamps(self, files: Iterable[tuple[int, bytes]]) -> None:
        """The tracks that these files held so far no longer count as unchanged."""
        self.execute_many("UPDATE tracks SET stamp = 0 WHERE root = ? AND path = ?", files)

    def put(self, entries: Iterable[Entry]) -> None:
        """Add tracks, or replace those with the same ID. Their paths must lie under a root."""
        with self.transaction():
            self.tables.table("tracks").insert_all(map(self._row, entries), replace=True)
            self._changed()

    def move(self, old: Path, new: Path) -> None:
        """Follow a file that we renamed ourselves."""
        sql = "UPDATE tracks SET root = ?, path = ?, edition = random() WHERE root = ? AND path = ?"
        with self.transaction():
            self.execute(sql, [*self._place(new), *self._place(old)])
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

    def _track(self, row: Sequence[Any]) -> Track:
        track_id, root, path, start, stop, seconds, size, missing = row[:8]
        tags = Tags(*row[8:-1], tagged=bool(row[-1]))  # type: ignore[misc]
        path = self.absolute(root, path)
        return Track(track_id, path, start, stop, seconds, size, bool(missing), tags)

    def _row(self, entry: Entry) -> dict[str, Any]:
        track = entry.track
        place = self._place(track.path)
        return {
            **{n: getattr(track, n) for n in ("id", "start", "stop", "seconds", "size", "missing")},
            **{name: getattr(track.tags, name) for name in _TAG_COLUMNS},
            "root": place[0],
            "path": place[1],
            "words": " ".join(map(fold, (track.tags.artist, track.tags.title, track.tags.album))),
            "stamp": entry.stamp,
            "audio_hash": entry.audio_hash,
        }
