"""gpiozero's mock pins, and pipes that carry the kernel's input events to the real evdev."""

import errno
import os
import queue
import random
import select
import struct
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import gpiozero
import pytest
from gpiozero.pins.mock import MockFactory

from tests.support.waiting import PATIENCE, eventually
from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.commands import Like, Next, Pause, Turn, Volume
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.inputs.encoder import encoder_input, reading_gestures
from tonewheel.device.playback.inputs.gestures import Gestures
from tonewheel.device.playback.inputs.pins import listening_to_pins
from tonewheel.device.tools.doctor import knob_findings

evdev = pytest.importorskip("evdev", reason="evdev exists only on Linux")
from evdev import ecodes as codes  # noqa: E402

from tonewheel.device.playback.inputs import input_devices  # noqa: E402

ENCODER = {codes.EV_REL: [codes.REL_X]}
DIAL = {codes.EV_REL: [codes.REL_DIAL], codes.EV_KEY: [codes.BTN_0]}
MOUSE = {codes.EV_REL: [codes.REL_X, codes.REL_Y, codes.REL_WHEEL], codes.EV_KEY: [codes.BTN_LEFT]}
KEYBOARD = {
    codes.EV_KEY: [codes.KEY_A, codes.KEY_NEXTSONG, codes.KEY_VOLUMEUP, codes.KEY_VOLUMEDOWN]
}


def spin(seed, detents=1000):
    chance = random.Random(seed)
    directions = [1]
    while len(directions) < detents:
        directions.append(-directions[-1] if chance.random() < 0.1 else directions[-1])
    return directions


@pytest.mark.parametrize("seed", range(3))
def test_pins_lose_none_of_1000_quick_detents_with_bounce_and_reversals(seed):
    chance, factory, sent, now = random.Random(seed), MockFactory(), [], [0.0]
    settings = KnobSettings(driver="gpiozero")
    gestures = Gestures(settings, sent.append)

    def edge(pin):
        for _ in range(1 + 2 * chance.randrange(4)):
            now[0] += chance.uniform(0.0001, 0.001)
            pin.drive_low() if pin.state else pin.drive_high()

    with listening_to_pins(settings, gestures.feed, sent.append, factory, lambda: now[0]):
        a, b = factory.pin(settings.pin_a), factory.pin(settings.pin_b)
        for direction in spin(seed):
            if chance.random() < 0.1:  # part of the way to a detent, and back
                begun = chance.choice([[a, b, a], [b, a, b]])[: chance.randint(1, 3)]
                for pin in begun + begun[::-1]:
                    edge(pin)
            for pin in [a, b, a, b] if direction > 0 else [b, a, b, a]:
                edge(pin)
    assert [command.detents for command in sent] == spin(seed)


def test_buttons_on_pins():
    factory, sent, now = MockFactory(), [], [0.0]
    settings = KnobSettings(driver="gpiozero", buttons={"23": "next"})
    gestures = Gestures(settings, sent.append)
    with listening_to_pins(settings, gestures.feed, sent.append, factory, lambda: now[0]):
        factory.pin(23).drive_low()
        factory.pin(22).drive_low()
        now[0] = 1
        factory.pin(22).drive_high()
    gestures.tick(2)
    assert sent == [Next(), Like()]


