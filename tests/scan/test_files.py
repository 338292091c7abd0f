"""What lies in real music folders."""

import os
import shutil
import unicodedata
from pathlib import Path

import mutagen.flac
import numpy as np
import pytest
import soundfile

from tests.support.audio import SUFFIXES, song, write_audio, write_song
from tests.support.commands import SILENTLY, records, run
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan


def test_every_format_is_scanned_with_its_tags(home, tmp_path):
    tags = {"title": "Été", "album": "Live", "tracknumber": "3/9", "date": "1999-05-01"}
    for style, suffix in enumerate(SUFFIXES):
        write_song(tmp_path / f"m/a{suffix.upper()}", style, seconds=2, artist=["A", "B"], **tags)
    assert scan(home, tmp_path / "m").tracks == len(SUFFIXES)
    with Library(home) as library:
        for track in library.present():
            read = track.tags
            assert (read.title, read.artist, read.main_artist) == ("Été", "A; B", "A"), track.path
            assert (read.album, read.number, read.year) == ("Live", 3, 1999)
            assert track.seconds == pytest.approx(2, abs=0.1)


def test_each_bad_file_costs_one_line_with_its_cause(home, music):
    noise = np.random.default_rng(0).bytes(100_000)
    protected = write_song(music / "drm.m4a", seconds=1)
    protected.write_bytes(protected.read_bytes().replace(b"mp4a", b"drms"))
    (music / "empty.mp3").touch()
    (music / "noise.mp3").write_bytes(noise)
    (music / "noise.flac").write_bytes(b"fLaC" + noise)
    (music / "header.ogg").write_bytes((music / "album/2.ogg").read_bytes()[:100])
    (music / "playlist.mp3").write_text("#EXTM3U\n#EXTINF:1,\nalbum/0.mp3\n")
    (music / "nowhere.mp3").symlink_to("gone")
    (music / "loop.mp3").symlink_to("loop.mp3")
    os.mkfifo(music / "pipe.mp3")
    soundfile.write(music / "no samples.wav", np.zeros(0), 44_100)
    causes = {
        "drm.m4a": "DRM",
        "empty.mp3": "empty",
        "header.ogg": "ends before",
        "loop.mp3": "symbolic links",
        "no samples.wav": "no audio",
        "noise.flac": "ends before",
        "noise.mp3": "not MP3",
        "nowhere.mp3": "No such file",
        "pipe.mp3": "not a regular file",
        "playlist.mp3": "not MP3",
    }
    for _ in range(2):
        lines = run("scan", music).stderr.splitlines()
        assert [line.split(": ")[0] for line in lines] == [str(music / name) for name in causes]
        assert all(cause in line for cause, line in zip(causes.values(), lines, strict=True))
    (status,) = records("status")
    assert (status["tracks"], status["failed"]) == (4, len(causes))


def test_a_bad_file_is_tried_again_only_when_it_changes(home, music):
    (music / "bad.mp3").write_bytes(b"not yet")
    scan(home, music)
    stages = []
    assert len(scan(home, progress=lambda stage, *_: stages.append(stage)).failures) == 1
    assert "Analysing" not in stages
    write_song(music / "bad.mp3", seconds=2)
    report = scan(home)
    assert (report.tracks, report.failures) == (5, [])


def test_clutter_is_ignored_but_an_album_may_begin_with_a_dot(home, music):
    for name in ("._0.mp3", ".Trash-1000/a.mp3", "$RECYCLE.BIN/a.mp3", "...And More.mp3/a.mp3"):
        (music / name).parent.mkdir(exist_ok=True)
        shutil.copy(music / "album/0.mp3", music / name)
    report = scan(home, music)
    assert (report.tracks, report.failures) == (5, [])


