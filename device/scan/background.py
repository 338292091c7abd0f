"""Run a scan while music plays, in a process of its own at the lowest priority."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tonewheel.device.errors import TonewheelError, explain
from tonewheel.device.home import Home


def scan_in_background(home: Home, *folders: Path) -> "subprocess.Popen[bytes]":
    """Start a scan that may be killed at any time. If it fails, its standard error says why."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, home.path, *folders],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )


def _main(home: str, *names: str) -> None:
    # Linux derives the disk priority from this too, and the workers inherit both.
    os.nice(19)
    from tonewheel.device.library.catalogue import Library
    from tonewheel.device.scan.run import scan

    folders: list[Path | None] = [Path(name) for name in names]
    try:
        if len(folders) > 1:  # every scan covers the known folders, so they need none of their own
            with Library(Home(Path(home))) as library:
                known = list(library.folders.roots.values())
            folders = [folder for folder in folders if folder and folder.resolve() not in known]
        for folder in folders or [None]:
            scan(Home(Path(home)), folder, early=True)
    except (TonewheelError, OSError) as error:
        sys.exit(explain(error))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _main(*sys.argv[1:])
