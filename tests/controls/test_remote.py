"""`tonewheel control` against a real player."""

import json
import subprocess

import pytest

from tests.support import warm
from tests.support.audio import write_song
from tests.support.commands import SILENTLY, TONEWHEEL, records, run
from tests.support.waiting import PATIENCE, eventually
from tonewheel.device.cli.control import _command_line
from tonewheel.device.controls.remote import events, is_playing, send_command
from tonewheel.device.playback import events as e
from tonewheel.device.playback.commands import BadCommand
from tonewheel.device.scan.run import scan


@pytest.fixture
def player(home, tmp_path):
    for seed in range(3):
        write_song(tmp_path / "music" / f"{seed}.flac", style=seed, seed=seed, seconds=8)
    scan(home, tmp_path / "music", jobs=1)
    command = [*TONEWHEEL, "play", *SILENTLY]
    with warm.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: is_playing(home) or process.poll() is not None)
        assert process.poll() is None
        yield process
        process.kill()


def test_commands_are_followed_refused_and_seen_by_a_display(home, player, tmp_path):
    display = events(home)
    assert "layout" in (record["event"] for record in display)
    send_command(home, "pause on")
    send_command(home, "volume 40")
    assert "Paused, volume 35" in run("control", "volume", "-5").stdout
    state = {row["event"]: row for row in records("control", "goto", "music/2.flac", cwd=tmp_path)}
    assert state["playing"]["path"] == str(tmp_path / "music" / "2.flac")
    assert "No track" in run("control", "goto", "nothing", "like", "it", status=1).stderr
    with pytest.raises(BadCommand, match="one line"):
        send_command(home, "goto x\nshutdown")

    run("control", "quit")
    assert player.wait(PATIENCE) == 0
    seen = list(display)
    assert [row["volume"] for row in seen if row["event"] == "controls"][-1] == 35
    assert seen[-1] == {"event": "ended"}
    assert not is_playing(home)


TRACK = (1, "/caf\udce9.mp3", "Artist", "Song", "", 200, 7, ("calm", "folk"))


@pytest.mark.parametrize(
    ("event", "lines"),
    [
        (e.Pointing(*TRACK, False, True), ["Turning to Artist - Song (banned)"]),
        (e.Playing(*TRACK, True, False, 61), ["1:01/3:20  Artist - Song ♥  [calm > folk]"]),
        (e.Controls(False, 35, 0, "shuffle", None), ["Playing shuffled, volume 35%"]),
        (e.Notice("Passing over it."), ["Passing over it."]),
        (e.Refused("No."), ["No."]),
        (e.Ended(), []),
    ],
)
def test_an_event_is_described_from_its_json(event, lines):
    assert e.describe_record(json.loads(json.dumps(event.record()))) == lines


@pytest.mark.parametrize("word", ["goto", "point", "radio", "queue", "list", "unban", "Queue"])
def test_a_file_is_named_to_the_player_by_its_whole_path(word, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mix.m3u", "off"):
        (tmp_path / name).touch()
    assert _command_line((word, "mix.m3u")) == f"{word} {tmp_path / 'mix.m3u'}"
    assert _command_line((word, "off")) == f"{word} off"
