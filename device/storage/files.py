"""Replace a file all at once, or not at all."""

import errno
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tonewheel.device.errors import NewerFormat
from tonewheel.device.home import check_card, make_folder

PARTIAL_PREFIX = ".tonewheel-partial-"
_ABANDONED_SECONDS = 3600
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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


def flush_to_disk(path: Path) -> None:
    """fsync a file, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
