"""The player as a service: `play FOLDER --input encoder`, with nobody there to restart it."""

import os
import shutil
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest

from tests.playback.players import LOW_RATE, TRACKS, log, long_song, of_kind
from tests.playback.servers import AlsaDevice, alsa
from tests.support.audio import write_audio
from tests.support.commands import TONEWHEEL_SYNC, run, starting_with
from tests.support.needs import program
from tests.support.waiting import PATIENCE, eventually
from tonewheel.device.controls.remote import tell
from tonewheel.device.history.clock import stamp_sync
from tonewheel.device.history.log import History
from tonewheel.device.home import STAGING
from tonewheel.device.playback import unattended
from tonewheel.device.playback.loop import LOOK_SECONDS
from tonewheel.device.playback.scrubbing import Announcer
from tonewheel.device.playback.state import PlaySettings
from tonewheel.device.playback.unattended import Troubles

pytest.importorskip("evdev", reason="the service runs only on Linux")


@pytest.fixture
def service(home, start):
    return lambda **options: start(home.music, input="encoder", **options)


@pytest.fixture
def stick(home, tmp_path):
    """Three tracks, which `plug` and `pull` move into and out of the folder for drives."""
    outside, inside = tmp_path / "pocket", tmp_path / "drives" / "STICK"
    inside.parent.mkdir()
    for number in range(3):
        write_audio(outside / f"{number}.flac", long_song(number, 900 + number), LOW_RATE)

    def configure():
        home.path.mkdir(exist_ok=True)
        home.settings_file.write_text(f'[play]\ndrives = "{inside.parent}"')

    return SimpleNamespace(
        path=inside,
        configure=configure,
        plug=lambda: outside.rename(inside),
        pull=lambda: inside.rename(outside),
    )


def stop(player):
    player.process.terminate()
    return player.finish()


def messages(events):
    return [event["message"] for event in of_kind(events, "notice")]


def written(home):
    return {path: path.stat().st_mtime_ns for path in home.path.rglob("*")}


def test_with_no_music_it_says_so_once_writes_nothing_and_starts_after_a_sync(
    home, scanned, service, tmp_path
):
    program("espeak-ng")
    home.music.mkdir(parents=True)
    with AlsaDevice(tmp_path, "default") as device:
        player = service(output="speaker", env=alsa(tmp_path))
        player.expect("notice", message="There is no music.")
        before = written(home)
        assert "no music" in run("control", "next", status=1).stderr
        eventually(lambda: len(np.trim_zeros(device.heard())) > 0.5 * device.rate)
        time.sleep(2 * LOOK_SECONDS)  # time to say it again, which it must not
        assert len(np.trim_zeros(device.heard())) < 2 * device.rate
        assert written(home) == before
        origin = shutil.copytree(scanned, tmp_path / "origin")
        run("--home", origin, "run", home.path, "--tracks", 5, program=TONEWHEEL_SYNC)
        player.expect("playing")
        eventually(lambda: "The sync has finished." in messages(player.events))
        events = stop(player)
    assert messages(events) == ["There is no music.", "The sync has finished."]
    assert [event["event"] for event in events].index("ended") == len(events) - 1


def test_a_stick_alone_is_enough_and_may_come_and_go(home, stick, service):
    stick.configure()
    player = service()
    for _ in range(2):
        player.expect("notice", message="There is no music.")
        stick.plug()
        assert player.expect("playing")["path"].startswith(str(stick.path))
        stick.pull()
        tell(home, "next")
    stop(player)


def test_a_stick_joins_and_leaves_the_wheel_while_play_goes_on(long_card, stick, service):
    stick.configure()
    stick.plug()
    player = service()
    player.expect("layout", tracks=TRACKS + 3)
    run("control", "goto", stick.path / "1.flac")
    run("control", "like")
    stop(player)
    player = service()
    track = player.expect("playing")
    assert track["path"] == str(stick.path / "1.flac")

    whole = (stick.path / "1.flac").read_bytes()
    pocket = stick.pull()
    os.truncate(pocket / "1.flac", 0)  # reads fail from now on, as on a pulled drive
    player.expect("layout", tracks=TRACKS)
    eventually(
        lambda: of_kind(player.events, "playing")[-1]["path"].startswith(str(long_card.music))
    )
    assert "1.flac: No such file" in " ".join(messages(player.events))
    (pocket / "1.flac").write_bytes(whole)
    stick.plug()
    player.expect("layout", tracks=TRACKS + 3)
    run("control", "goto", stick.path / "1.flac")
    player.expect("playing", track=track["track"], liked=True)
    stop(player)
    assert "finished" not in [kind for kind, seconds in log(long_card) if seconds and seconds < 15]


