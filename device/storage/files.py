"""Replace a file all at once, and restore a kept one that is missing, empty or damaged.

A lost file is set aside and its backup takes its place. A notice stays until a sync reports it.
"""

import errno
import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from tonewheel.device.errors import NewerFormat
from tonewheel.device.home import Home, check_card, flush_to_disk, make_folder
from tonewheel.device.text import printable

PARTIAL_PREFIX = ".tonewheel-partial-"
_ABANDONED_SECONDS = 3600
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SQLITE_FILES = ("-wal", "-shm", "-journal")
_NOTICE_FORMAT = 1
ContentT = TypeVar("ContentT")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place durably if the block succeeds."""
    make_folder(path.parent)
    # Not derived from the final name, which may already be as long as a name can be.
    partial = path.with_name(PARTIAL_PREFIX + os.urandom(6).hex())
    try:
        yield partial
        flush_to_disk(partial)
        check_card(path)
        partial.replace(path)
        flush_to_disk(path)  # FAT keeps the size beside the name, and writes it only for this
        flush_to_disk(path.parent)
    except OSError as error:
        if str(error.filename) == str(partial) or (error.errno in _FULL and not error.filename):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # a read-only disk refuses even where there is no such file
            partial.unlink()


def remove_abandoned(folder: Path) -> None:
    """What killed writers left. The clock may have been set either way since."""
    for path in folder.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            if abs(time.time() - path.stat().st_mtime) > _ABANDONED_SECONDS:
                path.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """A JSON object with a "version" of at most ours. Empty if the file is absent or damaged."""
    try:
        stored = dict(json.loads(path.read_bytes()))
        if stored["version"] > version:
            raise NewerFormat(path, stored["version"], version)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
    return stored


def read_kept(home: Home, name: str, parse: Callable[[Path], ContentT | None]) -> ContentT | None:
    """Parse a small file in kept/, restoring it if need be. `parse` gives None for a bad one."""
    path, backup = home.kept / name, home.backups / name
    if path.exists() and (content := parse(path)):
        if not backup.exists() and can_write(home):  # the first release made none
            with suppress(OSError):
                _write_private(backup, path.read_bytes())
        return content
    content = parse(backup) if backup.exists() else None
    if not path.exists() and not content:
        return None
    fault = fault_of(path)
    if not can_write(home):
        warn_unrestored(path, fault, has_backup=bool(content))
        return content
    with suppress(OSError), locked(home.kept):  # on a full disk, the backup serves as it is
        if path.exists() and (restored := parse(path)):
            return restored
        leave_notice(home, path, fault, has_backup=bool(content))
        set_aside(home, path)
        if content:
            _write_private(path, backup.read_bytes())
    return content


def write_kept(home: Home, name: str, data: bytes) -> None:
    """Write a small file in kept/, and its backup. Only the user can read them."""
    for folder in (home.kept, home.backups):
        _write_private(folder / name, data)


def can_write(home: Home) -> bool:
    folder = home.kept if home.kept.exists() else home.path
    return not home.read_only and os.access(folder, os.W_OK)


def fault_of(path: Path) -> str:
    """What is wrong with a file that can't be read."""
    return "damaged" if size_of(path) else "empty" if path.exists() else "missing"


def status_of(path: Path) -> os.stat_result | None:
    """None if there is no such file. It asks once, since the file may go at any moment."""
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def size_of(path: Path) -> int:
    """0 if there is no such file."""
    return status.st_size if (status := status_of(path)) else 0


def file_stamp(path: Path) -> tuple[int, int, int] | None:
    """A value that changes when the file is written or replaced. None if it can't be reached."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    return None


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Be the only one who replaces files in this folder. With `shared`, nobody replaces any."""
    if not shared:
        make_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def set_aside(home: Home, path: Path) -> None:
    """Rename a file, and SQLite's logs beside it, which would corrupt the file that comes next.

    Derived files can be rebuilt, so only the latest of each is kept.
    """
    names = (f"{path}.damaged{f'-{number}' if number > 1 else ''}" for number in count(1))
    aside = next(
        name
        for name in names
        if path.parent == home.derived
        or not any(os.path.lexists(name + suffix) for suffix in ("", *_SQLITE_FILES))
    )
    for suffix in (*_SQLITE_FILES, ""):
        with suppress(FileNotFoundError):
            os.replace(f"{path}{suffix}", aside + suffix)


def leave_notice(home: Home, path: Path, fault: str, *, has_backup: bool) -> None:
    result = "was restored from its backup" if has_backup else "had no sound backup, so it is new"
    add_notice(home, path.name, f"{path.relative_to(home.path)} was {fault}, and {result}.")


def add_notice(home: Home, subject: str, text: str) -> None:
    """Say it now, and keep it for the next sync, since a player has no screen."""
    notice = {"version": _NOTICE_FORMAT, "text": text}
    write_atomically(home.kept / f"{subject}.notice", json.dumps(notice).encode())
    warn(f"In {home.path}: {text}")


def notices(home: Home) -> dict[str, str]:
    """What no sync has reported yet, by subject."""
    files = sorted(home.kept.glob("*.notice"))
    texts = {file.stem: read_versioned(file, _NOTICE_FORMAT).get("text") for file in files}
    return {subject: str(text) for subject, text in texts.items() if text}


def take_notices(home: Home) -> list[str]:
    """The notices for a sync's report. They are not given again."""
    pending = notices(home)
    check_card(home.kept)
    for subject in pending:
        (home.kept / f"{subject}.notice").unlink(missing_ok=True)
    return [f"In {home.path}: {text}" for text in pending.values()]


def warn_unrestored(path: Path, fault: str, *, has_backup: bool) -> None:
    instead = "its backup is read instead" if has_backup else "it has no sound backup"
    warn(f"{path} is {fault}, and {instead}.")


@cache
def warn(text: str) -> None:
    """Say it once, on standard error unless the program has set up logging."""
    import logging

    logging.getLogger("tonewheel").warning(printable(text))


def _write_private(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.touch(0o600)
        partial.write_bytes(data)