class FakeDevice(evdev.eventio.EventIO):
    name = "Fake dial"

    def __init__(self, path, abilities):
        self.path, self.abilities = str(path), abilities
        self.fd, self.kernel = os.pipe2(os.O_NONBLOCK)
        self.plugged = True

    def capabilities(self, absinfo):
        return self.abilities

    def emit(self, kind, code, *values):
        for value in values:
            stamp = divmod(time.time_ns() // 1000, 1_000_000)
            events = [(kind, code, value), (codes.EV_SYN, codes.SYN_REPORT, 0)]
            select.select([], [self.kernel], [])
            os.write(self.kernel, b"".join(struct.pack("llHHi", *stamp, *e) for e in events))

    def read(self):
        if not self.plugged:
            raise OSError(errno.ENODEV, "No such device")
        return super().read()

    def close(self):
        os.close(self.fd)


class Machine:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.plugged, self.sent = folder, stack, {}, queue.SimpleQueue()
        self.unplugged_at = 0

    def plug(self, number, abilities):
        path = self.folder / f"event{number}"
        self.plugged[str(path)] = FakeDevice(path, abilities)
        # A file's clock ticks coarsely, and only its time tells a device from an earlier one.
        eventually(lambda: path.touch() or path.stat().st_ctime_ns > self.unplugged_at)
        return self.plugged[str(path)]

    def unplug(self, device):
        self.unplugged_at = os.stat(device.path).st_ctime_ns
        os.unlink(device.path)
        device.plugged = False
        os.close(device.kernel)

    def start(self, **chosen):
        settings = KnobSettings(**chosen)
        devices = input_devices.InputDevices(settings, self.folder, self.plugged.get)
        report = self.stack.enter_context(reading_gestures(settings, self.sent.put))
        self.stack.enter_context(devices.listening(report, self.sent.put))

    def take(self, count):
        return [self.sent.get(timeout=PATIENCE) for _ in range(count)]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(input_devices, "_DISCOVERY_SECONDS", 0.02)
    for name in ("LONG_SECONDS", "HOLD_SECONDS"):  # so that a slow test makes no press a long one
        monkeypatch.setattr(f"{Gestures.__module__}.{name}", PATIENCE)
    with ExitStack() as stack:
        machine = Machine(tmp_path, stack)
        yield machine
    assert machine.sent.empty()


def test_evdev_loses_none_of_1000_quick_detents(machine):
    encoder = machine.plug(0, ENCODER)
    machine.start()
    encoder.emit(codes.EV_REL, codes.REL_X, *spin(0))
    assert [command.detents for command in machine.take(1000)] == spin(0)


def test_a_dial_is_found_when_plugged_in_and_again_after_unplugging(machine):
    machine.plug(0, MOUSE).emit(codes.EV_REL, codes.REL_X, 5)
    machine.start()
    dial = machine.plug(1, DIAL)
    dial.emit(codes.EV_KEY, codes.BTN_0, 1)
    dial.emit(codes.EV_REL, codes.REL_DIAL, 1)
    assert machine.take(1) == [Volume(2)]
    machine.unplug(dial)  # while pressed, which must not leave it pressed for ever
    dial = machine.plug(1, DIAL)
    dial.emit(codes.EV_REL, codes.REL_DIAL, -2)
    dial.emit(codes.EV_KEY, codes.BTN_0, 1, 0)
    assert machine.take(3) == [Turn(-1), Turn(-1), Pause()]


def test_a_fine_dial_gives_a_detent_for_several_steps(machine):
    machine.plug(0, DIAL).emit(codes.EV_REL, codes.REL_DIAL, 4, 4, 4, -1, 1, 8, -10)
    machine.start(steps_per_detent=10)
    assert machine.take(3) == [Turn(1), Turn(1), Turn(-1)]


def test_media_keys_work_and_only_steps_repeat(machine):
    keyboard = machine.plug(0, KEYBOARD)
    for key in (codes.KEY_A, codes.KEY_NEXTSONG, codes.KEY_VOLUMEUP):
        keyboard.emit(codes.EV_KEY, key, 1, 2, 0)
    machine.start()
    assert machine.take(3) == [Next(), Volume(2), Volume(2)]


def test_a_dial_that_poses_as_volume_keys_can_be_the_knob(machine):
    dial = machine.plug(0, KEYBOARD)
    dial.emit(codes.EV_KEY, codes.KEY_VOLUMEUP, 1, 0)
    dial.emit(codes.EV_KEY, codes.KEY_VOLUMEDOWN, 1, 0)
    machine.start(keys={"key_volumeup": "clockwise", "KEY_VOLUMEDOWN": "anticlockwise"})
    assert machine.take(2) == [Turn(1), Turn(-1)]


def test_an_unknown_key_is_named(machine):
    with pytest.raises(TonewheelError, match="Did you mean 'key_nextsong'"):
        machine.start(keys={"KEY_NEXT_SONG": "next"})


def test_doctor_tells_what_the_knob_lacks(machine):
    def diagnose(open_device=machine.plugged.get):
        settings = KnobSettings(pin_a=5)
        devices = input_devices.InputDevices(settings, machine.folder, open_device)
        return " ".join(f"{f.detail} {f.cure}" for f in knob_findings(devices, settings))

    def forbid(path):
        raise PermissionError(path)

    assert "dtoverlay=rotary-encoder,pin_a=5," in diagnose()
    machine.plug(0, ENCODER)
    assert "adduser $USER input" in diagnose(forbid)
    assert "button was not found" in diagnose()
    machine.plug(0, DIAL)
    assert diagnose() == "Found Fake dial. "


def test_the_encoder_input_starts_with_no_knob(home, monkeypatch, tmp_path, caplog):
    no_devices = partial(input_devices.InputDevices, folder=tmp_path)
    monkeypatch.setattr(input_devices, "InputDevices", no_devices)
    with encoder_input(home, print):
        assert "No knob found yet" in caplog.text


@pytest.mark.parametrize(
    ("settings", "absent", "warning"),
    [
        ('[knob.buttons]\n23 = "next"', None, "Can't use GPIO 23"),
        ('[knob.buttons]\n23 = "next"', "gpiozero", "without the GPIO pins"),
        ('[knob.buttons]\n99 = "next"', None, "'99' is no GPIO number"),
        ('[knob.keys]\nKEY_NEXT_SONG = "next"', None, "Using the default keys"),
    ],
)
def test_the_dial_works_whatever_else_is_wrong(
    home, machine, monkeypatch, caplog, settings, absent, warning
):
    home.path.mkdir()
    home.settings_file.write_text(settings)
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "no such library")
    if absent:
        monkeypatch.setitem(sys.modules, absent, None)
        monkeypatch.delitem(sys.modules, listening_to_pins.__module__)
    ours = partial(
        input_devices.InputDevices, folder=machine.folder, open_device=machine.plugged.get
    )
    monkeypatch.setattr(input_devices, "InputDevices", ours)
    machine.plug(0, ENCODER).emit(codes.EV_REL, codes.REL_X, 1)
    home = replace(home, mistakes=set())
    with encoder_input(home, machine.sent.put):
        assert machine.take(1) == [Turn(1)]
    assert warning in " ".join([caplog.text, *home.mistakes])


def test_the_encoder_input_starts_without_evdev(home, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "evdev", None)
    monkeypatch.delitem(sys.modules, input_devices.__name__)
    with encoder_input(home, print):
        assert "[pi] extra" in caplog.text


def test_one_pin_in_use_leaves_the_others_working():
    factory, sent, warnings = MockFactory(), [], []
    settings = KnobSettings(buttons={"23": "next", "24": "like"})
    with (
        gpiozero.Button(23, pin_factory=factory),
        listening_to_pins(settings, print, sent.append, factory, warn=warnings.append),
    ):
        factory.pin(24).drive_low()
    assert sent == [Like()]
    assert [warning[:17] for warning in warnings] == ["Can't use GPIO 23"]
