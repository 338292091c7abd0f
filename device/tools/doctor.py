"""Check this machine and this home, and say how to mend what is wrong."""

import os
import platform
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tonewheel.device.controls.remote import is_playing
from tonewheel.device.errors import TonewheelError, missing_extra
from tonewheel.device.history.clock import is_board
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.code_pages import LibrarySettings
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.state import PlaySettings
from tonewheel.device.settings import SECTIONS, read_settings
from tonewheel.device.similarity.artists import ArtistSettings
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.arrays import is_intact
from tonewheel.device.storage.database import file_system, is_sound
from tonewheel.device.storage.files import fault_of, notices
from tonewheel.device.sync_settings import FetchSettings, ListenBrainzSettings, SyncSettings

if TYPE_CHECKING:
    from tonewheel.device.playback.inputs.input_devices import InputDevices

_LEAST_FREE_MB = 100
_MOST_OVERLAY_MB = 100
_REBUILD = "Delete it, and run 'tonewheel scan' or the command that made it."
# A Mac leaves a hidden "._" file beside each one that it writes to a card.
_STORES, _ARRAYS = "[!.]*.db", "[!.]*.arrays"
_WITHOUT_JOURNAL = ("vfat", "msdos", "exfat")
_NETWORKED = ("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "fuse.sshfs")


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "problem"]
    """A note is worth knowing, but the player works."""
    detail: str
    cure: str = ""


def examine(home: Home, subjects: Iterable[str] = ()) -> Iterator[tuple[str, Finding]]:
    """Yield the findings on these subjects, or on all of `CHECKS`. Nothing is changed."""
    home = replace(home, read_only=True)
    for subject in subjects or CHECKS:
        try:
            for finding in CHECKS[subject](home):
                yield subject, finding
        except TonewheelError as error:
            yield subject, Finding("problem", str(error), "Mend this, and run doctor again.")
        except OSError as error:
            yield subject, Finding("problem", str(error), "Check that path and its permissions.")
        except ImportError as error:
            yield subject, Finding("problem", str(error), "Install Tonewheel again.")


def settings_sections() -> dict[str, type]:
    """Return the class that declares each section of settings.toml."""
    from tonewheel.device.playable import WheelSettings

    return {
        "library": LibrarySettings,
        "wheel": WheelSettings,
        "play": PlaySettings,
        "knob": KnobSettings,
        "artists": ArtistSettings,
        "fetch": FetchSettings,
        "sync": SyncSettings,
        "listenbrainz": ListenBrainzSettings,
    }


def _check_settings(home: Home) -> Iterator[Finding]:
    declared = settings_sections()
    messages = set()
    for name in SECTIONS:
        try:
            read_settings(home, name, declared[name])
        except TonewheelError as error:
            messages.add(str(error))
    for message in sorted(messages):
        yield Finding("problem", message, "Correct that line, or delete it to get the default.")
    if not messages:
        state = "is valid" if home.settings_file.exists() else "is absent, so the defaults apply"
        yield Finding("ok", f"{home.settings_file} {state}.")


def _check_sound(home: Home) -> Iterator[Finding]:
    from tonewheel.device.playback.outputs.deck import OutputLost
    from tonewheel.device.playback.outputs.speaker import Speaker

    settings = read_settings(home, "play", PlaySettings)
    try:
        Speaker(settings.rate, settings.device).close()
        yield Finding("ok", f"The sound device '{settings.device or 'default'}' opens.")
    except OutputLost as error:
        if is_playing(home):
            yield Finding("note", "The running player may hold the device.", "Stop it to check.")
        else:
            yield Finding(
                "problem",
                str(error),
                "Plug one in, see that 'aplay -l' lists it and that you are in the group 'audio', "
                "and name it as 'device' under [play]. Or play with --output mpd://HOST:PORT.",
            )
    if settings.announce == "speech" and not shutil.which("espeak-ng"):
        yield Finding("note", "Regions tick, but are not named aloud.", "Install espeak-ng.")


