"""Add copies to a player's music folder and remove them, so that a power cut loses nothing.

While a file comes or goes, its track is in the library as missing. So a scan after a power cut
knows the file by its audio, and neither analyses it nor gives it another ID.
"""

import os
import re
import stat
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.audio.container import inspect
from tonewheel.device.delivery.manifest import TrackTransfer
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.history.rockbox import room_for_path
from tonewheel.device.home import Home, check_card, flush_to_disk, make_folder
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.walk import RETRY, stamp_of
from tonewheel.device.storage.database import Database
from tonewheel.device.text import printable

_LONGEST_NAME = 200  # bytes, which leaves room for a number
_LONGEST_SUFFIX = 8
_DEEPEST = 4
_LEAST_PATH, _LEAST_NAME = 120, 60
_ADDED_LATER = 12  # bytes, for the number and the underscores that make a name unique and safe
_FORBIDDEN = re.compile(r'["*/:<>?\\|\ufffd]|^ |^\.(?=tonewheel)|[. ]\Z')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|\Z)|(?=\._)", re.IGNORECASE)


class Copy(NamedTuple):
    track: int
    path: bytes
    """The path within the music folder."""
    audio_hash: int
    edition: str
    size: int


class Ledger(Database):
    """The player's record of the files that sync put there. Sync deletes nothing else.

    A file is recorded before it appears, and its record is removed only after it has gone.
    """

    FILE = "kept/delivery.db"
    MIGRATIONS = (
        """
        CREATE TABLE identity (player TEXT NOT NULL);
        INSERT INTO identity VALUES (lower(hex(randomblob(8))));
        CREATE TABLE copies (
            track INTEGER PRIMARY KEY, path BLOB NOT NULL, audio_hash INTEGER NOT NULL,
            edition TEXT NOT NULL, size INTEGER NOT NULL
        );
        CREATE TABLE extras (path BLOB, digest TEXT, PRIMARY KEY (path, digest))
        """,
    )

    @property
    def player(self) -> str:
        """The ID by which the home computer knows this player, wherever it is mounted."""
        return str(self.value("SELECT player FROM identity"))

    def copies(self) -> dict[int, Copy]:
        return {row[0]: Copy._make(row) for row in self.rows("SELECT * FROM copies")}

    def add(self, copies: Iterable[Copy]) -> None:
        self.execute_many("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?)", copies)
        self.back_up()  # at once, since sync never deletes a copy that a restored ledger lacks

    def remove(self, tracks: Iterable[int]) -> None:
        self.execute_many("DELETE FROM copies WHERE track = ?", ((track,) for track in tracks))

    def extras(self) -> set[tuple[str, str]]:
        """Return each cover's and playlist's path within the home, with a digest of its bytes."""
        return {(os.fsdecode(path), digest) for path, digest in self.rows("SELECT * FROM extras")}

    def add_extras(self, extras: Iterable[tuple[str, str]]) -> None:
        rows = ((os.fsencode(path), digest) for path, digest in extras)
        self.execute_many("INSERT OR IGNORE INTO extras VALUES (?, ?)", rows)

    def remove_extras(self, extras: Iterable[tuple[str, str]]) -> None:
        rows = ((os.fsencode(path), digest) for path, digest in extras)
        self.execute_many("DELETE FROM extras WHERE path = ? AND digest = ?", rows)


@contextmanager
def open_copies(player: Home) -> Iterator["CopyManager"]:
    """Open a player's copies for writing. No scan runs meanwhile."""
    with (
        player.lock("scan", wait=True),
        Library(player, write=True) as library,
        Ledger(player, write=True) as ledger,
    ):
        yield CopyManager(library, ledger)


