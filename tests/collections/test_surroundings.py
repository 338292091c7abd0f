"""Odd terminals, pipes, disks and homes."""

import os
import shutil

import pytest

from tests.collections.users import in_shell, scanned, unprivileged
from tests.scan.test_change import snapshot
from tests.support.commands import (
    SILENTLY,
    TONEWHEEL,
    TONEWHEEL_SYNC,
    records,
    run,
    starting_with,
    with_own_mounts,
)
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.files import PARTIAL_PREFIX

PLAY = ("play", *SILENTLY)


@pytest.fixture(scope="module")
def scanned_home(four_songs, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    scan(home, four_songs)
    return home


@pytest.fixture
def home(home, scanned_home):
    shutil.copytree(scanned_home.path, home.path)
    return home


def test_a_locale_that_knows_only_ascii(home):
    only_ascii = os.environ | {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run("regions", env=only_ascii).stdout.startswith("  0?")
    assert "Artist" in run(*PLAY, stdin="wait 1", env=only_ascii).stdout


def test_streams_that_are_closed_or_full(home, music):
    (music / "bad.mp3").touch()
    run("scan", music, program=in_shell('exec "$@" <&- >&- 2>&-'))
    assert records("status")[0]["failed"] == 1
    assert run("similar", "--all", program=in_shell('"$@" | true')).stderr == ""
    if os.path.exists("/dev/full"):
        full = run("status", program=in_shell('exec "$@" >/dev/full'), status=1)
        assert full.stderr == "Error: No space left on device\n"


def test_a_pipe_is_read_if_it_has_a_writer_and_never_waited_for(home, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "is a pipe" in run("evaluate", pipe, status=1).stderr
    assert "is a pipe" in run("history", "import", pipe, status=1).stderr
    assert "is a pipe" in run("artists", "import", pipe, program=TONEWHEEL_SYNC, status=1).stderr
    assert "limit of 100 MB" in run("evaluate", "/dev/zero", status=1).stderr
    row = '{"artist": "Artist 1", "title": "T1", "outcome": "finished", "time": 1750000000000}'
    assert records("history", "import", "/dev/stdin", stdin=row)[0]["added"] == 1
    assert records("history")[0]["time"] == 1_750_000_000
    os.mkfifo(home.settings_file)
    assert "settings.toml is a pipe" in run(*PLAY, status=1).stderr


def test_paths_that_lead_nowhere(home, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    for arguments in (["similar", loop], ["scan", loop], ["--home", loop, "scan"]):
        assert run(*arguments, status=1).stderr.startswith("Error: ")
    assert run("--home", "~no-such-user", "status", status=1).stderr.startswith("Error: ")


def test_a_read_only_home_answers_and_names_what_it_cannot_write(home):
    for path in [*home.path.rglob("*"), home.path]:
        path.chmod(0o555)
    user = {"program": unprivileged()}
    assert len(records("similar", "T1", **user)[0]["similar"]) == 3
    assert str(home.path) in run("scan", status=1, **user).stderr
    refused = run("wheel", "--m3u", home.path / "a.m3u", status=1, **user)
    assert refused.stderr == f"Error: {home.path}/a.m3u: Permission denied\n"


def test_a_measure_whose_extra_is_absent_is_refused_and_the_old_one_stays(home, tmp_path):
    base_install = starting_with("import sys; sys.modules['sklearn'] = None", tmp_path)
    assert "[home]" in run("scan", "--measure", "patches", env=base_install, status=1).stderr
    assert records("status")[0]["measure"] == "compact"


def test_damage_inside_array_files_is_named_and_mended(home):
    def damage():
        for path in home.derived.glob("*.arrays"):
            header, _, body = path.read_bytes().partition(b"\n")
            path.write_bytes(header + b"\n" + bytes(len(body)))

    before = records("similar", "--all")
    damage()
    assert scanned() == (4, 0, 0, 0)
    assert records("similar", "--all") == before
    damage()
    assert "damaged. Run 'tonewheel scan'" in run("wheel", status=1).stderr


def test_a_misspelt_setting_is_named_with_the_nearest(home):
    home.settings_file.write_text("[play]\r\nstart_volum = 20\r\n", encoding="utf-8-sig")
    assert "'start_volum'. Did you mean 'start_volume'?" in run(*PLAY, status=1).stderr


def test_a_home_on_a_full_disk_still_plays(home, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    fill = f"mount -t tmpfs -o size=1m x {disk}; cp -r {home.path}/* {disk}; cd {disk}"
    program = [*with_own_mounts(f"{fill}; ! cat /dev/zero >fill 2>&-"), *TONEWHEEL]
    done = run("--home", disk, *PLAY, stdin="like\nwait 5", program=program)
    assert "Artist" in done.stdout
    assert "Playing on without saving" in done.stderr
    assert "disk is full" in run("--home", disk, "scan", program=program, status=1).stderr
    assert "No space" in run("--home", disk, "demo", *PLAY[1:], program=program, status=1).stderr


def test_a_scan_clears_away_what_killed_writers_left(home):
    old, fresh = (home.derived / f"{PARTIAL_PREFIX}{name}" for name in "ab")
    for path in (old, fresh):
        path.touch()
    os.utime(old, (0, 0))
    scan(home)
    assert (old.exists(), fresh.exists()) == (False, True)


@pytest.mark.parametrize("database", [History, Analyses])
def test_a_scan_changes_nothing_if_any_database_is_newer(home, music, database):
    with database(home, write=True) as newer:
        newer.execute("PRAGMA user_version = 99")
    before = snapshot(home.path)
    assert "newer Tonewheel" in run("scan", music, status=1).stderr
    assert snapshot(home.path) == before
