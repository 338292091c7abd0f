"""Read the turns and presses of one knob as commands. The caller supplies the time."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from tonewheel.device.playback.commands import Send, Sweep, Turn
from tonewheel.device.playback.inputs.bindings import KnobSettings, repeated

_TIMED_DETENTS = 4  # so a flick of two or three is still exact
_FULL_PACE = 5  # times the speed at which sweeping begins

BOUNCE_SECONDS = 0.025
BETWEEN_PRESSES_SECONDS = 0.3
LONG_SECONDS = 0.7
HOLD_SECONDS = 5.0

_PREFIXES = ("", "double-", "triple-", "quadruple-")


@dataclass(frozen=True, slots=True)
class Rotation:
    detents: int
    """Positive is clockwise."""
    time: float


@dataclass(frozen=True, slots=True)
class Button:
    """The knob's own button."""

    down: bool
    time: float


@dataclass(frozen=True, slots=True)
class Lost:
    """Signals went missing, so a press that has begun may never be seen to end."""

    time: float


Signal = Rotation | Button | Lost
SignalHandler = Callable[[Signal], None]


class _Accelerator:
    def __init__(self, fast: float) -> None:
        self._fast = fast
        self._times: deque[float] = deque(maxlen=_TIMED_DETENTS)
        self._direction = 0

    def step(self, direction: int, time: float) -> Turn | Sweep:
        """Return the command for one detent: a sweep if the last few came fast, else a turn."""
        if not self._fast:
            return Turn(direction)
        if direction != self._direction or time - self._times[-1] > 1 / self._fast:
            self._times.clear()
        self._direction = direction
        self._times.append(time)
        if len(self._times) < _TIMED_DETENTS:
            return Turn(direction)
        speed = (_TIMED_DETENTS - 1) / max(time - self._times[0], 1e-3)
        return Sweep(direction, min(max(math.log(speed / self._fast, _FULL_PACE), 0.0), 1.0))


class _Phase(Enum):
    IDLE = auto()
    PRESSED = auto()
    CONSUMED = auto()
    """Still pressed, but the release will mean nothing."""
    BETWEEN = auto()
    """Released, and another press may follow."""


class Gestures:
    def __init__(self, settings: KnobSettings, send: Send) -> None:
        self._send = send
        self._commands = settings.gesture_commands()
        self._accelerator = _Accelerator(settings.fast)
        self._clockwise = -1 if settings.reverse else 1
        self._phase = _Phase.IDLE
        self._since = 0.0
        self._presses = 0
        self._released_at: float | None = None
        """When the button's contact opened, while that may still prove to be a bounce."""

    @property
    def deadline(self) -> float | None:
        """When `tick` is next needed, if no signal comes."""
        if self._released_at is not None:
            return self._released_at + BOUNCE_SECONDS
        if self._phase is _Phase.PRESSED:
            return self._since + HOLD_SECONDS
        if self._phase is _Phase.BETWEEN:
            return self._since + BETWEEN_PRESSES_SECONDS
        return None

    def tick(self, now: float) -> None:
        while (deadline := self.deadline) is not None and deadline <= now:
            if self._released_at is not None:
                self._release(self._released_at)
            elif self._phase is _Phase.PRESSED:
                self._phase = _Phase.CONSUMED
                if command := self._commands.get("hold"):
                    self._send(command)
            else:
                self._finish("press")

    def feed(self, signal: Signal) -> None:
        self.tick(signal.time)
        match signal:
            case Rotation(detents, time):
                self._rotate(detents * self._clockwise, time)
            case Button(True, time):
                self._released_at = None
                if not self._held():
                    self._phase, self._since = _Phase.PRESSED, time
                    self._presses += 1
            case Button(False, time) if self._held():
                self._released_at = time
            case Lost():
                self._finish(None)

    def _held(self) -> bool:
        return self._phase in (_Phase.PRESSED, _Phase.CONSUMED)

    def _rotate(self, detents: int, time: float) -> None:
        if self._held():
            self._phase = _Phase.CONSUMED
            step = self._commands.get(self._name("press-turn"))
            if step and (command := repeated(step, detents)):
                self._send(command)
            return
        if self._phase is _Phase.BETWEEN:
            self._finish("press")
        for _ in range(abs(detents)):
            self._send(self._accelerator.step(1 if detents > 0 else -1, time))

    def _release(self, time: float) -> None:
        self._released_at = None
        longer = _PREFIXES[self._presses :]
        if self._phase is _Phase.CONSUMED:
            self._finish(None)
        elif time - self._since >= LONG_SECONDS:
            self._finish("long-press")
        elif any(name.startswith(longer) for name in self._commands):
            self._phase, self._since = _Phase.BETWEEN, time
        else:
            self._finish("press")

    def _finish(self, ending: str | None) -> None:
        if ending and (command := self._commands.get(self._name(ending))):
            self._send(command)
        self._phase, self._presses, self._released_at = _Phase.IDLE, 0, None

    def _name(self, ending: str) -> str:
        return _PREFIXES[self._presses - 1] + ending
