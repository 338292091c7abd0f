"""Covers for sync and the web pages: baseline JPEGs of at most 500 pixels each way."""

import hashlib
import logging
import os
import stat
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from tonewheel.device.errors import code_checksum, diagnose
from tonewheel.device.home import Home
from tonewheel.device.library.artwork import CoverFolders, embedded_covers, folder_covers
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.storage.database import Database
from tonewheel.device.text import printable

_FILES_SEARCHED = 3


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

    def has_any(self, kind: CoverKind) -> bool:
        return bool(self.value("SELECT 1 FROM covers WHERE kind = ?", [kind]))

    def put(self, kind: CoverKind, key: str, stamp: str, jpeg: bytes) -> None:
        self.execute("INSERT OR REPLACE INTO covers VALUES (?, ?, ?, ?)", [kind, key, stamp, jpeg])

    def remove(self, kind: CoverKind, key: str) -> None:
        self.execute("DELETE FROM covers WHERE kind = ? AND key = ?", [kind, key])


def cover_for(home: Home, album_key: str, listed: CoverFolders | None = None) -> bytes | None:
    """Return an album's embedded art, or else its folder's, or else what a fetch has found."""
    (jpeg,) = covers_for(home, [album_key], listed)
    return jpeg


def covers_for(
    home: Home, album_keys: Iterable[str], listed: CoverFolders | None = None
) -> Generator[bytes | None, None, None]:
    """Yield each album's cover, far faster than calling `cover_for` for each."""
    listed = listed or CoverFolders()
    with Library(home) as library, _store(home) as covers:
        has_fetched = covers.has_any(CoverKind.FETCHED)
        for key in album_keys:
            if ids := library.album_ids(key) if key else []:
                own = own_cover(library, covers, ids, listed)
            else:
                own = covers.jpeg(CoverKind.OWN, key)
            if own or not has_fetched:
                yield own
            else:
                yield covers.jpeg(CoverKind.FETCHED, key) or _inherited(library, covers, key, ids)


def _inherited(library: Library, covers: CoverStore, key: str, ids: Sequence[int]) -> bytes | None:
    """Return a cover that was fetched before a scan joined the album or divided it from another.

    A cover's stamp starts with the release's MBID, and only that tells which half it shows.
    """
    rows = list(library.columns("album_mbid", "own_album_key", ids=ids))
    mbids, own_keys = {mbid for mbid, _ in rows}, sorted({own_key for _, own_key in rows})
    for former in own_keys:
        stamp = covers.stamp(CoverKind.FETCHED, former)
        if stamp and (key in own_keys or stamp.split()[0] in mbids):
            return covers.jpeg(CoverKind.FETCHED, former)
    return None


def track_cover(home: Home, track: Track, listed: CoverFolders | None = None) -> bytes | None:
    """Return the cover of a track's album, or the track's own art if it is on no album."""
    if track.tags.album_key:
        return cover_for(home, track.tags.album_key, listed)
    with Library(home) as library, _store(home) as covers:
        return own_cover(library, covers, [track.id], listed)


def release_cover(home: Home, mbid: str) -> bytes | None:
    """Return the thumbnail that a fetch has found for a `Release` in a discography."""
    with CoverStore(home) as covers:
        return covers.jpeg(CoverKind.RELEASE, mbid)


def own_cover(
    library: Library,
    covers: CoverStore,
    ids: Sequence[int],
    listed: CoverFolders | None = None,
) -> bytes | None:
    """Return an album's embedded or folder art. It is read again only when those files change.

    Files that had no art are also read again after an upgrade.
    """
    tracks: dict[str, Track] = {}  # one of each file
    for track in library.tracks(ids):
        tracks.setdefault(str(track.path), track)
        if len(tracks) == _FILES_SEARCHED:
            break
    if not (first := next(iter(tracks.values()), None)):
        return None
    key = first.tags.album_key or f"track {first.id}"
    if not (audio := _versions(track.path for track in tracks.values())):
        return covers.jpeg(CoverKind.OWN, key)  # the drive is away
    images = _versions(folder_covers(library, first, ids, listed))
    stamp = hashlib.sha256("".join([*audio.values(), *images.values()]).encode()).hexdigest()[:16]
    none_found = f"{stamp} {code_checksum('sync/covers', 'device/audio', 'device/library')}"
    stored = covers.jpeg(CoverKind.OWN, key)
    if covers.stamp(CoverKind.OWN, key) == (stamp if stored else none_found):
        return stored
    jpeg, is_certain = _first_usable(list(audio), list(images))
    if not is_certain:
        return jpeg or stored
    if os.access(covers.path, os.W_OK):
        covers.put(CoverKind.OWN, key, stamp if jpeg else none_found, jpeg or b"")
    return jpeg


def _store(home: Home) -> CoverStore:
    """Open the store. A read-only home still shows covers, without keeping them."""
    folder = home.derived if home.derived.exists() else home.path
    return CoverStore(home, write=os.access(folder, os.W_OK))


def _versions(paths: Iterable[Path]) -> dict[Path, str]:
    """Map those of the paths that are files to a text that changes with the file."""
    versions = {}
    for path in paths:
        with suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                # Taggers can keep a file's size and modification time, but not its change time.
                versions[path] = ascii((path.name, status.st_size, status.st_ctime_ns))
    return versions


def _first_usable(audio: Sequence[Path], files: Sequence[Path]) -> tuple[bytes | None, bool]:
    """Return the first usable picture as a JPEG, and False if a file met a transient error."""
    from tonewheel.sync.covers import images

    def pictures(path: Path) -> list[bytes]:
        if path in audio:
            return embedded_covers(path)
        return [path.read_bytes()] if path.stat().st_size <= images.MAX_BYTES else []

    is_certain = True
    for path in [*audio, *files]:
        try:
            for data in pictures(path):
                with suppress(images.UnusableImage):
                    return images.to_jpeg(images.open_image(data)), is_certain
        except Exception as error:  # a bad cover must not stop a sync
            reason, _ = diagnose(error)
            logging.getLogger(__name__).warning(printable(f"{path}: no cover was read: {reason}"))
            is_certain = False
    return None, is_certain
