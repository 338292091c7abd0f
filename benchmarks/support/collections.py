"""Large folders of real, tagged audio files, written once and kept."""

import shutil

import numpy as np
import soundfile

from benchmarks.support.homes import GENRES, made_up_name
from benchmarks.support.music import CACHE, debian_music
from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan

RATE = 8000
SECONDS = 3


def collection(tracks):
    """Each artist blends two of Debian's tracks, and each file is another moment of the blend.

    The files are short, so that 100,000 can be scanned in minutes. Everything after
    decoding costs what it costs for full-length music.
    """
    folder = CACHE / f"collection-{tracks}"
    if folder.exists():
        return folder
    random = np.random.default_rng(tracks)
    paths = [path for package in debian_music().values() for path in package]
    sounds = [read_excerpts(path, 0, None, ExcerptPlan(1, 40, RATE)).windows[0] for path in paths]
    sounds = [sound for sound in sounds if len(sound) > 30 * RATE]
    partial = folder.with_name(f"{folder.name}-partial")
    for index in range(tracks):
        if index % 20 == 0:
            artist, blend = made_up_name(random), random.integers(len(sounds), size=2)
        if index % 10 == 0:
            album, year = made_up_name(random), random.integers(1960, 2026)
            (partial / artist / album).mkdir(parents=True, exist_ok=True)
        title, number = made_up_name(random), index % 10 + 1
        moments = [sounds[i][random.integers(27 * RATE) :][: SECONDS * RATE] for i in blend]
        path = partial / artist / album / f"{number:02} {title}.flac"
        with soundfile.SoundFile(path, "w", RATE, 1, compression_level=0) as file:
            file.title, file.artist, file.album = title, artist, album
            file.tracknumber, file.date = str(number), str(year)
            file.genre = GENRES[blend[0] % len(GENRES)]
            file.write(0.5 * moments[0] + 0.3 * moments[1])
    return partial.rename(folder)


def scanned_collection(path, tracks):
    """Copy a collection's home to `path`. The scan is kept, since 100,000 files take minutes."""
    scan(kept := Home(CACHE / f"scanned-{tracks}" / "home"), collection(tracks))
    return Home(shutil.copytree(kept.path, path.resolve()))
