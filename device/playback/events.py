"""What the player tells its listeners, as objects and as lines of text."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from tonewheel.device.text import minutes_and_seconds, track_label


@dataclass(frozen=True)
class PlayerEvent:
    """Something that happened in the player. Its fields are values that JSON can hold."""

    def record(self) -> dict[str, object]:
        """Return the fields, with the class name in lower case under "event"."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {"event": type(self).__name__.lower(), **shown}


Listener = Callable[[PlayerEvent], None]
"""Called on the player's thread, so it must not block."""


@dataclass(frozen=True)
class TrackEvent(PlayerEvent):
    """A track and where it lies on the wheel."""

    track: int
    path: str
    artist: str
    title: str
    album: str
    length: float
    position: int
    regions: tuple[str, ...]
    """Outermost first."""
    liked: bool
    banned: bool


class Pointing(TrackEvent):
    """The knob has moved here. The track sounds when the knob rests."""


@dataclass(frozen=True)
class Playing(TrackEvent):
    """Sent when a track starts, after a seek, a pause or a rating, and in answer to `status`."""

    seconds: float
    queue: tuple[int, ...] = field(default=(), repr=False)
    """The IDs of all queued tracks. They may be thousands, so the record leaves them out."""


@dataclass(frozen=True)
class Controls(PlayerEvent):
    paused: bool
    volume: float
    zoom: int
    mode: str
    """One of wheel, album, shuffle, radio and list."""
    sleep: int | None
    """Minutes of play until the sleep timer pauses, rounded up."""
    name: str = ""
    """The list that is playing, or the region and the decades that are shuffled."""


class ListedTrack(TypedDict):
    track: int
    path: str
    artist: str
    title: str


@dataclass(frozen=True)
class Upcoming(PlayerEvent):
    """What is up next if this track plays to its end. Sent whenever that changes."""

    tracks: tuple[ListedTrack, ...]
    """The first few of the queue, and the track that follows it."""
    queued: int
    queue: tuple[int, ...] = field(default=(), repr=False)
    """As in Playing."""


@dataclass(frozen=True)
class Found(PlayerEvent):
    """The answer to `search`."""

    text: str | None
    """None once the search is over."""
    tracks: tuple[ListedTrack, ...] = ()
    choice: int = 0


@dataclass(frozen=True)
class Helping(PlayerEvent):
    """The answer to `help`."""

    commands: tuple[str, ...]


@dataclass(frozen=True)
class Layout(PlayerEvent):
    """Sent at the start and for each new wheel."""

    tracks: int
    regions: tuple[tuple[str, int, int], ...]
    """The name, first position and end of each outermost region."""


@dataclass(frozen=True)
class Logged(PlayerEvent):
    """An event of the history has reached the disk."""

    kind: str
    track: int
    path: str
    seconds: float
    """How much was heard."""


@dataclass(frozen=True)
class Notice(PlayerEvent):
    """Something for a person to read, such as why a track was passed over."""

    message: str


class Refused(Notice):
    """Why a command was not carried out."""


class Ended(PlayerEvent):
    """The last event."""


def describe_track(event: TrackEvent) -> str:
    name = track_label(event.artist, event.title)
    return name + " ♥" * event.liked + " (banned)" * event.banned


def describe_controls(controls: Controls) -> str:
    modes = {"wheel": "along the wheel", "album": "the album", "shuffle": "shuffled"}
    modes |= {"radio": "the radio", "list": f"the list {controls.name}"}
    parts = [
        "Paused" if controls.paused else f"Playing {modes[controls.mode]}",
        f"volume {controls.volume:.0f}%",
        f"zoom {controls.zoom}" if controls.zoom else "",
        f"sleep in {controls.sleep} min" if controls.sleep else "",
    ]
    return ", ".join(filter(None, parts))


def describe_listed(track: ListedTrack) -> str:
    return track_label(track["artist"], track["title"])


def describe_upcoming(event: Upcoming) -> str:
    queued = f" ({event.queued:,} queued)" if event.queued else ""
    return f"Up next: {describe_listed(event.tracks[0])}{queued}" if event.tracks else ""


def describe(event: PlayerEvent) -> list[str]:
    """Return the lines that `play` prints for an event. Those for displays only have none."""
    match event:
        case Playing():
            region = f"  [{' > '.join(event.regions)}]" if event.regions else ""
            times = f"{minutes_and_seconds(event.seconds)}/{minutes_and_seconds(event.length)}"
            return [f"{times}  {describe_track(event)}{region}"]
        case Controls():
            return [describe_controls(event)]
        case Upcoming(tracks) if tracks:
            return [describe_upcoming(event)]
        case Found(text, tracks) if text:
            lines = [f"#{each['track']:<17} {describe_listed(each)}" for each in tracks]
            return lines or [f"No track matches '{text}'."]
        case Helping(commands):
            return [f"Commands: {', '.join(commands)}"]
    return []


def describe_record(record: dict[str, Any]) -> list[str]:
    """Describe an event that came as JSON, for a remote control, which also shows the knob."""
    shown = (Pointing, Playing, Upcoming, Controls, Found, Helping, Notice, Refused)
    kinds = {kind.__name__.lower(): kind for kind in shown}
    if not (kind := kinds.get(record["event"])):
        return []
    match event := kind(**{f.name: record[f.name] for f in fields(kind) if f.name in record}):
        case Pointing():
            return [f"Turning to {describe_track(event)}"]
        case Notice():
            return [event.message]
    return describe(event)
