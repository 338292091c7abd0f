"""A home as the pages see it: what is costly to load is kept until the home changes."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from tonewheel.device.errors import TonewheelError, has_extra
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.names import artist_key
from tonewheel.device.similarity.artists import share_file
from tonewheel.device.similarity.related import RelatedArtists
from tonewheel.device.storage.database import Database
from tonewheel.device.wheel.model import Wheel, load_wheel, wheel_file
from tonewheel.sync.artists.knowledge import Knowledge, knowledge_file, load_knowledge

Record = dict[str, Any]
"""What the API sends as JSON, and a template shows."""
T = TypeVar("T")


class Missing(TonewheelError):
    """What was asked for isn't there. `commands` would create it."""

    def __init__(self, message: str, *commands: str) -> None:
        super().__init__(message)
        self.commands = commands
        self.suggestions: list[str] = []
        """Artists' names that may have been meant."""


def missing_at_home(message: str, *commands: str) -> Missing:
    """Return the error for what only a home computer can create, with `commands`."""
    if has_extra("home"):
        return Missing(message, *commands)
    return Missing("This page needs Tonewheel's [home] extra. Open it on the home computer.")


def no_knowledge() -> Missing:
    commands = ("tonewheel-sync artists fetch", "tonewheel-sync artists import FILE")
    return missing_at_home("Nothing is known about artists yet.", *commands)


class HomeCache:
    """A thread-safe cache of a home's wheel and artists, with look-ups for the pages."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._values: dict[str, tuple[object, Any]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def lock(self, name: str) -> threading.Lock:
        return self._locks[name]

    def cached(self, name: str, state: object, build: Callable[[], T]) -> T:
        """Return the value cached under `name`, which is rebuilt whenever `state` changes."""
        with self.lock(name):
            if name not in self._values or self._values[name][0] != state:
                self._values[name] = state, build()
            value: T = self._values[name][1]
            return value

    @property
    def wheel_version(self) -> str:
        return file_version(wheel_file(self.home))

    @property
    def wheel(self) -> Wheel | None:
        return self.cached("wheel", self.wheel_version, lambda: load_wheel(self.home))

    @property
    def knowledge(self) -> Knowledge | None:
        version = file_version(knowledge_file(self.home)), file_version(share_file(self.home))
        return self.cached("knowledge", version, lambda: load_knowledge(self.home))

    @property
    def related(self) -> RelatedArtists | None:
        """The library's artists."""
        state = self.wheel_version, file_version(share_file(self.home))
        return (
            self.cached("related", state, lambda: RelatedArtists(self.home)) if self.wheel else None
        )

    def require_wheel(self) -> Wheel:
        if not (wheel := self.wheel):
            raise Missing("There is no music here yet.", "tonewheel scan FOLDER", "tonewheel demo")
        return wheel

    def require_knowledge(self) -> Knowledge:
        if not (knowledge := self.knowledge):
            raise no_knowledge()
        return knowledge

    def track(self, track_id: int) -> Track:
        with Library(self.home) as library:
            for track in library.tracks([track_id]):
                return track
        raise Missing("The library has no such track.")

    def track_records(self, tracks: Iterable[Track]) -> list[Record]:
        """Describe tracks, without their paths. `position` is None for one not on the wheel."""
        tracks, wheel = list(tracks), self.wheel
        ids = [track.id for track in tracks]
        positions = wheel.positions(ids).tolist() if wheel else [-1] * len(ids)
        return [
            {
                "id": track.id,
                "title": track.tags.title,
                "artist": track.tags.artist,
                "main_artist": track.tags.main_artist,
                "album": track.tags.album,
                "year": track.tags.year,
                "seconds": round(track.seconds, 2),
                "position": position if position >= 0 else None,
            }
            for track, position in zip(tracks, positions, strict=True)
        ]

    def records_by_id(self, ids: Iterable[int]) -> list[Record]:
        with Library(self.home) as library:
            return self.track_records(library.tracks(ids))

    def artist_records(self, names: Iterable[str]) -> list[Record]:
        """Describe artists. `track` is one of the artist's, or None if the library has none."""
        knowledge, names = self.knowledge, list(names)
        keys = ["" if knowledge and knowledge.is_stranger(n) else artist_key(n) for n in names]
        with Library(self.home) as library:
            tracks = library.one_by_each(keys)
        return [
            {"name": name, "genre": _genre(knowledge, name), "track": tracks.get(key)}
            for name, key in zip(names, keys, strict=True)
        ]


def paging(count: int, skip: int, size: int) -> Record:
    """Describe one page of a list, with the `skip` of the pages on each side, if there are any."""
    return {
        "skip": skip,
        "previous": max(skip - size, 0) if skip else None,
        "next": skip + size if skip + size < count else None,
    }


def file_version(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino:x}-{status.st_mtime_ns:x}"


def store_version(home: Home, store: type[Database]) -> str:
    """Return a value that changes with each write to a database, without opening it."""
    path = home.path / store.FILE
    log = Path(f"{path}-wal")
    with suppress(OSError):
        if log.stat().st_size:  # a mere reader leaves an empty one
            return file_version(path) + file_version(log)
    return file_version(path)


def _genre(knowledge: Knowledge | None, name: str) -> str | None:
    return knowledge.genre(artist) if knowledge and (artist := knowledge.named(name)) else None
