"""Every command and its Python function: python -m benchmarks.commands [TRACKS]...

Each size has a library that a real scan made, and a lived-in home. `--full` makes that scan anew
behind a player, which takes several minutes for 100,000 tracks.
`--keep FOLDER` builds the lived-in homes there once, and uses them again.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.support.collections import collection, scanned_collection
from benchmarks.support.lived_in import BOX_SET, PROLIFIC, lived_in_home, mistyped, some_tracks
from benchmarks.support.timing import command_cost, cpu_seconds, numpy_import_cost, report, run_cost
from tests.support.commands import TONEWHEEL, TONEWHEEL_SYNC
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import load_listing
from tonewheel.device.library.lookup import search_tracks
from tonewheel.device.status import read_status
from tonewheel.device.tools.doctor import examine
from tonewheel.device.wheel.filters import TrackFilter, library_words
from tonewheel.device.wheel.model import load_wheel
from tonewheel.device.wheel.onward import PlayRules, ShuffleOrder, lasting, smoothed
from tonewheel.sync.artists.discovery import discover
from tonewheel.sync.artists.knowledge import load_knowledge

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
    scratch.mkdir()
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
    report_costs(home, commands)

    (broken := scratch / "broken").mkdir()
    for number in range(size // 100):
        (broken / f"{number}.mp3").write_bytes(number.to_bytes(4) * 1000)
    command_cost(home, "scan", broken)
    report_costs(home, {"scan --retry, 1% problem files": (["scan", "--retry"], {})})


def report_costs(home, commands):
    for name, (arguments, options) in commands.items():
        cost = command_cost(home, *arguments, **options)
        print(f"{name:<40}{cost.cpu:8.2f} s CPU{cost.wall:8.2f} s{cost.megabytes:6.0f} MB")


def measure_lived_in(home):
    title = some_tracks(home)[0].tags.title
    mixes = (
        "--minutes 60",
        "--minutes 60 --liked",
        "--minutes 60 --without calm",
        "--minutes 60 --word jazz --smooth",
        "--minutes 4000 --smooth",
        "--liked --smooth",
        "--smooth",
    )
    commands = {
        "words": (["words"], {}),
        **{f"shuffle {mix}": (["shuffle", "--list", *mix.split()], {}) for mix in mixes},
        "shuffle, one artist": (["shuffle", "--list", "--artist", PROLIFIC], {}),
        "similar, a title": (["similar", title], {}),
        "similar, mistyped": (["similar", mistyped(title)], {}),
        "similar, the prolific artist": (["similar", PROLIFIC], {}),
        "status": (["status"], {}),
        "doctor": (["doctor"], {"statuses": (0, 1)}),  # the machine may have no sound device
        "artists discover": (["artists", "discover"], {"program": TONEWHEEL_SYNC}),
    }
    report_costs(home, commands)

    with Library(home) as library:

        def mix(**wanted):
            rules = PlayRules(home, load_wheel(home), library)
            tracks = ShuffleOrder(rules, None, TrackFilter(**wanted)).tracks(lambda track: False)
            return smoothed(rules, [track.id for track in lasting(tracks, 3600)])

        functions = {
            "library_words": lambda: library_words(home, load_listing(home)).counts(),
            "a smooth hour, liked": lambda: mix(liked=True),
            "a smooth hour, without a word": lambda: mix(without=["calm"]),
            "search_tracks, a title": lambda: search_tracks(library, title, 40),
            "search_tracks, mistyped": lambda: search_tracks(library, mistyped(title), 40),
            "search_tracks, the album mistyped": lambda: search_tracks(
                library, mistyped(BOX_SET), 40
            ),
            "search_tracks, no such title": lambda: search_tracks(library, title[::-1], 40),
            "read_status": lambda: read_status(home),
            "examine": lambda: list(examine(home)),
            "discover": lambda: discover(home, load_knowledge(home)),
        }
        for name, function in functions.items():
            report(f"Python: {name}", 1000 * cpu_seconds(function, repeat=3), "ms")


def main(options, scratch):
    for size in options.tracks:
        print(f"\n{size:,} tracks")
        measure_lived_in(lived_in_home((options.keep or scratch).resolve() / str(size), size))
        path, music = scratch.resolve() / f"scanned-{size}", collection(size)
        if options.full:
            scan_while_playing(Home(path), music, size)
        else:
            scanned_collection(path, size)
        measure(Home(path), music, size, scratch / f"output-{size}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracks", nargs="*", type=int, default=[100, 10_000, 100_000])
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--full", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
