"""Write a file that the user has named: a recording, a playlist or a picture.

The store belongs to `sync`, which a player can't import. Every format of it has these columns, so
this view reads any version, and never creates, migrates or restores the file.

It appears by rename, on success only, and never over music, a pinned playlist or a home's stores.
"""

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.storage.files import replacing

_FILE = "players.db"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
"""The last is what an emptied file gives: no such table."""

_DOCUMENTS = (".m3u", ".m3u8", ".svg")
"""Files that are neither music nor a store, wherever they lie."""


def pinned_playlists(home: Home) -> list[Path]:
    """For any player. If the store is lost or damaged, its backup has the pins that will return."""
    for store in filter(Path.exists, (home.kept / _FILE, home.backups / _FILE)):
        try:
            return _read(store)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGED:
                raise TonewheelError(f"The pins in {store} can't be read: {error}.") from error
    return []


def _read(store: Path) -> list[Path]:
    # Even a read-only connection would leave a write-ahead log behind, unless it is immutable.
    mode = "mode=ro" if os.path.exists(f"{store}-wal") and store.stat().st_size else "immutable=1"
    with closing(sqlite3.connect(f"{store.as_uri()}?{mode}", uri=True)) as connection:
        rows = connection.execute("SELECT key FROM pins WHERE kind = 'playlist'")
        return [Path(os.fsdecode(key)) for (key,) in rows]


@contextmanager
def output_file(path: Path, home: Home, new_music: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block succeeds.

    A pipe or a device such as /dev/null is written directly. `new_music` is a folder that is about
    to join the library.
    """
    if path.is_fifo() or path.is_char_device():
        with open(path, "wb") as file:
            yield file
        return
    checked = _version(path)
    _check(path, home, new_music)
    with replacing(path) as partial:
        with open(partial, "wb") as file:
            with suppress(OSError):  # there is no earlier file, or the disk has no permissions
                shutil.copymode(path, partial)
                os.chown(partial, path.stat().st_uid, path.stat().st_gid)
            yield file
        if _version(path) != checked:  # a recording can take hours
            _check(path, home, new_music)


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_ctime_ns) if path.exists() else None


def _check(path: Path, home: Home, new_music: Path | None) -> None:
    if objection := _objection(path.resolve(), home, new_music):
        raise TonewheelError(f"{path} is {objection}. Choose another name.")


def _objection(file: Path, home: Home, new_music: Path | None) -> str:
    """What `file` is, if it must not be written. Its path is resolved."""
    homes = [home, *_homes_around(home.path, file)]
    stores = [
        store
        for each in homes
        for store in (each.kept, each.derived, each.backups, each.settings_file)
    ]
    if not _is_document(file.name) and any(map(file.is_relative_to, stores)):
        return "one of Tonewheel's own files"
    if not file.exists():
        return ""
    if not file.is_file():
        return "not a regular file"
    if any(_same(file, pinned) for each in homes for pinned in pinned_playlists(each)):
        return "a pinned playlist"
    if not _is_document(file.name) or file.stat().st_nlink > 1:
        if _is_among(file, stores):
            return "one of Tonewheel's own files"
        if _is_among(file, _music_folders(homes, new_music)):
            return "among your music"
    if not file.stat().st_mode & stat.S_IWUSR or not os.access(file, os.W_OK):
        return "read-only"
    return ""


def _homes_around(*paths: Path) -> list[Home]:
    """Such as a card that the file lies on, or the real home around the demo's."""
    folders = {folder for path in paths for folder in path.parents} - set(paths)
    return [
        Home(folder, read_only=True)
        for folder in sorted(folders)
        if os.path.isfile(folder / Library.FILE)
    ]


def _music_folders(homes: Iterable[Home], new_music: Path | None) -> list[Path]:
    folders = [new_music] if new_music else []
    for home in homes:
        with Library(home) as library:
            folders += [*library.folders.roots.values(), home.music, home.demo]
    return folders


def _is_among(file: Path, tops: Iterable[Path]) -> bool:
    """Whether `file` is one of `tops` or lies under one, by any name, hard link or symbolic link.

    The folders are searched, since the library knows nothing of files that it has not scanned.
    """
    has_hard_links = file.stat().st_nlink > 1
    seen: set[Path] = set()
    for top in (top.resolve() for top in tops):
        if _same(file, top):
            return True
        folders = [top]
        while folders:
            if (folder := folders.pop()) in seen:
                continue
            seen.add(folder)
            may_hold_it = has_hard_links or _same(folder, file.parent)
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    is_link = entry.is_symlink()
                    if os.path.isdir(entry) if is_link else entry.is_dir():
                        inner = Path(os.path.realpath(entry) if is_link else entry)
                        if not top.is_relative_to(inner):  # nor does a scan follow a link upwards
                            folders.append(inner)
                        continue
                    is_candidate = (is_link or may_hold_it) and not _is_document(entry.name)
                    if is_candidate and _same(file, entry):
                        return True
    return False


def _is_document(name: str) -> bool:
    return name.lower().endswith(_DOCUMENTS)


def _same(one: os.PathLike[str], other: os.PathLike[str]) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return False
