"""The installer under a scratch root. Its commands are only recorded: `emulation` runs them."""

import random
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from deploy import edits, installer
from deploy.edits import Refusal
from deploy.system import System
from tonewheel.device.home import Home
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.state import PlaySettings
from tonewheel.device.settings import read_settings

CONFIG, CMDLINE, FSTAB = "boot/firmware/config.txt", "boot/firmware/cmdline.txt", "etc/fstab"
SETTINGS, UNITS = "data/tonewheel/settings.toml", "etc/systemd/system"
FRESH = {
    CONFIG: "dtparam=audio=on\nauto_initramfs=1\n[cm4]\notg_mode=1\n",
    CMDLINE: "console=tty1 root=PARTUUID=1-02 rootfstype=ext4 fsck.repair=yes rootwait",
    "boot/firmware/overlays/hifiberry-dac.dtbo": "",
    FSTAB: "PARTUUID=1-01  /boot/firmware  vfat  defaults  0 2\nPARTUUID=1-02 / ext4 noatime 0 1\n",
    "etc/passwd": "root:x:0:0::/:\npi:x:1000:1000::/:\nada:x:1001:1001::/:\n",
    "var/tmp/other": "",
}


class Pi(System):
    def __init__(self, root):
        super().__init__(root, root)
        self.commands, self.packages, self.failing = [], set(), None
        self.answers = {"dpkg --print-architecture": "arm64"}
        for name, text in FRESH.items():
            self.put(name, text)

    def put(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def __getitem__(self, name):
        return (self.root / name).read_bytes().decode()

    def files(self):
        paths = (path for path in self.root.rglob("*") if not path.is_dir())
        return {
            str(path.relative_to(self.root)): self.read(f"/{path.relative_to(self.root)}")
            for path in paths
        }

    def ask(self, *command):
        if command[0] == "dpkg-query":
            return "\n".join(f"installed:{name}" for name in self.packages)
        return self.answers.get(" ".join(map(str, command)), "")

    def run_outside(self, *command, cure):
        self.commands.append(line := " ".join(map(str, command)))
        if self.failing and self.failing in line:
            raise Refusal(cure)
        if command[0] == "apt-get":
            self.packages.update(command)
        elif "wheel" in command:
            (self.path(str(command[-1])) / "tonewheel-1-any.whl").touch()

    def install(self, *arguments):
        self.commands.clear()
        installer.main(["--yes", *arguments], self)


@pytest.fixture
def pi(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "pi")
    # chown is among the commands that are not run.
    monkeypatch.setattr(installer, "_is_owned", lambda path, user: path.exists())
    return Pi(tmp_path / "pi")


def test_the_plan_shows_the_boot_lines_and_changes_nothing(pi, capsys, monkeypatch):
    before = pi.files()
    pi.install("--plan")
    assert f"+ {edits.OVERLAY} console=tty1" in capsys.readouterr().out
    monkeypatch.setattr("builtins.input", lambda question: "")
    with pytest.raises(Refusal, match="Nothing was changed"):
        installer.main([], pi)
    assert (pi.files(), pi.commands) == (before, [])


def test_one_run_makes_the_player_and_a_second_has_nothing_to_do(pi, capsys):
    pi.install("--dac", "hifiberry-dac", "--remote")
    assert pi.commands.count("systemctl reboot") == 1
    assert pi[CONFIG].splitlines()[-5:-1] == [
        "[all]",
        *KnobSettings().overlays(),
        "dtoverlay=hifiberry-dac",
    ]
    assert pi[CMDLINE] == f"overlayroot=tmpfs:recurse=0 {FRESH[CMDLINE]}"
    assert "vfat  defaults,ro  0 2" in pi[FSTAB]
    assert read_settings(Home(pi.root / "data/tonewheel"), "play", PlaySettings).shutdown_command
    files = pi.files()
    assert files[f"{UNITS}/dphys-swapfile.service"].target == "/dev/null"
    links = [files[name].target for name in files if re.search(r"\.(wants|requires)/", name)]
    assert len(links) == 6
    assert all(target[1:] in files for target in links)
    pi.install()
    assert capsys.readouterr().out.endswith("There is nothing to do.\n")


def test_any_series_of_choices_ends_as_a_first_run_would_and_is_undone(pi, tmp_path):
    choices = [
        ["--remote", "--no-remote"],
        ["--writable", "--no-writable"],
        ["--pins=none", "--pins=5,6,13"],
        ["--dac=none", "--dac=hifiberry-dac"],
        ["--steps-per-period=1", "--steps-per-period=2"],
        ["--user=pi", "--user=ada"],
    ]
    before, chance = pi.files(), random.Random(1)
    for turn in range(4):
        arguments = list(map(chance.choice, choices))
        pi.install(*arguments)
        (other := Pi(tmp_path / str(turn))).install(*arguments)
        assert pi.files() == other.files()
    pi.put("data/tonewheel/music/a.mp3", "music")
    data = {name: text for name, text in pi.files().items() if name.startswith("data/")}
    pi.install("--undo")
    assert pi.files() == before | data


@pytest.mark.parametrize("failing", ["update", "install --no", "venv /", "pip", "chown", "runuser"])
def test_a_failure_leaves_the_boot_alone_and_the_next_run_finishes(pi, tmp_path, failing):
    pi.failing = failing.replace("venv /", "-m venv")
    with pytest.raises(Refusal):
        pi.install()
    assert [pi[name] for name in (CONFIG, CMDLINE, FSTAB)] == [
        FRESH[name] for name in (CONFIG, CMDLINE, FSTAB)
    ]
    pi.failing = None
    pi.install()
    (other := Pi(tmp_path / "other")).install()
    assert pi.files() == other.files()


@pytest.mark.parametrize(
    ("arguments", "files", "cure"),
    [
        (["--user=root"], {}, "--user"),
        (["--user=pi ALL"], {}, "--user"),
        (["--dac=hifibery"], {}, "--dac hifiberry-dac"),
        (["--dac=hifiberry-dac,\nkernel=none"], {}, "--dac hifiberry-dac"),
        (["--pins=17,17,22"], {}, "three different"),
        (["--pins=1,2,3,3"], {}, "three different"),
        (["--pins=1,2,28"], {}, "three different"),
        (["--pins=18,27,22", "--dac=hifiberry-dac"], {}, "GPIO 18"),
        (["--pins=5,6,22"], {CONFIG: "dtoverlay=rotary-encoder,pin_a=17\n"}, "Remove that line"),
        (["--network=/absent"], {}, "Without --network"),
        (["--wheels=/absent"], {}, "pip wheel"),
        ([], {CMDLINE: "console=tty1\nroot=/dev/sda2"}, "on one line"),
        ([], {SETTINGS: "[play\n"}, "line 1.*Correct it"),
        ([], {SETTINGS: "play = {rate = 48000}"}, "as a section"),
        ([], {"etc/tonewheel.json": "{"}, "--undo"),
        ([], {FSTAB: "LABEL=GONE /data ext4 nofail 0 2\n"}, "mount /data"),
    ],
)
def test_bad_input_gives_the_cure_before_any_change(pi, arguments, files, cure):
    for name, text in files.items():
        pi.put(name, text)
    before = pi.files()
    with pytest.raises(Refusal, match=cure):
        pi.install(*arguments)
    assert (pi.files(), pi.commands) == (before, [])


def test_a_wrong_or_full_system_is_refused(pi, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5_000_000))
    with pytest.raises(Refusal, match="5 MB are free"):
        pi.install()
    pi.answers["dpkg --print-architecture"] = "armhf"
    with pytest.raises(Refusal, match="64-bit"):
        pi.install()
    (pi.root / CONFIG).unlink()
    with pytest.raises(Refusal, match="for Raspberry Pi OS"):
        pi.install()


