"""Write listens for other programs: as ListenBrainz's JSON, or as a .scrobbler.log."""

from typing import Any

from tonewheel.device.history.log import Event
from tonewheel.device.library.catalogue import Track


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
