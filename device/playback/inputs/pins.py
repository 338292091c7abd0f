"""A knob and buttons on GPIO pins, through gpiozero. Each switch connects its pin to ground."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import gpiozero

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.commands import Send
from tonewheel.device.playback.inputs import gestures
from tonewheel.device.playback.inputs.bindings import KnobSettings


@contextmanager
def listening_to_pins(
    settings: KnobSettings,
    report: gestures.SignalHandler,
    send: Send,
    pin_factory: Any = None,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[None]:
    with ExitStack() as stack:

        def claim(kind: Any, *pins: int, **options: Any) -> Any:
            try:
                with warnings.catch_warnings(action="ignore", category=gpiozero.PinFactoryFallback):
                    return stack.enter_context(kind(*pins, pin_factory=pin_factory, **options))
            except Exception as error:  # each GPIO library has error classes of its own
                raise TonewheelError(
                    f"Can't use GPIO {' and '.join(map(str, pins))}: {error} It takes a Raspberry "
                    "Pi with lgpio installed, the group 'gpio', and no overlay on the same pins."
                ) from None

        if settings.driver == "gpiozero":
            # No bounce_time: the encoder's state machine absorbs bounce, and a filter loses steps.
            encoder = claim(gpiozero.RotaryEncoder, settings.pin_a, settings.pin_b, max_steps=0)
            encoder.when_rotated_clockwise = lambda: report(gestures.Rotation(1, clock()))
            encoder.when_rotated_counter_clockwise = lambda: report(gestures.Rotation(-1, clock()))
            knob = claim(gpiozero.DigitalInputDevice, settings.pin_button, pull_up=True)
            knob.when_activated = lambda: report(gestures.Button(True, clock()))
            knob.when_deactivated = lambda: report(gestures.Button(False, clock()))
        for pin, command in settings.button_commands().items():
            button = claim(
                gpiozero.DigitalInputDevice, pin, pull_up=True, bounce_time=gestures.BOUNCE_SECONDS
            )
            button.when_activated = partial(send, command)
        yield
