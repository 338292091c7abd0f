"""The system that the installer changes: its files, and commands that run in it."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deploy.edits import Refusal

BOOT = "/boot/firmware"
LOWER = Path("/media/root-ro")
"""Where overlayroot keeps the real system."""

_ENVIRONMENT = {
    "DEBIAN_FRONTEND": "noninteractive",
    "LC_ALL": "C.UTF-8",  # ssh brings along locales that the Pi lacks
    "TMPDIR": "/var/tmp",  # Trixie's /tmp is in memory, and too small for pip on a Zero
}


@dataclass(frozen=True)
class Link:
    target: str


Content = str | Link | None
"""What is at a path: a file's text, a symbolic link, or nothing."""


class System:
    """Paths are written as the system sees them after a boot.

    Under an overlay, changes to `/` would be gone by then. So files are written and commands
    run in the real system below it, which is `root`. `running` is the one that has booted.
    """

    def __init__(self, running: Path, root: Path) -> None:
        self.running, self.root = running, root

    @classmethod
    def here(cls) -> "System":
        return cls(Path("/"), LOWER if LOWER.is_mount() else Path("/"))

    @property
    def is_overlaid(self) -> bool:
        return self.root != self.running

    def path(self, name: str) -> Path:
        is_shared = name.startswith(BOOT) or (name.startswith("/data") and self._shares_data())
        return (self.running if is_shared else self.root) / name.lstrip("/")

    def read(self, name: str) -> Content:
        path = self.path(name)
        return Link(os.readlink(path)) if path.is_symlink() else self.text(name) or None

    def text(self, name: str) -> str:
        path = self.path(name)
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""

    def write(self, name: str, content: Content) -> None:
        """Replace a file in one step, so that a power cut leaves the old one or the new."""
        path = self.path(name)
        if content is None:
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        new = path.with_name(f".{path.name}.new")
        new.unlink(missing_ok=True)
        if isinstance(content, Link):
            new.symlink_to(content.target)
        else:
            mode = 0o440 if "/sudoers.d/" in name else 0o755 if content[:2] == "#!" else 0o644
            if path.is_file() and mode == 0o644:  # settings may be private
                mode = path.stat().st_mode & 0o777
            with open(os.open(new, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                file.write(content.encode(errors="surrogateescape"))
                file.flush()
                os.fsync(file.fileno())
        new.replace(path)

    def run(self, *command: str | Path, cure: str) -> None:
        """Run a command in the real system, and let the user see what it prints."""
        self.run_outside(*(["chroot", str(self.root)] * self.is_overlaid), *command, cure=cure)

    def run_outside(self, *command: str | Path, cure: str) -> None:
        environment = os.environ | _ENVIRONMENT
        if subprocess.call(command, stdin=subprocess.DEVNULL, env=environment, cwd="/"):
            raise Refusal(f"'{shlex.join(map(str, command))}' failed. {cure}")

    def ask(self, *command: str | Path) -> str:
        """Return what a command prints that changes nothing. Its failure is an empty answer."""
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    def mount(self, *arguments: str | Path) -> None:
        self.run_outside("mount", *arguments, cure="Restart the Pi. 'dmesg' may name the cause.")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Make the boot partition and the real system writable for a while."""
        with ExitStack() as stack:
            for folder in [self.path(BOOT), *[self.root] * self.is_overlaid]:
                options = self.ask("findmnt", "-no", "VFS-OPTIONS,FS-OPTIONS", folder).split()
                if options and options[0].startswith("ro"):
                    # A partition that also holds the data stays writable for that.
                    back = "remount,ro" if options[1].startswith("ro") else "remount,bind,ro"
                    self.mount("-o", "remount,rw", folder)
                    stack.callback(self.ask, "mount", "-o", back, folder)
            if self.is_overlaid:
                if (self.root / "data").is_mount():  # raspi-config's overlay covers it too
                    self.mount("-o", "remount,rw", self.root / "data")
                shared = ["proc", "sys", "dev", "etc/resolv.conf", BOOT[1:]]
                for name in shared + ["data"] * self._shares_data():
                    if (self.running / name).exists() and (self.root / name).exists():
                        self.mount(
                            "--bind", "--make-private", self.running / name, self.root / name
                        )
                        stack.callback(self.ask, "umount", "--lazy", self.root / name)
            stack.callback(self.ask, "sync")
            yield

    def _shares_data(self) -> bool:
        """Whether the running system has the real /data, and no overlay of it."""
        data = self.running / "data"
        return data.is_mount() and self.ask("findmnt", "-no", "FSTYPE", data) != "overlay"