def test_links_lead_to_each_file_once(home, music, tmp_path):
    outside = write_song(tmp_path / "outside/a.flac", seconds=2)
    write_song(tmp_path / "not ours.flac", style=3, seconds=2)
    (music / "album/cycle").symlink_to(music)
    (music / "album/up").symlink_to(tmp_path)
    (music / "a link.mp3").symlink_to("album/0.mp3")
    (music / "album/hard.flac").hardlink_to(music / "album/1.flac")
    (music / "again").symlink_to("album")
    (music / "file.flac").symlink_to(outside)
    (music / "folder").symlink_to(outside.parent)
    scan(home, music)
    paths = sorted(str(Path(line["path"]).relative_to(music)) for line in records("wheel"))
    assert paths == ["album/0.mp3", "album/1.flac", "album/2.ogg", "album/3.wav", "folder/a.flac"]


def test_odd_names_are_scanned_listed_and_played(home, music):
    composed, decomposed = (unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))
    stems = [os.fsdecode(b"caf\xe9"), "two\nlines", "-rf", "x" * 249, composed, decomposed, "a:b?"]
    odd = music.with_name(os.fsdecode(b"m\xfcsic"))
    odd.mkdir()
    sources = sorted((music / "album").iterdir())
    files = [shutil.copy(s, odd / f"{stem}{s.suffix}") for stem in stems for s in sources]
    assert run("scan", odd).stderr == ""
    assert sorted(line["path"] for line in records("wheel")) == sorted(map(str, files))
    assert len(run("wheel").stdout.splitlines()) >= len(files)
    for file in files[:5]:
        assert records("similar", file, "--raw")[0]["path"] == str(file)
    played = run("play", *SILENTLY, stdin="turn 1\nwait 1\n" * 28)
    assert str(odd.parent) not in played.stderr


def test_escape_codes_in_tags_and_names_never_reach_the_terminal(home, music):
    write_song(music / "\x1b[2J.flac", seconds=2, title="\x1b]0;x\x07\x9b2J", artist="\x1b[31m")
    (music / "\x1b[2Jbad.mp3").touch()
    for command in (["scan", music], ["wheel"], ["status"], ["regions"], ["similar", "--all"]):
        done = run(*command)
        assert not {"\x1b", "\x07", "\x9b"} & set(done.stdout + done.stderr)


def test_odd_sounds_get_finite_distances_and_are_no_hubs(home, tmp_path):
    music, rate = tmp_path / "music", 22_050
    for index in range(36):
        write_song(music / f"{index}.wav", style=index, seed=index, seconds=6)
    sound = song(style=5, seed=99, seconds=6)
    odd = {
        "silence": 0 * sound,
        "blip": sound[: rate // 5],
        "sample": sound[500:501],
        "offset": 0 * sound + 0.5,
        "lead-in": np.vstack([np.zeros((120 * rate, 2)), sound]),
        "opposed": sound[:, :1] * [1, -1],
        "surround": np.tile(sound, 3),
        "nan": np.full_like(sound, np.nan),
    }
    for name, samples in odd.items():
        soundfile.write(music / f"{name}.wav", samples, rate, "FLOAT")
    art = mutagen.flac.FLAC(write_audio(music / "art.flac", sound, rate))
    for _ in range(2):
        picture = mutagen.flac.Picture()
        picture.data = bytes(10_000_000)
        art.add_picture(picture)
    art.save()
    assert scan(home, music).failures == []
    lines = records("similar", "--all", "--raw", "-n", "5")
    neighbours = [neighbour for line in lines for neighbour in line["similar"]]
    assert np.isfinite([neighbour["distance"] for neighbour in neighbours]).all()
    names = [Path(neighbour["path"]).stem for neighbour in neighbours]
    assert max(map(names.count, odd)) <= 12  # an ordinary track is in about five lists


def test_a_folder_that_is_not_there_is_named_and_makes_no_home(home, tmp_path):
    assert "typo is not a folder" in run("scan", tmp_path / "typo", status=1).stderr
    assert not home.path.exists()


def test_an_empty_home_has_a_status(home):
    (status,) = records("status")
    assert [status[key] for key in ("tracks", "missing", "failed", "path")] == [0, 0, 0, None]