def _check_encoder(home: Home) -> Iterator[Finding]:
    settings = read_settings(home, "knob", KnobSettings)
    try:
        from tonewheel.device.playback.inputs.input_devices import InputDevices
        from tonewheel.device.playback.inputs.pins import listening_to_pins
    except ModuleNotFoundError as error:
        if missing_extra(error) != "pi":
            raise
        yield _no_knob("Knobs can't be read.", "On Linux, install Tonewheel with its [pi] extra.")
        return
    if settings.driver == "gpiozero" or settings.buttons:
        if is_playing(home):
            yield Finding("note", "The running player may hold the pins.", "Stop it to check.")
        else:
            with listening_to_pins(settings, lambda signal: None, lambda command: None):
                yield Finding("ok", "The GPIO pins can be read.")
    devices = InputDevices(settings)
    if settings.driver == "evdev":
        yield from knob_findings(devices, settings)


def knob_findings(devices: "InputDevices", settings: KnobSettings) -> list[Finding]:
    """Report the knobs among the input devices, and whether one has a button."""
    devices.look()
    knobs = [found.device.name for found in devices.found if found.turns()]
    has_button = any(found.presses() for found in devices.found)
    devices.close()
    turning, pressing = settings.overlays()
    pins = f"{settings.pin_a},{settings.pin_b},{settings.pin_button}"
    install = f"'sudo deploy/install --pins {pins}'"
    if not knobs and devices.forbidden:
        cure = "Run 'sudo adduser $USER input', and log in again."
        return [_no_knob(f"No permission to read {devices.forbidden[0]}.", cure)]
    if not knobs:
        cure = f"Plug in a USB dial, or on a Pi run {install} to add '{turning}' and '{pressing}'."
        return [_no_knob("No rotary encoder or dial was found.", cure)]
    findings = [Finding("ok", f"Found {', '.join(knobs)}.")]
    if not has_button:
        cure = f'Run {install} on a Pi, or bind its key to "knob" under [knob.keys].'
        findings.append(Finding("note", "The knob's button was not found.", cure))
    return findings


def _no_knob(detail: str, cure: str) -> Finding:
    """Report a missing knob. That is a problem only on a board, since a laptop has keys."""
    return Finding("problem" if is_board() else "note", detail, cure)


def _check_simd(home: Home) -> Iterator[Finding]:
    from tonewheel.native.kernels import lib

    if lib.variant == "avx2":
        yield Finding("ok", "The kernels use AVX2.")
    elif platform.architecture()[0] == "32bit":
        yield Finding("note", "A 32-bit system makes analysis slow.", "Install a 64-bit one.")
    elif platform.machine() in ("aarch64", "arm64"):
        yield Finding("ok", "The kernels use NEON.")
    else:
        cure = "In a virtual machine, pass the host's processor through."
        yield Finding("note", "The kernels use neither AVX2 nor NEON, so analysis is slower.", cure)


def _check_disk(home: Home) -> Iterator[Finding]:
    folder = next(path for path in (home.path, *home.path.parents) if path.exists())
    free = shutil.disk_usage(folder).free // 1_000_000
    kind = file_system(folder)
    if not os.access(folder, os.W_OK):
        cure = "Mount it for writing, make it yours with chown, or choose another with --home."
        yield Finding("problem", f"{folder} is read-only, so nothing can be saved.", cure)
    elif free < _LEAST_FREE_MB:
        cure = f"Remove music until {_LEAST_FREE_MB} MB are free, or history may not be saved."
        yield Finding("problem", f"Only {free} MB are free under {folder}.", cure)
    else:
        yield Finding("ok", f"{free / 1000:,.1f} GB are free for {home.path}, on {kind}.")

    # On a Pi, an overlay covers a read-only root and lives in memory. A container's is on disk.
    if kind == "tmpfs" or (kind == "overlay" and is_board()):
        cure = "Keep it on a disk. On a Pi, 'sudo deploy/install' sets up /data, with recurse=0."
        yield Finding("problem", "The home is in memory, and is lost at each restart.", cure)
    elif kind in _NETWORKED:
        cure = "Keep the home on a local disk. The music may stay on the network."
        yield Finding("problem", f"SQLite's locking is unsafe on {kind}.", cure)
    elif kind in _WITHOUT_JOURNAL:
        cure = "Shut down before pulling the plug, or use ext4."
        yield Finding("note", f"{kind} has no journal, so a power cut can damage it.", cure)


