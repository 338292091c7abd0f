"""Scans of oddly shaped collections: python -m benchmarks.shapes [FILES]

Each shape is scanned with a tenth of the files and with all of them, by default 3,000. The files
are tiny, so that the bookkeeping shows, and the time to start is taken off.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.support.timing import command_cost, report
from tonewheel.device.home import Home

RATE = 8000
SHEET = 'FILE "{}" WAVE\nTRACK 01 AUDIO\nINDEX 01 00:00:00\nTRACK 02 AUDIO\nINDEX 01 00:00:30\n'


def write(path, seed, **tags):
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for name, text in tags.items():
            setattr(file, name, text)
        file.write(np.random.default_rng(seed).normal(0, 0.1, RATE))


def identical_files(path, number):
    write(path, 0)


def a_sheet_for_each_file(path, number):
    write(path, number)
    path.with_suffix(".cue").write_text(SHEET.format(path.name))


def one_album_by_one_artist(path, number):
    write(path, number, artist="One", album="All", title=str(number), tracknumber=str(number % 99))


def scan_costs(shape, count):
    """Return the CPU seconds of a first scan, and of one after the folder is renamed."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch).resolve())
        (folder := home.music / "before").mkdir(parents=True)
        for number in range(count):
            shape(folder / f"{number}.flac", number)
        first = command_cost(home, "scan", "--jobs", 1).cpu
        folder.rename(home.music / "after")
        return np.array([first, command_cost(home, "scan", "--jobs", 1).cpu])


def main(files=3000):
    start = scan_costs(identical_files, 2)
    for shape in (identical_files, a_sheet_for_each_file, one_album_by_one_artist):
        few, many = ((scan_costs(shape, count) - start) / count for count in (files // 10, files))
        if min(*few, *many) <= 0:
            sys.exit("The time to start varies by more than so few files take. Give more files.")
        for scan, among_few, among_many in zip(("scan", "renamed"), few, many, strict=True):
            name = f"{shape.__name__.replace('_', ' ').capitalize()}, {scan}"
            report(f"{name}: CPU a file", 1000 * among_many, "ms")
            report("  over that among a tenth as many", among_many / among_few, at_most=1.2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
