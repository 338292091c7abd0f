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
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.cue import read_cue, tracks_in
from tonewheel.device.library.tags import make_label, with_label, without_label
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.files import PARTIAL_PREFIX
from tonewheel.device.tools.tagging.comments import CommentLabeller
from tonewheel.device.tools.tagging.journal import JournalEntry, TagJournal
from tonewheel.device.wheel.model import load_wheel

_MAX_NAME_BYTES = 255

LabelValue = Literal["h2a", "wheel"]
LabelPlace = Literal["comment", "name"]


class NameLabeller:
    place = "name"

    def __init__(self, journal: TagJournal, library: Library) -> None:
        self._journal, self._library = journal, library
        self._read_sheet = lru_cache(read_cue)

    def plan(self, track: Track, label: str) -> tuple[str, str]:
        path = track.path
        path.lstat()  # an absent file is reported in a preview too
        original = self._original(track)
        name = _free_name(path, with_label(original, label)) if label else original
        if name == path.name:
            return name, name
        _check_free(path.with_name(name))
        if referrer := self._referrer(path):
            raise TonewheelError(f"{referrer} refers to it by name")
        return path.name, name

    def write(self, track: Track, label: str, before: str, after: str) -> None:
        new = track.path.with_name(after)
        with self._journal.transaction():
            self._journal.begin(track.path, new)
            if label:
                original = os.fsencode(self._original(track))
                self._journal.put(JournalEntry(track.id, self.place, os.fsencode(after), original))
        _rename(track.path, new)
        try:
            flush_to_disk(new.parent)
            self._library.move(track.path, new)
        except (TonewheelError, OSError):
            _rename(new, track.path)  # a file that is passed over stays as it was
            raise
        self._journal.forget(self._library, track.id, self.place, os.fsencode(before))

    def _original(self, track: Track) -> str:
        entry = self._journal.find(track.id, self.place, os.fsencode(track.path.name))
        return os.fsdecode(entry.original) if entry else without_label(track.path.name)

    def _referrer(self, path: Path) -> Path | None:
        """Return a CUE sheet or link that would no longer find the file under another name."""
        links, sheets = self._links_and_sheets
        for sheet in sheets.get(path.parent, []):
            if tracks_in(self._read_sheet(sheet), sheet, path):
                return sheet
        return links.get(_resolve_parent(path))

    @cached_property
    def _links_and_sheets(self) -> tuple[dict[Path, Path], dict[Path, list[Path]]]:
        """The symbolic links in the music folders by target, and the CUE sheets by folder."""
        links, sheets = {}, defaultdict(list)
        for root in self._library.folders.roots.values():
            for folder, _, names in os.walk(root):
                for path in (Path(folder, name) for name in names):
                    if path.is_symlink():
                        links[_resolve_parent(path.parent / path.readlink())] = path
                    is_sheet = path.suffix.lower() == ".cue" and not path.name.startswith("._")
                    if is_sheet and path.is_file():
                        sheets[path.parent].append(path)
        return links, sheets


def _check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise TonewheelError(f"another file has taken its name, {path.name}")


def _rename(old: Path, new: Path) -> None:
    # A hard link would refuse a taken name by itself, but a FAT card has none.
    _check_free(new)
    old.rename(new)


def _resolve_parent(path: Path) -> Path:
    return Path(os.path.realpath(path.parent), path.name)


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
        return {track: make_label("h2a", round(h2a * 999), 999) for track, h2a in ratios}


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
        files = _files(library, folder)
        labellers = (CommentLabeller(journal, library), NameLabeller(journal, library))
        for done, tracks in enumerate(files):
            progress("Tagging", done, len(files))
            path = tracks[0].path
            for labeller in (each for each in labellers if each.place in places):
                try:
                    label = "" if labels is None else _label(tracks, labels)
                    before, after = labeller.plan(tracks[0], label)
                    if before == after:
                        continue
                    if write:
                        labeller.write(tracks[0], label, before, after)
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


def _files(library: Library, folder: Path | None) -> list[list[Track]]:
    files: dict[Path, list[Track]] = {}
    inside = folder.resolve() if folder else None
    for track in library.present():
        if not inside or track.path.is_relative_to(inside):
            files.setdefault(track.path, []).append(track)
    if not files:
        where = f"under {folder}" if folder else "yet"
        raise TonewheelError(f"The library has no tracks {where}. Run 'tonewheel scan FOLDER'.")
    return [files[path] for path in sorted(files)]


def _label(tracks: Sequence[Track], labels: Mapping[int, str]) -> str:
    if len(tracks) > 1:
        raise TonewheelError(f"it holds {len(tracks)} tracks of a CUE sheet, and has one label")
    if tracks[0].id not in labels:
        raise TonewheelError("it has no such value yet; run 'tonewheel scan'")
    return labels[tracks[0].id]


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
