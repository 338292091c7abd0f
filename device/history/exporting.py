"""Write listens for other programs: as ListenBrainz's JSON, or as a .scrobbler.log."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from tonewheel.device.history.log import UNTIMED, Event
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.progress import batched
from tonewheel.device.text import printable

_BATCH = 1000
_SCROBBLER_HEADER = ("#AUDIOSCROBBLER/1.1", "#TZ/UTC", "#CLIENT/Tonewheel")


def export_lines(
    library: Library, events: Iterable[Event], format: str, left_out: Counter[str]
) -> Iterator[str]:
    """Yield the lines of an export. `left_out` counts the listens that it lacks, by cause."""
    is_scrobbler = format == "scrobbler"
    kinds = ("finished", "skipped") if is_scrobbler else ("finished",)
    yield from _SCROBBLER_HEADER if is_scrobbler else ()
    listens = (event for event in events if event.kind in kinds and not event.undone)
    for batch in batched(listens, _BATCH):
        tracks = {track.id: track for track in library.tracks({event.track for event in batch})}
        for event in batch:
            if not event.time or event.sequence >= UNTIMED:
                left_out["their time is unknown"] += 1
            elif not (track := tracks.get(event.track)):
                left_out["their tracks are no longer in this library"] += 1
            elif not track.tags.artist or not track.tags.title:
                left_out["their tracks have no artist or title"] += 1
            elif is_scrobbler:
                yield _scrobbler_line(event, track)
            else:
                yield json.dumps(listen_record(event, track))


def _scrobbler_line(event: Event, track: Track) -> str:
    tags, rating = track.tags, "L" if event.kind == "finished" else "S"
    names = (tags.artist, tags.album, tags.title, tags.number or "")
    fields = (*names, round(track.seconds), rating, _began(event), tags.track_mbid)
    return "\t".join(map(printable, fields))


def listen_record(event: Event, track: Track) -> dict[str, Any]:
    """Return a dated listen as ListenBrainz takes it. The track must have an artist and a title."""
    tags = track.tags
    details = {
        "duration_ms": round(1000 * track.seconds),
        "tracknumber": tags.number and str(tags.number),
        "recording_mbid": tags.track_mbid,
        "release_mbid": tags.album_mbid,
        "artist_mbids": [tags.artist_mbid] if tags.artist_mbid else None,
        "submission_client": "Tonewheel",
    }
    names = {"artist_name": tags.artist, "track_name": tags.title, "release_name": tags.album}
    return {
        "listened_at": _began(event),
        "track_metadata": _filled(names) | {"additional_info": _filled(details)},
    }


def _began(event: Event) -> int:
    """Return when a listen began. We log its end, but an imported one keeps its log's time."""
    return int((event.time or 0) - ((event.seconds or 0) if event.sequence else 0))


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
