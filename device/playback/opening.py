"""Getting to the first track: scanning if asked to, and finding where to start."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.track import Track
from tonewheel.device.playback.course import Course
from tonewheel.device.playback.events import Listener, Notice
from tonewheel.device.playback.inbox import Inbox
from tonewheel.device.playback.resume import Resume
from tonewheel.device.playback.state import Listen
from tonewheel.device.progress import Progress
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.wheel.listing import load_listing
from tonewheel.device.wheel.model import load_wheel

ProgressDisplay = Callable[[], AbstractContextManager[Progress]]

_LOOK_SECONDS = 0.05
_SAMPLE = 2000


def needs_scan(home: Home, folder: Path | None) -> bool:
    """Given a folder, always. Else only if there is music, and no wheel to play it from."""
    with Library(home) as library:
        has_music = bool(library.roots) or home.music.is_dir()
    return bool(folder) or (has_music and not _can_play(home, None))


def scan_first(home: Home, folder: Path | None, display: ProgressDisplay, tell: Listener) -> None:
    from tonewheel.device.scan.run import scan

    with display() as progress:
        report = scan(home, folder, progress=progress)
    for line in report.problems():
        tell(Notice(line))


@contextmanager
def scanning_behind(
    home: Home, folder: Path | None, display: ProgressDisplay, inbox: Inbox
) -> Iterator[None]:
    """Enters once there is something to play. A scan cut short goes on next time."""
    from tonewheel.device.scan.background import scan_in_background

    scan = scan_in_background(home, folder)
    reason = ""

    def watch() -> None:
        nonlocal reason
        complaints = scan.communicate()[1].decode(errors="replace").splitlines()
        if scan.returncode:
            reason = complaints[-1] if complaints else "It was killed."
            inbox.send(Notice(f"The scan has stopped. {reason}"))
            return
        with Library(home) as library:
            if count := len(library.failures()):
                inbox.send(Notice(f"Files with problems: {count}. 'tonewheel status' names them."))

    watcher = threading.Thread(target=watch, name="scan", daemon=True)
    watcher.start()
    try:
        if not _can_play(home, folder):
            with display() as progress:
                progress("Listening to the first tracks", 0, 0)
                while watcher.is_alive() and not inbox.closing and not _can_play(home, folder):
                    watcher.join(_LOOK_SECONDS)
            if reason and not inbox.closing:
                raise TonewheelError(reason)
        yield
    finally:
        scan.terminate()
        watcher.join()


def first_listen(course: Course, resume: Resume | None, folder: Path | None) -> Listen:
    """Where the last run stopped, unless that lies outside the folder that was asked for."""
    track = None
    if resume and resume.track in course.wheel and resume.track not in course.banned:
        track = course.track_at(course.wheel.position(resume.track))
    if resume and track and (not folder or track.path.is_relative_to(folder.resolve())):
        if resume.mode == "album":
            course.enter_album(track)
        elif resume.mode == "shuffle":
            course.resume_shuffle(resume.region)
        seconds = resume.seconds if 0 <= resume.seconds < track.seconds else 0.0
        return Listen(track, seconds, earlier=seconds)
    first = _first_in(course.home, folder) if folder else None
    return Listen(course.opening(course.position(first) if first else 0))


def _can_play(home: Home, folder: Path | None) -> bool:
    with Analyses(home) as analyses:
        if analyses.is_empty():  # as after damage
            return False
    if not load_wheel(home) or not len(load_listing(home)["id"]):
        return False
    return not folder or bool(_first_in(home, folder))


def _first_in(home: Home, folder: Path) -> Track | None:
    """The folder's earliest track on the wheel, among the first few by name."""
    if not (wheel := load_wheel(home)):
        return None
    with Library(home) as library:
        positions = wheel.positions(library.ids_under(folder, _SAMPLE))
        ids = wheel.ids[sorted(positions[positions >= 0])].tolist()
        tracks = map(library.track, ids)
        return next((track for track in tracks if track.path.exists()), None)
