"""What the home holds: settings, databases and music."""

from collections.abc import Iterator

from tonewheel.device.doctor.finding import Finding
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.database import is_sound
from tonewheel.device.storage.recovery import fault_of, notices


def check_databases(home: Home) -> Iterator[Finding]:
    backed_up = (home.kept / backup.name for backup in home.backups.glob("*.db"))
    paths = sorted({*home.kept.glob("*.db"), *backed_up, *home.derived.glob("*.db")})
    unsound = [path for path in paths if not is_sound(path)]
    for path in unsound:
        if path.parent == home.derived:
            cure = "Delete it, and run 'tonewheel scan' or the command that made it."
        elif is_sound(home.backups / path.name):
            cure = "The next command that meets the fault restores it. Deleting it does so at once."
        else:
            cure = "It has no sound backup, but the sqlite3 program's .recover may save its rows."
        yield Finding("problem", f"{path} is {fault_of(path)}.", cure)
    for backup in sorted(home.backups.glob("*.db")):
        if home.kept / backup.name not in unsound and not is_sound(backup):
            cure = "Delete it. The next write makes a new one."
            yield Finding("problem", f"{backup} is {fault_of(backup)}.", cure)
    for text in notices(home).values():
        yield Finding("note", text, "Check the disk if this happens again.")
    for known in (Library, History, Analyses):
        if home.path / known.FILE not in unsound:
            known(home).close()  # refuses a newer format
    if not unsound:
        yield Finding("ok", f"{len(paths)} checked, and none is damaged.")


def check_music(home: Home) -> Iterator[Finding]:
    from tonewheel.device.wheel.model import load_wheel

    with Library(home) as library:
        for folder in library.roots.values():
            if not folder.is_dir() or not any(folder.iterdir()):
                cure = "Mount its drive. If the music has moved, scan its new place."
                yield Finding("note", f"{folder} is absent or empty.", cure)
    if wheel := load_wheel(home):
        yield Finding("ok", f"The wheel has {len(wheel):,} tracks.")
    else:
        yield Finding("note", "There is no wheel yet.", "Run 'tonewheel scan FOLDER'.")


def check_measure(home: Home) -> Iterator[Finding]:
    from tonewheel.device.similarity.learned.tracks import estimated_ids
    from tonewheel.device.similarity.space import load_space

    space = load_space(home)
    if space is None or space.measure != "learned":
        yield Finding(
            "note",
            "No pretrained network is in use. It would name untagged music, "
            "and find slightly better neighbours.",
            "On the home computer, see 'tonewheel-sync model install --help'.",
        )
    elif estimated := len(estimated_ids(space)):
        cure = "Sync, or at home run 'tonewheel-sync model apply'."
        yield Finding(
            "note", f"{estimated:,} of {len(space):,} tracks are placed by a guess.", cure
        )
    else:
        yield Finding("ok", "The network has heard every track.")