class CopyManager:
    """Keeps the files in the music folder, the ledger and the library in agreement."""

    def __init__(self, library: Library, ledger: Ledger) -> None:
        self.library, self.ledger = library, ledger
        self.music = library.home.music.resolve()
        self.copies = ledger.copies()
        self._names = PathAllocator(self.music, room_for_path(library.home.path) - len("music/"))

    def path(self, copy: Copy) -> Path:
        return self.music / os.fsdecode(copy.path)

    def sizes(self) -> dict[int, int]:
        return {track: copy.size for track, copy in self.copies.items()}

    def is_ours(self, copy: Copy) -> bool:
        """Whether the file is there, and still has the audio that sync put in it."""
        path = self.path(copy)
        try:
            return self._is_inside(path) and inspect(path).audio_hash() == copy.audio_hash
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, UnreadableAudio):
            return False
        finally:
            check_card(path)  # what another card holds there says nothing about this one

    def intact(self) -> list[Copy]:
        """Return the copies that are still ours. A file is read only if the library disagrees."""
        root, folder = self.library.folders.locate(self.music / "x") or (None, b"")
        rows = self.library.columns("id", "root", "path", "missing", ids=list(self.copies))
        listed = {(track, path) for track, at, path, missing in rows if at == root and not missing}
        return [
            copy
            for copy in self.copies.values()
            if ((copy.track, folder[:-1] + copy.path) in listed and self._size(copy) == copy.size)
            or self.is_ours(copy)
        ]

    def reconcile(self) -> None:
        """Finish what an interrupted sync left, and forget the copies that the user changed."""
        intact = {copy.track for copy in self.intact()}
        self.library.mark_missing(intact, missing=False)
        self._forget([copy for copy in self.copies.values() if copy.track not in intact])

    def remove_emptied(self) -> None:
        """Delete the empty files that FAT leaves if a card is pulled just after their rename."""
        for copy in self.copies.values():
            if self._size(copy) == 0 and self._is_inside(path := self.path(copy)):
                check_card(path)
                path.unlink()

    def install(self, arrived: Sequence[tuple[TrackTransfer, Path, int]]) -> None:
        """Move files into place. Each is already flushed, and comes with its audio hash."""
        moves = [(self._entry(*arrival), *arrival[:2]) for arrival in arrived]
        copies = [self._copy(entry, transfer) for entry, transfer, _ in moves]
        # A new edition with the same path and audio simply replaces the old one.
        self.discard(new.track for new in copies if self.copies.get(new.track, new)[:3] != new[:3])
        coming = {copy.track: copy for copy in copies if copy.track not in self.copies}
        self.ledger.add(coming.values())
        self.library.put(entry for entry, _, _ in moves if entry.track.id in coming)
        for entry, _, staged in moves:
            make_folder(entry.track.path.parent)
            staged.replace(entry.track.path)
        for entry, _, _ in moves:
            flush_to_disk(entry.track.path)  # until then, FAT has the new name as an empty file
        self._flush_folders(entry.track.path for entry, _, _ in moves)
        placed = [_in_place(entry) for entry, _, _ in moves]
        check_card(self.music)
        self.library.put(placed)
        if len(coming) < len(copies):
            self.ledger.add(copies)
        self.copies |= {copy.track: copy for copy in copies}

    def discard(self, tracks: Iterable[int]) -> None:
        if not (copies := [self.copies[track] for track in tracks]):
            return
        ours = list(filter(self.is_ours, copies))
        self.library.mark_missing(copy.track for copy in ours)
        for copy in ours:
            check_card(self.music)
            self.path(copy).unlink()
        self._flush_folders(map(self.path, ours))
        self._forget(copies)

    def remove_empty_folders(self, path: Path) -> None:
        """Remove the empty folders above a file that has gone."""
        for folder in self._folders_above(path)[:-1] if self._is_inside(path) else ():
            check_card(folder)
            with suppress(OSError):
                folder.rmdir()

    def _size(self, copy: Copy) -> int | None:
        """The size of the copy's file, if it is there. A `Path` would cost more than the stat."""
        with suppress(OSError, ValueError):
            status = os.stat(b"%s/%s" % (self.music, copy.path))
            return status.st_size if stat.S_ISREG(status.st_mode) else None
        return None

    def _is_inside(self, path: Path) -> bool:
        """Whether the path is in the music folder and leads through no link."""
        return path.is_relative_to(self.music) and os.path.realpath(path) == str(path)

    def _forget(self, copies: Sequence[Copy]) -> None:
        if not copies:
            return
        paths = {copy.track: self.path(copy) for copy in copies}
        # A copy that the user has moved is theirs now, and stays in the library.
        tracks = self.library.tracks(paths)
        self.library.remove([t.id for t in tracks if t.missing or t.path == paths[t.id]])
        for track, path in paths.items():
            self.remove_empty_folders(path)
            del self.copies[track]
        self.ledger.remove(paths)

    def _entry(self, transfer: TrackTransfer, staged: Path, audio_hash: int) -> LibraryEntry:
        if (old := self.copies.get(transfer.track)) and self.is_ours(old):
            self._names.release(self.path(old))
        path, size = self._names.claim(transfer.name), staged.stat().st_size
        track = Track(transfer.track, path, 0.0, None, transfer.seconds, size, True, transfer.tags)
        return LibraryEntry(track, RETRY, audio_hash)

    def _copy(self, entry: LibraryEntry, transfer: TrackTransfer) -> Copy:
        path = os.fsencode(entry.track.path.relative_to(self.music))
        return Copy(transfer.track, path, entry.audio_hash, transfer.edition, entry.track.size)

    def _flush_folders(self, files: Iterable[Path]) -> None:
        for folder in {folder for file in files for folder in self._folders_above(file)}:
            flush_to_disk(folder)

    def _folders_above(self, path: Path) -> list[Path]:
        """Return the file's folders, from the innermost to the music folder."""
        return list(path.parents[: max(0, len(path.parents) - len(self.music.parents))])


