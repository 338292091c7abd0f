"""Knobs, dials and media keys as Linux presents them in /dev/input, through evdev."""

import math
import select
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import evdev
from evdev import ecodes

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.commands import Command, Send
from tonewheel.device.playback.inputs import reader_thread
from tonewheel.device.playback.inputs.bindings import KnobSettings, repeated
from tonewheel.device.playback.inputs.gestures import Button, Lost, Rotation, SignalHandler
from tonewheel.device.settings import check_known

_DISCOVERY_SECONDS = 2.0
_UP, _DOWN, _REPEAT = 0, 1, 2


class InputDevice:
    """One device, and what its events mean to us."""

    def __init__(self, device: Any, keys: dict[int, Command | str], steps_per_detent: int) -> None:
        codes = device.capabilities(absinfo=False)
        self.device = device
        self.axis = _dial_axis(codes.get(ecodes.EV_REL, []))
        self.keys = {code: keys[code] for code in codes.get(ecodes.EV_KEY, []) if code in keys}
        self._steps_per_detent = steps_per_detent
        self._steps = 0

    def fileno(self) -> int:
        return int(self.device.fileno())

    def turns(self) -> bool:
        return self.axis is not None or "clockwise" in self.keys.values()

    def presses(self) -> bool:
        return "knob" in self.keys.values()

    def read(self, report: SignalHandler, send: Send) -> None:
        """Pass on the waiting events. Raises OSError once the device is unplugged."""
        for event in self.device.read():
            when = _monotonic(event.timestamp())
            if event.type == ecodes.EV_REL and event.code == self.axis:
                self._steps += event.value
                if detents := math.trunc(self._steps / self._steps_per_detent):
                    self._steps -= detents * self._steps_per_detent
                    report(Rotation(detents, when))
            elif event.type == ecodes.EV_KEY and event.code in self.keys:
                _handle_key(self.keys[event.code], event.value, when, report, send)
            elif (event.type, event.code) == (ecodes.EV_SYN, ecodes.SYN_DROPPED):
                report(Lost(when))


class InputDevices:
    """Follows the usable devices as they come and go, without taking them from other programs."""

    def __init__(
        self,
        settings: KnobSettings,
        folder: Path = Path("/dev/input"),
        open_device: Callable[[str], Any] = evdev.InputDevice,
    ) -> None:
        self.found: list[InputDevice] = []
        self.forbidden: list[Path] = []
        self._keys = _key_codes(settings)
        self._steps_per_detent = settings.steps_per_detent
        self._folder = folder
        self._open_device = open_device
        self._examined: dict[Path, int] = {}

    def look(self) -> None:
        """Find new devices. Only those are opened, since opening can wake a sleeping device."""
        self.forbidden = []
        for path in sorted(self._folder.glob("event*")):
            try:
                # The time tells a new device from an unplugged one that had the same name.
                created = path.stat().st_ctime_ns
                known = any(device.device.path == str(path) for device in self.found)
                if not known and self._examined.get(path) != created:
                    self._examine(path)
                    self._examined[path] = created
            except PermissionError:
                self.forbidden.append(path)
            except OSError:
                continue  # unplugged just now

    def close(self) -> None:
        while self.found:
            self.found.pop().device.close()

    @contextmanager
    def listening(self, report: SignalHandler, send: Send) -> Iterator[None]:
        with closing(self), reader_thread(self._run, report, send):
            yield

    def _examine(self, path: Path) -> None:
        device = InputDevice(self._open_device(str(path)), self._keys, self._steps_per_detent)
        if device.turns() or device.keys:
            self.found.append(device)
        else:
            device.device.close()

    def _run(self, stopped: Any, report: SignalHandler, send: Send) -> None:
        next_discovery = 0.0
        while True:
            if time.monotonic() >= next_discovery:
                self.look()
                next_discovery = time.monotonic() + _DISCOVERY_SECONDS
            ready, _, _ = select.select([stopped, *self.found], [], [], _DISCOVERY_SECONDS)
            if stopped in ready:
                return
            for device in ready:
                try:
                    with suppress(BlockingIOError):
                        device.read(report, send)
                except OSError:
                    self.found.remove(device)
                    del self._examined[Path(device.device.path)]
                    device.device.close()
                    report(Lost(time.monotonic()))


def _dial_axis(axes: list[int]) -> int | None:
    """Return the axis that is marked as a dial or is the only one. A mouse has none."""
    if ecodes.REL_X in axes and ecodes.REL_Y in axes:
        return None
    if ecodes.REL_DIAL in axes:
        return int(ecodes.REL_DIAL)
    return axes[0] if len(axes) == 1 else None


def _key_codes(settings: KnobSettings) -> dict[int, Command | str]:
    codes = {
        name: code for name, code in ecodes.ecodes.items() if name.startswith(("KEY_", "BTN_"))
    }
    try:
        for name in settings.keys:
            check_known(name.lower(), [known.lower() for known in codes], "[knob.keys] name")
    except ValueError as error:
        raise TonewheelError(str(error)) from None
    return {codes[name]: action for name, action in settings.key_actions().items()}


def _handle_key(
    action: Command | str, state: int, when: float, report: SignalHandler, send: Send
) -> None:
    if isinstance(action, Command):
        # Holding a key goes on changing the volume, but doesn't skip thirty tracks a second.
        if state == _DOWN or (state == _REPEAT and repeated(action, 1)):
            send(action)
    elif action == "knob":
        report(Button(state != _UP, when))
    elif state != _UP:
        report(Rotation(1 if action == "clockwise" else -1, when))


def _monotonic(timestamp: float) -> float:
    """Convert the kernel's wall-clock time, which keeps a turn's speed even if we read late."""
    age = time.time() - timestamp
    return time.monotonic() - (age if 0 <= age < 1 else 0)