def _check_system(home: Home) -> Iterator[Finding]:
    """A box has its plug pulled, so its system should write nothing and keep little in memory."""
    if not is_board():
        yield Finding("ok", "This is no Pi, so its system is left to itself.")
    elif file_system(Path("/")) != "overlay":
        cure = "For a box that has its plug pulled, run 'sudo deploy/install --no-writable'."
        yield Finding("note", "The system writes to the card.", cure)
    elif (used := shutil.disk_usage("/").used // 1_000_000) > _MOST_OVERLAY_MB:
        cure = "Run 'sudo deploy/install', which turns off the swap file and other writers."
        yield Finding("problem", f"Changes to the system take {used} MB of memory.", cure)
    else:
        yield Finding("ok", "The system is read-only. Changes to it last until the next boot.")


def _check_databases(home: Home) -> Iterator[Finding]:
    backed_up = (home.kept / backup.name for backup in home.backups.glob(_STORES))
    paths = sorted({*home.kept.glob(_STORES), *backed_up, *home.derived.glob(_STORES)})
    damaged = [path for path in paths if not is_sound(path)]
    for path in damaged:
        if path.parent == home.derived:
            cure = _REBUILD
        elif is_sound(home.backups / path.name):
            cure = "The next command that meets the fault restores it. Deleting it does so at once."
        else:
            cure = "It has no sound backup, but the sqlite3 program's .recover may save its rows."
        yield Finding("problem", f"{path} is {fault_of(path)}.", cure)
    arrays = sorted(home.derived.glob(_ARRAYS))
    for path in filterfalse(is_intact, arrays):
        damaged.append(path)
        yield Finding("problem", f"{path} is damaged.", _REBUILD)
    for backup in sorted(home.backups.glob(_STORES)):
        if home.kept / backup.name not in damaged and not is_sound(backup):
            cure = "Delete it. The next write makes a new one."
            yield Finding("problem", f"{backup} is {fault_of(backup)}.", cure)
    for text in notices(home).values():
        yield Finding("note", text, "Check the disk if this happens again.")
    for store in (Library, History, Analyses):
        if home.path / store.FILE not in damaged:
            store(home).close()  # refuses a newer format
    if not damaged:
        yield Finding("ok", f"{len(paths) + len(arrays)} checked, and none is damaged.")


def _check_music(home: Home) -> Iterator[Finding]:
    from tonewheel.device.wheel.model import load_wheel

    with Library(home) as library:
        for folder in library.folders.roots.values():
            if not folder.is_dir() or not any(folder.iterdir()):
                cure = "Mount its drive. If the music has moved, scan its new place."
                yield Finding("note", f"{folder} is absent or empty.", cure)
    if wheel := load_wheel(home):
        yield Finding("ok", f"The wheel has {len(wheel):,} tracks.")
    else:
        yield Finding("note", "There is no wheel yet.", "Run 'tonewheel scan FOLDER'.")


def _check_measure(home: Home) -> Iterator[Finding]:
    from tonewheel.device.similarity.space import load_space, scanned_network

    space = load_space(home)
    if home.model_file.exists() and not is_intact(home.model_file):
        cure = "Run 'tonewheel-sync model install' again."
        yield Finding("problem", f"{home.model_file} is damaged.", cure)
    elif space is None or "estimated" not in space.tracks:
        yield Finding(
            "note",
            "No pretrained network is in use. It would name untagged music, and hear style better.",
            "Run 'tonewheel model install', and then 'tonewheel scan'.",
        )
    elif home.network_file.exists() and not scanned_network(home, space.measure):
        yield Finding(
            "problem", f"{home.network_file} is damaged.", "Run 'tonewheel model install'."
        )
    elif estimated := len(space.estimated_ids):
        cure = "Scan. With an ONNX network, sync, or run 'tonewheel-sync model apply'."
        yield Finding(
            "note", f"{estimated:,} of {len(space):,} tracks are placed by a guess.", cure
        )
    else:
        yield Finding("ok", "The network has heard every track.")


CHECKS = {
    "settings": _check_settings,
    "sound": _check_sound,
    "encoder": _check_encoder,
    "simd": _check_simd,
    "disk": _check_disk,
    "system": _check_system,
    "databases": _check_databases,
    "music": _check_music,
    "measure": _check_measure,
}
