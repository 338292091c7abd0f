"""The sound device, the knob and the processor."""

import platform
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tonewheel.device.controls.bindings import KnobSettings
from tonewheel.device.controls.remote import is_playing
from tonewheel.device.doctor.finding import Finding
from tonewheel.device.faults import missing_extra
from tonewheel.device.history.clock import is_board
from tonewheel.device.home import Home
from tonewheel.device.playback.settings import PlaySettings
from tonewheel.device.settings import read_settings

if TYPE_CHECKING:
    from tonewheel.device.controls.input_devices import InputDevices


def check_sound(home: Home) -> Iterator[Finding]:
    from tonewheel.device.playback.deck import OutputLost
    from tonewheel.device.playback.speaker import Speaker

    settings = read_settings(home, "play", PlaySettings)
    try:
        Speaker(settings.rate, settings.device).close()
        yield Finding("ok", f"The sound device '{settings.device or 'default'}' opens.")
    except OutputLost as error:
        if is_playing(home):
            yield Finding("note", "The running player may hold the device.", "Stop it to check.")
        else:
            yield Finding(
                "problem",
                str(error),
                "Plug one in, see that 'aplay -l' lists it and that you are in the group 'audio', "
                "and name it as 'device' under [play]. Or play with --output mpd://HOST:PORT.",
            )
    if settings.announce == "speech" and not shutil.which("espeak-ng"):
        yield Finding("note", "Regions tick, but are not named aloud.", "Install espeak-ng.")


def check_encoder(home: Home) -> Iterator[Finding]:
    settings = read_settings(home, "knob", KnobSettings)
    try:
        from tonewheel.device.controls.input_devices import InputDevices
        from tonewheel.device.controls.pins import listening_to_pins
    except ModuleNotFoundError as error:
        if missing_extra(error) != "pi":
            raise
        yield _no_knob("Knobs can't be read.", "On Linux, install Tonewheel with its [pi] extra.")
        return
    if settings.driver == "gpiozero" or settings.buttons:
        if is_playing(home):
            yield Finding("note", "The running player may hold the pins.", "Stop it to check.")
        else:
            with listening_to_pins(settings, lambda signal: None, lambda command: None):
                yield Finding("ok", "The GPIO pins can be read.")
    devices = InputDevices(settings)
    if settings.driver == "evdev":
        yield from knob_findings(devices, settings)


def knob_findings(devices: "InputDevices", settings: KnobSettings) -> list[Finding]:
    devices.look()
    knobs = [found.device.name for found in devices.found if found.turns()]
    has_button = any(found.presses() for found in devices.found)
    devices.close()
    turning, pressing = settings.overlays()
    config = "to /boot/firmware/config.txt and restart"
    if not knobs and devices.forbidden:
        cure = "Run 'sudo adduser $USER input', and log in again."
        return [_no_knob(f"No permission to read {devices.forbidden[0]}.", cure)]
    if not knobs:
        cure = f"Plug in a USB dial, or on a Pi add '{turning}' and '{pressing}' {config}."
        return [_no_knob("No rotary encoder or dial was found.", cure)]
    findings = [Finding("ok", f"Found {', '.join(knobs)}.")]
    if not has_button:
        cure = f"Add '{pressing}' {config}, or bind its key to \"knob\" under [knob.keys]."
        findings.append(Finding("note", "The knob's button was not found.", cure))
    return findings


def check_simd(home: Home) -> Iterator[Finding]:
    from tonewheel.native.kernels import lib

    if lib.variant == "avx2":
        yield Finding("ok", "The kernels use AVX2.")
    elif platform.architecture()[0] == "32bit":
        yield Finding("note", "A 32-bit system makes analysis slow.", "Install a 64-bit one.")
    elif platform.machine() in ("aarch64", "arm64"):
        yield Finding("ok", "The kernels use NEON.")
    else:
        cure = "In a virtual machine, pass the host's processor through."
        yield Finding("note", "The kernels use neither AVX2 nor NEON, so analysis is slower.", cure)


def _no_knob(detail: str, cure: str) -> Finding:
    """A laptop has its keys."""
    return Finding("problem" if is_board() else "note", detail, cure)
