import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.commands import Sweep, Turn, parse_command
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.inputs.gestures import Button, Gestures, Lost, Rotation
from tonewheel.device.settings import read_settings

CLICK = "down 0.08 up 0.12 "


def perform(script, **settings):
    """Words are what the hand does, and numbers are seconds that pass."""
    sent = []
    gestures = Gestures(KnobSettings(**settings), sent.append)
    now = 0.0
    for word in script.split():
        if word in ("down", "up"):
            gestures.feed(Button(word == "down", now))
        elif word in ("right", "left"):
            gestures.feed(Rotation(1 if word == "right" else -1, now))
        elif word == "lost":
            gestures.feed(Lost(now))
        else:
            now += float(word)
    gestures.tick(now)
    return sent


def commands(lines):
    return [parse_command(line) for line in lines.split(",") if line]


@pytest.mark.parametrize("bouncy", [False, True])
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (CLICK, "pause"),
        (CLICK * 2, "next"),
        (CLICK * 3, "album"),
        (CLICK * 4, "radio"),
        (CLICK * 5, "radio, pause"),
        (CLICK + "0.3 " + CLICK, "pause, pause"),
        ("down 1 up", "like"),
        (CLICK + "down 1 up", "ban"),
        (CLICK * 2 + "down 1 up", "undo"),
        ("down 0.1 right 0.1 right 0.1 left 0.1 up", "volume +2, volume +2, volume -2"),
        ("down 2 right 9 up", "volume +2"),
        (CLICK + "down 0.1 left up", "zoom -1"),
        (CLICK * 2 + "down 0.1 right up", "seek +5"),
        ("down 6", "shutdown"),
        ("down 6 up", "shutdown"),
        (CLICK + "right", "pause, turn 1"),
        ("down 1 lost 9 right", "turn 1"),
    ],
)
def test_each_gesture_gives_its_command_and_no_other(script, expected, bouncy):
    if bouncy:
        script = script.replace("up", "OPEN").replace("down", "down 0.002 up 0.004 down")
        script = script.replace("OPEN", "up 0.003 down 0.001 up")
    assert perform(script + " 1") == commands(expected)


def test_a_press_waits_for_a_second_one_only_if_that_would_mean_something():
    assert perform(CLICK) == []
    endings = ("press", "long-press", "press-turn")
    unbound = {f"{count}-{end}": "" for count in ("double", "triple") for end in endings}
    assert perform(CLICK, gestures=unbound) == commands("pause")


def test_gestures_can_be_rebound_and_the_direction_reversed():
    bound = {"long-press": "unban", "press-turn": "seek -30"}
    sent = perform("down 1 up 1 right down right up 1", gestures=bound, reverse=True)
    assert sent == commands("unban, turn -1, seek +30")


def test_a_slow_turn_steps_by_track_and_a_faster_one_sweeps_larger_regions():
    assert perform("right 0.2 " * 20) == [Turn(1)] * 20
    assert perform("left 0.01 " * 6) == [Turn(-1)] * 3 + [Sweep(-1, 1.0)] * 3
    paces = [perform(f"right {1 / speed} " * 6)[-1].pace for speed in (9, 18, 30)]
    assert paces == pytest.approx([0.07, 0.5, 0.82], abs=0.01)
    assert perform("right 0.01 " * 20, fast=0) == [Turn(1)] * 20


@pytest.mark.parametrize(("then", "step"), [("left", -1), ("0.2 right", 1)])
def test_after_a_spin_a_correction_is_one_track(then, step):
    assert perform("right 0.01 " * 30 + then)[-1] == Turn(step)


@given(
    st.lists(
        st.sampled_from(["down", "up", "right", "left", "lost", "0.01", "0.1", "1", "6"]),
        max_size=60,
    )
)
def test_whatever_came_before_a_released_knob_turns_again(words):
    assert perform(" ".join(words) + " up 1 right")[-1] == Turn(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("driver = 'gpio'", "Did you mean 'gpiozero'"),
        ("pin_a = 40", "no GPIO number"),
        ("buttons = {27 = 'next'}", "GPIO 27 is given two jobs"),
        ("buttons = {23 = 'nxet'}", "'23': Unknown command 'nxet'. Did you mean 'next'"),
        ("gestures = {longpress = 'ban'}", "Did you mean 'long-press'"),
        ("gestures = {press-turn = 'volume 50'}", "needs a signed step"),
        ("steps_per_detent = 0", "at least 1"),
    ],
)
def test_a_wrong_setting_is_named(home, text, message):
    home.path.mkdir()
    home.settings_file.write_text(f"[knob]\n{text}")
    with pytest.raises(TonewheelError, match=message):
        read_settings(home, "knob", KnobSettings)
