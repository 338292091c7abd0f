"""The scans behind the music: one at the start, and one whenever a drive comes or goes."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.commands import Inbox
from tonewheel.device.playback.events import Notice

if TYPE_CHECKING:
    import subprocess


class Scans:
    """Runs one scan at a time. Whatever a stopped scan leaves undone, the next one does.

    `drives` is one music folder, so a drive that is pulled is like any files that went missing.
    """

    def __init__(self, home: Home, folder: Path | None, drives: Path | None, inbox: Inbox) -> None:
        self._home, self._folder, self.drives, self._inbox = home, folder, drives, inbox
        self._present = self._look()
        self._process: subprocess.Popen[bytes] | None = None
        self._watcher: threading.Thread | None = None
        self.ended = 0
        """How many scans have ended."""
        self.failure = ""
        """Why the latest one failed."""

    @property
    def running(self) -> bool:
        return bool(self._watcher and self._watcher.is_alive())

    @property
    def folders(self) -> list[Path]:
        """The folders that must be in the library, as far as they are there."""
        return [folder for folder, contents in self._present.items() if contents]

    def may_have_changed(self) -> bool:
        """Tell whether there is a folder to scan, or drives that were there in an earlier run."""
        if self.folders or not self.drives:
            return bool(self.folders)
        with Library(self._home) as library:
            return self.drives in library.folders.roots.values()

    def start(self) -> None:
        from tonewheel.device.scan.background import scan_in_background

        self.close()
        self._process, self.failure = scan_in_background(self._home, *self.folders), ""
        self._watcher = threading.Thread(
            target=self._watch, args=[self._process], name="scan", daemon=True
        )
        self._watcher.start()

    def follow_drives(self) -> None:
        before, self._present = self._present, self._look()
        if self._present != before:
            self.start()

    def wait(self, seconds: float) -> None:
        if self._watcher:
            self._watcher.join(seconds)

    def close(self) -> None:
        process, self._process = self._process, None
        if process and self._watcher:
            process.terminate()
            self._watcher.join()

    def _look(self) -> dict[Path, object]:
        present: dict[Path, object] = {}
        if self._folder:
            present[self._folder] = os.path.isdir(self._folder)
        if self.drives:
            present[self.drives] = _mounts(self.drives)
        return present

    def _watch(self, process: "subprocess.Popen[bytes]") -> None:
        errors = process.communicate()[1].decode(errors="replace").splitlines()
        if process is not self._process:
            return  # we stopped it
        self.ended += 1
        if process.returncode:
            self.failure = errors[-1] if errors else "It was killed."
            self._inbox.send(Notice(f"The scan has stopped. {self.failure}"))
            return
        with Library(self._home) as library:
            if count := len(library.files.failures()):
                message = f"Files with problems: {count}. 'tonewheel status' names them."
                self._inbox.send(Notice(message))
        self._inbox.wake()


def _mounts(drives: Path) -> set[tuple[str, int, int, int]]:
    """Identify each folder in `drives`. Mounting a drive on one changes its device number."""
    found = set()
    with suppress(OSError):
        for folder in filter(os.path.isdir, drives.iterdir()):
            with suppress(OSError):  # pulled just now
                status = folder.stat()
                found.add((folder.name, status.st_dev, status.st_ino, status.st_mtime_ns))
    return found
