"""The record of what `tag` did, and the deltas that undo it byte for byte.

A tag writer reorders frames, changes padding, shifts the audio and renumbers Ogg pages. So the
original is stored as shifted blocks of the new file, with a correction where none matches.
"""

import io
import mmap
import os
import struct
import zlib
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

from tonewheel.device.library.catalogue import Library
from tonewheel.device.storage.database import Database

_STEP = struct.Struct("<qi?")
"""A block's shift and length, and whether a correction of that length follows."""
_LONG_BLOCK, _SHORT_BLOCK = 1 << 16, 256
_SEARCH_RANGE = 1 << 14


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
        """Return the track's entry for what was written, or else another track's.

        A scan may exchange the IDs of two files with the same audio after they were labelled.
        """
        if (place, written) not in self._owners:
            return None
        sql = "SELECT * FROM undo WHERE track = ? AND place = ? AND written = ?"
        for owner in (track, self._owners[place, written]):
            for row in self.rows(sql, [owner, place, written]):
                return JournalEntry(*row)
        return None

    @cached_property
    def _owners(self) -> dict[tuple[str, bytes], int]:
        """The tracks by place and written bytes. They are read once, since no index finds them."""
        rows = self.rows("SELECT track, place, written FROM undo")
        return {(place, written): track for track, place, written in rows}

    def put(self, entry: JournalEntry) -> None:
        self.execute("INSERT OR REPLACE INTO undo VALUES (?, ?, ?, ?, ?)", astuple(entry))
        self._owners.setdefault((entry.place, entry.written), entry.track)

    def forget(self, library: Library, track: int, place: str, written: bytes) -> None:
        """Delete a used entry, unless a file with the same audio may still need it."""
        if not library.has_twin(track):
            sql = "DELETE FROM undo WHERE track = ? AND place = ? AND written = ?"
            self.execute(sql, [track, place, written])

    def begin(self, old: Path, new: Path) -> None:
        """Record that a file is about to be renamed, or rewritten if both paths are the same."""
        paths = [os.fsencode(old), os.fsencode(new)]
        self.execute("INSERT OR REPLACE INTO last_begun (rowid, old, new) VALUES (1, ?, ?)", paths)

    def last_begun(self) -> tuple[Path, Path] | None:
        for old, new in self.rows("SELECT old, new FROM last_begun"):
            return Path(os.fsdecode(old)), Path(os.fsdecode(new))
        return None

    def end(self) -> None:
        self.execute("DELETE FROM last_begun")


def make_delta(new: Path, original: Path) -> bytes:
    steps = bytearray()
    with _mapped(new) as have, _mapped(original) as want:
        done = shift = 0
        while done < len(want):
            block = want[done : done + _LONG_BLOCK]
            found = done + shift
            if have[found : found + len(block)] != block:
                block = block[:_SHORT_BLOCK]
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
    """XOR a block with one that may be shorter. Equal bytes give zeros, which compress well."""
    difference = int.from_bytes(block, "little") ^ int.from_bytes(other, "little")
    return difference.to_bytes(len(block), "little")


def _find(data: mmap.mmap, block: bytes, guesses: tuple[int, ...]) -> int:
    for reach in (0, _SEARCH_RANGE):
        for guess in guesses:
            found = data.find(block, max(guess - reach, 0), max(guess + reach + len(block), 0))
            if found >= 0:
                return found
    return -1


def _mapped(path: Path) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
