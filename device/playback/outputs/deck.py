"""What the player asks of an output, whether we decode the music or MPD does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from tonewheel.device.audio.container import Samples
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback.state import Exit, Listen

End = Literal["finished", "skipped", "failed"]

ANNOUNCEMENT_RATE = 44_100


class OutputLost(TonewheelError):
    """The sound device or server is not there. It may return."""


class DeviceLost(OutputLost):
    """The sound device is not there. Play goes on by itself once there is one."""

    def __init__(self, message: str = "", is_back: Callable[[], bool] | None = None) -> None:
        """`is_back` tells when to go on, if not just any device will do."""
        super().__init__(message)
        self.is_back = is_back


class DeviceChanged(DeviceLost):
    """Another sound device has taken over, so what was decoded may have the wrong rate."""


@dataclass(frozen=True)
class Cue:
    track: Track
    seconds: float = 0.0
    gain: float = 1.0


class Step(NamedTuple):
    """What happened since the deck was last asked."""

    heard: float
    end: End | None = None
    """Set once the track is over, and the one that follows it, if any, has begun."""
    problem: str = ""
    """Why the track failed."""
    paused: bool | None = None
    """Set when somebody else has paused or resumed the output."""
    late: Sequence[tuple[Listen, Exit]] = ()
    """What the output has played of cues that were taken back, since it didn't know."""


class Deck(Protocol):
    """Holds the track that is heard and at most one to follow it without a gap.

    `play` and `follow` raise UnreadableAudio and then change nothing. Any call may raise
    OutputLost, after which `play` tries to get the output back.
    """

    live: bool
    """Whether it keeps time itself. If not, time passes only as `advance` is told."""
    volume: float
    """In percent."""

    @property
    def seconds(self) -> float:
        """How far into its track the sound is."""

    @property
    def wants_next(self) -> bool:
        """Whether it is time to call `follow`."""

    @property
    def timeout(self) -> float:
        """The seconds that may pass before `advance` is needed. Infinite if it never is."""

    def expect_commands(self) -> None:
        """Someone is steering, so for a while each change should be heard as soon as it can be."""

    def prepare(self, cue: Cue) -> None:
        """Open a cue that is likely to be played next. This never fails."""

    def play(self, cue: Cue) -> None:
        """Fade over to the cue at once, ending any pause and dropping what was to follow."""

    def follow(self, cue: Cue | None) -> None:
        """Say what comes next, or with None take that back."""

    def advance(self, seconds: float) -> Step:
        """Let time pass, but never beyond the end of a track."""

    def pause(self, paused: bool) -> None: ...

    def set_volume(self, percent: float) -> None: ...

    def announce(self, sound: Samples) -> None:
        """Play a short sound at ANNOUNCEMENT_RATE over the music, if the output can."""

    def close(self) -> None: ...
