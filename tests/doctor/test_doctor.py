import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.playback.servers import PulseAudio
from tests.support.commands import TONEWHEEL, run
from tonewheel.device import cli
from tonewheel.device.history.log import Event, History
from tonewheel.device.playback.inputs.bindings import GESTURES, KnobSettings
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.tools import doctor
from tonewheel.device.tools.doctor import CHECKS, examine
from tonewheel.sync import cli as sync_cli
from tonewheel.sync.refresh.players import PlayerStore

ROOT = Path(__file__).parents[2]


def troubles(home, subject):
    findings = (finding for _, finding in examine(home, [subject]))
    return [f"{f.state}: {f.detail} {f.cure}" for f in findings if f.state != "ok"]


def test_every_subject_is_reported_and_every_trouble_has_a_cure(home):
    home.path.mkdir()
    home.settings_file.write_text("[play]\ndevice = 'no such card'")
    findings = [json.loads(line) for line in run("doctor", "--json", status=1).stdout.splitlines()]
    assert {finding["check"] for finding in findings} == set(CHECKS)
    assert all(finding["cure"] for finding in findings if finding["state"] != "ok")
    assert ("sound", "problem") in {(finding["check"], finding["state"]) for finding in findings}
    assert list(home.path.iterdir()) == [home.settings_file]


def test_a_sound_device_and_pins_that_work_are_found(home):
    home.path.mkdir()
    home.settings_file.write_text("[knob]\ndriver = 'gpiozero'")
    with PulseAudio() as server:
        environment = server.environment | {"GPIOZERO_PIN_FACTORY": "mock"}
        done = subprocess.run(
            [*TONEWHEEL, "doctor"], env=environment, capture_output=True, check=False
        )
    assert re.search(rb"^ok +sound .*^ok +encoder ", done.stdout, re.M | re.S)


def test_wrong_settings_of_every_section_are_named(home):
    home.path.mkdir()
    home.settings_file.write_text("[play]\nstart_volum = 3\n[knob]\npin_a = 99")
    pin, volume = troubles(home, "settings")
    assert "'99' is no GPIO number" in pin
    assert "Did you mean 'start_volume'" in volume


def test_damage_deep_in_a_database_is_found_and_its_cure_works(home):
    with History(home, write=True) as history:
        history.merge(Event(1, n, n, n, "finished") for n in range(2000))
    assert troubles(home, "databases") == []
    with open(history.path, "r+b") as file:
        file.seek(10 * 4096)
        file.write(b"\xff" * 4096)
    (trouble,) = troubles(home, "databases")
    assert "Deleting it" in trouble
    history.path.unlink()
    assert History(home).count() == 2000
    (note,) = troubles(home, "databases")
    assert "was restored" in note


@pytest.mark.parametrize("fault", ["empty", "missing"])
def test_a_store_that_fsck_emptied_or_removed_is_a_problem_and_stays_as_it_is(home, fault):
    with PlayerStore(home, write=True) as players:
        pass
    players.path.unlink() if fault == "missing" else players.path.write_bytes(b"")
    for _ in range(2):
        (trouble,) = troubles(home, "databases")
        assert f"players.db is {fault}" in trouble


def test_damaged_analysis_is_left_in_place_and_a_newer_format_is_named(home):
    with History(home, write=True) as history:
        history.execute("PRAGMA user_version = 99")
    home.derived.mkdir()
    (analysis := home.path / Analyses.FILE).write_bytes(b"ruined" * 1000)
    damaged, newer = troubles(home, "databases")
    assert "'tonewheel scan'" in damaged
    assert "Upgrade Tonewheel" in newer
    assert analysis.exists()


@pytest.mark.parametrize(
    ("kind", "free", "expected"),
    [
        ("ext4", 10**9, "^$"),
        ("ext4", 10**6, "problem: Only 1 MB"),
        ("exfat", 10**9, "note: exfat has no journal"),
        ("overlay", 10**9, "problem: .* recurse=0"),
        ("cifs", 10**9, "problem: .* local disk"),
    ],
)
def test_the_disk_under_a_pis_home(home, monkeypatch, kind, free, expected):
    places = {"/": "tmpfs", str(home.path.parent): kind, f"{home.path}-else": "nfs"}
    mounts = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in places.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    monkeypatch.setattr(doctor, "is_board", lambda: True)
    assert re.search(expected, "".join(troubles(home, "disk")))


@pytest.mark.parametrize("unit", ["tonewheel", "tonewheel-pull", "tonewheel-remote"])
def test_the_units_command_is_one_that_tonewheel_takes(unit):
    text = (ROOT / "deploy" / f"{unit}@.service").read_text()
    program, name, *options = shlex.split(re.search(r"^ExecStart=(.*)", text, re.M)[1])
    main = {"tonewheel": cli.main, "tonewheel-sync": sync_cli.main}[Path(program).name]
    assert main.get_command(None, name).make_context(name, options).args == []


@pytest.mark.parametrize(
    ("is_board", "kind", "used", "expected"),
    [
        (False, "overlay", 10**9, "^$"),
        (True, "overlay", 10**6, "^$"),
        (True, "overlay", 2 * 10**8, "problem: .* 200 MB of memory.* swap file"),
        (True, "ext4", 10**9, "note: The system writes"),
    ],
)
def test_the_system_of_a_pi(home, monkeypatch, is_board, kind, used, expected):
    mounts = [SimpleNamespace(mountpoint="/", fstype=kind)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(used=used))
    monkeypatch.setattr(doctor, "is_board", lambda: is_board)
    assert re.search(expected, "".join(troubles(home, "system")))


def test_the_manual_gives_the_default_gestures_and_overlays():
    knob, pi = ((ROOT / "docs" / name).read_text() for name in ("knob.md", "pi.md"))
    assert dict(re.findall(r"\| `([\w-]+)` \| `([^`]+)` \|$", knob, re.M)) == GESTURES
    assert all(line in pi for line in KnobSettings().overlays())


def test_what_a_mac_leaves_on_a_card_is_no_damage(home):
    History(home, write=True).close()
    for folder in (home.kept, home.derived, home.backups):
        folder.mkdir(exist_ok=True)
        for name in ("._history.db", "._wheel.arrays"):
            (folder / name).write_bytes(b"\0\5\26\7" + bytes(4092))
    assert troubles(home, "databases") == []
