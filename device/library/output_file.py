"""Write a file that the user has named: a recording, a playlist or a picture.

It appears by rename, on success only, and never replaces music, a pinned playlist or a store.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.storage.files import file_stamp, replacing
from tonewheel.device.storage.players import pinned_playlists

_DOCUMENTS = (".m3u", ".m3u8", ".svg")
"""Files that are neither music nor a store, wherever they lie."""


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
    checked = file_stamp(path)
    _check(path, home, new_music)
    with replacing(path) as partial:
        with open(partial, "wb") as file:
            with suppress(OSError):  # there is no earlier file, or the disk has no permissions
                shutil.copymode(path, partial)
                os.chown(partial, path.stat().st_uid, path.stat().st_gid)
            yield file
        if file_stamp(path) != checked:  # a recording can take hours
            _check(path, home, new_music)


def _check(path: Path, home: Home, new_music: Path | None) -> None:
    if refusal := _refusal(path.resolve(), home, new_music):
        raise TonewheelError(f"{path} is {refusal}. Choose another name.")


def _refusal(file: Path, home: Home, new_music: Path | None) -> str:
    """Return why the resolved path `file` must not be written, or '' if it may be."""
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
    if any(_same_file(file, pinned) for each in homes for pinned in pinned_playlists(each)):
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
    """Return the homes that contain these paths, such as a card, or the home around the demo's."""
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
        if _same_file(file, top):
            return True
        folders = [top]
        while folders:
            if (folder := folders.pop()) in seen:
                continue
            seen.add(folder)
            may_hold_it = has_hard_links or _same_file(folder, file.parent)
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    is_link = entry.is_symlink()
                    if os.path.isdir(entry) if is_link else entry.is_dir():
                        inner = Path(os.path.realpath(entry) if is_link else entry)
                        if not top.is_relative_to(inner):  # nor does a scan follow a link upwards
                            folders.append(inner)
                        continue
                    is_candidate = (is_link or may_hold_it) and not _is_document(entry.name)
                    if is_candidate and _same_file(file, entry):
                        return True
    return False


def _is_document(name: str) -> bool:
    return name.lower().endswith(_DOCUMENTS)


def _same_file(one: os.PathLike[str], other: os.PathLike[str]) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return False
