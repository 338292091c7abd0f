"""The commands that inputs send to the player, their spelling as lines, and the player's inbox."""

import math
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Literal, NamedTuple

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.events import Notice
from tonewheel.device.settings import check_known

if TYPE_CHECKING:
    from tonewheel.device.wheel.filters import TrackFilter

MAX_LINE_LENGTH = 8192
_MAX_NUMBER = 1e9
_ID = "#[0-9]{1,18}"


class BadCommand(TonewheelError):
    """A line that is no command, or a command that can't be carried out just now."""


@dataclass(frozen=True)
class Command:
    """A request to the player. Its class name in lower case is its word in a line."""


Send = Callable[[Command], None]
"""Queues a command and returns at once. Any thread or signal handler may call it."""


@dataclass(frozen=True)
class Turn(Command):
    """Move one track per detent, or one region when zoomed out. Positive is clockwise."""

    detents: int = 1


@dataclass(frozen=True)
class Sweep(Command):
    """Move one region per detent: the smallest regions at `pace` 0, and the largest at 1."""

    detents: int = 1
    pace: float = 1.0


@dataclass(frozen=True)
class Goto(Command):
    """Play the track at `place`: a path, words of artist and title, `@POSITION` or `#TRACK_ID`."""

    place: str


@dataclass(frozen=True)
class Point(Command):
    """Turn the knob to a place, as in Goto, and rest there."""

    place: str


class Next(Command):
    pass


class Previous(Command):
    pass


@dataclass(frozen=True)
class Pause(Command):
    paused: bool | None = None
    """None toggles."""


class Album(Command):
    """Play the current track's album, or leave it."""


@dataclass(frozen=True)
class Volume(Command):
    percent: float = 0
    relative: bool = True


@dataclass(frozen=True)
class Seek(Command):
    seconds: float = 10
    relative: bool = True


@dataclass(frozen=True)
class Zoom(Command):
    """At level 0 a detent is a track, at 1 one of the smallest regions, and so on outward."""

    level: int | None = None
    """None goes one level out, and from the outermost back to tracks."""
    relative: bool = False


@dataclass(frozen=True)
class Shuffle(Command):
    region: str | None = None
    """A region's name, "all" or "off". None toggles shuffling in the current region."""
    track_filter: "TrackFilter | None" = None


@dataclass(frozen=True)
class Radio(Command):
    """Play more like a track or an artist."""

    place: str | None = None
    """As in Goto, an artist, or "off". None toggles a radio from the current track."""


@dataclass(frozen=True)
class Queue(Command):
    """Play something next, after what is already queued."""

    place: str | None = None
    """As in Goto, an album, a playlist, or "clear". None only reports what is up next."""


@dataclass(frozen=True)
class Requeue(Command):
    """Replace the queue's tracks, unless it has changed since the sender saw it."""

    seen: tuple[int, ...]
    ids: tuple[int, ...]
    play: bool = False
    """Whether the first of them starts now."""


@dataclass(frozen=True)
class List(Command):
    """Play a list, and then return to the wheel."""

    name: str = ""
    """A list's name, a playlist's path, or "off". Without one, go `steps` through the lists."""
    steps: int = 1
    ids: tuple[int, ...] = ()
    """The tracks, where the caller has chosen them."""


@dataclass(frozen=True)
class Search(Command):
    """Ask for a Found event, and perhaps play or queue the chosen track."""

    text: str | None = ""
    """None ends the search."""
    choice: int = 0
    then: Literal["goto", "queue"] | None = None


class Help(Command):
    """Ask for the list of keys and commands."""


@dataclass(frozen=True)
class Sleep(Command):
    minutes: float | None = None
    """0 cancels the timer. None toggles one of `sleep_minutes`."""


class Like(Command):
    pass


class Ban(Command):
    pass


@dataclass(frozen=True)
class Unban(Command):
    place: str | None = None
    """As in Goto. None is the current track if it is banned, else the one banned last."""


@dataclass(frozen=True)
class Rate(Command):
    """Like or ban any track, or with None take both back."""

    track: int
    verdict: Literal["like", "ban"] | None


class Undo(Command):
    """Take back the last like, ban, skip or move."""


class Reload(Command):
    """Take up the likes and bans that another program has recorded."""


class Status(Command):
    """Ask for a Layout, a Playing, an Upcoming and a Controls event."""


@dataclass(frozen=True)
class Wait(Command):
    """Hold a script's later commands until this much audio has played."""

    seconds: float


class Quit(Command):
    pass


class Shutdown(Command):
    """Quit, then switch the machine off."""


def _number(text: str, minimum: float = -_MAX_NUMBER) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not minimum <= value <= _MAX_NUMBER:
        raise ValueError(text)
    return value


def _integer(text: str) -> int:
    return int(_number(str(int(text))))


def _signed(text: str) -> bool:
    return text.startswith(("+", "-"))


def _sweep(text: str) -> Sweep:
    detents, _, pace = text.partition(" ")
    return Sweep(_integer(detents), min(_number(pace or "1", minimum=0), 1))


def _seek(text: str) -> Seek:
    seconds = 0.0
    for part in text.removeprefix("+").removeprefix("-").split(":", 2):
        seconds = 60 * seconds + _number(part, minimum=0)
    return Seek(-seconds if text.startswith("-") else seconds, _signed(text))


def _zoom(text: str) -> Zoom:
    level = {"in": "-1", "out": "+1"}.get(text.lower(), text)
    return Zoom(_integer(level), _signed(level))


def _volume(text: str) -> Volume:
    percent = {"up": "+5", "down": "-5"}.get(text.lower(), text).removesuffix("%")
    return Volume(_number(percent), _signed(percent))


def _sleep(text: str) -> Sleep:
    return Sleep(0 if text.lower() == "off" else _number(text, minimum=0))