def _in_place(entry: LibraryEntry) -> LibraryEntry:
    track = replace(entry.track, missing=False)
    return LibraryEntry(track, stamp_of(track.path.stat()), entry.audio_hash)


def safe_name(name: str, suffix: str = "", longest: int = _LONGEST_NAME) -> str:
    """Return a file name that FAT, Windows and a scan all accept."""
    stem = unicodedata.normalize("NFC", printable(name))
    stem = stem.encode()[: min(longest, _LONGEST_NAME)].decode(errors="ignore")
    name = _FORBIDDEN.sub("_", (stem or "_") + printable(suffix[:_LONGEST_SUFFIX]))
    # Windows can't open "aux.mp3", and a scan takes "._x" for one of macOS's companion files.
    return f"_{name}" if _DEVICE.match(name) else name


class PathAllocator:
    """Hands out unused paths under `root`, ignoring letter case and the spelling of accents.

    Names are cut so that a path within `root` has at most `longest` bytes.
    """

    def __init__(self, root: Path, longest: int = 4096) -> None:
        self._root = root
        self._room = max(longest, _LEAST_PATH) - _ADDED_LATER
        self._listings: dict[Path, dict[str, str]] = {}
        self._folders: set[Path] = set()
        self._tried: Counter[tuple[Path, str]] = Counter()

    def claim(self, wanted: str) -> Path:
        *folders, name = wanted.split("/")
        folders = folders[-_DEEPEST:]
        # Folders are cut without regard to the file's name, so that an album stays together.
        sizes = [len(safe_name(part).encode()) for part in folders]
        longest = max(sizes, default=0)
        while sum(min(size, longest) + 1 for size in sizes) > self._room - _LEAST_NAME:
            longest -= 1
        folder = self._root
        for part in folders:
            folder = self._folder(folder, safe_name(part, longest=longest))
        stem, suffix = os.path.splitext(name)
        used = len(os.fsencode(folder.relative_to(self._root) / safe_name("", suffix)))
        return self._unused(folder, safe_name(stem, suffix, self._room - used))

    def release(self, path: Path) -> None:
        """Free the name of a file that is about to go."""
        self._listing(path.parent).pop(_name_key(path.name), None)
        self._tried.pop((path.parent, _name_key(path.name)), None)

    def _folder(self, parent: Path, name: str) -> Path:
        while spelling := self._listing(parent).get(_name_key(name)):
            folder = parent / spelling
            # A link could lead out of the home.
            if folder in self._folders or (folder.is_dir() and not folder.is_symlink()):
                return folder
            name += "_"
        self._folders.add(folder := self._unused(parent, name))
        return folder

    def _unused(self, folder: Path, wanted: str) -> Path:
        listing, name = self._listing(folder), wanted
        stem, suffix = os.path.splitext(wanted)
        while _name_key(name) in listing:
            self._tried[folder, _name_key(wanted)] += 1
            name = f"{stem} ({self._tried[folder, _name_key(wanted)] + 1}){suffix}"
        listing[_name_key(name)] = name
        return folder / name

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            names = os.listdir(folder) if folder.is_dir() else []
            self._listings[folder] = {_name_key(name): name for name in names}
        return self._listings[folder]


def _name_key(name: str) -> str:
    # FAT compares in upper case, where a dotless i equals an i.
    return unicodedata.normalize("NFD", name).upper().casefold()
