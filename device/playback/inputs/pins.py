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
    *,
    warn: Callable[[str], None] | None = None,
) -> Iterator[None]:
    """A pin that can't be used is an error. With `warn`, it is named and the others work."""
    with ExitStack() as stack:

        def claim(kind: Any, pins: list[int], handlers: dict[str, Any], **options: Any) -> None:
            try:
                with warnings.catch_warnings(action="ignore", category=gpiozero.PinFactoryFallback):
                    device = stack.enter_context(kind(*pins, pin_factory=pin_factory, **options))
                for event, handler in handlers.items():
                    setattr(device, f"when_{event}", handler)
            except Exception as error:  # each GPIO library has error classes of its own
                problem = (
                    f"Can't use GPIO {' and '.join(map(str, pins))}: {error} It takes a Raspberry "
                    "Pi with lgpio installed, the group 'gpio', and no overlay on the same pins."
                )
                if not warn:
                    raise TonewheelError(problem) from None
                warn(problem)

        if settings.driver == "gpiozero":
            turns = {
                "rotated_clockwise": lambda: report(gestures.Rotation(1, clock())),
                "rotated_counter_clockwise": lambda: report(gestures.Rotation(-1, clock())),
            }
            # No bounce_time: the encoder's state machine absorbs bounce, and a filter loses steps.
            claim(gpiozero.RotaryEncoder, [settings.pin_a, settings.pin_b], turns, max_steps=0)
            presses = {
                "activated": lambda: report(gestures.Button(True, clock())),
                "deactivated": lambda: report(gestures.Button(False, clock())),
            }
            claim(gpiozero.DigitalInputDevice, [settings.pin_button], presses, pull_up=True)
        for pin, command in settings.button_commands().items():
            claim(
                gpiozero.DigitalInputDevice,
                [pin],
                {"activated": partial(send, command)},
                pull_up=True,
                bounce_time=gestures.BOUNCE_SECONDS,
            )
        yield
