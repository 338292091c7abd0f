"""Run a scan while music plays, in a process of its own at the lowest priority."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tonewheel.device.errors import TonewheelError, explain
from tonewheel.device.home import Home


def scan_in_background(home: Home, folder: Path | None) -> "subprocess.Popen[bytes]":
    """Start a scan that may be killed at any time. If it fails, its standard error says why."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, home.path, *([folder] if folder else [])],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )


def _main(home: str, folder: str | None = None) -> None:
    # Linux derives the disk priority from this too, and the workers inherit both.
    os.nice(19)
    from tonewheel.device.scan.run import scan

    try:
        scan(Home(Path(home)), Path(folder) if folder else None, early=True)
    except (TonewheelError, OSError) as error:
        sys.exit(explain(error))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _main(*sys.argv[1:])