@pytest.mark.parametrize("has_home", [False, True])
def test_a_partition_named_tonewheel_is_used_unless_it_would_hide_a_home(pi, has_home):
    pi.answers |= {"blkid --label TONEWHEEL": "/dev/p3", "blkid -o value -s TYPE /dev/p3": "exfat"}
    if has_home:
        pi.put(SETTINGS, "")
    pi.install()
    line = "LABEL=TONEWHEEL /data exfat noatime,nofail,uid=1000,gid=1000 0 2"
    assert (line in pi[FSTAB]) != has_home
    assert (
        pi.root / UNITS / "sysinit.target.wants/tonewheel-data.service"
    ).is_symlink() == has_home


def test_undoing_keeps_the_data_partition_mounted(pi):
    pi.answers |= {"blkid --label TONEWHEEL": "/dev/p3", "blkid -o value -s TYPE /dev/p3": "ext4"}
    pi.install()
    pi.install("--undo", "--no-reboot")
    assert edits.mounts_data(pi[FSTAB])


def test_a_pairing_is_saved_even_with_no_internet(pi, tmp_path):
    pi.running, pi.failing = Pi(tmp_path / "overlay").root, "apt-get"
    live, saved = (root / "var/lib/bluetooth" for root in (pi.running, pi.root))
    pi.answers[f"diff -rqN -x cache {live} {saved}"] = "They differ."
    with pytest.raises(Refusal, match="online"):
        pi.install()
    assert f"cp -aT {live} {saved}" in pi.commands


