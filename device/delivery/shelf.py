"""Put copies into a player's music folder and take them out, safely at every step.

While a file comes or goes, its track is in the library as missing. So a scan after a power cut
knows the file by its audio, and neither analyses it nor gives it another ID.
"""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tonewheel.device.audio.container import inspect
from tonewheel.device.delivery.ledger import Copy, Ledger
from tonewheel.device.delivery.manifest import TrackTransfer
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.home import check_card, make_folder
from tonewheel.device.library.catalogue import Entry, Library
from tonewheel.device.library.track import Track
from tonewheel.device.library.walk import RETRY, stamp_of
from tonewheel.device.storage.files import flush_to_disk
from tonewheel.device.text import printable

_LONGEST_NAME = 200  # bytes, which leaves room for a number
_LONGEST_SUFFIX = 8
_DEEPEST = 4
_FORBIDDEN = re.compile(r'["*/:<>?\\|\ufffd]|^ |^\.(?=tonewheel)|[. ]\Z')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|\Z)|(?=\._)", re.IGNORECASE)


def safe_name(name: str, suffix: str = "") -> str:
    stem = unicodedata.normalize("NFC", printable(name))
    stem = stem.encode()[:_LONGEST_NAME].decode(errors="ignore")
    name = _FORBIDDEN.sub("_", (stem or "_") + printable(suffix[:_LONGEST_SUFFIX]))
    # Windows can't open "aux.mp3", and a scan takes "._x" for one of macOS's companion files.
    return f"_{name}" if _DEVICE.match(name) else name


