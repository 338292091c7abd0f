"""A scan: from the music folders to the library, the analysis and the wheel."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Failure, Library
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.identity import mark_gone
from tonewheel.device.scan.intake import FIRST_BATCH, Intake
from tonewheel.device.scan.survey import survey
from tonewheel.device.scan.walk import Walk
from tonewheel.device.scan.workers import Workers, affordable_workers
from tonewheel.device.similarity.duplicates import update_duplicates
from tonewheel.device.similarity.learned.measure import NOT_EMBEDDED
from tonewheel.device.similarity.measures import measure_named
from tonewheel.device.similarity.space import load_space
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.similarity.update import update_space
from tonewheel.device.storage.arrays import discard_damaged
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.storage.files import remove_abandoned
from tonewheel.device.wheel.model import wheel_file
from tonewheel.device.wheel.update import update_wheel


@dataclass(frozen=True)
class ScanReport:
    tracks: int
    analysed: int
    """By this scan."""
    missing: int
    failures: list[Failure]
    absent_folders: list[Path]

    def problems(self) -> list[str]:
        """A line for each, with its cause."""
        kept = "Its tracks keep their analysis and history."
        return [
            *(f"{failure.path}: {failure.reason}" for failure in self.failures),
            *(f"{folder} is not there. {kept}" for folder in self.absent_folders),
        ]


@retry_after_damage
def scan(
    home: Home,
    folder: Path | None = None,
    *,
    jobs: int | None = None,
    measure: str | None = None,
    progress: Progress = no_progress,
    early: bool = False,
    retry: bool = False,
) -> ScanReport:
    """Add `folder` to the home's music folders, and bring all of them up to date.

    `measure` stays in use for later scans. With `early`, a first wheel appears after
    a few tracks, and grows as the scan goes on. With `retry`, problem files are read again
    although neither they nor Tonewheel have changed.
    """
    with Library(home) as library:
        _check_folder(library, folder)
        measure_named(measure or library.measure)
    if measure and _awaits_network(home, measure):
        raise TonewheelError(NOT_EMBEDDED)
    for database in (History, Analyses):
        database(home).close()  # a newer format is refused before anything is written
    progress("Waiting for another scan", 0, 0)
    with home.lock("scan", wait=True), Library(home, write=True) as library:
        discard_damaged(home.derived)
        for written in (home.kept, home.derived, home.backups):
            remove_abandoned(written)
        _settle_roots(library, folder)
        if _awaits_network(home, library.measure):
            library.use_measure("compact")  # the space was lost, and only a sync can bring it back
        return _scan(library, measure or library.measure, jobs, progress, early, retry)


@retry_after_damage
def forget_folder(home: Home, folder: Path) -> None:
    """Give up a music folder. Its files and history stay, and a later scan of it finds both."""
    with home.lock("scan", wait=True), Library(home, write=True) as library:
        roots = {path: root for root, path in library.roots.items()}
        if folder.resolve() not in roots:
            known = ", ".join(map(str, roots)) or "none"
            raise TonewheelError(f"{folder} is not one of the music folders, which are: {known}.")
        root = roots[folder.resolve()]
        mark_gone(
            library, [track for its_root, _, _, track, _ in library.places() if its_root == root]
        )
        library.forget_root(root)
        update_derived(home)


def update_derived(home: Home, progress: Progress = no_progress, provisional: bool = False) -> None:
    """All that follows from the library and its analysis. Each step is cheap when current."""
    update_space(home, progress=progress)
    update_duplicates(home, progress)
    update_wheel(home, progress, provisional=provisional)


def _awaits_network(home: Home, measure: str) -> bool:
    return not measure_named(measure).made_by_scan and load_space(home, measure) is None


def _check_folder(library: Library, folder: Path | None) -> None:
    if folder is None:
        if not library.roots and not library.home.music.is_dir():
            raise TonewheelError("There is no music yet. Give a folder: tonewheel scan FOLDER")
    elif not folder.is_dir() and folder.resolve() not in library.roots.values():
        raise TonewheelError(f"{folder} is not a folder.")


def _settle_roots(library: Library, folder: Path | None) -> None:
    home = library.home
    if home.music.is_dir():
        library.add_root(home.music)
    if folder:
        for root, path in list(library.roots.items()):
            if path == home.demo != folder:  # the demo gives way to real music
                library.forget_root(root)
        library.add_root(folder)


def _scan(
    library: Library, measure: str, jobs: int | None, progress: Progress, early: bool, retry: bool
) -> ScanReport:
    home = library.home
    with Analyses(home, write=True) as analyses, Workers(affordable_workers(jobs)) as workers:
        intake = Intake(library, analyses, workers, measure)
        if early and not library.count() + library.count(missing=True):
            # Walking a large collection takes long, so don't wait for its end.
            intake.take(list(islice(Walk(library.roots, home.path), FIRST_BATCH)))
            update_derived(home, provisional=True)
        found = survey(library, intake.analysed, progress, retry)
        library.mark_missing(found.was_missing & found.unchanged, missing=False)
        library.forget_failures(found.stale_failures)
        library.put_failures(found.problems)
        intake.accounted = found.unchanged
        published = library.count() if wheel_file(home).exists() else 0
        for _ in intake.take_in_batches(found.pending, progress):
            if early and library.count() > 2 * published:
                update_derived(home, provisional=True)
                published = library.count()
    mark_gone(library, found.was_present - intake.accounted)
    library.forget_deserted_roots()
    # Only now, so that the old measure keeps playing until the new one covers the library.
    library.use_measure(measure)
    report = ScanReport(
        tracks=library.count(),
        analysed=intake.newly_analysed,
        missing=library.count(missing=True),
        failures=library.failures(),
        absent_folders=[folder for folder in library.roots.values() if not folder.is_dir()],
    )
    del found, intake  # a large library's wheel needs the memory
    update_derived(home, progress)
    return report
