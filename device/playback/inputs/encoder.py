"""`--input encoder`: the hardware's signals, queued, and read as gestures in one thread."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import Send
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.inputs.gestures import Gestures, Signal, SignalHandler
from tonewheel.device.settings import read_settings

if TYPE_CHECKING:
    from tonewheel.device.playback.inputs.input_devices import InputDevices

_log = logging.getLogger(__name__)


@contextmanager
def encoder_input(home: Home, send: Send) -> Iterator[None]:
    """Send the knob's commands. A control that is missing or set wrongly is only warned of.

    The box has no screen to show an error, and music with fewer controls is better than none.
    """
    with ExitStack() as stack:
        settings = read_settings(home, "knob", KnobSettings)
        report = stack.enter_context(reading_gestures(settings, send))
        if settings.driver == "gpiozero" or settings.buttons:
            with _warning("Playing without the GPIO pins."):
                from tonewheel.device.playback.inputs.pins import listening_to_pins

                stack.enter_context(listening_to_pins(settings, report, send, warn=_log.warning))
        with _warning("Playing without dials and media keys."):
            stack.enter_context(_found_devices(settings).listening(report, send))
        yield


def _found_devices(settings: KnobSettings) -> "InputDevices":
    from tonewheel.device.playback.inputs.input_devices import InputDevices

    try:
        devices = InputDevices(settings)
    except TonewheelError as error:
        _log.warning("%s Using the default keys.", error)
        devices = InputDevices(replace(settings, keys={}))
    devices.look()
    if settings.driver == "evdev" and not any(device.turns() for device in devices.found):
        _log.warning("No knob found yet. 'tonewheel doctor' says why.")
    return devices


@contextmanager
def _warning(consequence: str) -> Iterator[None]:
    try:
        yield
    except TonewheelError as error:
        _log.warning("%s %s", error, consequence)
    except ImportError as error:
        _log.warning("%s: install Tonewheel's [pi] extra. %s", error, consequence)


@contextmanager
def reading_gestures(settings: KnobSettings, send: Send) -> Iterator[SignalHandler]:
    """Yields a function that any thread may call with a signal, and that only queues it."""
    gestures = Gestures(settings, send)
    signals: queue.SimpleQueue[Signal | None] = queue.SimpleQueue()

    def run() -> None:
        while True:
            deadline = gestures.deadline
            timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
            try:
                signal = signals.get(timeout=timeout)
            except queue.Empty:
                gestures.tick(time.monotonic())
                continue
            if signal is None:
                return
            gestures.feed(signal)

    thread = threading.Thread(target=run, name="gestures", daemon=True)
    thread.start()
    try:
        yield signals.put
    finally:
        signals.put(None)
        thread.join()
