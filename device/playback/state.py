"""The playback state and settings, what a restart resumes, and when a listen enters the log."""

import json
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from tonewheel.device.history.log import Outcome
from tonewheel.device.home import Home
from tonewheel.device.library.track import Track
from tonewheel.device.settings import Range, check_known
from tonewheel.device.storage.files import read_versioned, write_atomically

_FORMAT = 1

Exit = Literal["ran out", "next", "other"]

_LAST_SECONDS = 15.0
_LAST_SHARE = 0.2
_EARLY_SECONDS = 240.0
_EARLY_SHARE = 0.5
BROWSING_SECONDS = 10.0


@dataclass(frozen=True)
class PlaySettings:
    start_volume: Annotated[float, Range(ge=0, le=100)] = 70
    """The loudest that the player may be when it starts, in percent."""
    even_loudness: bool = True
    announce: str = "speech"
    """What is heard on entering a region. Without espeak-ng, speech is a tick."""
    settle_ms: Annotated[int, Range(ge=0, le=2_000)] = 150
    """How long the knob must be still to count as resting."""
    sleep_minutes: Annotated[float, Range(ge=1, le=1_440)] = 30
    device: str = ""
    """Part of a sound device's name. Empty is the system's default."""
    rate: Annotated[int, Range(ge=8_000, le=192_000)] = 44100
    shutdown_command: tuple[str, ...] = ()
    """What `shutdown` runs after quitting. Nothing by default, since this may be a laptop."""

    def __post_init__(self) -> None:
        check_known(self.announce, ("speech", "tick", "off"), "value of 'announce'")


class Resume(NamedTuple):
    track: int
    seconds: float
    volume: float
    mode: str = "wheel"
    region: str = ""
    """The one being shuffled."""


def load_resume(home: Home) -> Resume | None:
    """None before the first play, or if the file is damaged."""
    stored = read_versioned(_file(home), _FORMAT)
    try:
        kinds = Resume.__annotations__
        return Resume(*(kind(stored[name]) for name, kind in kinds.items()))
    except (ValueError, KeyError, TypeError, OverflowError):
        return None


def save_resume(home: Home, resume: Resume) -> None:
    write_atomically(_file(home), json.dumps({"version": _FORMAT, **resume._asdict()}).encode())


def _file(home: Home) -> Path:
    return home.kept / "resume.json"


@dataclass
class Listen:
    """One hearing of a track."""

    track: Track
    seconds: float = 0.0
    """How far into the track the sound is."""
    previewed: bool = False
    """Whether the knob brought it up."""
    earlier: float = 0.0
    """Where an interrupted listen was taken up again."""
    heard: float = 0.0

    def outcome(self, exit: Exit) -> Outcome | None:
        """What leaving now says about the listener's taste, if anything."""
        length = self.track.seconds
        ending = length - min(_LAST_SECONDS, _LAST_SHARE * length)
        if self.earlier > ending and self.seconds >= self.earlier:
            return None  # it counted as finished when it was interrupted
        if exit == "other" and self.previewed and self.heard < BROWSING_SECONDS:
            return None
        if exit == "ran out" or self.seconds >= ending:
            return "finished"
        early = self.earlier + self.heard < min(_EARLY_SECONDS, _EARLY_SHARE * length)
        if exit == "next" and early:
            return "skipped"
        return "stopped" if self.heard else None


class Motion(Enum):
    PLAYING = auto()
    PAUSED = auto()
    STOPPED = auto()
    """Paused, and the deck must load the track to go on: as at the start, or if the output went."""


@dataclass(frozen=True)
class Aim:
    """Where a knob that has not yet come to rest points."""

    position: int
    direction: int
    zoom: int
    rests_at: float
    opens_at: float
    """When to open the track, so that it is ready by then. Infinite once that is done."""


@dataclass
class State:
    listen: Listen
    volume: float
    motion: Motion = Motion.STOPPED
    upcoming: list[Track] | None = None
    """The track that the deck will go on to. Empty if there is none, and None until chosen."""
    aim: Aim | None = None
    zoom: int = 0
    sleep: float | None = None
    """Seconds of play left."""
