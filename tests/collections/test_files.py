"""Files that are damaged, forbidden, mislabelled or huge."""

import os
import struct
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile

from tests.collections.users import scanned, unprivileged
from tests.playback.players import Running, of_kind, played, script
from tests.scan import hanging
from tests.support import needs
from tests.support.audio import song, write_audio, write_song
from tests.support.commands import SILENTLY, TONEWHEEL, records, run, starting_with
from tonewheel.device.audio.container import inspect
from tonewheel.device.library.catalogue import Library

HOURS = 3 * 3600
FAULTY_DECODER = f"""
import ctypes, os, pathlib, psutil, runpy, signal, sys
folder = pathlib.Path(__file__).parent

def hang():
    (folder / (str(os.getpid()) + ".pid")).touch()
    signal.pause()

def is_hanging():
    return any(psutil.pid_exists(int(file.stem)) for file in folder.glob("*.pid"))

def on(event, arguments):
    if event == "open" and "crash." in str(arguments[0]):
        os.write(2, b"decoder noise")
        ctypes.string_at(0)
    if event == "open" and "hang." in str(arguments[0]):
        hang()
    if event == "open" and "stall." in str(arguments[0]) and not os.path.exists(__file__ + "x"):
        os.mkdir(__file__ + "x")
        hang()

sys.addaudithook(on)
runpy.run_path({hanging.__file__!r})["hurry"](setattr, is_hanging)
"""


def problems():
    (status,) = records("status")
    return {Path(each["path"]).name: each["reason"] for each in status["problems"]}


def test_what_cannot_be_read_is_named_and_taken_once_it_can(home, music):
    write_song(music / "shut/a.flac", seconds=2)
    (music / "cue").mkdir()
    (music / "album/3.wav").rename(music / "cue/3.wav")
    (music / "cue/3.cue").write_text('FILE "3.wav" WAVE\nTRACK 01 AUDIO\nINDEX 01 00:00:00\n')
    forbidden = [music / "shut", music / "album/0.mp3", music / "cue/3.cue"]
    for path in forbidden:
        path.chmod(0)
    assert scanned(music, program=unprivileged()) == (3, 3, 0, 3)
    assert problems() == {
        "0.mp3": "Permission denied",
        "3.cue": "this CUE sheet can't be read, so its album stays as it was: Permission denied",
        "shut": "Permission denied",
    }
    for path in forbidden:
        path.chmod(0o700)
    assert scanned(program=unprivileged()) == (5, 2, 0, 0)


