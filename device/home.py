"""A home: the one folder that holds a library's state."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.storage.card import make_folder


class Busy(TonewheelError):
    """Another process is doing the same job in this home."""


@dataclass(frozen=True)
class Home:
    path: Path
    read_only: bool = field(default=False, compare=False)
    """Whether stores are left exactly as they are: neither upgraded nor restored."""

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None = None) -> "Home":
        """The home at `path`, else at $TONEWHEEL_HOME, else in the platform's data folder."""
        chosen = path or os.environ.get("TONEWHEEL_HOME")
        if not chosen:
            import platformdirs

            chosen = platformdirs.user_data_dir("tonewheel")
        return cls(Path(chosen).expanduser().resolve())

    @property
    def kept(self) -> Path:
        """What can't be rebuilt: track IDs, history, and the record of what we did to files."""
        return self.path / "kept"

    @property
    def derived(self) -> Path:
        """What can be deleted and rebuilt: analysis, wheel and artist data."""
        return self.path / "derived"

    @property
    def backups(self) -> Path:
        return self.path / "backups"

    @property
    def music(self) -> Path:
        """A synced player's music."""
        return self.path / "music"

    @property
    def demo(self) -> Path:
        return self.path / "demo"

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.toml"

    @contextmanager
    def lock(self, job: str, *, wait: bool = False) -> Iterator[None]:
        """Be the only one doing `job` here. The kernel lets go when the process dies."""
        make_folder(self.derived)
        with open(self.derived / f"{job}.lock", "a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise Busy(f"Another {job} is running in {self.path}.") from None
            yield
