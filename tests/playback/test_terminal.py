import os
import pty
import select
import subprocess
import sys
import termios

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.playback.players import TRACKS, played
from tests.support import warm
from tests.support.commands import SILENTLY, TONEWHEEL, run
from tests.support.waiting import PATIENCE
from tonewheel.device.controls.remote import send_command
from tonewheel.device.playback import commands as c
from tonewheel.device.playback.events import (
    Controls,
    Found,
    Helping,
    Layout,
    ListedTrack,
    Notice,
    Playing,
)
from tonewheel.device.playback.inputs.stdin import Keyboard
from tonewheel.device.playback.outputs.terminal import View, screen

TYPED = "\x1b[C\x1bOD\x1b[<65;10;5M\x1b[<0;3;4M\x1b[<0;3;4m\x1b[1;5B\x1bb n"
MEANT = [c.Turn(1), c.Turn(-1), c.Turn(1), c.Pause(), c.Next()]


@given(st.integers(0, len(TYPED)))
def test_keys_are_read_wherever_the_bytes_are_split(cut):
    keyboard = Keyboard()
    assert keyboard.read(TYPED[:cut]) + keyboard.read(TYPED[cut:]) == MEANT


# The mouse where a terminal lacks SGR reports, as GNU screen 4.0 does: the wheel down and up, and
# a click in column 66. Then F2 on Linux's console, Shift-Delete in rxvt, and the keypad's Enter.
OLDER = "\x1b[Mal!\x1b[M`q!\x1b[M b!\x1b[M#b!\x1b[[B\x1b[3$\x1bOMn"


def test_no_part_of_an_older_terminal_s_sequence_is_taken_for_a_key():
    for cut in range(len(OLDER)):
        keyboard = Keyboard()
        assert keyboard.read(OLDER[:cut]) + keyboard.read(OLDER[cut:]) == [
            c.Turn(1),
            c.Turn(-1),
            c.Next(),
        ]


def test_a_notice_that_keeps_coming_hides_no_other_at_the_end(capsys):
    with screen() as show:
        for message in ["No sound device."] * 50 + [f"Passing over {n}." for n in range(25)]:
            show(Notice(message))
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["No sound device.", "Passing over 0."]
    assert lines[20:] == ["Notices left out: 6."]


def view(position, title="Song"):
    shown = View()
    shown.update(Layout(400, (("calm", 350, 500), ("\x1b[2Jfast", 100, 350))))
    shown.update(Playing(1, "", "Artist", title, "", 200, position, ("calm",), False, False, 61))
    shown.update(Controls(paused=True, volume=70, zoom=0, mode="wheel", sleep=None))
    return shown


@pytest.mark.parametrize(("position", "side"), [(0, (-1, 0)), (100, (0, 1)), (200, (1, 0))])
def test_the_needle_points_at_the_position(position, side):
    lines = [click.unstyle(line) for line in view(position).lines(80, 24)]
    centre, tip = (
        next((row, line.index(mark)) for row, line in enumerate(lines) if mark in line)
        for mark in "○●"
    )
    assert tuple((t > m) - (t < m) for t, m in zip(tip, centre, strict=True)) == side


@given(st.integers(1, 200), st.integers(1, 70))
def test_any_size_fits_and_tags_never_control_the_terminal(columns, rows):
    lines = view(7, title="\x1b]0;evil\x07").lines(columns, rows)
    assert 0 < len(lines) <= rows
    assert "\x1b[2J" not in "".join(lines)
    assert "\x1b]" not in "".join(lines)


@pytest.mark.parametrize(
    "variables", [{}, {"TERM": "dumb", "NO_COLOR": "1"}, {"FORCE_COLOR": "", "TTY_COMPATIBLE": "0"}]
)
def test_a_terminal_is_used_and_given_back(long_card, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    shown = b""

    def expect(text):
        nonlocal shown
        while text.encode() not in shown:
            assert select.select([ours], [], [], PATIENCE)[0], shown
            shown += os.read(ours, 9999)

    player = warm.Popen([*TONEWHEEL, "play", "--output", "null"], stdin=theirs, stdout=theirs)
    try:
        expect(f" 1 of {TRACKS}")
        assert b"38;5;" in shown  # the regions have their colours
        os.write(ours, b"\x1b[C\x1b[<65;1;1M")
        expect(f" 3 of {TRACKS}")
        expect("Up next: ")
        os.write(ours, b"?")
        expect("sleep timer")
        os.write(ours, "/söng qq\x7f\x7fdz".encode())
        expect("Artist 36 - Song dz")
        os.write(ours, b"\t/song av\r")
        expect("Song dz (1 queued)")
        expect("Album 0")
        os.write(ours, b"q")
        expect("\x1b[?1049l")
        assert player.wait(PATIENCE) == 0
    finally:
        player.kill()
    assert termios.tcgetattr(theirs) == before


@pytest.mark.parametrize("rows", [5, 10, 16, 24])
@pytest.mark.parametrize("choice", [0, 9])
def test_a_small_terminal_shows_the_chosen_track_and_how_to_leave(rows, choice):
    shown = view(0)
    tracks = tuple(ListedTrack(track=n, path="", artist="A", title=f"T{n}") for n in range(10))
    shown.update(Found("t", tracks, choice))
    text = "\n".join(shown.lines(60, rows))
    assert "Search: t" in text and f"T{choice}" in text and "Esc close" in text


def test_the_help_fits_a_narrow_terminal_and_escape_closes_it():
    shown = view(0)
    shown.update(Helping(()))
    text = "\n".join(click.unstyle(line)[:40] for line in shown.lines(40, 22))
    assert "liked, new and playlists" in text and "quit" in text
    assert Keyboard().escape() == [c.Search(None)]
    shown.update(Found(None, (), 0))
    assert "sleep timer" not in "".join(shown.lines(80, 24))


def test_a_blocked_terminal_does_not_stop_the_player(long_card):
    ours, theirs = pty.openpty()
    command = [*TONEWHEEL, "play", "--output", "null"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": subprocess.PIPE}
    with warm.Popen(command, **pipes) as player:
        try:
            assert select.select([ours], [], [], PATIENCE)[0]
            termios.tcflow(theirs, termios.TCOOFF)  # as Ctrl-S does
            assert played(send_command(long_card, "goto @5"), "position")[-1] == 5
            send_command(long_card, "quit")
            assert player.wait(PATIENCE) == 0
        finally:
            player.kill()
        assert b"Error" not in player.stderr.read()


def test_playing_without_a_terminal_does_not_import_rich(card):
    python = [sys.executable, "-X", "importtime", "-m", "tonewheel.device"]
    imports = run("play", *SILENTLY, stdin="wait 1", program=python)
    assert " numpy\n" in imports.stderr
    assert " rich\n" not in imports.stderr
