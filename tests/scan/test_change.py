"""Files move, change and vanish, and tracks stay who they are."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest

from tests.support.audio import set_tags, write_song
from tests.support.commands import SILENTLY, TONEWHEEL, records, run
from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel


def ids_by_name(home):
    with Library(home) as library:
        return {track.path.name: track.id for track in library.present()}


def counts(report):
    return report.tracks, report.analysed, report.missing, len(report.failures)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_scan_analyses_only_what_is_new(home, music):
    assert counts(scan(home, music)) == (4, 4, 0, 0)
    assert counts(scan(home, music)) == (4, 0, 0, 0)
    before = (music / "album").stat()
    os.utime(write_song(music / "album/new.flac", seconds=2), (2**33, 2**33))
    os.utime(write_song(music / "album/old.flac", style=5, seconds=2), (0, 0))
    os.utime(music / "album", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(scan(home)) == (6, 2, 0, 0)
    assert counts(scan(home)) == (6, 0, 0, 0)


def test_moving_and_retagging_keeps_ids_analysis_and_wheel(home, music):
    scan(home, music)
    ids, order = ids_by_name(home), load_wheel(home).ids.tolist()
    (music / "album").rename(music / "renamed")
    for path in (music / "renamed").iterdir():
        set_tags(path, title="A new title")
    moved = music.rename(music.with_name("moved"))
    report = scan(home, moved)
    assert (counts(report), report.absent_folders) == ((4, 0, 0, 0), [])
    assert (ids_by_name(home), load_wheel(home).ids.tolist()) == (ids, order)
    with Library(home) as library:
        assert {track.tags.title for track in library.present()} == {"A new title"}


def test_a_retag_that_restores_size_and_time_is_seen(home, music):
    path = music / "album/1.flac"
    scan(home, music)
    before = path.stat()
    set_tags(path, title="T9")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    scan(home)
    with Library(home) as library:
        assert library.at(path)[0].tags.title == "T9"


def test_other_audio_under_an_old_name_is_another_track(home, music):
    scan(home, music)
    old = ids_by_name(home)["1.flac"]
    write_song(music / "album/1.flac", style=5, seconds=4)
    assert counts(scan(home)) == (4, 1, 1, 0)
    assert ids_by_name(home)["1.flac"] != old


def test_identical_files_stay_apart_through_a_move(home, music):
    for name in ("a.mp3", "b.mp3"):
        shutil.copy(music / "album/0.mp3", music / "album" / name)
    assert scan(home, music).tracks == 6
    ids = ids_by_name(home)
    (music / "album").rename(music / "renamed")
    shutil.copy(music / "renamed/0.mp3", music / "renamed/z.mp3")
    scan(home)
    assert ids.items() < ids_by_name(home).items()


@pytest.mark.parametrize("stage", ["Looking for music", "Analysing"])
def test_a_drive_that_goes_during_a_scan_comes_back_whole(home, music, stage):
    scan(home, music)
    order, away = load_wheel(home).ids.tolist(), music.with_name("away")
    set_tags(music / "album/0.mp3", title="Changed")

    def unmount(now, done, total):
        if now == stage and not away.exists():
            music.rename(away)
            music.mkdir()

    scan(home, progress=unmount)
    assert counts(scan(home)) == (0, 0, 4, 0)
    away.replace(music)
    assert counts(scan(home)) == (4, 0, 0, 0)
    assert load_wheel(home).ids.tolist() == order


@pytest.mark.parametrize("order", [1, -1])
def test_a_root_inside_another_counts_once(home, music, order):
    write_song(music / "single.flac", seconds=2)
    reports = [scan(home, folder) for folder in [music, music / "album"][::order]]
    assert (reports[1].tracks, sum(report.analysed for report in reports)) == (5, 5)


def test_a_forgotten_folder_leaves_the_wheel_and_can_return(home, music):
    scan(home, music)
    ids = ids_by_name(home)
    assert str(music) in run("scan", "--forget", music / "album", status=1).stderr
    run("scan", "--forget", music)
    assert len(load_wheel(home)) == 0
    assert (counts(scan(home, music)), ids_by_name(home)) == ((4, 0, 0, 0), ids)


def test_a_home_that_holds_its_music_can_move(home, music, tmp_path):
    shutil.copytree(music, home.music)
    scan(home)
    card = home.path.rename(tmp_path / "card")
    paths = [line["path"] for line in records("--home", card, "wheel")]
    assert sorted(paths) == sorted(map(str, (card / "music/album").iterdir()))


def test_two_scans_at_once_both_finish(home, music):
    scans = [subprocess.Popen([*TONEWHEEL, "scan", music]) for _ in range(2)]
    assert [process.wait() for process in scans] == [0, 0]
    assert counts(scan(home)) == (4, 0, 0, 0)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_scan_goes_on_where_it_was(home, music, how):
    for copy in range(150):
        shutil.copy(music / "album/0.mp3", music / f"copy {copy}.mp3")
    command = [*TONEWHEEL, "scan", music, "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        while not ids_by_name(home) and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, how)
        assert b"Traceback" not in process.stderr.read()
    report = scan(home)
    assert (report.tracks, report.failures) == (154, [])
    assert report.analysed <= 150


@pytest.mark.parametrize("offset", [0, 4096])
def test_damaged_derived_files_are_rebuilt_with_the_history_untouched(home, music, offset):
    scan(home, music)
    ids = ids_by_name(home)
    run("play", *SILENTLY, stdin="like\nquit\n")
    for path in home.derived.iterdir():
        path.write_bytes(path.read_bytes()[:offset] + b"\xa5" * path.stat().st_size)
    assert counts(scan(home)) == (4, 4, 0, 0)
    assert (ids_by_name(home), len(load_wheel(home))) == (ids, 4)
    with History(home) as history:
        assert len(history.liked()) == 1


def test_a_damaged_library_comes_back_from_its_backup(home, music):
    scan(home, music)
    (home.kept / "library.db").write_bytes(b"\xa5" * 8192)
    assert "kept/library.db was damaged, and was restored" in run("status").stderr
    assert counts(scan(home)) == (4, 0, 0, 0)


def test_a_home_from_a_newer_version_is_refused_unchanged(home, music):
    scan(home, music)
    connection = sqlite3.connect(home.kept / "library.db")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = snapshot(home.path)
    for command in (["scan", music], ["status"], ["wheel"], ["play", "--output", "null"]):
        assert "newer Tonewheel" in run(*command, status=1).stderr
    assert snapshot(home.path) == before


def test_a_full_disk_is_named_and_loses_nothing(home, music):
    scan(home, music)
    write_song(music / "new.flac", seconds=2)
    limited = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", *TONEWHEEL]
    assert str(home.path) in run("scan", program=limited, status=1).stderr
    assert counts(scan(home))[::2] == (5, 0)
