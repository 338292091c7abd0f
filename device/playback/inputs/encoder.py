"""`--input encoder`: the hardware's signals, queued, and read as gestures in one thread."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tonewheel.device.home import Home
from tonewheel.device.playback.commands import Send
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.inputs.gestures import Gestures, Signal, SignalHandler
from tonewheel.device.playback.inputs.input_devices import InputDevices
from tonewheel.device.settings import read_settings


@contextmanager
def encoder_input(home: Home, send: Send) -> Iterator[None]:
    """Send the knob's commands. A missing knob is no error, since it may be plugged in later."""
    settings = read_settings(home, "knob", KnobSettings)
    devices = InputDevices(settings)
    with ExitStack() as stack:
        report = stack.enter_context(reading_gestures(settings, send))
        if settings.driver == "gpiozero" or settings.buttons:
            from tonewheel.device.playback.inputs.pins import listening_to_pins

            stack.enter_context(listening_to_pins(settings, report, send))
        devices.look()
        if settings.driver == "evdev" and not any(device.turns() for device in devices.found):
            logging.getLogger(__name__).warning("No knob found yet. 'tonewheel doctor' says why.")
        stack.enter_context(devices.listening(report, send))
        yield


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
