"""Large homes that are analysed and no more, with descriptors blended from real music's."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.support.music import debian_music
from benchmarks.support.timing import run_cost
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Tags, Track
from tonewheel.device.similarity.compact.descriptor import BLOCKS, STARTS, fingerprint, pack, unpack
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.space import analyse
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor


def described_home(path, tracks):
    """Lengths scatter around four minutes, and no two tracks are one recording."""
    home, random = Home(path.resolve()), np.random.default_rng(0)
    sources = [path for paths in debian_music().values() for path in paths][::3]
    real, _ = unpack([analyse(path, 0, None).descriptors["compact"].data for path in sources])
    lengths = random.lognormal(np.log(240), 0.35, tracks).tolist()
    levels = random.standard_normal((40, 6, 128), np.float32)
    with Library(home, write=True) as library:
        library.folders.add(Path("/music"))
        library.put(
            LibraryEntry(_track(number, lengths[number]), 0, number) for number in range(tracks)
        )
    with Analyses(home, write=True) as analyses, analyses.transaction():
        for number, seconds in enumerate(lengths):
            blend = random.dirichlet(np.ones(3)) @ real[
                random.integers(len(real), size=3)
            ].swapaxes(0, 1)
            halves = [dict(zip(BLOCKS, np.split(half, STARTS[1:]), strict=True)) for half in blend]
            cents = random.standard_normal((128, 1, 1), np.float32)
            starts = np.linspace(0.15, 0.85, 6) * seconds
            bits = fingerprint(levels[random.permutation(40)], cents, starts, seconds)
            descriptor = Descriptor(COMPACT.version, pack(halves, False, bits))
            analyses.put(number, Analysis({"compact": descriptor}))
    return home


def update_cost(home, update):
    """Of calling `update(home)` in a process of its own."""
    script = (
        f"from {update.__module__} import {update.__name__} as update;"
        "from tonewheel.device.home import Home;"
        "import sys; update(Home.at(sys.argv[1]))"
    )
    return run_cost([sys.executable, "-c", script, home.path])


def _track(number, seconds):
    tags = Tags(artist_key=str(number // 20), tagged=True)
    return Track(number, Path(f"/music/{number}.mp3"), 0.0, None, seconds, 0, False, tags)
