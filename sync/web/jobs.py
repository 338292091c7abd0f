"""The long jobs that a page can start: a scan, a player's sync, and a new player's first one."""

import getpass
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.errors import TonewheelError, explain, has_extra
from tonewheel.device.home import PUT_BACK, Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress
from tonewheel.device.text import printable
from tonewheel.sync.refresh.players import KnownPlayer
from tonewheel.sync.web.collection import Record
from tonewheel.sync.web.players import card_of

_MOST_LISTED = 50


class Jobs:
    """Runs each named job in a thread, and keeps the state of its latest run."""

    def __init__(self) -> None:
        self._states: dict[str, Record] = {}
        self._lock = threading.Lock()

    def all(self) -> dict[str, Record]:
        return self._states.copy()

    def stages(self) -> dict[str, object]:
        """Return what changes when a job starts or ends, and not with its progress."""
        return {name: state.get("ended") for name, state in self.all().items()}

    def state(self, name: str) -> Record:
        return self._states.get(name, {"state": "idle"})

    def start(self, name: str, work: Callable[[Progress], Record]) -> bool:
        """Start a job unless one of this name is running, and tell whether it was started."""
        with self._lock:
            if self.state(name)["state"] == "running":
                return False
            self._progress(name, "Starting", 0, 0)
        threading.Thread(target=self._run, args=[name, work], daemon=True).start()
        return True

    def _progress(self, name: str, stage: str, done: int, total: int) -> None:
        figures = {"stage": printable(stage), "done": done, "total": total}
        self._states[name] = {"state": "running", **figures}

    def _run(self, name: str, work: Callable[[Progress], Record]) -> None:
        try:
            result = {"state": "done", **work(partial(self._progress, name))}
        except (TonewheelError, OSError) as error:
            result = {"state": "failed", "error": printable(explain(error))}
        except Exception as error:
            logging.exception("The job failed.")
            result = {"state": "failed", "error": printable(error)}
        self._states[name] = result | {"ended": time.time()}


def sync_player(jobs: Jobs, home: Home, player: KnownPlayer) -> None:
    if not (target := player.target):
        raise TonewheelError(f"{player.name} syncs over the LAN: run 'tonewheel pull' on it.")
    _require_home_extra()

    def work(progress: Progress) -> Record:
        if not card_of(player):
            raise TonewheelError(f"The card of '{player.name}' is not at {target}: {PUT_BACK}.")
        return _sync(home, target, Asked(), False, progress)

    jobs.start(player.id, work)


def add_player(jobs: Jobs, home: Home, folder: str, asked: Asked, adopt: bool) -> None:
    _require_home_extra()
    if not jobs.start("player", partial(_sync, home, _folder(folder), asked, adopt)):
        raise TonewheelError("Another new player is being filled. Wait until that is done.")


def add_music(jobs: Jobs, home: Home, folder: str) -> None:
    if not jobs.start("music", partial(_scan, home, _folder(folder))):
        raise TonewheelError("Another folder is being scanned. Wait until that is done.")


def setup_page(jobs: Jobs, home: Home) -> Record:
    with Library(home) as library:
        roots = list(map(printable, library.folders.roots.values()))
    return {"folders": roots, "cards": _cards(), **{n: jobs.state(n) for n in ("music", "player")}}


def folders(text: str) -> Record:
    """List the folders whose path begins with `text`."""
    parent, start = os.path.split(os.path.expanduser(text or "~/"))
    found = [
        printable(path)
        for path in _subfolders(Path(parent))
        if path.is_absolute() and path.name.casefold().startswith(start.casefold())
    ]
    return {"folders": found[:_MOST_LISTED]}


def _cards() -> list[Record]:
    """List the drives that are mounted where Linux and macOS put a plugged-in card."""
    user = getpass.getuser()
    places = (f"/media/{user}", f"/run/media/{user}", "/media", "/mnt", "/Volumes")
    cards = []
    for path in (each for place in places for each in _subfolders(Path(place))):
        with suppress(OSError):  # pulled just now
            if os.path.ismount(path):
                cards.append({"folder": printable(path), "free": shutil.disk_usage(path).free})
    return cards


def _subfolders(parent: Path) -> list[Path]:
    try:
        return sorted(p for p in parent.iterdir() if p.name[0] != "." and os.path.isdir(p))
    except (OSError, ValueError):
        return []


def _folder(text: str) -> Path:
    if "\0" in text or not os.path.isabs(path := os.path.expanduser(text.strip())):
        raise TonewheelError("Give the folder's whole path, such as ~/Music.")
    return Path(path)


def _require_home_extra() -> None:
    if not has_extra("home"):
        raise TonewheelError("Syncing a player needs Tonewheel's [home] extra.")


def _scan(home: Home, folder: Path, progress: Progress) -> Record:
    from tonewheel.device.scan.run import scan

    report = scan(home, folder, progress=progress, early=True)
    return {"tracks": report.tracks, "problems": list(map(printable, report.problems()))}


def _sync(home: Home, target: Path, asked: Asked, adopt: bool, progress: Progress) -> Record:
    from tonewheel.sync.refresh.run import sync_card  # it needs the [home] extra

    report = sync_card(home, target, asked, adopt=adopt, progress=progress)
    return {
        "added": len(report.added),
        "removed": len(report.removed),
        "kept": report.kept,
        "unfinished": report.unfinished,
        "problems": list(map(printable, report.problems)),
    }
