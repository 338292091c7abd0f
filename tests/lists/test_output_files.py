"""Recordings, playlists and pictures appear on success only, and never over what matters."""

import os
import resource
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
import soundfile

from tests.support.audio import write_song
from tests.support.commands import TONEWHEEL_SYNC, run
from tests.support.playlists import read_m3u
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.output_file import output_file
from tonewheel.device.library.playlist import write_m3u
from tonewheel.device.playback import session
from tonewheel.device.playback.commands import Quit, Wait
from tonewheel.device.playback.outputs import mixer
from tonewheel.device.scan.run import scan
from tonewheel.sync.refresh.players import EVERY_PLAYER, Pin, PlayerStore

LISTS = [("wheel",), ("shuffle",), ("similar", "song0")]


@pytest.fixture
def music(home, tmp_path):
    for number in range(3):
        write_song(tmp_path / "music" / f"song{number}.wav", number, seconds=3)
    scan(home, tmp_path / "music", jobs=1)
    return tmp_path / "music"


@pytest.fixture
def pinned(home, tmp_path):
    (path := tmp_path / "mine.m3u").write_text("mine")
    with PlayerStore(home, write=True) as players:
        players.pin(Pin("playlist", str(path)), EVERY_PLAYER)
    return path


def record(path, command="play", **options):
    return run(command, "--input", "stdin", "--output", path, stdin="wait 1", **options)


def refusal(path, home, new_music=None):
    before = path.read_bytes()
    with pytest.raises(TonewheelError) as raised, output_file(path, home, new_music):
        pass
    assert path.read_bytes() == before
    return str(raised.value)


def test_a_recording_replaces_the_last_one_only_on_success(music, tmp_path):
    (take := tmp_path / "take.wav").touch(0o600)
    record(take)
    record(take, "shuffle")
    assert (soundfile.info(take).duration, take.stat().st_mode & 0o777) == (1, 0o600)
    before, room = take.read_bytes(), (100_000, 100_000)
    record(take, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room))
    shutil.rmtree(music)
    record(take, status=1)
    record(tmp_path / "new.wav", status=1)
    assert take.read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == ["home", "take.wav"]


def test_quitting_during_the_first_scan_keeps_the_last_recording(home, music, monkeypatch):
    (take := music.parent / "take.wav").write_text("earlier")
    monkeypatch.setattr(session.Inbox, "closing", property(lambda _: True, lambda *_: None), False)
    session.play(home, music, str(take), "none")
    assert take.read_text() == "earlier"


def test_a_recording_that_reaches_the_size_limit_is_kept(home, music, monkeypatch):
    monkeypatch.setattr(mixer, "_LARGEST_WAV_FRAMES", 200_000)
    take = music.parent / "take.wav"
    with pytest.raises(TonewheelError, match="4 GB"):
        session.play(home, None, str(take), "stdin", [Wait(1), Wait(8), Quit()])
    assert 44_100 <= soundfile.info(take).frames <= 200_000


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_no_command_writes_over_a_link_to_music(music, tmp_path, link):
    song = music / "song0.wav"
    before = song.read_bytes()
    for *command, name in [
        ("play", "--input", "stdin", "--output", "a.wav"),
        ("wheel", "--m3u", "a.m3u"),
        ("wheel", "--svg", "a.svg"),
    ]:
        link(song, tmp_path / name)
        assert "among your music" in run(*command, tmp_path / name, status=1).stderr
        assert (tmp_path / name).read_bytes() == before


def test_music_is_known_unscanned_and_behind_links(home, music, tmp_path):
    files = [
        music / "new.wav",
        tmp_path / "far" / "a.wav",
        tmp_path / "b.wav",
        home.music / "c.wav",
    ]
    for path in files:
        write_song(path, seconds=1)
    (music / "album").symlink_to(tmp_path / "far")
    (music / "b.wav").symlink_to(tmp_path / "b.wav")
    (music / "up").symlink_to(tmp_path)
    for path in files:
        assert "among your music" in refusal(path, home)
        assert "among your music" in refusal(path, Home(home.demo / "apart"))
    take = write_song(tmp_path / "takes" / "take.wav", seconds=1)
    assert "among your music" in refusal(take, home, take.parent)
    with output_file(take, home) as file:
        file.write(b"again")
    assert take.read_bytes() == b"again"


def test_music_that_arrives_during_a_recording_stays(home, music):
    with pytest.raises(TonewheelError, match="your music"), output_file(music / "a.wav", home):
        (music / "a.wav").write_text("ripped")
    assert (music / "a.wav").read_text() == "ripped"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_stores_and_read_only_files_stay(home, music, tmp_path, link):
    home.settings_file.write_text("[play]")
    for number, store in enumerate([home.kept / "library.db", home.settings_file]):
        link(store, path := tmp_path / f"{number}.m3u")
        assert "own files" in refusal(path, home)
    (tmp_path / "locked.svg").touch(0o444)
    assert "read-only" in refusal(tmp_path / "locked.svg", home)


@pytest.mark.parametrize("command", LISTS)
def test_a_playlist_is_written_again_until_it_is_pinned(music, command):
    path = music / "mix.m3u"
    for _ in range(2):
        run(*command, "--m3u", path)
    assert len(read_m3u(path)) == 3
    run("pin", path, program=TONEWHEEL_SYNC)
    path.write_text("edited")
    assert "pinned" in run(*command, "--m3u", "../music/mix.m3u", cwd=music, status=1).stderr
    assert path.read_text() == "edited"


def test_a_refused_playlist_brings_no_picture(music, pinned, tmp_path):
    run("wheel", "--svg", tmp_path / "a.svg", "--m3u", pinned, status=1)
    assert not (tmp_path / "a.svg").exists()


@pytest.mark.parametrize("state", ["newer", "emptied", "damaged", "missing"])
def test_pins_hold_in_any_state_of_their_store_which_stays_as_it_is(home, pinned, state):
    store = home.kept / "players.db"
    if state == "newer":
        (home.backups / store.name).unlink()
        with closing(sqlite3.connect(store)) as connection:
            connection.execute("PRAGMA user_version = 99")
    elif state == "missing":
        store.unlink()
    else:
        store.write_bytes(b"" if state == "emptied" else b"?" * 5000)
    before = {path: path.read_bytes() for path in home.kept.iterdir()}
    with pytest.raises(TonewheelError, match="pinned"):
        write_m3u(pinned, [])
    assert pinned.read_text() == "mine"
    assert {path: path.read_bytes() for path in home.kept.iterdir()} == before


def test_a_pin_counts_while_its_store_is_open(home, tmp_path):
    (path := tmp_path / "mine.m3u").write_text("mine")
    with PlayerStore(home, write=True) as players:
        players.pin(Pin("playlist", str(path)), "one player")
        assert "pinned" in refusal(path, home)


def test_pipes_and_devices_are_written_directly(music, tmp_path):
    (tmp_path / "null.wav").symlink_to(os.devnull)
    record(tmp_path / "null.wav")
    assert (tmp_path / "null.wav").is_char_device()
    assert "#EXTM3U" in run("similar", "song0", "--m3u", "/dev/stdout").stdout
    os.mkfifo(pipe := tmp_path / "pipe.wav")
    heard = []
    reader = threading.Thread(target=lambda: heard.append(pipe.read_bytes()), daemon=True)
    reader.start()
    record(pipe)
    reader.join()
    record(tmp_path / "take.wav")
    assert len(heard[0]) == (tmp_path / "take.wav").stat().st_size
    assert pipe.is_fifo()
