"""The log with its tracks' names, and the JSON Lines in which it is exported."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tonewheel.device.history.log import OUTCOMES, Event
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import batched

_BATCH = 1000


class TrackNames(NamedTuple):
    """What the log shows of a track. Whole tracks would take most of a long listing's time."""

    path: str | None = None
    """None once a sync has taken the track off this player."""
    start: float | None = None
    artist: str = ""
    title: str = ""
    album: str = ""


def with_names(library: Library, events: Iterable[Event]) -> Iterator[tuple[Event, TrackNames]]:
    folder = cache(lambda root: os.path.join(library.folders.absolute(root, b""), ""))
    unknown = TrackNames()
    for batch in batched(events, _BATCH):
        ids = sorted({event.track for event in batch})
        known = {
            track: TrackNames(folder(root) + os.fsdecode(path), *rest)
            for track, root, path, *rest in library.columns(
                "id", "root", *TrackNames._fields, ids=ids
            )
        }
        yield from ((event, known.get(event.track, unknown)) for event in batch)


def exported(event: Event, names: TrackNames) -> dict[str, object]:
    """`outcome` is None for all but a listen that stands."""
    return {
        "path": names.path,
        "outcome": event.kind if event.kind in OUTCOMES and not event.undone else None,
        "start": names.start,
        "artist": names.artist,
        "title": names.title,
        "album": names.album,
        **event._asdict(),
    }
