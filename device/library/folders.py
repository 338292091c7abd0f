"""The library's music folders, and the state of their files at the last scan."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.errors import TonewheelError
from tonewheel.device.storage.database import Database
from tonewheel.device.text import printable

_END = 10
"""How many bytes at the end of a file's name `ending_like` compares."""


@dataclass(frozen=True, slots=True)
class ProblemFile:
    path: Path
    reason: str


class Comment(NamedTuple):
    """A file's comment as a scan read it, so that a preview of `tag` need not open the file."""

    text: str
    stamp: int
    """The file's own stamp at that time, without those of the CUE sheets beside it."""


class AudioFile(NamedTuple):
    path: Path
    track: int
    """The ID of one of its tracks."""
    tracks: int
    comment: Comment | None


class MusicFolders:
    """Each folder is a root with a number. A path is stored as bytes, relative to its root.

    A root inside the home is stored relative to the home, so a card can be mounted anywhere.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self.reload()

    def reload(self) -> None:
        rows = self._database.rows("SELECT id, path FROM roots")
        self.roots = {root: self._database.home.path / os.fsdecode(path) for root, path in rows}

    def absolute(self, root: int, path: bytes) -> Path:
        if root not in self.roots:
            self.reload()  # a scan beside us added it
        return self.roots[root] / os.fsdecode(path)

    def locate(self, path: Path) -> tuple[int, bytes] | None:
        """Return the root that holds an absolute path, and the path within it, or else None."""
        name = os.fsencode(path)
        for root, folder in self.roots.items():
            prefix = os.path.join(os.fsencode(folder), b"")
            if name.startswith(prefix):
                return root, name[len(prefix) :]
        return None

    def relative(self, path: Path) -> tuple[int, bytes]:
        """Locate a path that must lie under a root."""
        if not (located := self.locate(path)):
            raise TonewheelError(f"{path} is in none of the library's folders.")
        return located

    def add(self, folder: Path) -> None:
        """Add a root. A folder inside a root adds nothing, and one around roots replaces them."""
        database, folder = self._database, folder.resolve()
        if any(folder.is_relative_to(known) for known in self.roots.values()):
            return
        home = database.home.path
        stored = os.fsencode(folder.relative_to(home) if folder.is_relative_to(home) else folder)
        with database.transaction():
            new = database.tables.table("roots").insert({"path": stored}).last_pk
            for old, inner in self.roots.items():
                if inner.is_relative_to(folder):
                    prefix = os.fsencode(inner.relative_to(folder)) + b"/"
                    change = "SET root = ?, path = CAST(? || path AS BLOB) WHERE root = ?"
                    for table in ("tracks", "failures"):
                        database.execute(f"UPDATE {table} {change}", [new, prefix, old])
                    database.execute("DELETE FROM roots WHERE id = ?", [old])
            database.execute("UPDATE tracks SET edition = random() WHERE root = ?", [new])
        self.reload()

    def has_tracks(self, root: int, *, missing_too: bool = False) -> bool:
        sql = "SELECT 1 FROM tracks WHERE root = ? AND missing <= ?"
        return bool(self._database.value(sql, [root, missing_too]))


class ScannedFiles:
    """Each file's stamp and problem, if it has one, by which a scan skips unchanged files.

    A file is named by its root and its path. Its stamp changes whenever the file does.
    """

    def __init__(self, database: Database, folders: MusicFolders) -> None:
        self._database, self._folders = database, folders

    def tracks(self) -> Iterator[tuple[int, bytes, int, int, int]]:
        """Return every track's root, path, stamp and ID, and whether it is missing."""
        return self._database.rows("SELECT root, path, stamp, id, missing FROM tracks")

    def present(self, under: Path | None = None) -> tuple[int, Iterator[AudioFile]]:
        """Count the files that hold present tracks, and yield them by path."""
        rows = self._database.rows(
            "SELECT root, path, id, count(*), comment, comment_stamp FROM tracks "
            "WHERE NOT missing GROUP BY root, path"
        )
        roots = {root: os.path.join(path, "") for root, path in self._folders.roots.items()}
        prefix = os.path.join(under, "") if under else ""
        # With the lowest character between their parts, texts sort as paths do, and far faster.
        files = sorted(
            (name.replace("/", "\0"), track, count, text, stamp)
            for root, path, track, count, text, stamp in rows
            if f"{(name := roots[root] + os.fsdecode(path))}/".startswith(prefix)
        )
        return len(files), (
            AudioFile(Path(name.replace("\0", "/")), track, count, stamp and Comment(text, stamp))
            for name, track, count, text, stamp in files
        )

    def ending_like(self, names: Iterable[str]) -> Iterator[tuple[int, bytes]]:
        """Return the root and path of each present track whose file may have one of these names.

        The names must be case-folded. SQLite can fold only ASCII, so it compares just their ends,
        and also returns each path whose end holds a slash or a byte outside ASCII.
        """
        end = f"CAST(substr(path, -{_END}) AS TEXT)"
        return self._database.rows(
            "SELECT root, path FROM tracks INDEXED BY tracks_by_path WHERE NOT missing "
            f"AND (lower({end}) IN (SELECT value FROM json_each(?)) OR {end} GLOB '*[^ -.0-~]*')",
            [json.dumps([name[-_END:] for name in names])],
        )

    def forget_stamps(self, files: Iterable[tuple[int, bytes]]) -> None:
        """Stop counting the tracks that these files held as unchanged."""
        sql = "UPDATE tracks SET stamp = 0 WHERE root = ? AND path = ?"
        self._database.execute_many(sql, files)

    def failures(self) -> list[ProblemFile]:
        rows = self._database.rows("SELECT root, path, reason FROM failures ORDER BY root, path")
        return [
            ProblemFile(self._folders.absolute(root, path), reason) for root, path, reason in rows
        ]

    def failed(self) -> set[tuple[int, bytes, int]]:
        """Return the root, path and stamp of each problem file."""
        return set(self._database.rows("SELECT root, path, stamp FROM failures"))

    def put_failures(self, reasons: Mapping[tuple[int, bytes, int], str]) -> None:
        rows = ((*file, printable(reason)) for file, reason in reasons.items())
        self._database.execute_many("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", rows)

    def forget_failures(self, files: Iterable[tuple[int, bytes]]) -> None:
        self._database.execute_many("DELETE FROM failures WHERE root = ? AND path = ?", files)
