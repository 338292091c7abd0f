"""Make a Raspberry Pi into the player, upgrade it, or undo that.

The plan is the difference between what the system has and what the choices call for, so a second
run finishes an interrupted one. What affects booting comes last, when all else has worked.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from deploy import edits
from deploy.edits import Refusal
from deploy.system import BOOT, Content, Link, System

CHECKOUT = Path(__file__).resolve().parents[1]
HOME, VENV = "/data/tonewheel", "/opt/tonewheel"
PACKAGES = [
    "python3-venv",
    "python3-lgpio",
    "espeak-ng",
    "exfatprogs",
    "ntfs-3g",
    "bluez",
    "bluez-alsa-utils",
    "overlayroot",
]
COMPILER = ["build-essential", "python3-dev"]
SOURCES = [
    "native",
    "device",
    "sync",
    "build.py",
    "setup.py",
    "pyproject.toml",
    "MANIFEST.in",
    "README.md",
    "LICENSE",
]

_CONFIG, _CMDLINE = f"{BOOT}/config.txt", f"{BOOT}/cmdline.txt"
_CHOICES, _STAMP, _SETTINGS = "/etc/tonewheel.json", f"{VENV}/installed", f"{HOME}/settings.toml"
_VERSIONS = f"{VENV}/versions"
"""A digest of each version that was installed, oldest first."""
_UNITS = "/etc/systemd/system"
_PLAY: dict[str, str | list[str]] = {
    "drives": "/media/tonewheel",
    "shutdown_command": ["sudo", "-n", "systemctl", "poweroff"],
}
_FILLS_MEMORY = (
    "dphys-swapfile.service",
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "man-db.timer",
)
"""Under the overlay, what these write would stay in memory."""
_SMALL_JOURNAL = "[Journal]\nStorage=volatile\nRuntimeMaxUse=8M\n"
_OLD_MOUNT = "[Service]\nEnvironment=LIBMOUNT_FORCE_MOUNT2=always\n"
"""An overlay refuses to be remounted through the newer system calls, which Trixie's mount uses."""
_SECOND_CHECK = "[Service]\nExecStart=/lib/systemd/systemd-fsck %f\n"
"""On FAT, one check leaves a half-made folder in a state that turns the partition read-only."""
_CONNECTIONS = ("var/lib/bluetooth", "etc/NetworkManager/system-connections", "etc/netplan")
_NEEDED_BYTES = 1_000_000_000
_ONLINE = "See that the Pi is online and that 'date' is right, and run this again."


@dataclass(frozen=True)
class Choices:
    """What a later run remembers."""

    user: str = ""
    pins: str = "17,27,22"
    steps_per_period: int = 1
    dac: str = "none"
    remote: bool = False
    writable: bool = False


class Step(NamedTuple):
    text: str
    action: Callable[[], object]


def main(arguments: Sequence[str], system: System) -> None:
    options = _parser().parse_args(arguments)
    if options.undo:
        steps, farewell = list(_removal(system)), f"Tonewheel is removed. {HOME} is as it was."
    else:
        choices = _choices(system, options)
        _check(system, choices, options)
        steps, farewell = list(_installation(system, choices, options)), _farewell(choices)
    if not steps:
        print("There is nothing to do.")
        return
    listed = [step.text for step in steps] + ["Restart the Pi"] * options.reboot
    print("The plan:", *(f"  {text}" for text in listed), sep="\n", flush=True)
    if options.plan:
        return
    if not options.yes and input("Go on? [y/N] ").strip().lower() not in ("y", "yes"):
        raise Refusal("Nothing was changed.")
    with system.opened():
        for step in steps:
            print("==", step.text.splitlines()[0], flush=True)
            step.action()
    print(farewell, flush=True)
    if options.reboot:
        system.run_outside("systemctl", "reboot", cure="Restart the Pi yourself.")
    else:
        print("Restart the Pi to finish.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sudo deploy/install",
        description="Make this Raspberry Pi into the player, or upgrade it. The plan comes first.",
        allow_abbrev=False,
    )
    switch = argparse.BooleanOptionalAction
    add = parser.add_argument_group("remembered for the next run").add_argument
    add("--user", help="who owns the music and runs the player (default: you)")
    add("--pins", help="the encoder's GPIOs as A,B,SWITCH (17,27,22), or 'none' for a USB dial")
    add("--steps-per-period", type=int, choices=[1, 2, 4], help="2 if every second detent is lost")
    add("--dac", help="an I2S board's overlay, such as hifiberry-dac, or 'none' (the default)")
    add("--remote", action=switch, help="serve the phone remote on the local network")
    add("--writable", action=switch, help="let changes to the system outlast a restart")
    add = parser.add_argument
    add("--network", type=Path, metavar="FILE", help="musicnn's release, in place of a download")
    add(
        "--wheels", type=Path, metavar="FOLDER", help="ready wheels, in place of PyPI and compiling"
    )
    add("--undo", action="store_true", help="remove all but the music, history and settings")
    add("--plan", action="store_true", help="only show the plan")
    add("--yes", action="store_true", help="don't ask")
    add("--no-reboot", dest="reboot", action="store_false", help="leave the restart to you")
    return parser


