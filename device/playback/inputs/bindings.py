"""The [knob] section of settings.toml: pins, and what each gesture and key does."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from tonewheel.device.playback import commands
from tonewheel.device.settings import Range, check_known

GESTURES = {
    "press": "pause",
    "double-press": "next",
    "triple-press": "album",
    "long-press": "like",
    "double-long-press": "ban",
    "triple-long-press": "undo",
    "press-turn": "volume +2",
    "double-press-turn": "zoom +1",
    "triple-press-turn": "seek +5",
    "quadruple-press": "radio",
    "quadruple-press-turn": "list +1",
    "hold": "shutdown",
}
"""Named for how many presses there are, and for how the last one goes."""

KNOB_ROLES = ("knob", "clockwise", "anticlockwise")
"""A key bound to one of these is a part of the knob: some USB dials pose as volume keys."""

KEYS = {
    "BTN_0": "knob",
    "KEY_PLAYPAUSE": "pause",
    "KEY_MUTE": "pause",
    "KEY_PLAY": "play",
    "KEY_PLAYCD": "play",
    "KEY_PAUSECD": "pause on",
    "KEY_STOPCD": "pause on",
    "KEY_NEXTSONG": "next",
    "KEY_PREVIOUSSONG": "previous",
    "KEY_FASTFORWARD": "seek +10",
    "KEY_REWIND": "seek -10",
    "KEY_VOLUMEUP": "volume +2",
    "KEY_VOLUMEDOWN": "volume -2",
}

_PINS = range(28)


@dataclass(frozen=True)
class KnobSettings:
    driver: str = "evdev"
    """Who reads the encoder's pins: the kernel with `evdev`, or Python with `gpiozero`."""
    pin_a: int = 17
    """The GPIO number of the encoder's A (CLK)."""
    pin_b: int = 27
    """The GPIO number of the encoder's B (DT)."""
    pin_button: int = 22
    """The GPIO number of the encoder's switch."""
    reverse: bool = False
    """Whether to swap clockwise and anticlockwise."""
    steps_per_detent: Annotated[int, Range(ge=1)] = 1
    """How many of the device's steps count as one. Raise it for a fine USB dial."""
    fast: Annotated[float, Range(ge=0)] = 8
    """From this many detents a second, a turn moves by regions. With 0, it never does."""
    gestures: dict[str, str] = field(default_factory=dict)
    """A table of player commands by the name of a gesture."""
    keys: dict[str, str] = field(default_factory=dict)
    """A table of player commands by the name of a key, as evtest shows it."""
    buttons: dict[str, str] = field(default_factory=dict)
    """A table of player commands by GPIO number, for more switches that connect to ground."""

    def __post_init__(self) -> None:
        check_known(self.driver, ("evdev", "gpiozero"), "driver")
        self._check_pins()
        for name in self.gestures:
            check_known(name, GESTURES, "gesture")
        for name, command in self.gesture_commands().items():
            if name.endswith("turn") and not repeated(command, 1):
                raise ValueError(f"'{name}' needs a signed step, such as 'volume +2'.")
        self.key_actions()
        self.button_commands()

    def gesture_commands(self) -> dict[str, commands.Command]:
        lines = GESTURES | self.gestures
        if not any(line for name, line in lines.items() if name.startswith("triple")):
            # Whoever frees the triple gestures wants a quicker press, and no longer ones either.
            lines = {n: line for n, line in lines.items() if "quadruple" not in n} | self.gestures
        return {name: _parse_binding(name, line) for name, line in lines.items() if line}

    def key_actions(self) -> dict[str, commands.Command | str]:
        """Map each evdev key name to a command, or to one of KNOB_ROLES."""
        lines = KEYS | {name.upper(): line for name, line in self.keys.items()}
        return {
            name: line if line in KNOB_ROLES else _parse_binding(name, line)
            for name, line in lines.items()
            if line
        }

    def button_commands(self) -> dict[int, commands.Command]:
        return {int(pin): _parse_binding(pin, line) for pin, line in self.buttons.items()}

    def overlays(self) -> list[str]:
        """Return the lines of a Pi's config.txt that make these pins an evdev knob."""
        return [
            f"dtoverlay=rotary-encoder,pin_a={self.pin_a},pin_b={self.pin_b},relative_axis=1",
            f"dtoverlay=gpio-key,gpio={self.pin_button},keycode=256",
        ]

    def _check_pins(self) -> None:
        pins = [str(self.pin_a), str(self.pin_b), str(self.pin_button), *self.buttons]
        for pin in pins:
            if pin not in map(str, _PINS):
                raise ValueError(f"'{pin}' is no GPIO number from 0 to {_PINS[-1]}.")
            if pins.count(pin) > 1:
                raise ValueError(f"GPIO {pin} is given two jobs.")


def repeated(step: commands.Command, times: int) -> commands.Command | None:
    """Return `step` multiplied by `times`, or None if the command is not a relative step."""
    match step:
        case commands.Turn() | commands.Sweep():
            return replace(step, detents=step.detents * times)
        case commands.List("", steps):
            return commands.List(steps=steps * times)
        case commands.Volume(percent, relative=True):
            return commands.Volume(percent * times)
        case commands.Seek(seconds, relative=True):
            return commands.Seek(seconds * times)
        case commands.Zoom(int(levels), relative=True):
            return commands.Zoom(levels * times, relative=True)
    return None


def _parse_binding(name: str, line: str) -> commands.Command:
    try:
        return commands.parse_command(line)
    except commands.BadCommand as error:
        raise ValueError(f"'{name}': {error}") from None
