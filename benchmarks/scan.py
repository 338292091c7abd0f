"""The whole scan beside Musly, on four-minute tracks: python -m benchmarks.scan"""

import os
import shutil
import statistics
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pymusly
import soundfile

from benchmarks.support.music import CACHE, four_minute_tracks
from benchmarks.support.musly import musly_track
from benchmarks.support.timing import command_cost, report
from tests.support.models import musicnn_archive
from tonewheel.device.home import Home
from tonewheel.device.similarity.musicnn.release import install_network

# Format: different tracks, and files scanned. Copies stand in for a library large enough
# that starting Python counts little. Each is decoded and analysed like any other file.
SIZES = {"mp3": (24, 480), "flac": (24, 480), "ogg": (6, 120), "opus": (6, 120), "m4a": (6, 120)}


def scan_cost(scratch, music, *options, network=False):
    home = Home(Path(tempfile.mkdtemp(dir=scratch)))
    if network:
        install_network(home, musicnn_archive())
    return command_cost(home, "scan", music, *options)


def copies(folder, sources, count):
    folder.mkdir()
    for index in range(count):
        source = sources[index % len(sources)]
        shutil.copy(source, folder / f"{index}{source.suffix}")
    os.sync()
    return folder


def musly_cost(paths):
    jukebox, costs = pymusly.MuslyJukebox("timbre"), []
    for path in paths:
        with suppress(soundfile.LibsndfileError):  # it fails in the middle of some Opus files
            costs.append(musly_track(jukebox, path)[1])
    return statistics.mean(costs)


def measure_format(scratch, suffix):
    different, count = SIZES[suffix]
    sources = four_minute_tracks(suffix, different)
    music = copies(scratch / suffix, sources, count)
    cost = scan_cost(scratch, music, "--jobs", 1)
    report(f"{suffix}: CPU a track, whole scan of {count}", 1000 * cost.cpu / count, "ms")
    if suffix != "m4a":  # soundfile can't read it
        musly = musly_cost(sources * 3)
        target = 1 / 3 if suffix in ("mp3", "flac") else None
        report(f"{suffix}: Musly at its best", 1000 * musly, "ms")
        report(f"{suffix}: ours over Musly's", cost.cpu / count / musly, at_most=target)
    report(f"{suffix}: largest process", cost.megabytes, "MB", at_most=100)
    if suffix in ("mp3", "flac"):
        cost = scan_cost(scratch, music, "--jobs", 1, network=True)
        report(f"{suffix}, with the network: CPU a track", 1000 * cost.cpu / count, "ms")
        report("  ours over Musly's", cost.cpu / count / musly, at_most=0.5)
        report("  largest process", cost.megabytes, "MB", at_most=90)
    shutil.rmtree(music)


def measure_size(scratch, count):
    """Starting up and laying out the wheel take the same time however many workers there are."""
    sources = four_minute_tracks("mp3", 24)
    music = copies(scratch / "sized", sources, count)
    one, two = (scan_cost(scratch, music, "--jobs", jobs) for jobs in (1, 2))
    report(f"{count} MP3s: CPU over Musly's", one.cpu / count / musly_cost(sources), at_most=1 / 3)
    report(f"{count} MP3s: speed of two workers over one", one.wall / two.wall, at_least=1.8)
    shutil.rmtree(music)


def measure_long_files(scratch):
    (song,) = four_minute_tracks("mp3", 1)
    long = scratch / "three hours.mp3"
    loop = ["-stream_loop", "44", "-i", song, "-c", "copy", long]
    subprocess.run(["ffmpeg", "-v", "error", *loop], check=True)
    songs = scan_cost(scratch, copies(scratch / "songs", [song], 10))
    mixes = scan_cost(scratch, copies(scratch / "mixes", [long], 10))
    report("ten three-hour MP3s: CPU over ten songs'", mixes.cpu / songs.cpu)
    report("ten three-hour MP3s: largest process", mixes.megabytes, "MB", at_most=100)


def main():
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for suffix in SIZES:
            measure_format(Path(scratch), suffix)
        for count in (48, 480, 1920):
            measure_size(Path(scratch), count)
        measure_long_files(Path(scratch))


if __name__ == "__main__":
    main()
