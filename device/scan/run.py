"""A scan: compare the music folders with the library, and take in what has changed."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tonewheel.device.derived import fit_learned_space, update_derived
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.code_pages import LibrarySettings
from tonewheel.device.library.folders import ProblemFile
from tonewheel.device.library.grouping import regroup
from tonewheel.device.library.walk import (
    FileVersion,
    FoundFile,
    Sheets,
    Walk,
    problem_version,
)
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.identity import TrackIds, carry_verdicts, mark_gone
from tonewheel.device.scan.intake import FIRST_BATCH, Intake
from tonewheel.device.scan.workers import Workers, affordable_workers
from tonewheel.device.settings import read_settings
from tonewheel.device.similarity.learned import NOT_EMBEDDED
from tonewheel.device.similarity.space import load_space, measure_named, scanned_network
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.arrays import discard_damaged
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.storage.files import remove_abandoned
from tonewheel.device.wheel.model import wheel_file


@dataclass(frozen=True)
class ScanReport:
    tracks: int
    analysed: int
    """By this scan."""
    missing: int
    failures: list[ProblemFile]
    absent_folders: list[Path]

    def problems(self) -> list[str]:
        """Return one line for each problem, with its cause."""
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
    derive: bool = True,
) -> ScanReport:
    """Add `folder` to the home's music folders, and bring all of them up to date.

    `measure` stays in use for later scans. With `early`, a first wheel appears after
    a few tracks, and grows as the scan goes on. With `retry`, problem files are read again
    although neither they nor Tonewheel have changed. Without `derive`, the caller updates
    the space and the wheel.
    """
    with Library(home) as library:
        _check_folder(library, folder)
        measure_named(measure or library.wanted_measure)
    if measure and _awaits_network(home, measure) and not scanned_network(home, measure):
        raise TonewheelError(NOT_EMBEDDED)
    for database in (History, Analyses):
        database(home).close()  # a newer format is refused before anything is written
    progress("Waiting for another scan", 0, 0)
    with home.lock("scan", wait=True), Library(home, write=True) as library:
        discard_damaged(home.derived)
        for written in (home.kept, home.derived, home.backups):
            remove_abandoned(written)
        _add_roots(library, folder)
        if measure:
            library.settle_network()  # so that no set-up script or offer undoes this choice
        report = _scan(library, measure or library.wanted_measure, jobs, progress, early, retry)
        if derive:
            update_derived(home, progress)
    return report


@retry_after_damage
def forget_folder(home: Home, folder: Path) -> None:
    """Forget a music folder. Its files and history stay, and a later scan of it finds both."""
    with home.lock("scan", wait=True), Library(home, write=True) as library:
        roots = {path: root for root, path in library.folders.roots.items()}
        if folder.resolve() not in roots:
            known = ", ".join(map(str, roots)) or "none"
            raise TonewheelError(f"{folder} is not one of the music folders, which are: {known}.")
        root = roots[folder.resolve()]
        tracks = [track for its_root, _, _, track, _ in library.files.tracks() if its_root == root]
        mark_gone(library, tracks)
        library.forget_folder(root)
        update_derived(home)


def _awaits_network(home: Home, measure: str) -> bool:
    return not measure_named(measure).made_by_scan and load_space(home, measure) is None


def _check_folder(library: Library, folder: Path | None) -> None:
    if folder is None:
        if not library.folders.roots and not library.home.music.is_dir():
            raise TonewheelError("There is no music yet. Give a folder: tonewheel scan FOLDER")
    elif not folder.is_dir() and folder.resolve() not in library.folders.roots.values():
        raise TonewheelError(f"{folder} is not a folder.")


def _add_roots(library: Library, folder: Path | None) -> None:
    home = library.home
    if home.music.is_dir():
        library.folders.add(home.music)
    if folder:
        for root, path in list(library.folders.roots.items()):
            if path == home.demo != folder:  # the demo gives way to real music
                library.forget_folder(root)
        library.folders.add(folder)


def _scan(
    library: Library, measure: str, jobs: int | None, progress: Progress, early: bool, retry: bool
) -> ScanReport:
    home, network = library.home, scanned_network(library.home, measure)
    with library.transaction():
        library.use_code_page(read_settings(home, "library", LibrarySettings).code_page)
        if _awaits_network(home, library.measure):
            library.use_measure("compact")  # the space was lost, and this one needs no network
        if network:
            library.want_measure(measure)  # so that an interrupted scan goes on with it
    with Analyses(home, write=True) as analyses, Workers(affordable_workers(jobs)) as workers:
        intake = Intake(library, analyses, workers, measure, network)
        if early and not library.count() + library.count(missing=True):
            # Walking a large collection takes long, so don't wait for its end.
            intake.take(list(islice(Walk(library.folders.roots, home.path), FIRST_BATCH)))
            update_derived(home, provisional=True)
        unchanged, unseen, pending = _find_changes(library, intake.analysed, progress, retry)
        intake.ids = TrackIds(library, unchanged)
        published = library.count() if wheel_file(home).exists() else 0
        for _ in intake.take_in_batches(pending, progress):
            if early and library.count() > 2 * published:
                update_derived(home, provisional=True)
                published = library.count()
    mark_gone(library, gone := unseen - intake.ids.taken)
    intake.ids.follow_moves(gone)
    carry_verdicts(library)
    regroup(library)
    for root, folder in list(library.folders.roots.items()):
        if not folder.is_dir() and not library.folders.has_tracks(root, missing_too=True):
            library.forget_folder(root)  # its tracks have all turned up elsewhere
    # Only now, so that the old measure keeps playing until the new one covers the library.
    if network:
        _fit(home, network, progress, is_changed=intake.newly_analysed > 0)
    if not _awaits_network(home, measure):
        library.use_measure(measure)
    return ScanReport(
        tracks=library.count(),
        analysed=intake.newly_analysed,
        missing=library.count(missing=True),
        failures=library.files.failures(),
        absent_folders=[folder for folder in library.folders.roots.values() if not folder.is_dir()],
    )


def _fit(home: Home, network: int, progress: Progress, *, is_changed: bool) -> None:
    from tonewheel.device.similarity.musicnn.network import WORDS

    space = load_space(home, "learned")
    if is_changed or space is None or space.version != network:
        fit_learned_space(home, network, WORDS, progress, is_home_only=False)


def _find_changes(
    library: Library, analysed: set[int], progress: Progress, retry: bool
) -> tuple[set[int], set[int], list[FoundFile]]:
    """Return the up-to-date tracks, the others that were present, and the files to read.

    The library learns of the tracks that are back, and of the problems that the walk meets.
    """
    failed = library.files.failed()
    problem_files = {version[:2] for version in failed}
    gone = set(problem_files)
    known: dict[FileVersion, tuple[int, ...]] = {}
    was_present = set()
    for root, path, stamp, track, missing in library.files.tracks():
        version = root, path, stamp
        known[version] = (*known[version], track) if version in known else (track,)
        if not missing:
            was_present.add(track)

    unchanged: set[int] = set()
    pending = []
    walk = Walk(library.folders.roots, library.home.path)
    sheets, has_bad_sheet = Sheets(), False
    for count, found in enumerate(walk):
        if not count % 1000:
            progress("Looking for music", count, 0)
        version, is_due = found[0], False
        if problem_files:
            if found[1] is not sheets:
                sheets = found[1]
                bad = problem_files.intersection((version[0], path) for path in sheets.paths)
                gone -= bad
                has_bad_sheet = bool(bad)
            if has_bad_sheet or version[:2] in problem_files:
                gone.discard(version[:2])
                version, is_due = problem_version(version), retry
        # A file can have a problem and still yield tracks, as with a faulty CUE sheet.
        tracks = known.get(version, ())
        if (tracks or version in failed) and not is_due and analysed.issuperset(tracks):
            unchanged.update(tracks)
            known.pop(version, None)
        else:
            pending.append(found)
    library.mark_missing(unchanged - was_present, missing=False)
    library.files.forget_failures(gone - {version[:2] for version in walk.problems})
    library.files.put_failures(walk.problems)

    # Files that changed in place go first, so that no identical new file takes their ID.
    changed = {version[:2] for version in known}
    pending.sort(key=lambda found: found[0][:2] not in changed)
    return unchanged, was_present - unchanged, pending
