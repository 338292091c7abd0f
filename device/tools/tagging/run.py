"""Label a library's files in their names or comments, and take the labels off again."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import Literal

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home, flush_to_disk
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.cue import SheetIndex, read_cue
from tonewheel.device.library.folders import AudioFile
from tonewheel.device.library.tags import make_label, with_label, without_label
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.files import PARTIAL_PREFIX
from tonewheel.device.tools.tagging.comments import CommentLabeller
from tonewheel.device.tools.tagging.journal import JournalEntry, TagJournal
from tonewheel.device.wheel.model import load_wheel

_MAX_NAME_BYTES = 255
_FOLDERS_KEPT = 16
"""Files come by path, so only the folders above the present one come up again."""

LabelValue = Literal["h2a", "wheel"]
LabelPlace = Literal["comment", "name"]


class NameLabeller:
    place = "name"

    def __init__(self, journal: TagJournal, library: Library) -> None:
        self._journal, self._library = journal, library
        self._sheets_in = lru_cache(_FOLDERS_KEPT)(self._read_sheets)
        self._resolved = lru_cache(_FOLDERS_KEPT)(os.path.realpath)

    def plan(self, file: AudioFile, label: str) -> tuple[str, str]:
        path = file.path
        path.lstat()  # an absent file is reported in a preview too
        original = self._original(file)
        name = _free_name(path, with_label(original, label)) if label else original
        if name == path.name:
            return name, name
        if not label:
            _check_free(path.with_name(name))
        if referrer := self._referrer(path):
            raise TonewheelError(f"{referrer} refers to it by name")
        return path.name, name

    def write(self, file: AudioFile, label: str, before: str, after: str) -> None:
        new = file.path.with_name(after)
        with self._journal.transaction():
            self._journal.begin(file.path, new)
            if label:
                original = os.fsencode(self._original(file))
                entry = JournalEntry(file.track, self.place, os.fsencode(after), original)
                self._journal.put(entry)
        _rename(file.path, new)
        try:
            flush_to_disk(new.parent)
            self._library.move(file.path, new)
        except (TonewheelError, OSError):
            _rename(new, file.path)  # a file that is passed over stays as it was
            raise
        self._journal.forget(self._library, file.track, self.place, os.fsencode(before))

    def _original(self, file: AudioFile) -> str:
        entry = self._journal.find(file.track, self.place, os.fsencode(file.path.name))
        return os.fsdecode(entry.original) if entry else without_label(file.path.name)

    def _referrer(self, path: Path) -> Path | None:
        """Return a CUE sheet or link that would no longer find the file under another name."""
        links, sheets = self._links_and_sheets
        if (folder := os.path.dirname(path)) in sheets:
            readable, problem = self._sheets_in(folder)
            for sheet in readable.listings(path):
                return sheet
            if problem:  # that sheet may name the file
                raise TonewheelError(problem)
        return links.get((self._resolved(folder), path.name)) if links else None

    def _read_sheets(self, folder: str) -> tuple[SheetIndex, str]:
        """Return a folder's readable sheets, and what is wrong with one of the others."""
        readable, problem = {}, ""
        for sheet in self._links_and_sheets[1][folder]:
            try:
                readable[sheet] = read_cue(sheet)
            except (TonewheelError, OSError) as error:
                problem = _reason(error)
        return SheetIndex(readable), problem

    @cached_property
    def _links_and_sheets(self) -> tuple[dict[tuple[str, str], Path], dict[str, list[Path]]]:
        """The music folders' links by their target's folder and name, and the sheets by folder."""
        links, sheets = {}, defaultdict(list)
        for root in self._library.folders.roots.values():
            for folder, _, names in os.walk(root):
                for name in names:
                    if os.path.islink(path := f"{folder}/{name}"):
                        target = Path(folder, os.readlink(path))
                        links[self._resolved(str(target.parent)), target.name] = Path(path)
                    is_sheet = name.lower().endswith(".cue") and not name.startswith("._")
                    if is_sheet and os.path.isfile(path):
                        sheets[folder].append(Path(path))
        return links, sheets


def _check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise TonewheelError(f"another file has taken its name, {path.name}")


def _rename(old: Path, new: Path) -> None:
    # A hard link would refuse a taken name by itself, but a FAT card has none.
    _check_free(new)
    old.rename(new)


def _free_name(path: Path, wanted: str) -> str:
    """Return `wanted`, shortened to fit, and numbered if another file has that name."""
    stem, suffix = os.path.splitext(wanted)
    numbers = count(2)
    ending = suffix
    while True:
        while len(os.fsencode(stem + ending)) > _MAX_NAME_BYTES:
            stem = stem[:-1]
        name = stem + ending
        if name == path.name or not os.path.lexists(path.with_name(name)):
            return name
        ending = f"~{next(numbers)}{suffix}"


