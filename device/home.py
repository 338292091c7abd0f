"""A home is the folder that holds one library's state. A sync holds on to it while it writes.

SQLite and the decoders open files by path, so the open folder can't be written through. It serves
to recognise the card instead: whoever writes or deletes by path calls `check_card` first.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.errors import HOW_TO_REPAIR, TonewheelError

PUT_BACK = "put the card back and sync again"
STAGING = ".tonewheel-incoming"
"""The folder for incoming files. It is in the music folder, so a rename installs a file."""
_NO_DEVICE = (errno.EIO, errno.ENODEV, errno.ENXIO, errno.ENOTCONN, errno.ESTALE)
_held: dict[int, Path] = {}
"""The open folders by descriptor. It is global, since most writers know only their path."""


class CardGone(TonewheelError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The card at {folder} is gone: {PUT_BACK}.")


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """If `folder` is unmounted, moved or replaced, the block ends in CardGone."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        raise CardGone(folder) from None
    _held[descriptor] = folder
    was_writable = os.access(folder, os.W_OK)
    try:
        yield
        check_card(folder)
    except Exception as error:
        # A lost card fails in many ways, few of which name the cause.
        if not _is_in_place(descriptor, folder) or not _responds(descriptor):
            raise CardGone(folder) from error
        if was_writable and _is_read_only(folder):
            raise TonewheelError(
                f"The card at {folder} has turned read-only, as a pulled one does: {PUT_BACK}. "
                f"If this happens again, repair the card {HOW_TO_REPAIR}."
            ) from error
        raise
    finally:
        del _held[descriptor]
        with suppress(OSError):
            os.close(descriptor)


def check_card(path: Path) -> None:
    """Raises CardGone if `path` lies in a held folder that is no longer in its place."""
    for descriptor, folder in _held.copy().items():
        is_lost = path.is_relative_to(folder) and not _is_in_place(descriptor, folder)
        if is_lost and descriptor in _held:  # another thread may just have closed it
            raise CardGone(folder)


def make_folder(folder: Path) -> None:
    """With its parents, but never in the place of a held card."""
    check_card(folder)
    if not folder.is_dir():
        if folder not in _held.copy().values():
            make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            # With no journal, a pulled card would lose this name, and all that is saved under it.
            with suppress(OSError):
                flush_to_disk(folder.parent)
        check_card(folder)


def flush_to_disk(path: Path) -> None:
    """fsync a file, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_in_place(descriptor: int, folder: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), folder.stat())
    except OSError:
        return False


def _responds(descriptor: int) -> bool:
    """A pulled card may stay mounted, and `stat` then answers from the cache."""
    try:
        os.listdir(descriptor)
        os.fsync(descriptor)
    except OSError as error:
        return error.errno not in _NO_DEVICE
    return True


def _is_read_only(folder: Path) -> bool:
    """Only a write tells: after a fault, ext4 refuses writes but still claims to be writable."""
    import tempfile

    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error.errno == errno.EROFS
    return False


class Busy(TonewheelError):
    """Another process is doing the same job in this home."""


@dataclass(frozen=True)
class Home:
    path: Path
    read_only: bool = field(default=False, compare=False)
    """Whether stores are left exactly as they are: neither upgraded nor restored."""
    mistakes: set[str] | None = field(default=None, compare=False)
    """If given, invalid settings are noted here and give way to their defaults."""

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None = None) -> "Home":
        """The home at `path`, else at $TONEWHEEL_HOME, else in the platform's data folder."""
        chosen = path or os.environ.get("TONEWHEEL_HOME")
        if not chosen:
            import platformdirs

            chosen = platformdirs.user_data_dir("tonewheel")
        try:
            return cls(Path(chosen).expanduser().resolve())
        except RuntimeError as error:  # a loop of links, or a ~user who doesn't exist
            raise TonewheelError(str(error)) from None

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
    def network_file(self) -> Path:
        """The weights of the network that a scan runs."""
        return self.kept / "network.arrays"

    @property
    def model_file(self) -> Path:
        """An ONNX network, which only the home computer runs. A home has at most one network."""
        return self.kept / "model.arrays"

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
