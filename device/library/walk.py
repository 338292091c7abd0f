"""Find every audio file under the music folders once, however many links lead to it."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.errors import code_checksum

FileVersion = tuple[int, bytes, int]
"""A root, a path within it, and a stamp that changes whenever the file does."""


class Sheets(NamedTuple):
    """The CUE sheets in a folder."""

    paths: tuple[bytes, ...] = ()
    """The paths, within the root, of the sheets that can be opened."""
    complete: bool = True
    """Whether all the sheets can be opened."""


FoundFile = tuple[FileVersion, Sheets]

RETRY = 0
"""A stamp that no file has, stored with a transient failure so that it is retried."""

UNREADABLE_SHEET = "this CUE sheet can't be read, so its album stays as it was: {}"

_NO_SHEETS = Sheets()
_DECODABLE = (
    b".mp3 .mp2 .mpga .flac .ogg .oga .opus .spx .wav .w64 .aif .aiff .aifc .caf .au .m4a .m4b .mp4"
    b" .aac .ac3 .eac3 .ec3 .dts .amr .wma .asf .ape .wv .tta .tak .shn .mpc .dsf .dff .mka .webm"
    b" .weba .3ga"
)
_ONLY_REPORTED = b".m4p .aa .aax .ofr .oma .ra .mid .midi .xm .s3m .sid"
SELDOM_MUSIC = frozenset({".mp4", ".webm", ".asf", ".amr", ".3ga", ".mid", ".midi"})
"""Such files alone make a folder on a card no music folder: they are videos or ring tones."""
_AUDIO = frozenset(_DECODABLE.split() + _ONLY_REPORTED.split())
# Not every name with a leading dot is hidden: "...And Justice for All" is an album.
_CLUTTER = re.compile(
    rb"(?i)\.trash.*|\$recycle\.bin|recycler|[#@]recycle|@eadir|__macosx|\.appledouble|\.git"
    rb"|\.rockbox|\.stversions|[.#]snapshots?|lost\+found|system volume information"
)


def stamp_of(status: os.stat_result) -> int:
    """Return a file's stamp. Stamps are only compared for equality, so wrong clocks do no harm.

    The change time reveals a tagger that restores the size and the modification time.
    """
    return (31 * status.st_mtime_ns + status.st_ctime_ns + status.st_size) % 2**62 + 1


def problem_version(version: FileVersion) -> FileVersion:
    """Return the version under which a problem file is stored. An upgrade changes it too."""
    root, path, stamp = version
    return root, path, (stamp + code_checksum("device", "native")) % 2**62 + 1


class Walk:
    """Iterates over the audio files in a stable order, and collects `problems` on the way."""

    def __init__(self, roots: Mapping[int, Path], home: Path, skip: Iterable[Path] = ()) -> None:
        self.problems: dict[FileVersion, str] = {}
        self._roots = {root: os.path.join(os.fsencode(path), b"") for root, path in roots.items()}
        self._home = os.fsencode(home)
        self._seen: set[tuple[int, int] | bytes] = {os.path.realpath(bytes(path)) for path in skip}
        # Links wait until the end, so that a file goes by its real name where it has one here.
        self._linked_folders: deque[tuple[int, bytes]] = deque()
        self._linked_files: list[FoundFile] = []

    def __iter__(self) -> Iterator[FoundFile]:
        for root, folder in self._roots.items():
            if os.path.isdir(folder):
                yield from self._tree(root, b"")
        while self._linked_folders:
            root, path = self._linked_folders.popleft()
            target = os.path.join(os.path.realpath(self._roots[root] + path), b"")
            if not self._roots[root].startswith(target):
                yield from self._tree(root, path)
        for found in self._linked_files:
            root, path, _ = found[0]
            target = os.path.realpath(self._roots[root] + path)
            walked = (
                os.path.dirname(target) in self._seen
                and os.path.splitext(target)[1].lower() in _AUDIO
            )
            if not walked and self._is_new(target):
                yield found

    def _tree(self, root: int, top: bytes) -> Iterator[FoundFile]:
        stack = [(top, os.path.realpath(self._roots[root] + top))]
        while stack:
            prefix, real = stack.pop()
            if not self._is_new(real):
                continue
            try:
                with os.scandir(real) as listing:
                    entries = sorted(listing, key=attrgetter("name"))
            except OSError as error:
                self.problems[root, prefix, RETRY] = error.strerror or "unreadable"
                continue
            yield from self._files(root, prefix, entries)
            for entry in [e for e in reversed(entries) if not e.is_file(follow_symlinks=False)]:
                if not self._is_music_folder(entry, real):
                    continue
                if entry.is_symlink():
                    self._linked_folders.appendleft((root, prefix + entry.name + b"/"))
                else:
                    stack.append((prefix + entry.name + b"/", entry.path))

    def _is_music_folder(self, entry: os.DirEntry[bytes], parent: bytes) -> bool:
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
        is_ours = parent == self._home and entry.name in (b"kept", b"derived", b"demo")
        return is_folder and not is_ours and not _CLUTTER.fullmatch(entry.name)

    def _files(
        self, root: int, prefix: bytes, entries: list[os.DirEntry[bytes]]
    ) -> list[FoundFile]:
        audio, cues = [], []
        for entry in entries:
            name = entry.name
            if name[:2] == b"._":
                continue
            suffix = name[name.rfind(b".") :].lower()
            if suffix in _AUDIO:
                audio.append(entry)
            elif suffix == b".cue" and not os.path.isdir(entry):
                cues.append(entry)
        sheets, sheets_stamp = _NO_SHEETS, 0
        if audio and cues:
            sheets, sheets_stamp = self._sheets(root, prefix, cues)
        files = []
        for entry in audio:
            path = prefix + entry.name
            try:
                status = entry.stat()
            except OSError as error:
                self.problems[root, path, RETRY] = error.strerror or "unreadable"
                continue
            found = (root, path, stamp_of(status) + sheets_stamp), sheets
            if not stat.S_ISREG(status.st_mode):
                if not stat.S_ISDIR(status.st_mode):
                    self.problems[root, path, RETRY] = "not a regular file"
            elif entry.is_symlink():
                self._linked_files.append(found)
            elif status.st_nlink < 2 or self._is_new((status.st_dev, status.st_ino)):
                files.append(found)
        return files

    def _sheets(
        self, root: int, prefix: bytes, entries: list[os.DirEntry[bytes]]
    ) -> tuple[Sheets, int]:
        """Return a folder's sheets and their joint stamp, which changes if one becomes readable."""
        paths, stamp = [], 0
        for entry in entries:
            try:
                status = entry.stat()
                problem = "" if stat.S_ISREG(status.st_mode) else "not a regular file"
                problem = problem or ("" if os.access(entry, os.R_OK) else "Permission denied")
            except OSError as error:
                problem = error.strerror or "unreadable"
            if problem:
                self.problems[root, prefix + entry.name, RETRY] = UNREADABLE_SHEET.format(problem)
                stamp += 1
            else:
                paths.append(prefix + entry.name)
                stamp += stamp_of(status)
        return Sheets(tuple(paths), len(paths) == len(entries)), stamp % 2**62

    def _is_new(self, key: tuple[int, int] | bytes) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new
