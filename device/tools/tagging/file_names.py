"""Label a file's name, without overwriting a file or breaking what points to it."""

import os
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.cue import read_cue, tracks_in
from tonewheel.device.library.tags import with_label, without_label
from tonewheel.device.storage.files import flush_to_disk
from tonewheel.device.tools.tagging.journal import JournalEntry, TagJournal

_MAX_NAME_BYTES = 255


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
