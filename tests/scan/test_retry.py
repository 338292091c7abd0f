"""Only a file's own fault is held against it, and only until an upgrade."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.scan.test_cue import SHEET, TRACKS, album, listed, reads_files  # noqa: F401
from tests.support.audio import write_song
from tests.support.commands import records, starting_with
from tonewheel.device import errors
from tonewheel.device.library import walk
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan

SABOTAGE = """
import os, sys
if "serve()" in sys.orig_argv[-1]:
    import {module} as module
    from tonewheel.device.errors import *
    sound = module.{function}
    def broken(*arguments):
        if {when}:
            {statement}
        return sound(*arguments)
    module.{function} = broken
"""


@pytest.fixture
def broken(tmp_path):
    @contextmanager
    def in_workers(name, statement, when="True"):
        module, _, function = f"tonewheel.device.{name}".rpartition(".")
        code = SABOTAGE.format(module=module, function=function, statement=statement, when=when)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", starting_with(code, tmp_path)["PYTHONPATH"])
            yield

    return in_workers


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("None + 1", "a bug in Tonewheel stopped this (TypeError"),
        ("{}['x']", "a bug in Tonewheel stopped this (KeyError"),
        ("raise MemoryError", "out of memory"),
        ("raise OSError(5, 'Input/output error')", "Input/output error"),
        ("os.kill(os.getpid(), 9)", "no fault of the file"),
    ],
)
def test_a_fault_that_is_not_the_file_s_is_not_held_against_it(
    home, music, broken, statement, reason
):
    with broken("scan.intake.make_tags", statement, when="arguments[1].suffix == '.ogg'"):
        (failure,) = scan(home, music).failures
    assert reason in failure.reason
    assert "damaged" not in failure.reason
    report = scan(home)
    assert (report.tracks, report.failures) == (4, [])


def test_one_track_of_an_album_is_tried_again(home, album, broken):  # noqa: F811
    album.with_suffix(".cue").write_text(SHEET)
    with broken("similarity.space.analyse", "raise MemoryError", when="arguments[1] == 6"):
        assert scan(home, album.parent).tracks == 2
    assert scan(home).failures == []
    assert listed(home, album) == TRACKS


def test_a_sheet_on_a_failing_drive_is_tried_again(home, album, broken):  # noqa: F811
    album.with_suffix(".cue").write_text(SHEET)
    with broken("library.cue.read_cue", "raise OSError(5, 'Input/output error')"):
        assert scan(home, album.parent).tracks == 1
    for _ in range(2):
        assert scan(home).tracks == 3
        assert listed(home, album) == TRACKS


@pytest.fixture
def misjudged(home, music, broken):
    with broken("scan.intake.inspect", "raise UnreadableAudio('it is noise')"):
        assert len(scan(home, music).failures) == 4
    assert not reads_files(home)


def test_retry_reads_problem_files_again(misjudged):
    (result,) = records("scan", "--retry")
    assert (result["tracks"], result["failed"]) == (4, 0)


def test_an_upgrade_reads_problem_files_again(home, misjudged, monkeypatch):
    monkeypatch.setattr(walk, "code_checksum", lambda *folders: 7)
    assert scan(home).tracks == 4


def test_retry_and_upgrades_leave_sound_files_alone(home, music, monkeypatch):
    scan(home, music)
    monkeypatch.setattr(walk, "code_checksum", lambda *folders: 7)
    stages = []
    scan(home, retry=True, progress=lambda stage, *_: stages.append(stage))
    assert "Analysing" not in stages


def test_a_failure_as_the_first_release_stored_it_is_tried_again(home, music):
    stamp = walk.stamp_of((music / "album/0.mp3").stat())
    with Library(home, write=True) as library:
        library.folders.add(music)
        library.files.put_failures(
            {(1, b"album/0.mp3", stamp): "the file is damaged (TypeError: x)"}
        )
    report = scan(home)
    assert (report.tracks, report.failures) == (4, [])


def test_the_code_checksum_follows_the_content_and_not_the_location(tmp_path):
    copy = shutil.copytree(Path(errors.__file__).parent, tmp_path / "tonewheel/device")

    def stamp():
        code = "from tonewheel.device.errors import code_checksum; print(code_checksum('device'))"
        return int(subprocess.check_output([sys.executable, "-S", "-c", code], cwd=tmp_path))

    assert stamp() == errors.code_checksum("device")
    with (copy / "audio/container.py").open("a") as file:
        file.write("MENDED = True\n")
    assert stamp() != errors.code_checksum("device")


def test_each_sheet_in_a_folder_is_read_once(home, tmp_path, broken):
    music, log = tmp_path / "music", tmp_path / "read"
    for number in range(6):  # more than the first batch
        path = write_song(music / f"{number}.wav", seed=number, seconds=1, rate=8000)
        path.with_suffix(".cue").write_text("TRACK 1\nINDEX 01 0:0:0\nTRACK 2\nINDEX 01 0:0:30")
    with broken("library.cue.read_cue", f"print(arguments[0].name, file=open({str(log)!r}, 'a'))"):
        assert scan(home, music, jobs=1, derive=False).tracks == 12
    assert log.read_text().split() == [f"{number}.cue" for number in range(6)]