def _shuffle(text: str) -> Shuffle:
    region, marked, decade = text.rpartition("decade:")
    if not marked:
        return Shuffle(text)
    from tonewheel.device.wheel.filters import TrackFilter, parse_decade

    return Shuffle(region.strip(), TrackFilter(decades=(parse_decade(decade),)))


def _rate(text: str) -> Rate:
    track, verdict = text.lower().split()
    verdicts: dict[str, Literal["like", "ban"] | None] = {"like": "like", "ban": "ban", "off": None}
    if verdict not in verdicts or not re.fullmatch(_ID, track):
        raise ValueError(text)
    return Rate(int(track[1:]), verdicts[verdict])


def _list(text: str) -> List:
    if re.fullmatch(f"{_ID}( {_ID})+", text):
        return List("Selection", ids=tuple(int(each[1:]) for each in text.split()))
    return List(steps=_integer(text)) if re.fullmatch("[+-][0-9]+", text) else List(text)


def _pause(text: str) -> Pause:
    return Pause(bool(("off", "on").index(text.lower())))


_WITHOUT_ARGUMENT: dict[str, Command] = {
    kind.__name__.lower(): kind()
    for kind in Command.__subclasses__()
    if kind not in (Goto, Point, Wait, Requeue, Rate)
} | {"play": Pause(paused=False)}

_PLACE = "a path, words of artist and title, @POSITION or #ID"
_WITH_ARGUMENT: dict[str, tuple[Callable[[str], Command], str]] = {
    "turn": (lambda text: Turn(_integer(text)), "a whole number of detents, such as 3 or -1"),
    "sweep": (_sweep, "a whole number of regions, and perhaps a pace from 0 to 1"),
    "goto": (Goto, _PLACE),
    "point": (Point, _PLACE),
    "pause": (_pause, "on or off"),
    "volume": (_volume, "a percentage, such as 60, +5 or -5"),
    "seek": (_seek, "a time, such as 90, 1:30, +10 or -10"),
    "zoom": (_zoom, "in, out or a level, such as 0 for tracks"),
    "shuffle": (_shuffle, "a region, all or off, and perhaps decade:1980s"),
    "radio": (Radio, f"an artist, off, or {_PLACE}"),
    "queue": (Queue, f"an album, a playlist, clear, or {_PLACE}"),
    "list": (_list, "a list's name, a playlist, several #IDs, off, +1 or -1"),
    "search": (Search, "words of artist, title and album"),
    "sleep": (_sleep, "minutes, or off"),
    "unban": (Unban, _PLACE),
    "rate": (_rate, "a track's #ID, and like, ban or off"),
    "wait": (lambda text: Wait(_number(text, minimum=0)), "a number of seconds"),
}

COMMAND_WORDS = sorted(_WITHOUT_ARGUMENT.keys() | _WITH_ARGUMENT.keys())


def parse_command(line: str) -> Command:
    """Parse one line, or raise a BadCommand that says what was expected."""
    if len(line) > MAX_LINE_LENGTH:
        raise BadCommand(f"A command has at most {MAX_LINE_LENGTH} characters.")
    word, argument, *_ = [*line.strip().split(maxsplit=1), "", ""]
    word = word.lower()
    try:
        check_known(word, COMMAND_WORDS, "command")
    except ValueError as error:
        raise BadCommand(str(error)) from None
    if not argument and word in _WITHOUT_ARGUMENT:
        return _WITHOUT_ARGUMENT[word]
    if word not in _WITH_ARGUMENT:
        raise BadCommand(f"'{word}' takes nothing after it, but got '{argument}'.")
    build, wanted = _WITH_ARGUMENT[word]
    if not argument:
        raise BadCommand(f"'{word}' needs {wanted}.")
    try:
        return build(argument)
    except (ValueError, OverflowError):
        raise BadCommand(f"'{word}' takes {wanted}, not '{argument}'.") from None


class Message(NamedTuple):
    content: Command | Notice | None
    """A notice is passed on to the listeners. None only wakes the player."""
    done: threading.Event | None = None
    """A script waits for this before it goes on."""
    reply: SimpleQueue[str] | None = None
    """Gets why the command was refused, or an empty text, once its events are out."""


class Inbox:
    def __init__(self) -> None:
        # Unlike Queue, this may be used from a signal handler.
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self._awaited: set[SimpleQueue[str]] = set()
        self._refusal = ""
        self.closing = False
        """Set as soon as someone asks to quit, so that long work can give up."""

    def send(self, content: Command | Notice) -> None:
        if isinstance(content, Quit | Shutdown):
            self.closing = True
        self._messages.put(Message(content))

    def send_and_wait(self, content: Command | Notice) -> None:
        done = threading.Event()
        self._messages.put(Message(content, done))
        done.wait()

    def ask(self, command: Command, timeout: float) -> None:
        """Send a command and wait for its events. Raises BadCommand if it is refused."""
        reply: SimpleQueue[str] = SimpleQueue()
        self._awaited.add(reply)
        self._messages.put(Message(command, reply=reply))
        try:
            refusal = self._refusal or reply.get(timeout=timeout)
        except Empty:
            refusal = "The player has not answered yet."
        self._awaited.discard(reply)
        if refusal:
            raise BadCommand(refusal)

    def refuse(self, reason: str) -> None:
        """Give this answer to whoever waits or asks, once the player has ended."""
        self._refusal = reason
        for reply in self._awaited.copy():
            reply.put(reason)

    def wake(self) -> None:
        self._messages.put(Message(None))

    def receive(self, timeout: float) -> Message:
        try:
            return self._messages.get(timeout=None if timeout == math.inf else max(timeout, 0))
        except Empty:
            return Message(None)
