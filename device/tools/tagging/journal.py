"""The record of what `tag` did, and the deltas that undo it byte for byte.

A tag writer reorders frames, changes padding, shifts the audio and renumbers Ogg pages. So the
original is noted as shifted blocks of the new file, with a correction where none matches.
"""

import io
import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tonewheel.device.storage.database import Database

_STEP = struct.Struct("<qi?")
"""A block's shift and length, and whether a correction of that length follows."""
_LONG, _SHORT = 1 << 16, 256
_REACH = 1 << 14


def make_delta(new: Path, original: Path) -> bytes:
    steps = bytearray()
    with _mapped(new) as have, _mapped(original) as want:
        done = shift = 0
        while done < len(want):
            block = want[done : done + _LONG]
            found = done + shift
            if have[found : found + len(block)] != block:
                block = block[:_SHORT]
                found = _find(have, block, (found, done + len(have) - len(want)))
            shift = shift if found < 0 else found - done
            steps += _STEP.pack(shift, len(block), found < 0)
            if found < 0:
                steps += _xor(block, have[done + shift : done + shift + len(block)])
            done += len(block)
    return zlib.compress(steps)


def apply_delta(new: Path, delta: bytes, original: Path) -> None:
    steps = io.BytesIO(zlib.decompress(delta))
    with _mapped(new) as have, open(original, "wb") as file:
        while step := steps.read(_STEP.size):
            shift, length, corrected = _STEP.unpack(step)
            start = file.tell() + shift
            block = have[start : start + length]
            file.write(_xor(steps.read(length), block) if corrected else block)


def _xor(block: bytes, other: bytes) -> bytes:
    """Zeros wherever they agree, which compress to almost nothing. `other` may be shorter."""
    difference = int.from_bytes(block, "little") ^ int.from_bytes(other, "little")
    return difference.to_bytes(len(block), "little")


def _find(data: mmap.mmap, block: bytes, guesses: tuple[int, ...]) -> int:
    for reach in (0, _REACH):
        for guess in guesses:
            found = data.find(block, max(guess - reach, 0), max(guess + reach + len(block), 0))
            if found >= 0:
                return found
    return -1


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


@dataclass(frozen=True, slots=True)
class JournalEntry:
    track: int
    place: str
    written: bytes
    """What it applies to: the labelled name, or the digest of the labelled file."""
    original: bytes
    """The name before, or the delta to the file before."""
    modified_ns: int = 0


class TagJournal(Database):
    FILE = "kept/tagging.db"
    MIGRATIONS = (
        """
        CREATE TABLE undo (
            track INTEGER, place TEXT, written BLOB, original BLOB NOT NULL,
            modified_ns INTEGER NOT NULL, PRIMARY KEY (track, place, written)
        );
        CREATE TABLE last_begun (old BLOB NOT NULL, new BLOB NOT NULL)
        """,
    )

    def find(self, track: int, place: str, written: bytes) -> JournalEntry | None:
        """The track's own entry, or else that of an identical file that it exchanged IDs with."""
        own = "SELECT * FROM undo WHERE track = ? AND place = ? AND written = ?"
        any_track = "SELECT * FROM undo WHERE place = ?2 AND written = ?3"
        rows = (row for sql in (own, any_track) for row in self.rows(sql, [track, place, written]))
        return next((JournalEntry(*row) for row in rows), None)

    def note(self, undo: JournalEntry) -> None:
        self.execute(
            "INSERT OR REPLACE INTO undo VALUES (?, ?, ?, ?, ?)",
            [undo.track, undo.place, undo.written, undo.original, undo.modified_ns],
        )

    def forget(self, track: int, place: str, *, but: bytes = b"") -> None:
        sql = "DELETE FROM undo WHERE track = ? AND place = ? AND written != ?"
        self.execute(sql, [track, place, but])

    def begin(self, old: Path, new: Path) -> None:
        """A file is about to be renamed, or rewritten if both paths are the same."""
        paths = [os.fsencode(old), os.fsencode(new)]
        self.execute("INSERT OR REPLACE INTO last_begun (rowid, old, new) VALUES (1, ?, ?)", paths)

    def last_begun(self) -> tuple[Path, Path] | None:
        for old, new in self.rows("SELECT old, new FROM last_begun"):
            return Path(os.fsdecode(old)), Path(os.fsdecode(new))
        return None

    def settled(self) -> None:
        self.execute("DELETE FROM last_begun")