def _choices(system: System, options: argparse.Namespace) -> Choices:
    try:
        choices = Choices(**json.loads(system.text(_CHOICES) or "{}"))
    except (ValueError, TypeError):
        cure = "Run this with --undo, which keeps the music and history, and then again."
        raise Refusal(f"{_CHOICES} is damaged. {cure}") from None
    # A box that was set up by hand has its user, and its knob is set up in its own way.
    if not choices.user:
        by_hand = re.search(r"/tonewheel@(.+)\.service", "\n".join(_enabled(system)))
        choices = Choices(by_hand[1], "none") if by_hand else Choices(os.getenv("SUDO_USER", ""))
    given = {field.name: getattr(options, field.name) for field in fields(Choices)}
    return replace(choices, **{name: value for name, value in given.items() if value is not None})


def _check(system: System, choices: Choices, options: argparse.Namespace) -> None:
    if not system.path(_CONFIG).exists() or not system.path(_CMDLINE).exists():
        raise Refusal(f"There is no {_CONFIG}. This is for Raspberry Pi OS, Bookworm or later.")
    if system.ask("dpkg", "--print-architecture") != "arm64":
        raise Refusal("This system has 32 bits. Write Raspberry Pi OS Lite (64-bit) to the card.")
    _account(system, choices.user)
    overlay = system.path(f"{BOOT}/overlays/{choices.dac.partition(',')[0]}.dtbo")
    if choices.dac != "none" and not (re.fullmatch(r"[\w,=-]+", choices.dac) and overlay.exists()):
        cure = "For a PCM5102A, give --dac hifiberry-dac."
        raise Refusal(f"{BOOT}/overlays has no overlay '{choices.dac}'. {cure}")
    if options.pins or options.steps_per_period:
        edits.check_boot_lines(system.text(_CONFIG), knob_lines(choices))
    if options.network and not options.network.is_file():
        raise Refusal(f"{options.network} is no file. Without --network, it is downloaded.")
    if options.wheels and len(list(options.wheels.glob("tonewheel-*.whl"))) != 1:
        cure = "Fill it on a Pi with: pip wheel -w FOLDER '.[pi,remote]'"
        raise Refusal(f"{options.wheels} must hold one wheel of Tonewheel. {cure}")


def _account(system: System, user: str) -> tuple[int, int]:
    """Return the user's number and that of their group."""
    for line in system.text("/etc/passwd").splitlines():
        name, _, number, group, *_ = line.split(":")
        if name == user and number != "0" and re.fullmatch(r"[\w.-]+", name, re.ASCII):
            return int(number), int(group)
    raise Refusal(f"'{user}' is no ordinary user here. Name the one who shall play with --user.")


