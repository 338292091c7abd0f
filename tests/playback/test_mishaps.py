"""The player among other programs, bad files, signals and power cuts."""

import random
import re
import shutil
import signal

import pytest

from tests.playback.crashes import durability_faults, kill_during_play
from tests.playback.players import LENGTH, TRACKS, log, of_kind, played, script
from tests.support.audio import write_song
from tests.support.commands import SILENTLY, TONEWHEEL, run, with_read_only
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.state import load_resume
from tonewheel.device.wheel.model import load_wheel


def path_at(home, position):
    with Library(home) as library:
        return library.track(int(load_wheel(home).ids[position])).path


def test_unplayable_tracks_are_passed_over(card):
    path_at(card, 1).unlink()
    path_at(card, 2).write_bytes(b"not audio" * 99)
    events = script(f"goto @0; turn 1; goto @1; goto @0; wait {TRACKS * LENGTH}")
    assert played(events, "position")[:2] == [0, 3]
    assert len(set(played(events))) == TRACKS - 2
    assert "will not play" in of_kind(events, "refused")[0]["message"]
    assert str(path_at(card, 2)) in of_kind(events, "notice")[1]["message"]
    assert "skipped" not in dict(log(card))


@pytest.mark.parametrize("command", ["goto #{0}", "list #{0} #{0}", "list #3 #4"])
def test_a_refused_jump_leaves_the_album_playing(card, command):
    script("goto Song bu")
    with Library(card) as library:
        (lost,) = library.at(card.music / "album 0" / "8 song.flac")
    lost.path.unlink()
    events = script(f"album; {command.format(lost.id)}; next")
    assert len(of_kind(events, "refused")) == 1
    assert of_kind(events, "controls")[-1]["mode"] == load_resume(card).mode == "album"
    assert played(events, "title")[-1] == "Song bv"


def test_a_list_names_the_ids_that_are_no_tracks(card):
    known = int(load_wheel(card).ids[5])
    events = script(f"list #3 #4; list #3 #{known}")
    assert of_kind(events, "refused")[0]["message"] == "There is no track #3, #4."
    assert of_kind(events, "notice")[0]["message"] == "There is no track #3."
    assert played(events)[-1] == known


def test_with_the_music_gone_the_player_gives_up_after_one_lap(card):
    shutil.rmtree(card.music)
    assert "None of the tracks will play" in run("play", *SILENTLY, stdin="wait 5", status=1).stderr


def test_with_nothing_to_play_it_says_what_to_do(home, tmp_path):
    assert "tonewheel scan" in run("play", *SILENTLY, status=1).stderr
    assert "not a folder" in run("play", *SILENTLY, tmp_path / "absent", status=1).stderr
    assert "mpd://HOST:PORT" in run("play", "--output", "radio", status=2).stderr


def test_a_recording_never_replaces_music(card, tmp_path):
    song = write_song(tmp_path / "new" / "song.wav", seconds=1)
    before = song.read_bytes()
    assert "among your music" in run("play", song.parent, "--output", song, status=1).stderr
    assert song.read_bytes() == before


def test_one_player_a_home_and_a_scan_beside_it_is_picked_up(card, start):
    player = start()
    player.send("turn 3; wait 2; status")
    before = player.expect("pointing")
    assert "Another player is running" in run("play", *SILENTLY, status=1).stderr
    write_song(card.music / "new.flac", seed=99, title="Newcomer")
    run("scan", card.music, "--jobs", 1)
    player.send("status; goto Newcomer")
    player.expect("layout", tracks=TRACKS + 1)
    assert player.expect("playing")["track"] == before["track"]
    player.expect("playing", title="Newcomer")


def test_a_folder_plays_while_it_is_scanned_and_ends_cleanly_on_a_signal(home, scanned, start):
    for number in (signal.SIGTERM, signal.SIGINT):
        player = start(scanned / "music", input="keys")
        player.expect("playing")
        player.process.send_signal(number)
        assert player.finish()[-1] == {"event": "ended"}
        assert load_resume(home).track == played(player.events)[-1]
    assert "skipped" not in dict(log(home))


def test_shutdown_saves_and_then_runs_the_command_that_is_set(card, tmp_path):
    assert "shutdown_command" in of_kind(script("shutdown"), "notice")[0]["message"]
    resume, copy = card.kept / "resume.json", tmp_path / "copy"
    card.settings_file.write_text(f'[play]\nshutdown_command = ["cp", "{resume}", "{copy}"]')
    script("wait 3; shutdown; wait 1")
    assert '"seconds": 3.0' in copy.read_text()


def test_a_read_only_card_plays(card):
    program = [*with_read_only(card.path), *TONEWHEEL]
    events = script(f"like; wait {LENGTH + 1}", program=program)
    assert len(played(events)) == 2
    assert re.search("read-only", of_kind(events, "notice")[0]["message"])
    assert not of_kind(events, "logged")


@pytest.mark.parametrize("name", ["resume.json", "history.db"])
def test_a_damaged_file_does_not_stop_the_music(card, name):
    (card.kept / name).write_bytes(damage := random.Random(0).randbytes(5000))
    assert len(played(script(f"wait {LENGTH + 1}"))) == 2
    if name == "history.db":
        assert (card.kept / "history.db.damaged").read_bytes() == damage
        assert log(card)[0][0] == "finished"


def test_kills_lose_nothing_that_was_logged(card):
    chance = random.Random(5)
    results = [kill_during_play(card, chance) for _ in range(4)]
    assert [fault for _, faults in results for fault in faults] == []
    assert sum(logged for logged, _ in results) >= 4


def test_writes_reach_the_disk_in_a_safe_order(card, tmp_path):
    checked, faults = durability_faults(card, tmp_path / "trace")
    assert faults == []
    assert checked >= 6


@pytest.mark.parametrize(("name", "input"), [("wheel.arrays", "keys"), ("analysis.db", "stdin")])
def test_damaged_derived_files_are_rebuilt_on_the_way(card, start, name, input):
    (card.derived / name).write_bytes(random.Random(0).randbytes(5000))
    start(input=input).expect("playing")
