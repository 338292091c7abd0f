import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewheel.device.playback import commands as c
from tonewheel.device.wheel.filters import TrackFilter


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("turn -3", c.Turn(-3)),
        ("  TURN\t+2\r\n", c.Turn(2)),
        ("sweep 2 0.5", c.Sweep(2, 0.5)),
        ("volume 60%", c.Volume(60, relative=False)),
        ("volume -5", c.Volume(-5)),
        ("volume", c.Volume(0)),
        ("seek 1:30", c.Seek(90, relative=False)),
        ("seek -0:10", c.Seek(-10)),
        ("zoom out", c.Zoom(1, relative=True)),
        ("zoom 0", c.Zoom(0)),
        ("sleep off", c.Sleep(0)),
        ("shuffle A > b decade:80s", c.Shuffle("A > b", TrackFilter(decades=(1980,)))),
        ("pause on", c.Pause(True)),
        ("play", c.Pause(False)),
        ("goto Two  Words.mp3", c.Goto("Two  Words.mp3")),
        ("wait 0.5", c.Wait(0.5)),
    ],
)
def test_spellings(line, command):
    assert c.parse_command(line) == command


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("nxt", "Did you mean 'next'"),
        ("turn 1.5", "whole number"),
        ("turn " + "9" * 400, "whole number"),
        ("wait", "needs a number of seconds"),
        ("wait -1", "number of seconds"),
        ("volume nan", "percentage"),
        ("seek inf", "a time"),
        ("like it", "takes nothing"),
        ("goto " + "x" * 9000, "at most"),
    ],
)
def test_a_bad_line_says_what_was_expected(line, advice):
    with pytest.raises(c.BadCommand, match=advice):
        c.parse_command(line)


@given(st.sampled_from([*c.COMMAND_WORDS, ""]), st.text("0123456789+-:.e% infa\0é", max_size=12))
def test_any_line_is_a_command_or_a_bad_command(word, argument):
    try:
        assert isinstance(c.parse_command(f"{word} {argument}"), c.Command)
    except c.BadCommand as error:
        assert str(error).endswith((".", "?"))
