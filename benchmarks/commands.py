"""Every command on libraries that a real scan made: python -m benchmarks.commands [--full]

With --full, also at 100,000 tracks. That scan runs behind a player, and takes several minutes.
"""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.support.collections import collection
from benchmarks.support.timing import command_cost, numpy_import_cost, report, run_cost
from tests.support.commands import TONEWHEEL, TONEWHEEL_SYNC
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.wheel.model import load_wheel

BARE_WALK = """
import os, sys
def walk(folder):
    for entry in os.scandir(folder):
        walk(entry.path) if entry.is_dir() else entry.stat()
walk(sys.argv[1])
"""


def memory_of(process):
    """Return the megabytes of a process and its descendants, with shared pages counted once."""
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total / 1e6


def scan_while_playing(home, music, size):
    command = [*TONEWHEEL, "--home", home.path, "play", music, "--output", "null"]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as player:
        player.stdout.readline()
        first_sound = time.perf_counter() - began
        threading.Thread(target=player.stdout.read, daemon=True).start()
        while player.children():
            peak = max(peak, memory_of(player))
            time.sleep(0.1)
        still_playing = player.poll() is None
        player.terminate()
    if not still_playing or len(load_wheel(home)) != size:
        sys.exit("The player stopped, or the scan did not finish.")
    report("play FOLDER on an empty home: first track", first_sound, "s")
    report("  the whole scan behind it", time.perf_counter() - began, "s")
    report("  player, scan and workers together", peak, "MB", at_most=400)


def measure(home, music, size, scratch):
    walk = run_cost([sys.executable, "-c", BARE_WALK, music], repeat=5)
    rescan = command_cost(home, "scan", music, repeat=5)
    report(
        "scan, nothing new: bare walks", rescan.cpu / walk.cpu, at_most=3 if size > 10_000 else None
    )
    with Library(home) as library:
        track = library.track(library.present_ids()[0])
    unit = numpy_import_cost().cpu
    for arguments in (["status"], ["similar", track.path]):
        cost = command_cost(home, *arguments, repeat=9)
        report(f"{arguments[0]}: numpy imports", cost.cpu / unit, at_most=2.5)

    script = {"stdin": "turn 50\nwait 1\nnext\nlike\nquit\n"}
    sync = {"program": TONEWHEEL_SYNC}
    card = ["run", scratch / "card", "--tracks", size // 20]
    commands = {
        "scan, nothing new": (["scan"], {}),
        "status": (["status"], {}),
        "similar": (["similar", track.path], {}),
        "wheel --json": (["wheel", "--json"], {}),
        "wheel --m3u": (["wheel", "--m3u", scratch / "wheel.m3u"], {}),
        "wheel --svg": (["wheel", "--svg", scratch / "wheel.svg"], {}),
        "regions": (["regions"], {}),
        "duplicates": (["duplicates"], {}),
        "play, a short script": (["play", "--output", "null", "--input", "stdin"], script),
        "shuffle, the same": (["shuffle", "--output", "null", "--input", "stdin"], script),
        "history": (["history"], {}),
        "tag, preview": (["tag"], {}),
        "sync a twentieth": (card, sync),
        "sync again": (card, sync),
    }
    for name, (arguments, options) in commands.items():
        cost = command_cost(home, *arguments, **options)
        print(f"{name:<24}{cost.cpu:8.2f} s CPU{cost.wall:8.2f} s{cost.megabytes:6.0f} MB")


def main():
    for size in (100, 10_000, 100_000) if "--full" in sys.argv else (100, 10_000):
        print(f"\n{size:,} tracks")
        music = collection(size)
        with tempfile.TemporaryDirectory() as scratch:
            home = Home(Path(scratch, "home").resolve())
            scan_while_playing(home, music, size)
            measure(home, music, size, Path(scratch))


if __name__ == "__main__":
    main()
