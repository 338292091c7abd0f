"""Each track's analysis. It is kept so that no refit has to decode again."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, fields
from itertools import chain

import numpy as np

from tonewheel.device.library.listing import Traits
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.storage.database import Database


@dataclass(frozen=True, slots=True)
class Descriptor:
    version: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Analysis:
    descriptors: Mapping[str, Descriptor]
    """Keyed by the measure's name."""
    traits: Traits | None = None


_TRAITS = ", ".join(field.name for field in fields(Traits))


def checksum(data: bytes) -> int:
    from hashlib import blake2b

    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


class Analyses(Database):
    FILE = "derived/analysis.db"
    MIGRATIONS = (
        """
        CREATE TABLE descriptors (
            track INTEGER NOT NULL, measure TEXT NOT NULL, version INTEGER NOT NULL,
            checksum INTEGER NOT NULL, data BLOB NOT NULL
        );
        CREATE UNIQUE INDEX descriptors_by_track ON descriptors (measure, track, version, checksum);
        CREATE TABLE revision (value INTEGER NOT NULL);
        INSERT INTO revision VALUES (0);
        CREATE TABLE traits (
            track INTEGER PRIMARY KEY, tempo REAL, h2a REAL, loudness REAL, preview REAL,
            silent INTEGER
        )
        """,
    )

    @property
    def revision(self) -> int:
        """A value that differs after any change."""
        return int(self.value("SELECT value FROM revision"))

    def is_empty(self) -> bool:
        return not self.value("SELECT 1 FROM traits")

    def put(self, track: int, analysis: Analysis) -> None:
        """Store an analysis, replacing what the track had under the same measures."""
        with self.transaction():
            for measure, descriptor in analysis.descriptors.items():
                key = [track, measure]
                self.execute("DELETE FROM descriptors WHERE track = ? AND measure = ?", key)
                self.execute(
                    "INSERT INTO descriptors VALUES (?, ?, ?, ?, ?)",
                    [*key, descriptor.version, checksum(descriptor.data), descriptor.data],
                )
            self.execute("UPDATE revision SET value = random()")
            if analysis.traits:
                self.execute(
                    "INSERT OR REPLACE INTO traits VALUES (?, ?, ?, ?, ?, ?)",
                    [track, *astuple(analysis.traits)],
                )

    def forget(self, tracks: Iterable[int]) -> None:
        """Delete the analysis of copies that a sync removed. An absent track keeps its own."""
        keys = [(int(track),) for track in tracks]
        with self.transaction():
            for (measure,) in list(self.rows("SELECT DISTINCT measure FROM descriptors")):
                sql = "DELETE FROM descriptors WHERE measure = ? AND track = ?"
                self.execute_many(sql, ((measure, *key) for key in keys))
            self.execute_many("DELETE FROM traits WHERE track = ?", keys)
            self.execute("UPDATE revision SET value = random()")

    def described(self, measure: str, version: int) -> list[int]:
        """The tracks with such a descriptor, in ascending order."""
        sql = "SELECT track FROM descriptors WHERE measure = ? AND version = ? ORDER BY track"
        return [row[0] for row in self.rows(sql, [measure, version])]

    def checksums(self, measure: str, version: int) -> tuple[Ints, Ints]:
        """The described tracks in ascending order, and the checksums of their descriptors."""
        sql = "SELECT track, checksum FROM descriptors WHERE measure = ? AND version = ? ORDER BY 1"
        values = chain.from_iterable(self.rows(sql, [measure, version]))
        pairs = np.fromiter(values, np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def descriptors(self, measure: str, version: int, tracks: Iterable[int]) -> Iterator[bytes]:
        """Yield the descriptor of each of `tracks`, which must all be described."""
        rows = self.rows(
            "SELECT data FROM json_each(?) LEFT JOIN descriptors "
            "ON measure = ? AND track = value AND version = ?",
            [json.dumps(list(map(int, tracks))), measure, version],
        )
        return (row[0] for row in rows)

    def traits(self, track: int) -> Traits | None:
        for *numbers, silent in self.rows(f"SELECT {_TRAITS} FROM traits WHERE track = ?", [track]):
            return Traits(*numbers, silent=bool(silent))  # type: ignore[misc]
        return None

    def h2a_ratios(self) -> dict[int, float]:
        """The `h2a` trait of every analysed track, by ascending ID."""
        return dict(self.rows("SELECT track, h2a FROM traits ORDER BY track"))
