"""What the home holds: settings, databases and music."""

from collections.abc import Iterator
from pathlib import Path

from tonewheel.device.doctor.finding import Finding
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.database import DamagedDatabase, Database


def check_databases(home: Home) -> Iterator[Finding]:
    paths = sorted([*home.kept.rglob("*.db"), *home.derived.rglob("*.db")])
    damaged = [path for path in paths if not _is_whole(home, path)]
    for path in damaged:
        yield Finding("problem", f"{path} is damaged.", _cure(home, path))
    for known in (Library, History, Analyses):
        if home.path / known.FILE not in damaged:
            known(home).close()  # refuses a newer format
    if not damaged:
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


class _AnyDatabase(Database):
    """Opened whoever owns it and whatever its version, and left as it is."""

    def __init__(self, home: Home, path: Path) -> None:
        self.FILE = str(path)  # type: ignore[misc]
        super().__init__(home)

    def _migrate(self, write: bool) -> None:
        pass

    def _set_aside(self) -> None:
        pass


def _is_whole(home: Home, path: Path) -> bool:
    try:
        with _AnyDatabase(home, path) as database:
            return bool(database.value("PRAGMA quick_check(1)") == "ok")
    except DamagedDatabase:
        return False


def _cure(home: Home, path: Path) -> str:
    move = "Stop the player, and move it away with its -wal and -shm files"
    backup = home.backups / path.name
    if path.is_relative_to(home.derived):
        return f"{move}. Then rebuild it with 'tonewheel scan', or the command that made it."
    if backup.exists() and _is_whole(home, backup):
        return f"{move}. Then copy {backup} to its place."
    return f"{move}. It has no sound backup, but the sqlite3 program's .recover may save its rows."
