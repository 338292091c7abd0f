"""The file system under the home."""

import os
import shutil
from collections.abc import Iterator

from tonewheel.device.doctor.finding import Finding
from tonewheel.device.history.clock import is_board
from tonewheel.device.home import Home
from tonewheel.device.storage.database import file_system

_LEAST_FREE_MB = 100
_WITHOUT_JOURNAL = ("vfat", "msdos", "exfat")
_NETWORKED = ("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "fuse.sshfs")


def check_disk(home: Home) -> Iterator[Finding]:
    folder = next(path for path in (home.path, *home.path.parents) if path.exists())
    free = shutil.disk_usage(folder).free // 1_000_000
    kind = file_system(folder)
    if not os.access(folder, os.W_OK):
        cure = "Mount it for writing, make it yours with chown, or choose another with --home."
        yield Finding("problem", f"{folder} is read-only, so nothing can be saved.", cure)
    elif free < _LEAST_FREE_MB:
        cure = f"Remove music until {_LEAST_FREE_MB} MB are free, or history may not be saved."
        yield Finding("problem", f"Only {free} MB are free under {folder}.", cure)
    else:
        yield Finding("ok", f"{free / 1000:,.1f} GB are free for {home.path}, on {kind}.")

    # On a Pi, an overlay is the read-only root's. Elsewhere it is a container's, and lasts.
    if kind == "tmpfs" or (kind == "overlay" and is_board()):
        cure = "Keep it on a data partition, and give overlayroot the option recurse=0."
        yield Finding("problem", "The home is in memory, and is lost at each restart.", cure)
    elif kind in _NETWORKED:
        cure = "Keep the home on a local disk. The music may stay on the network."
        yield Finding("problem", f"SQLite's locking is unsafe on {kind}.", cure)
    elif kind in _WITHOUT_JOURNAL:
        cure = "Shut down before pulling the plug, or use ext4."
        yield Finding("note", f"{kind} has no journal, so a power cut can damage it.", cure)