def knob_lines(choices: Choices) -> list[str]:
    if choices.pins == "none":
        return []
    pins = [pin.strip() for pin in choices.pins.split(",")]
    if len(set(pins) & set(map(str, range(28)))) != 3 or len(pins) != 3:
        raise Refusal("--pins takes three different GPIO numbers up to 27, such as 17,27,22.")
    if choices.dac != "none" and (taken := {"18", "19", "20", "21"}.intersection(pins)):
        raise Refusal(f"The I2S board needs GPIO {min(taken)}. Wire the knob to another pin.")
    steps = f",steps-per-period={choices.steps_per_period}" * (choices.steps_per_period > 1)
    return [
        f"dtoverlay=rotary-encoder,pin_a={pins[0]},pin_b={pins[1]},relative_axis=1{steps}",
        f"dtoverlay=gpio-key,gpio={pins[2]},keycode=256",
    ]


def _installation(system: System, choices: Choices, options: argparse.Namespace) -> Iterator[Step]:
    yield from _connections(system)  # first, since it needs no internet
    yield from _software(system, choices, options.wheels)

    fstab = system.text("/etc/fstab")
    if not edits.mounts_data(fstab) and (line := _data_partition(system, choices)):
        fstab = edits.with_block(fstab, [" ".join(line)])
        yield Step("Keep the data on the partition TONEWHEEL", partial(_mount_data, system, line))
    elif edits.mounts_data(fstab) and not system.path("/data").is_mount():
        if line := _data_partition(system, choices):
            yield Step("Mount the partition TONEWHEEL", partial(_mount_data, system, line))
        else:
            raise Refusal("/etc/fstab names /data, which is not mounted. Run 'sudo mount /data'.")
    yield from _home(system, choices, options.network)

    yield from _changes(
        system, _files(system, choices, is_one_partition=not edits.mounts_data(fstab))
    )
    lines = [*knob_lines(choices), *[f"dtoverlay={choices.dac}"] * (choices.dac != "none")]
    if not choices.writable:
        lines.append("auto_initramfs=1")  # the overlay is set up there
        edits.check_boot_lines(system.text(_CONFIG), lines[-1:])
    yield from _boot_files(system, fstab, lines, is_read_only=not choices.writable)


def _removal(system: System) -> Iterator[Step]:
    """The system's packages stay, since other programs may have come to need them."""
    files = _files(system, Choices("nobody"), is_one_partition=True)
    ours = [name for name in files if _is_ours(system, name, files[name])]
    has_venv = system.path(VENV).exists()
    if ours or has_venv:
        # A data partition stays in fstab, or the music and history would vanish from /data.
        yield from _boot_files(system, system.text("/etc/fstab"), [], is_read_only=False)
        yield from _changes(system, dict.fromkeys(ours))
    if has_venv:
        yield Step(f"Remove {VENV}", partial(shutil.rmtree, system.path(VENV)))


def _is_ours(system: System, name: str, wanted: Content) -> bool:
    found = system.read(name)
    return found is not None and ("tonewheel" in name or found == wanted)


def _software(system: System, choices: Choices, wheels: Path | None) -> Iterator[Step]:
    listing = system.ask(
        "dpkg-query",
        f"--admindir={system.path('/var/lib/dpkg')}",
        "-Wf",
        "${db:Status-Status}:${Package}\n",
    ).split()
    wanted = PACKAGES + ([] if wheels else COMPILER)
    if missing := [name for name in wanted if f"installed:{name}" not in listing]:
        _check_room(system)
        yield Step(f"Install the packages {', '.join(missing)}", partial(_apt, system, missing))

    extras = "pi,remote" if choices.remote else "pi"
    kind, digest = f"[{extras}] 3.{sys.version_info.minor}", hashlib.sha256()
    for path in sorted(wheels.glob("*.whl")) if wheels else _source_files():
        digest.update(os.fsencode(path.name) + path.read_bytes())
    # An upgrade's checkout vanishes with the overlay, while the first one stays on the card.
    if digest.hexdigest() in system.text(_VERSIONS).split()[:-1]:
        if not system.text(_STAMP).endswith(kind):
            raise Refusal(f"A later Tonewheel has replaced the one in {CHECKOUT}. Copy it again.")
    elif system.text(_STAMP) != (stamp := f"{digest.hexdigest()} {kind}"):
        _check_room(system)
        action = partial(_pip, system, extras, wheels, stamp)
        yield Step(f"Install Tonewheel with [{extras}] in {VENV}", action)


