"""Search, group and browse the present tracks, for answers as large as the library.

An answer is first a packed array of IDs, and its rows are read in batches. So it takes little
memory, and no query stays open while a slow reader is served.
"""

import threading
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from tonewheel.device.library.catalogue import Library

FIELDS = {
    **{name: name for name in ("artist", "album", "title", "genre")},
    **{name: name for name in ("artist_mbid", "album_mbid", "track_mbid")},
    **{name: f"iif({name}, CAST({name} AS TEXT), '')" for name in ("number", "disc", "year")},
    "album_artist": "iif(album_artist = '', artist, album_artist)",
    "path": "CAST(path AS TEXT)",
    "nothing": "''",
}
"""Each field as text, which is empty if it is unknown."""
Comparison = Literal["is", "contains", "starts with"]

_BATCH = 200
_BY_PATH = "root, path, start"
_scanning = threading.Lock()
"""Queries that read the whole table take turns, since each needs its own memory to sort in."""


class Condition(NamedTuple):
    sql: str = "1"
    parameters: tuple[Any, ...] = ()

    def negated(self) -> "Condition":
        return Condition(f"NOT ({self.sql})", self.parameters)


class Group(NamedTuple):
    values: tuple[str, ...]
    tracks: int
    seconds: float


def joined(word: Literal["AND", "OR"], conditions: Sequence[Condition]) -> Condition:
    sql = f" {word} ".join(f"({each.sql})" for each in conditions) or str(int(word == "AND"))
    return Condition(sql, tuple(chain.from_iterable(each.parameters for each in conditions)))


def compare(field: str, comparison: Comparison, text: str, *, ignore_case: bool) -> Condition:
    if field != "path":
        text = unicodedata.normalize("NFC", text)
    if comparison == "is" and not ignore_case:
        return Condition(f"{FIELDS[field]} = ?", (text,))
    before, after = "*" * (comparison == "contains"), "*" * (comparison != "is")
    pattern = before + "".join(_glob(letter, ignore_case) for letter in text) + after
    return Condition(f"{FIELDS[field]} GLOB ?", (pattern,))


def _glob(letter: str, ignore_case: bool) -> str:
    """LIKE ignores only the case of ASCII, and a function in Python would be many times slower."""
    cases = {letter, letter.lower(), letter.upper()} if ignore_case else {letter}
    letters = "".join(case for case in cases if len(case) == 1)
    return f"[{letters}]" if len(letters) > 1 or letter in "*?[" else letter


def in_file(root: int, path: bytes, start: float | None = None) -> Condition:
    """A file's tracks, or only the one that starts at this second."""
    near = "(? IS NULL OR abs(start - ?) < 0.001)"
    return Condition(f"root = ? AND path = ? AND {near}", (root, path, start, start))


def under(root: int, folder: bytes) -> Condition:
    """The tracks at any depth of a folder, which is empty or ends in a slash."""
    return Condition("root = ? AND path > ? AND path < ?", (root, folder, folder + b"\xff\xff"))


def directly_in(root: int, folder: bytes) -> Condition:
    is_file = Condition("NOT instr(substr(path, ?), x'2f')", (len(folder) + 1,))
    return joined("AND", [under(root, folder), is_file])


def among(ids: Sequence[int]) -> Condition:
    return Condition("id IN (SELECT value FROM json_each(?))", (str(list(ids)),))


def find(
    library: Library, condition: Condition, sort: str = "", descending: bool = False
) -> Sequence[int]:
    """Return the IDs of the tracks that fit, by the field `sort` and then by path."""
    key = sort if sort in ("number", "disc", "year") else FIELDS.get(sort)
    order = f"{key} COLLATE NOCASE {'DESC' * descending}, {_BY_PATH}" if key else _BY_PATH
    # Reading the whole table in the order of its index of paths would be far slower than sorting.
    return _scan(library, "q", "id", condition, f"ORDER BY +{order}")


def at(library: Library, condition: Condition) -> list[int]:
    """As `find` for a condition that names a file. It never waits for another query."""
    sql = f"SELECT id FROM tracks WHERE NOT missing AND {condition.sql} ORDER BY start"
    return [track for (track,) in library.rows(sql, condition.parameters)]


def rows(library: Library, ids: Sequence[int], *fields: str) -> Iterator[tuple[Any, ...]]:
    """Yield the ID, root, path, start, stop, length and `fields` of each known track."""
    columns = ", ".join(["id, root, path, start, stop, seconds", *map(FIELDS.__getitem__, fields)])
    wanted = "(SELECT value FROM json_each(?)) CROSS JOIN tracks ON id = value"
    for first in range(0, len(ids), _BATCH):
        batch = str(list(ids[first : first + _BATCH]))
        yield from list(library.rows(f"SELECT {columns} FROM {wanted}", [batch]))


def groups(library: Library, condition: Condition, fields: Sequence[str]) -> Iterator[Group]:
    """Yield each combination of the fields' values in order, or with no fields one total."""
    keys = ", ".join(FIELDS[field] for field in fields)
    clauses = f"GROUP BY {keys} ORDER BY {keys}" if fields else ""
    # A double holds an ID exactly.
    found = _scan(library, "d", "ifnull(min(id), 0), count(*), total(seconds)", condition, clauses)
    for first in range(0, len(found), 3 * _BATCH):
        batch = found[first : first + 3 * _BATCH]
        values = {row[0]: row[6:] for row in rows(library, list(map(int, batch[::3])), *fields)}
        for track, tracks, seconds in zip(batch[::3], batch[1::3], batch[2::3], strict=True):
            if track in values or not fields:
                yield Group(values.get(track, ()), int(tracks), seconds)


def totals(library: Library) -> tuple[int, ...]:
    """Return the numbers of artists, albums, tracks and seconds."""
    distinct = [f"count(DISTINCT nullif({field}, ''))" for field in ("artist", "album")]
    columns = ", ".join([*distinct, "count(*)", "CAST(total(seconds) AS INTEGER)"])
    return tuple(_scan(library, "q", columns, Condition(), ""))


def subfolders(library: Library, root: int, folder: bytes) -> list[bytes]:
    """Return the names of a folder's folders that hold music."""
    rest, condition = f"substr(path, {len(folder) + 1})", under(root, folder)
    sql = (
        f"SELECT DISTINCT substr({rest}, 1, instr({rest}, x'2f') - 1) FROM tracks "
        f"WHERE NOT missing AND {condition.sql} AND instr({rest}, x'2f')"
    )
    with _scanning:
        return sorted(name for (name,) in library.rows(sql, condition.parameters))


def _scan(
    library: Library, kind: str, columns: str, condition: Condition, clauses: str
) -> "array[Any]":
    sql = f"SELECT {columns} FROM tracks WHERE NOT missing AND ({condition.sql}) {clauses}"
    with _scanning:
        return array(kind, chain.from_iterable(library.rows(sql, condition.parameters)))