@dataclass(frozen=True, slots=True)
class LabelChange:
    path: Path
    """Where the file is now."""
    place: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class PassedOver:
    path: Path
    reason: str


def tag(
    home: Home,
    value: LabelValue = "h2a",
    place: LabelPlace = "comment",
    *,
    folder: Path | None = None,
    write: bool = False,
    progress: Progress = no_progress,
) -> Iterator[LabelChange | PassedOver]:
    """Label the files under `folder`, or all, while this is iterated. Without `write`, preview."""
    labels = _h2a_labels(home) if value == "h2a" else _wheel_labels(home)
    return _relabel(home, labels, [place], folder, write, progress)


def untag(
    home: Home, *, folder: Path | None = None, write: bool = False, progress: Progress = no_progress
) -> Iterator[LabelChange | PassedOver]:
    """Take every label off. A file that nobody has edited since is restored byte for byte."""
    return _relabel(home, None, ["comment", "name"], folder, write, progress)


def _h2a_labels(home: Home) -> dict[int, str]:
    with Analyses(home) as analyses:
        ratios = analyses.h2a_ratios().items()
        labels = [make_label("h2a", number, 999) for number in range(1000)]
        return {track: labels[round(h2a * 999)] for track, h2a in ratios}


def _wheel_labels(home: Home) -> dict[int, str]:
    wheel = load_wheel(home)
    ids = wheel.ids.tolist() if wheel else []
    return {track: make_label("wheel", index, len(ids) - 1) for index, track in enumerate(ids)}


def _relabel(
    home: Home,
    labels: Mapping[int, str] | None,
    places: Sequence[LabelPlace],
    folder: Path | None,
    write: bool,
    progress: Progress,
) -> Iterator[LabelChange | PassedOver]:
    with ExitStack() as stack:
        if write:
            stack.enter_context(home.lock("scan"))
        library = stack.enter_context(Library(home, write=write))
        journal = stack.enter_context(TagJournal(home, write=write))
        if write:
            _remove_copies(journal)
            _finish_rename(journal, library)
            stack.callback(_finish_rename, journal, library)
        total, files = library.files.present(folder and folder.resolve())
        if not total:
            where = f"under {folder}" if folder else "yet"
            raise TonewheelError(f"The library has no tracks {where}. Run 'tonewheel scan FOLDER'.")
        both = (
            CommentLabeller(journal, library, is_preview=not write),
            NameLabeller(journal, library),
        )
        labellers = [each for each in both if each.place in places]
        for done, file in enumerate(files):
            progress("Tagging", done, total)
            path = file.path
            for labeller in labellers:
                try:
                    label = "" if labels is None else _label(file, labels)
                    before, after = labeller.plan(file, label)
                    if before == after:
                        continue
                    if write:
                        labeller.write(file, label, before, after)
                    now = path.with_name(after) if write and labeller.place == "name" else path
                    yield LabelChange(now, labeller.place, before, after)
                except Exception as error:  # mutagen raises all kinds on a malformed file
                    yield PassedOver(path, _reason(error))


def _reason(error: Exception) -> str:
    cause = error.__cause__ or error.__context__
    if isinstance(error, TonewheelError):
        return str(error)
    for each in (error, cause):  # mutagen wraps the system's errors
        if isinstance(each, OSError) and each.strerror:
            return each.strerror
    return f"its tags can't be rewritten ({str(error) or type(error).__name__})"


def _label(file: AudioFile, labels: Mapping[int, str]) -> str:
    if file.tracks > 1:
        raise TonewheelError(f"it holds {file.tracks} tracks of a CUE sheet, and has one label")
    if file.track not in labels:
        raise TonewheelError("it has no such value yet; run 'tonewheel scan'")
    return labels[file.track]


def _remove_copies(journal: TagJournal) -> None:
    """Delete the copies that a killed run left beside the file that it was rewriting."""
    if (begun := journal.last_begun()) and begun[0] == begun[1]:
        for copy in begun[0].parent.glob(f"{PARTIAL_PREFIX}*"):
            copy.unlink()


def _finish_rename(journal: TagJournal, library: Library) -> None:
    """Finish a rename that was interrupted before the library learned of it."""
    if not (begun := journal.last_begun()):
        return
    old, new = begun
    if os.path.lexists(new) and not os.path.lexists(old) and not library.at(new):
        library.move(old, new)
    journal.end()