def _check_room(system: System) -> None:
    free = shutil.disk_usage(system.root).free
    if free < _NEEDED_BYTES:
        raise Refusal(f"Installing needs 1 GB, and {free // 10**6} MB are free. Remove some files.")


def _source_files() -> list[Path]:
    paths = (path for name in SOURCES for path in [CHECKOUT / name, *(CHECKOUT / name).rglob("*")])
    return sorted(p for p in paths if p.is_file() and p.suffix not in (".pyc", ".so", ".o"))


def copy_sources(target: Path) -> None:
    for path in _source_files():
        copy = target / path.relative_to(CHECKOUT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _apt(system: System, packages: list[str]) -> None:
    apt = ["apt-get", "-y", "-o", "DPkg::Lock::Timeout=300"]
    system.run("dpkg", "--configure", "--pending", cure="Mend the package that it names.")
    system.run(*apt, "update", cure=_ONLINE)
    system.run(*apt, "install", "--no-install-recommends", *packages, cure=_ONLINE)


def _pip(system: System, extras: str, wheels: Path | None, stamp: str) -> None:
    """Pip fetches and builds everything first, so a failure there leaves the old version whole."""
    modules = system.path(f"{VENV}/lib/python3.{sys.version_info.minor}/site-packages")
    was_installed = (modules / "tonewheel").exists()
    # lgpio has no wheel for every Python, so the player uses the system's.
    venv = ["--system-site-packages", *["--without-pip"] * (modules / "pip").exists(), VENV]
    system.run("/usr/bin/python3", "-m", "venv", *venv, cure=f"Remove {VENV}, and run this again.")
    system.write(_STAMP, None)
    pip = [f"{VENV}/bin/python", "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"]
    # The copy is within reach under an overlay, and keeps root's files out of the checkout.
    with tempfile.TemporaryDirectory(dir=system.path("/var/tmp")) as folder:
        inside = Path("/var/tmp", Path(folder).name)
        if wheels:
            shutil.copytree(wheels, folder, dirs_exist_ok=True)
            cure = f"Add the wheel that pip names to {wheels}."
            install = [*pip, "install", "--no-index", "--find-links", str(inside)]
        else:
            copy_sources(Path(folder))
            cure, install = _ONLINE, [*pip, "install"]
            system.run(*pip, "wheel", "--no-deps", "--wheel-dir", inside, inside, cure=cure)
        (wheel,) = (inside / path.name for path in Path(folder).glob("tonewheel-*.whl"))
        system.run(*install, f"{wheel}[{extras}]", cure=cure)
        if was_installed:  # pip passes over a wheel whose version number it already has
            system.run(*install, "--force-reinstall", "--no-deps", wheel, cure=cure)
    system.ask("sync")
    versions = dict.fromkeys([*system.text(_VERSIONS).split(), stamp.partition(" ")[0]])
    system.write(_VERSIONS, "\n".join(versions))
    system.write(_STAMP, stamp)


def _data_partition(system: System, choices: Choices) -> list[str] | None:
    """Return the fields of fstab for a partition named TONEWHEEL, unless it would hide a home."""
    device = system.ask("blkid", "--label", "TONEWHEEL")
    if not device or system.path(HOME).exists():
        return None
    kind = system.ask("blkid", "-o", "value", "-s", "TYPE", device)
    owner = ",uid={},gid={}".format(*_account(system, choices.user))
    options = {"ext4": "", "exfat": owner, "vfat": f"{owner},utf8"}
    if kind not in options:
        cure = "Format it as ext4, or give it another label."
        raise Refusal(f"The partition TONEWHEEL ({device}) holds {kind}. {cure}")
    return ["LABEL=TONEWHEEL", "/data", kind, f"noatime,nofail{options[kind]}", "0", "2"]


def _mount_data(system: System, line: list[str]) -> None:
    source, _, kind, options, *_ = line
    system.path("/data").mkdir(exist_ok=True)
    system.mount("-t", kind, "-o", options, source, system.path("/data"))


def _home(system: System, choices: Choices, network: Path | None) -> Iterator[Step]:
    owner = _account(system, choices.user)
    settings = system.text(_SETTINGS)
    is_set = edits.with_play_settings(settings, _PLAY) == settings
    if not is_set or not _is_owned(system.path(_SETTINGS), owner[0]):
        text = f"Prepare {HOME} for {choices.user}, and keep what it holds"
        yield Step(text, partial(_prepare_home, system, owner))
    is_undecided = system.read(_CHOICES) is None or network
    if is_undecided and not system.path(f"{HOME}/kept/network.arrays").exists():
        text = "Add the pretrained network (29 MB), or go on without it"
        yield Step(text, partial(_add_network, system, choices.user, network))


def _is_owned(path: Path, user: int) -> bool:
    return path.stat().st_uid == user


def _prepare_home(system: System, owner: tuple[int, int]) -> None:
    home = system.path(HOME)
    if not (home / "music").is_symlink():
        (home / "music").mkdir(parents=True, exist_ok=True)
    system.write(_SETTINGS, edits.with_play_settings(system.text(_SETTINGS), _PLAY))
    cure = "On FAT or exFAT, give --user the user whose number /etc/fstab has as uid."
    system.run("chown", "-R", "{}:{}".format(*owner), HOME, cure=cure)


def _add_network(system: System, user: str, release: Path | None) -> None:
    install = ["runuser", "-u", user, "--", f"{VENV}/bin/tonewheel", "model", "install"]
    with tempfile.TemporaryDirectory(dir=system.path("/var/tmp")) as folder:
        os.chmod(folder, 0o755)
        source = "--once"
        if release:
            shutil.copyfile(release, Path(folder, release.name))
            source = f"/var/tmp/{Path(folder).name}/{release.name}"
        system.run(*install, "--home", HOME, source, cure="Mend what it names, and run this again.")


def _files(system: System, choices: Choices, *, is_one_partition: bool) -> dict[str, Content]:
    """Return every file that is the installer's alone. None is for those that must be absent."""

    def shipped(name: str) -> str:
        return (CHECKOUT / "deploy" / name).read_text()

    user, is_read_only = choices.user, not choices.writable
    files: dict[str, Content] = {_CHOICES: json.dumps(asdict(choices)) + "\n"}
    files |= dict.fromkeys(_enabled(system))
    for unit in sorted((CHECKOUT / "deploy").glob("tonewheel*")):
        if unit.name != "tonewheel-card@.service":  # the home computer's
            files[f"{_UNITS}/{unit.name}"] = shipped(unit.name)
    for link, is_wanted in {
        f"multi-user.target.wants/tonewheel@{user}.service": True,
        f"multi-user.target.wants/tonewheel-remote@{user}.service": choices.remote,
        f"timers.target.wants/tonewheel-pull@{user}.timer": True,
        "bluetooth.target.wants/tonewheel-bluetooth.service": True,
        "sysinit.target.wants/tonewheel-data.service": is_one_partition,
        "tonewheel@.service.requires/tonewheel-data.service": is_one_partition,
    }.items():
        target = Link(f"{_UNITS}/{Path(link).name.replace(f'@{user}.', '@.')}")
        files[f"{_UNITS}/{link}"] = target if is_wanted else None
    for name in (f"{_UNITS}/{unit}" for unit in _FILLS_MEMORY):
        if system.read(name) in (None, Link("/dev/null")):
            files[name] = Link("/dev/null") if is_read_only else None
    for name, text in {
        "/etc/rpi/swap.conf.d/tonewheel.conf": "[Main]\nMechanism=zram\n",
        "/etc/systemd/journald.conf.d/tonewheel.conf": _SMALL_JOURNAL,
        f"{_UNITS}/systemd-remount-fs.service.d/tonewheel.conf": _OLD_MOUNT,
    }.items():
        files[name] = text if is_read_only else None
    return files | {
        f"{_UNITS}/systemd-fsck@.service.d/tonewheel.conf": _SECOND_CHECK,
        "/etc/udev/rules.d/99-tonewheel.rules": shipped("99-tonewheel.rules"),
        "/usr/local/sbin/tonewheel-stick": shipped("stick"),
        "/usr/local/sbin/tonewheel-reconnect": shipped("reconnect"),
        "/usr/local/bin/tonewheel": Link(f"{VENV}/bin/tonewheel"),
        # Logging out would remove the shared memory of ALSA's mixer from under the player.
        "/etc/systemd/logind.conf.d/tonewheel.conf": "[Login]\nRemoveIPC=no\n",
        "/etc/profile.d/tonewheel.sh": f"export TONEWHEEL_HOME={HOME}\n",
        "/etc/sudoers.d/tonewheel": f"{user} ALL=NOPASSWD: /usr/bin/systemctl poweroff\n",
    }


def _enabled(system: System) -> list[str]:
    links = sorted(system.path(_UNITS).glob("*.*/tonewheel*"))
    return [f"{_UNITS}/{link.parent.name}/{link.name}" for link in links if link.is_symlink()]


def _connections(system: System) -> Iterator[Step]:
    """Save the Bluetooth pairings and Wi-Fi networks that only the overlay has."""
    for name in _CONNECTIONS:
        live, saved = system.running / name, system.root / name
        if system.is_overlaid and system.ask("diff", "-rqN", "-x", "cache", live, saved):
            copy = partial(
                system.run_outside, "cp", "-aT", live, saved, cure="Make room on the card."
            )
            yield Step(f"Keep the new connections in /{name}", copy)


def _boot_files(
    system: System, fstab: str, lines: list[str], *, is_read_only: bool
) -> Iterator[Step]:
    files: dict[str, Content] = {
        "/etc/fstab": edits.with_boot_read_only(fstab, is_read_only),
        _CONFIG: edits.with_boot_lines(system.text(_CONFIG), lines),
        _CMDLINE: edits.with_overlay(system.text(_CMDLINE), is_read_only),
    }
    for name, content in files.items():
        before, after = system.text(name).splitlines(), str(content).splitlines()
        shown = [f"- {line}" for line in before if line not in after and line[:1] != "#"]
        shown += [f"+ {line}" for line in after if line not in before and line[:1] != "#"]
        if content != system.text(name):
            text = "\n      ".join([f"Change {name}", *shown])
            yield Step(text, partial(system.write, name, content))


def _changes(system: System, files: dict[str, Content]) -> Iterator[Step]:
    for name, content in files.items():
        if system.read(name) != content:
            verb = "Remove" if content is None else "Write"
            text = (
                f"Turn off {Path(name).name}" if content == Link("/dev/null") else f"{verb} {name}"
            )
            yield Step(text, partial(system.write, name, content))


def _farewell(choices: Choices) -> str:
    lines = [
        f"Done. After the restart, plug in a USB stick with music, or copy it to {HOME}/music.",
        "'tonewheel doctor' checks the player.",
    ]
    if choices.remote:
        lines.append(f"'journalctl -u tonewheel-remote@{choices.user}' shows the phone's address.")
    return "\n".join(lines)


if __name__ == "__main__":
    os.umask(0o022)
    try:
        if os.geteuid() and not {"-h", "--help"}.intersection(sys.argv):
            raise Refusal("This changes the system. Run it with sudo.")
        main(sys.argv[1:], System.here())
    except Refusal as refusal:
        sys.exit(str(refusal))
    except EOFError:
        sys.exit("\nNobody answered, so nothing was changed. Add --yes to go on without asking.")
    except OSError as error:
        sys.exit(f"{error}. Mend that, and run this again.")
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run this again to finish.")