class PathAllocator:
    """Hands out paths under `root`. Letter case and the spelling of accents don't tell apart."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[Path, dict[str, str]] = {}
        self._folders: set[Path] = set()
        self._tried: Counter[tuple[Path, str]] = Counter()

    def claim(self, wanted: str) -> Path:
        *folders, name = wanted.split("/")
        folder = self._root
        for part in folders[-_DEEPEST:]:
            folder = self._folder(folder, safe_name(part))
        return self._unused(folder, safe_name(*os.path.splitext(name)))

    def release(self, path: Path) -> None:
        """Its file is about to go."""
        self._listing(path.parent).pop(_key(path.name), None)
        self._tried.pop((path.parent, _key(path.name)), None)

    def _folder(self, parent: Path, name: str) -> Path:
        while spelling := self._listing(parent).get(_key(name)):
            folder = parent / spelling
            # A link could lead out of the home.
            if folder in self._folders or (folder.is_dir() and not folder.is_symlink()):
                return folder
            name += "_"
        self._folders.add(folder := self._unused(parent, name))
        return folder

    def _unused(self, folder: Path, wanted: str) -> Path:
        listing, name = self._listing(folder), wanted
        stem, suffix = os.path.splitext(wanted)
        while _key(name) in listing:
            self._tried[folder, _key(wanted)] += 1
            name = f"{stem} ({self._tried[folder, _key(wanted)] + 1}){suffix}"
        listing[_key(name)] = name
        return folder / name

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            names = os.listdir(folder) if folder.is_dir() else []
            self._listings[folder] = {_key(name): name for name in names}
        return self._listings[folder]


def _key(name: str) -> str:
    # Through upper case, since that is how FAT compares: it takes a dotless i for an i.
    return unicodedata.normalize("NFD", name).upper().casefold()


class Shelf:
    def __init__(self, library: Library, ledger: Ledger) -> None:
        self.library, self.ledger = library, ledger
        self.music = library.home.music.resolve()
        self.copies = ledger.copies()
        self._names = PathAllocator(self.music)

    def path(self, copy: Copy) -> Path:
        return self.music / os.fsdecode(copy.path)

    def sizes(self) -> dict[int, int]:
        return {track: copy.size for track, copy in self.copies.items()}

    def is_ours(self, copy: Copy) -> bool:
        """Whether the file is there, and still has the audio that sync put in it."""
        path = self.path(copy)
        try:
            return self._is_inside(path) and inspect(path).audio_hash() == copy.audio_hash
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, UnreadableAudio):
            return False
        finally:
            check_card(path)  # what another card holds there says nothing about this one

    def intact(self) -> list[Copy]:
        """Only those that the library doesn't vouch for are opened."""
        tracks = self.library.tracks(self.copies)
        vouched = {(track.id, track.path) for track in tracks if not track.missing}
        return [
            copy
            for copy in self.copies.values()
            if ((copy.track, self.path(copy)) in vouched and _size(self.path(copy)) == copy.size)
            or self.is_ours(copy)
        ]

    def tidy(self) -> None:
        """Settle what an interrupted sync left half done, and let go of what the user changed."""
        intact = {copy.track for copy in self.intact()}
        self.library.mark_missing(intact, missing=False)
        self._forget([copy for copy in self.copies.values() if copy.track not in intact])

    def install(self, arrived: Sequence[tuple[TrackTransfer, Path, int]]) -> None:
        """Each parcel comes with its file, already flushed to this disk, and that file's hash."""
        moves = [(self._entry(*arrival), *arrival[:2]) for arrival in arrived]
        copies = [self._copy(entry, transfer) for entry, transfer, _ in moves]
        # A new edition with the same path and audio simply replaces the old one.
        self.discard(new.track for new in copies if self.copies.get(new.track, new)[:3] != new[:3])
        coming = {copy.track: copy for copy in copies if copy.track not in self.copies}
        self.ledger.enter(coming.values())
        self.library.put(entry for entry, _, _ in moves if entry.track.id in coming)
        for entry, _, staged in moves:
            make_folder(entry.track.path.parent)
            staged.replace(entry.track.path)
        self._flush_folders(entry.track.path for entry, _, _ in moves)
        placed = [_in_place(entry) for entry, _, _ in moves]
        check_card(self.music)
        self.library.put(placed)
        if len(coming) < len(copies):
            self.ledger.enter(copies)
        self.copies |= {copy.track: copy for copy in copies}

    def discard(self, tracks: Iterable[int]) -> None:
        if not (copies := [self.copies[track] for track in tracks]):
            return
        ours = list(filter(self.is_ours, copies))
        self.library.mark_missing(copy.track for copy in ours)
        for copy in ours:
            check_card(self.music)
            self.path(copy).unlink()
        self._flush_folders(map(self.path, ours))
        self._forget(copies)

    def remove_empty_folders(self, path: Path) -> None:
        """Those above a file that has gone."""
        for folder in self._folders_above(path)[:-1] if self._is_inside(path) else ():
            check_card(folder)
            with suppress(OSError):
                folder.rmdir()

    def _is_inside(self, path: Path) -> bool:
        """In the music folder, and not by way of a link."""
        return path.is_relative_to(self.music) and os.path.realpath(path) == str(path)

    def _forget(self, copies: Sequence[Copy]) -> None:
        if not copies:
            return
        paths = {copy.track: self.path(copy) for copy in copies}
        # One that the user has moved is theirs now, and stays in the library.
        tracks = self.library.tracks(paths)
        self.library.remove([t.id for t in tracks if t.missing or t.path == paths[t.id]])
        for track, path in paths.items():
            self.remove_empty_folders(path)
            del self.copies[track]
        self.ledger.strike(paths)

    def _entry(self, transfer: TrackTransfer, staged: Path, audio_hash: int) -> Entry:
        if (old := self.copies.get(transfer.track)) and self.is_ours(old):
            self._names.release(self.path(old))
        path, size = self._names.claim(transfer.name), staged.stat().st_size
        track = Track(transfer.track, path, 0.0, None, transfer.seconds, size, True, transfer.tags)
        return Entry(track, RETRY, audio_hash)

    def _copy(self, entry: Entry, transfer: TrackTransfer) -> Copy:
        path = os.fsencode(entry.track.path.relative_to(self.music))
        return Copy(transfer.track, path, entry.audio_hash, transfer.edition, entry.track.size)

    def _flush_folders(self, files: Iterable[Path]) -> None:
        for folder in {folder for file in files for folder in self._folders_above(file)}:
            flush_to_disk(folder)

    def _folders_above(self, path: Path) -> list[Path]:
        """Innermost first, and the music folder last."""
        return list(path.parents[: max(0, len(path.parents) - len(self.music.parents))])


def _in_place(entry: Entry) -> Entry:
    track = replace(entry.track, missing=False)
    return Entry(track, stamp_of(track.path.stat()), entry.audio_hash)


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return None
