"""Duplicates among Debian's music and 100 re-encoded copies: python -m benchmarks.duplicates

The first run spends about two minutes on encoding. `--full` adds the cost at 100,000 tracks.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile

from benchmarks.support.described import described_home, update_cost
from benchmarks.support.music import CACHE, debian_music
from benchmarks.support.timing import cpu_seconds, report
from tests.support.derived import update_duplicates, update_space
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.duplicates import load_duplicates

COPIES = 100
ENCODERS = (
    ("mp3", ["-b:a", "128k", "-compression_level", "8"]),
    ("m4a", ["-b:a", "96k", "-aac_coder", "fast"]),
    ("mp3", ["-q:a", "6", "-compression_level", "8"]),
    ("opus", ["-b:a", "64k", "-compression_level", "0"]),
    ("flac", ["-ar", "32000", "-sample_fmt", "s16", "-compression_level", "0"]),
    ("mp3", ["-ac", "1", "-ar", "22050", "-b:a", "48k", "-compression_level", "8"]),
)
GAINS = (-12, -6, -3, 3, -20)
PADDING = ",adelay=1500:all=1,apad=pad_dur=2"


def copies_of(originals):
    """Every seventh gets silence at both ends, as on a compilation. Encoded once, and cached."""
    copies = {}
    for index in range(COPIES):
        source = originals[index * len(originals) // COPIES]
        suffix, encoder = ENCODERS[index % len(ENCODERS)]
        path = CACHE / "copies" / f"{index}.{suffix}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            change = f"volume={GAINS[index % len(GAINS)]}dB" + ("" if index % 7 else PADDING)
            partial = path.with_stem("partial")
            command = ["ffmpeg", "-v", "fatal", "-y", "-i", source, "-vn", "-af", change]
            subprocess.run([*command, *encoder, partial], check=True, stdin=subprocess.DEVNULL)
            partial.rename(path)
        copies[path] = source
    return copies


def accuracy(scratch):
    originals = sorted(path for tracks in debian_music().values() for path in tracks)
    # FFmpeg can't read three of hyperrogue's files.
    songs = [
        p for p in originals if soundfile.info(p).duration > 30 and "hyperrogue" not in p.parts
    ]
    copies = copies_of(songs)
    music, home = scratch / "music", Home(scratch / "home")
    music.mkdir()
    links = {music / f"{n}{path.suffix}": path for n, path in enumerate([*originals, *copies])}
    for link, path in links.items():
        link.symlink_to(path)
    scan(home, music)
    with Library(home) as library:
        groups = [
            {links[track.path] for track in library.tracks(group)}
            for group in load_duplicates(home).groups()
        ]
    missed = [copy for copy in copies if not any({copy, copies[copy]} <= g for g in groups)]
    false = [group for group in groups if len({copies.get(path, path) for path in group}) > 1]
    report(f"Copies found, of {COPIES}", COPIES - len(missed), at_least=98)
    report(f"False groups among {len(links)} tracks", len(false), at_most=0)
    for copy in missed:
        print(f"  missed: {copy.name}, from {copies[copy].name}")
    for group in false:
        print("  false:", *sorted(path.name for path in group))


def speed(scratch, tracks):
    home = described_home(scratch / str(tracks), tracks)
    update_space(home)
    cost = update_cost(home, update_duplicates)
    report(f"Comparing {tracks:,} new tracks", cost.cpu, "s", at_most=2.5)
    report("  peak memory", cost.megabytes, "MB", at_most=200)
    report("  again, unchanged", 1000 * cpu_seconds(lambda: update_duplicates(home), 5), "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        accuracy(Path(folder).resolve())
        for size in (10_000, 100_000) if "--full" in sys.argv else (10_000,):
            speed(Path(folder), size)