def test_it_waits_for_a_sound_device(card, service, tmp_path):
    device = AlsaDevice(tmp_path, "default")
    player = service(output="speaker", env=alsa(tmp_path))
    assert "No sound device" in player.expect("notice")["message"]
    with device:
        assert device.second().std() > 0.001
    assert "has gone" in player.expect("notice")["message"]
    run("control", "pause", "on")
    with device:
        time.sleep(1.5 * LOOK_SECONDS)  # time to find it and play, which it must not
        assert not len(device.heard())
    stop(player)


CRASHING = """
import os
from tonewheel.device.audio import decoders
opening = decoders.open_decoder
def open_decoder(container, **options):
    if str(container.path) == {path!r}:
        {crash}
    return opening(container, **options)
decoders.open_decoder = open_decoder
"""


@pytest.mark.parametrize("crash", ["os.kill(os.getpid(), 9)", "raise RuntimeError"])
def test_a_track_that_crashed_the_decoder_is_passed_over(long_card, start, tmp_path, crash):
    player = start(input="encoder")
    first = player.expect("playing")
    stop(player)
    crashing = starting_with(CRASHING.format(path=first["path"], crash=crash), tmp_path)
    assert start(input="encoder", env=crashing).process.wait(PATIENCE)
    player = start(input="encoder", env=crashing)
    assert f"{first['path']}: it crashed" in player.expect("notice")["message"]
    assert player.expect("playing")["track"] != first["track"]
    stop(player)
    unattended.CrashGuard(long_card)._path.unlink()  # as a pulled plug does
    player = start(input="encoder")
    player.expect("playing")
    run("control", "goto", first["path"])
    stop(player)


def test_a_kill_between_decoding_blames_no_track(long_card, start):
    player = start(input="encoder")
    track = player.expect("playing")["track"]
    run("control", "pause")
    player.process.send_signal(signal.SIGKILL)
    player.process.wait()
    player = start(input="encoder")
    assert player.expect("playing")["track"] == track
    assert not messages(stop(player))


def test_a_restored_history_is_told_in_that_run_only(card, start):
    with History(card, write=True) as history:
        history.record(1, "like", None)
    (card.kept / "history.db").write_bytes(b"")
    for expected in (["The history was restored."], []):
        player = start(input="encoder")
        player.expect("playing")
        run("control", "status")
        assert messages(stop(player)) == expected


def test_a_full_card_is_told_once_and_an_empty_sync_never(card, monkeypatch):
    told, spoken, counts = [], [], []
    troubles = unattended.Troubles(card, Announcer(PlaySettings(announce="tick"), print))
    for free in (10**9, 60_000_000, 10**6, 10**9, 10**6):
        usage = SimpleNamespace(total=32 * 10**9, free=free)
        monkeypatch.setattr(shutil, "disk_usage", lambda path, usage=usage: usage)
        stamp_sync(card, time.time())
        troubles.look(told.append)
        troubles.speak(spoken.append)
        counts.append(len(told))
    assert counts == [0, 0, 1, 1, 1]
    assert [notice.message for notice in told] == ["The card is nearly full."]
    assert len(spoken) == 1


def test_a_folder_that_is_mounted_late_is_named_and_then_played(home, stick, start):
    player = start(stick.path, input="encoder")
    assert f"{stick.path} is not there" in player.expect("notice")["message"]
    stick.plug()
    assert player.expect("playing")["path"].startswith(str(stick.path))
    stop(player)


def test_a_sync_that_was_cut_short_is_not_called_finished(card):
    troubles, told = Troubles(card, Announcer(PlaySettings(announce="off"), print)), []
    with card.lock("sync"):
        stamp_sync(card, None, 1)
        troubles.look(told.append)
        next(card.music.rglob("*.flac")).unlink()
        run("scan")
        (card.music / STAGING).mkdir()
    troubles.look(told.append)
    assert [notice.message for notice in told] == ["The sync was interrupted."]


@pytest.mark.parametrize(
    ("text", "volume"),
    [
        ('[play]\nannounce = "loud"\nstart_volume = 30', 30),
        ("[play]\nstart_volume = 30\n[wheel]\nlongest_minute = 5\n[nob]", 30),
        ("[play\nstart_volume = 30", 70),
    ],
)
def test_a_mistake_in_the_settings_is_told_and_the_others_hold(card, start, text, volume):
    card.settings_file.write_text(text)
    player = start(input="encoder")
    assert player.expect("controls", paused=False)["volume"] == volume
    player.expect("notice", message="The settings have a mistake.")
    stop(player)