def test_cut_off_and_wrongly_named_files_play_without_decoder_noise(home, music):
    for path, suffix in zip(
        sorted(music.glob("*/*")), (".wav", ".mp3", ".m4a", ".ogg"), strict=True
    ):
        data = path.read_bytes()
        path.with_suffix(suffix).write_bytes(data)
        path.write_bytes(data[: len(data) * 2 // 3])
    assert run("scan", music).stderr == ""
    lines = "".join(f"goto #{line['id']}\nwait 5\n" for line in records("wheel"))
    assert run("play", *SILENTLY, stdin=lines).stderr == ""
    finished = {line["path"] for line in records("history") if line["outcome"] == "finished"}
    assert finished == set(map(str, music.glob("*/*")))


def test_a_decoder_that_crashes_or_hangs_costs_only_its_file(home, music, tmp_path):
    for name in ("crash.mp3", "hang.mp3", "one stall.mp3"):
        write_song(music / name, seconds=1)
    done = run("scan", music, "--jobs", 1, env=starting_with(FAULTY_DECODER, tmp_path))
    assert done.stderr.splitlines() == [
        f"{music}/crash.mp3: the decoder died: Segmentation fault",
        f"{music}/hang.mp3: the decoder gave no answer in 60 seconds",
    ]
    assert scanned() == (5, 0, 0, 2)


def test_a_track_that_became_a_pipe_is_passed_over(home, music):
    scanned(music)
    (music / "album/1.flac").unlink()
    os.mkfifo(music / "album/1.flac")
    assert len(set(played(script("wait 20"), "path")) - {str(music / "album/1.flac")}) == 3
    assert scanned() == (3, 0, 1, 1)


def test_play_tells_of_the_files_that_its_scan_passed_over(home, music):
    (music / "bad.mp3").touch()
    (notice,) = of_kind(script("quit", music), "notice")
    assert notice["message"] == f"{music}/bad.mp3: the file is empty"
    with closing(Running(music, input="keys")) as player:
        notices = iter(lambda: player.expect("notice")["message"], None)
        assert any("Files with problems: 1." in notice for notice in notices)


def test_silence_and_odd_rates_do_not_hide_what_a_track_sounds_like(home, tmp_path):
    music = tmp_path / "music"
    for style in range(6):
        write_song(music / f"{style}.wav", style, seconds=8)
    write_song(music / "3 at 192 kHz.wav", 3, seconds=8, rate=192_000)
    low = write_song(music / "5 at 8 kHz.wav", 5, seconds=8, rate=8000)
    sound = soundfile.read(low, dtype="float32")[0]
    hidden = np.vstack([sound, np.zeros((600 * 8000, 2), np.float32), sound])
    write_audio(music / "5 and a hidden track.flac", hidden, 8000)
    assert scanned(music) == (9, 9, 0, 0)
    lines = records("similar", "--all", "--raw", "-n", 1)
    nearest = {Path(line["path"]).stem: Path(line["similar"][0]["path"]).stem for line in lines}
    assert (nearest["3 at 192 kHz"], nearest["5 and a hidden track"]) == ("3", "5 at 8 kHz")


@pytest.mark.parametrize("order", [1, -1], ids=["claims too long", "claims too short"])
def test_a_vbr_mp3_without_a_header_plays_to_its_real_end(home, tmp_path, order):
    (tmp_path / "music").mkdir()
    rate = 44_100
    noise = np.random.default_rng(0).uniform(-0.2, 0.2, (6 * rate, 2))
    tone = 0.2 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate).repeat(2).reshape(-1, 2)
    source = write_audio(tmp_path / "a.wav", np.vstack([*[0 * noise, noise][::order], tone]), rate)
    options = ["-v", "error", "-i", source, "-q:a", "2", "-write_xing", "0", "music/a.mp3"]
    subprocess.run([needs.program("ffmpeg"), *options], check=True, cwd=tmp_path)
    script("wait 14", tmp_path / "music", output=tmp_path / "out.wav")
    first = records("history")[0]
    assert (first["outcome"], first["seconds"]) == ("finished", pytest.approx(13, abs=0.1))
    last_second = soundfile.read(tmp_path / "out.wav")[0][12 * rate : 13 * rate, 0]
    assert np.abs(np.fft.rfft(last_second)).argmax() == 1000


def write_long_wav(path, seed):
    """Eight seconds of music a quarter of an hour, and holes that take no room between them."""
    size = HOURS * 44_100 * 4
    data = (song(seed, seed, 8, 44_100) * 32_767).astype("<i2").tobytes()
    fields = (b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 2, 44_100, 176_400, 4, 16, b"data", size)
    with open(path, "wb") as file:
        file.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))
        for offset in range(0, size, size // 12):
            file.seek(44 + offset)
            file.write(data)
        file.truncate(44 + size)


def memory_of(process):
    with suppress(psutil.Error):
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    return 0


def test_ten_files_of_three_hours_are_scanned_within_400_mb(home, tmp_path):
    music = tmp_path / "music"
    music.mkdir()
    packets = inspect(write_song(tmp_path / "a.mp3", seconds=10, rate=8000)).read(0, 10**6)
    (music / "a.mp3").write_bytes(packets * (HOURS // 10))
    with soundfile.SoundFile(music / "a.flac", "w", 8000, 1, compression_level=0) as file:
        minute = np.r_[song(seconds=10, rate=8000)[:, 0], np.zeros(50 * 8000)] * 32_767
        for _ in range(HOURS // 60):
            file.write(minute.astype(np.int16))
    for seed in range(8):
        write_long_wav(music / f"{seed}.wav", seed)
    peak = 0
    with psutil.Popen([*TONEWHEEL, "scan", music, "--jobs", "4"]) as scan:
        while scan.poll() is None:
            peak = max(peak, memory_of(scan))
            time.sleep(0.05)
    assert 0 < peak < 400e6
    with Library(home) as library:
        lengths = [track.seconds for track in library.present()]
    assert lengths == pytest.approx([HOURS] * 10, rel=0.1)
