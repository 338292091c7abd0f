"""Against a real MPD. It plays in real time, so the tracks are long and the scripts seek."""

import pytest

from tests.playback.players import LONG, LOW_RATE, log, long_song, of_kind, played, script
from tests.playback.servers import Mpd
from tests.support.audio import write_audio, write_song
from tests.support.commands import run
from tests.support.derived import update_wheel
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
def server(long_card, tmp_path):
    with Mpd(tmp_path, long_card.music) as server:
        yield server


def test_the_log_is_the_same_and_the_queue_is_left_as_it_was(long_card, server):
    server.ask("add", "album 3")
    server.ask("random", 1)
    queue = server.ask("playlist")
    lines = f"wait 0.5; next; pause; seek {LONG - 1}; play; wait 1.7; like; volume 40; pause; play"
    events = script(f"{lines}; wait 0.2", output=server.address)
    assert len(played(events)) == 3
    assert [kind for kind, _ in log(long_card)] == ["skipped", "stopped", "like", "stopped"]
    second = [e for e in of_kind(events, "playing") if e["track"] == played(events)[1]]
    paused_at = second[1]["seconds"]  # all that was heard before the seek
    assert log(long_card)[1][1] == pytest.approx(paused_at + 1, abs=0.3)
    status = server.ask("status")
    assert (status["state"], status["random"], status["volume"]) == ("stop", "1", "40")
    assert server.ask("playlist") == queue


def test_other_clients_may_skip_pause_and_take_over(long_card, server, start):
    player = start(output=server.address)
    first = player.expect("playing")
    player.expect("controls")
    assert first["path"].endswith(server.ask("currentsong")["file"])
    server.ask("next")
    player.expect("logged", kind="skipped", track=first["track"])
    server.ask("pause", 1)
    player.expect("controls", paused=True)
    server.ask("setvol", 10)
    player.send("volume +5; play")
    player.expect("controls", paused=False, volume=15)
    server.ask("playid", server.ask("addid", "album 2/3 song.flac"))
    assert "taken over" in player.expect("notice")["message"]
    player.finish()
    assert server.ask("status")["state"] == "play"


def test_play_goes_on_after_mpd_has_restarted(server, start, tmp_path):
    player = start(output=server.address)
    player.send("seek 8")
    before = player.expect("playing", seconds=8)
    server.stop()
    player.expect("controls", paused=True)
    assert (
        "Can't use MPD"
        in run("--home", tmp_path / "other", "play", "--output", server.address, status=1).stderr
    )
    server.start()
    player.send("play")
    player.expect("controls", paused=False)
    eventually(lambda: float(server.ask("status").get("elapsed", 0)) >= 8)
    assert before["path"].endswith(server.ask("currentsong")["file"])


def test_files_that_mpd_cannot_decode_are_passed_over_for_one_lap(long_card, server):
    for path in long_card.music.glob("album [012]/*"):
        path.write_bytes(b"not audio" * 99)
    events = script("goto Song au; goto Song du; turn 12; wait 0.3", output=server.address)
    assert of_kind(events, "playing")[-1]["album"] == "Album 3"
    assert not [event for event in of_kind(events, "notice") if "album 3" in event["message"]]
    for path in long_card.music.glob("album 3/*"):
        path.unlink()
    done = run("play", "--input", "stdin", "--output", server.address, stdin="wait 9", status=1)
    assert "None of the tracks will play" in done.stderr
    assert {kind for kind, _ in log(long_card)} <= {"stopped"}


def test_other_paths_cue_tracks_and_awkward_names(home, tmp_path, start):
    music = tmp_path / "music"
    write_song(music / 'say "hi" \\.flac')
    write_song(music / "two\nclear.flac", seed=1, title="Broken name")
    write_audio(music / "live.flac", long_song(0, 2), LOW_RATE)
    (music / "live.cue").write_text(
        'FILE "live.flac" WAVE\nTRACK 01 AUDIO\nINDEX 01 00:00:00\n'
        'TRACK 02 AUDIO\nTITLE "Encore"\nINDEX 01 00:07:00\n'
    )
    (tmp_path / "mpd").mkdir()
    (tmp_path / "mpd" / "USB").symlink_to(music)
    with Mpd(tmp_path, tmp_path / "mpd") as server:
        player = start(music, output=server.address)
        player.send("goto Broken name; goto say hi; goto Encore; pause")
        player.expect("controls", paused=True)
        song = server.ask("currentsong")
        assert (song["file"], song["range"]) == ("USB/live.flac", "7.000-")
        events = player.finish()
    assert any(path.endswith('"hi" \\.flac') for path in played(events, "path"))
    assert "can't carry its name" in of_kind(events, "notice")[0]["message"]


def test_what_is_up_next_plays_next_even_after_a_new_wheel(long_card, server, start):
    player = start(output=server.address)
    for before in ("queue Song dz", "shuffle all"):
        player.send(f"{before}; seek {LONG - PATIENCE}; wait 0.5; search")
        player.expect("found")
        update_wheel(long_card, rebuild=True)
        player.expect("layout")
        promised = player.expect("upcoming")["tracks"][0]["track"]
        eventually(lambda: "nextsong" in server.ask("status"))
        server.ask("next")
        assert player.expect("playing")["track"] == promised
    player.finish()
