"""Boot the player on an emulated Cortex-A53 with 512 MB, and prove it. No STEP means all."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from emulation.bench import Bench
from emulation.image import PYTHONS
from emulation.machine import Failure
from emulation.steps import STEPS

_DATA = ["shared", "vfat", "exfat"]


def main() -> None:
    listing = "\n".join(f"  {name:9}{step.__doc__}" for name, step in STEPS.items())
    parser = argparse.ArgumentParser(
        "python -m emulation",
        description=__doc__,
        epilog=f"steps:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP")
    add("--cuts", type=int, default=30, help="power cuts for each kind of card (30)")
    add(
        "--data",
        nargs="+",
        choices=[*_DATA, "ext4"],
        default=_DATA,
        help=f"the system's ext4 partition, or the kind of a third one ({' '.join(_DATA)})",
    )
    add("--seed", type=int, default=1, help="chooses the moments of the cuts (1)")
    add("--tracks", type=int, default=1000, help="tracks to scan (1000)")
    add("--seconds", type=int, default=3, help="of nine in ten. The rest last 240. (3)")
    add("--minutes", type=float, default=60, help="of play, for counting writes (60)")
    add("--boots", type=int, default=3, help="pairs to time (3)")
    add("--releases", nargs="+", choices=PYTHONS, default=list(PYTHONS), help="for 'fresh'")
    add("--folder", type=Path, help="keep the installed cards here, and use those that are there")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"There is no step '{min(unknown)}'.")
    if os.geteuid():
        parser.error("Building the card needs root.")

    failed = []
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        bench = Bench((options.folder or Path(scratch)).resolve())
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in options.steps or STEPS:
            started = time.monotonic()
            try:
                for result in STEPS[name](bench, options):
                    print(f"{name}: {result}", flush=True)
            except Failure as failure:
                print(f"{name} FAILED: {failure}")
                failed.append(name)
            print(f"{name} took {time.monotonic() - started:.0f} s", flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
