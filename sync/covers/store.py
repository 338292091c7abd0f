"""The covers' database."""

from enum import StrEnum

from tonewheel.device.storage.database import Database


class CoverKind(StrEnum):
    OWN = "own"
    """From an album's files. An empty JPEG records that they have none."""
    FETCHED = "fetched"
    """From the web, for an album in the library."""
    RELEASE = "release"
    """From the web, for a release group in a discography."""


class CoverStore(Database):
    FILE = "derived/covers.db"
    MIGRATIONS = (
        """
        CREATE TABLE covers (
            kind TEXT, key TEXT, stamp TEXT NOT NULL, jpeg BLOB NOT NULL, PRIMARY KEY (kind, key)
        )
        """,
    )

    def jpeg(self, kind: CoverKind, key: str) -> bytes | None:
        return self.value("SELECT jpeg FROM covers WHERE kind = ? AND key = ?", [kind, key]) or None

    def stamp(self, kind: CoverKind, key: str) -> str:
        """Return the stamp stored with a cover, or '' if there is no entry."""
        return self.value("SELECT stamp FROM covers WHERE kind = ? AND key = ?", [kind, key]) or ""

    def put(self, kind: CoverKind, key: str, stamp: str, jpeg: bytes) -> None:
        self.execute("INSERT OR REPLACE INTO covers VALUES (?, ?, ?, ?)", [kind, key, stamp, jpeg])

    def remove(self, kind: CoverKind, key: str) -> None:
        self.execute("DELETE FROM covers WHERE kind = ? AND key = ?", [kind, key])