def test_only_lines_that_hold_for_every_model_count_as_present():
    encoder, button = KnobSettings().overlays()
    config = (
        f"{encoder},steps-per-period=2\r\ndtoverlay=gpio-key,gpio=5,keycode=28\n[pi5]\n{button}"
    )
    edited = edits.with_boot_lines(config, [encoder, button])
    assert edited.startswith(f"{config}\n")
    assert edited.splitlines()[-3:-1] == ["[all]", button]


@pytest.mark.parametrize("knob", ["", "[all]\ndtoverlay=rotary-encoder,pin_a=5,pin_b=6\n"])
def test_a_box_built_by_hand_keeps_its_user_pins_partition_and_settings(pi, monkeypatch, knob):
    pi.put(CONFIG, config := FRESH[CONFIG] + knob)
    pi.put(FSTAB, FRESH[FSTAB] + "LABEL=TONEWHEEL /data ext4 defaults,noatime,nofail 0 2\n")
    pi.put(CMDLINE, f"overlayroot=tmpfs {FRESH[CMDLINE]}\n")
    pi.put(SETTINGS, '[play]\ndevice = "hifiberry"\nshutdown_command = ["halt"]\n')
    (link := pi.root / UNITS / "multi-user.target.wants/tonewheel@ada.service").parent.mkdir(
        parents=True
    )
    link.symlink_to(f"/{UNITS}/tonewheel@.service")
    monkeypatch.setattr(Path, "is_mount", lambda path: path == pi.root / "data")
    (pi.root / SETTINGS).chmod(0o600)
    pi.install()
    assert (pi.root / SETTINGS).stat().st_mode & 0o777 == 0o600
    assert pi[CONFIG] == config
    assert pi[FSTAB].count("/data") == 1
    assert pi[CMDLINE] == f"{edits.OVERLAY} {FRESH[CMDLINE]}\n"
    assert list(link.parent.iterdir()) == [link]
    kept = {"device": "hifiberry", "shutdown_command": ["halt"], "drives": "/media/tonewheel"}
    assert tomllib.loads(pi[SETTINGS]) == {"play": kept}


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# [play]",
        "[play]",
        " [ play ] # mine\nrate = 8000",
        "[knob]\nfast = 0",
        "[play]\n[knob]\n",
    ],
)
def test_settings_as_people_save_them_gain_only_the_default(mark, newline, text):
    expected = tomllib.loads(text)
    expected.setdefault("play", {})["drives"] = "/x"
    edited = edits.with_play_settings(mark + text.replace("\n", newline), {"drives": "/x"})
    assert tomllib.loads(edited.removeprefix(mark)) == expected
    assert edits.with_play_settings(edited, {"drives": "/y"}) == edited


@pytest.mark.parametrize(
    ("connected", "in_reach", "tried"),
    [("", "C", "B C"), ("", "B", "B"), ("C", "B", ""), ("A", "", "B C")],
)
def test_only_speakers_are_reconnected_and_only_when_none_is_connected(
    tmp_path, connected, in_reach, tried
):
    (fake := tmp_path / "bluetoothctl").write_text(f"""#!/bin/sh
        case $1 in
        devices) printf 'Device A Keys\\nDevice B My car\\nDevice C Box\\n' ;;
        info) [ $2 = A ] || echo 'UUID: Audio Sink'
              [ $2 = '{connected}' ] && echo 'Connected: yes' || echo 'Connected: no' ;;
        connect) echo $2 >>{tmp_path}/tried; [ $2 = '{in_reach}' ] ;;
        esac""")
    fake.chmod(0o755)
    (tmp_path / "tried").touch()
    script = installer.CHECKOUT / "deploy/reconnect"
    subprocess.run([script], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, check=True)
    assert (tmp_path / "tried").read_text().split() == tried.split()


def test_an_older_checkout_never_replaces_an_upgrade(pi, tmp_path):
    for version in ("old", "new"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "tonewheel-1-any.whl").write_text(version)
        pi.install("--wheels", str(tmp_path / version))
        assert any("pip" in command for command in pi.commands)
    pi.install("--wheels", str(tmp_path / "old"))
    assert not any("pip" in command for command in pi.commands)
    with pytest.raises(Refusal, match="A later Tonewheel"):
        pi.install("--wheels", str(tmp_path / "old"), "--remote")


def test_a_boot_line_that_would_keep_the_overlay_off_is_named(pi):
    pi.put(CONFIG, "auto_initramfs=0\n")
    with pytest.raises(Refusal, match="auto_initramfs=0"):
        pi.install()
