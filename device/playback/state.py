"""The playback state and settings, what a restart resumes, and when a listen enters the history."""

import json
import math
import os
from dataclasses import asdict, dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from tonewheel.device.history.log import Outcome, is_real_listen, last_seconds, share_heard
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Track
from tonewheel.device.settings import Range, check_known
from tonewheel.device.storage.files import read_versioned, write_atomically
from tonewheel.device.wheel.filters import TrackFilter

Exit = Literal["ran out", "next", "other"]
"""How a track was left."""

_RESUME_FORMAT = 1
BROWSING_SECONDS = 10.0


@dataclass(frozen=True)
class PlaySettings:
    start_volume: Annotated[float, Range(ge=0, le=100)] = 70
    """The volume starts where it was left, but no higher than this percentage."""
    even_loudness: bool = True
    """Whether all tracks are brought to the same loudness."""
    learn: bool = True
    """Whether the next track is chosen by your skips and likes, or just by the wheel's order."""
    announce: str = "speech"
    """What you hear on entering a region: `speech` (with espeak-ng), `tick` or `off`."""
    settle_ms: Annotated[int, Range(ge=0, le=2_000)] = 150
    """How many milliseconds the knob must be still before the track under it sounds."""
    sleep_minutes: Annotated[float, Range(ge=1, le=1_440)] = 30
    """How long the sleep timer runs if you give it no time."""
    device: str = ""
    """Part of the name of the one sound device to use. Without it, the player chooses."""
    rate: Annotated[int, Range(ge=8_000, le=192_000)] = 0
    """The sample rate to play at. Without it, a device uses its own and a WAV file 44100. An ALSA
    device that lacks the rate keeps its own."""
    drives: str = ""
    """The folder in which USB sticks are mounted. Their music joins the wheel."""
    shutdown_command: tuple[str, ...] = ()
    """What `shutdown` runs after quitting, such as `["sudo", "systemctl", "poweroff"]`. It is empty
    by default, since this may be a laptop."""
    mpd_password: str = ""
    """The password for MPD's clients. Without one, only this machine may connect."""

    def __post_init__(self) -> None:
        check_known(self.announce, ("speech", "tick", "off"), "value of 'announce'")

    def drives_folder(self, home: Home) -> Path | None:
        return Home.at(home.path / os.path.expanduser(self.drives)).path if self.drives else None


class Resume(NamedTuple):
    track: int
    seconds: float
    volume: float
    mode: str = "wheel"
    region: str = ""
    """The address of the region being shuffled or kept to, or the name of the list."""
    ids: tuple[int, ...] = ()
    """The radio's seeds, or the rest of the list."""
    queue: tuple[int, ...] = ()
    stay: int = 0
    """How many more listens play keeps to the region that the knob chose."""
    track_filter: TrackFilter | None = None
    """What a shuffle keeps to."""


def load_resume(home: Home) -> Resume | None:
    """Return where play stopped, or None before the first play or if the file is damaged."""
    stored = read_versioned(_resume_file(home), _RESUME_FORMAT)
    try:
        ids, queue = (tuple(map(_track_id, stored.get(name, ()))) for name in ("ids", "queue"))
        point = _track_id(stored["track"]), float(stored["seconds"]), float(stored["volume"])
        mode, region = str(stored["mode"]), str(stored["region"])
        track_filter = _track_filter(stored.get("track_filter"))
        return Resume(*point, mode, region, ids, queue, int(stored.get("stay", 0)), track_filter)
    except (ValueError, KeyError, TypeError, OverflowError):
        return None


def _track_id(value: int) -> int:
    return int(value) % 2**53


def _track_filter(stored: dict[str, Any] | None) -> TrackFilter | None:
    if not stored:
        return None
    texts = {n: tuple(map(str, stored[n])) for n in ("artists", "genres", "words", "without")}
    decades, tempo = tuple(map(int, stored["decades"])), None
    if stored["tempo"]:
        low, high = map(float, stored["tempo"])
        tempo = low, high
    return TrackFilter(decades, tempo=tempo, liked=bool(stored["liked"]), **texts)


def save_resume(home: Home, resume: Resume) -> None:
    text = json.dumps({"version": _RESUME_FORMAT, **resume._asdict()}, default=asdict)
    write_atomically(_resume_file(home), text.encode())


def _resume_file(home: Home) -> Path:
    return home.kept / "resume.json"


@dataclass
class Listen:
    """One play of a track, from when it starts until it is left."""

    track: Track
    seconds: float = 0.0
    """How far into the track the sound is."""
    previewed: bool = False
    """Whether it began as the preview after a turn."""
    resumed_at: float = 0.0
    """The second at which an interrupted listen was resumed."""
    heard: float = 0.0

    def outcome(self, exit: Exit) -> Outcome | None:
        """Return what to log if the track is left now, or None for nothing."""
        length = self.track.seconds
        ending = length - last_seconds(length)
        if self.resumed_at > ending and self.seconds >= self.resumed_at:
            return None  # it counted as finished when it was interrupted
        if exit == "other" and self.previewed and self.heard < BROWSING_SECONDS:
            return None
        heard = self.resumed_at + self.heard
        if (exit == "ran out" or self.seconds >= ending) and is_real_listen(heard, length):
            return "finished"
        if exit == "next" and share_heard(heard, length) < 1:
            return "skipped"
        return "stopped" if self.heard else None


class Transport(Enum):
    PLAYING = auto()
    PAUSED = auto()
    STOPPED = auto()
    """Paused, and the deck must load the track to go on: as at the start, or if the output went."""


@dataclass(frozen=True)
class KnobTarget:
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
    transport: Transport = Transport.STOPPED
    upcoming: list[Track] | None = None
    """The track that the deck will go on to. Empty if there is none, and None until chosen."""
    target: KnobTarget | None = None
    zoom: int = 0
    sleep: float | None = None
    """Seconds of play left."""
    asleep: bool = False
    """Whether the sleep timer has paused, and no command has come since."""
    retry_at: float = math.inf
    """When to look for a sound device again, while play is stopped only for lack of one."""
