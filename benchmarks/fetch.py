"""What fetching and covers cost: python -m benchmarks.fetch [--full]

The services are the tests' doubles on loopback, and waiting is counted on a clock that skips.
"""

import sys
import tempfile
import time
from pathlib import Path, PurePath

import numpy as np
import pytest
from PIL import Image

from benchmarks.support.timing import cpu_seconds, report
from tests.covers.pictures import encoded
from tests.fetch.network import FakeClock, Fence, Server
from tests.fetch.world import World
from tests.support.audio import write_song
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.tags import make_tags
from tonewheel.sync.covers.lookup import cover_for

ALBUMS, TRACKS = 4, 12


def fill(world, artists):
    root, entries = world.home.path.parent / "music", []
    for number in range(artists):
        act = world.lists(f"Band {number:05}x", albums=[f"Opus {n}x" for n in range(ALBUMS)])
        for album in act.albums:
            for song in range(TRACKS):
                path = PurePath(act.name, album, f"{song}.mp3")
                tags = make_tags({"artist": act.name, "album": album}, path)
                track = Track(len(entries) + 1, root / path, 0, None, 200, 1, False, tags)
                entries.append(LibraryEntry(track, 0, track.id))
    with Library(world.home, write=True) as library:
        library.folders.add(root)
        library.put(entries)


def fetching(new_world, artists):
    world = new_world()
    world.configure(discography_covers=False)
    fill(world, artists)
    name = f"{artists * ALBUMS * TRACKS:,} tracks"
    began, cpu, stages = world.clock.now, time.thread_time(), {}
    world.fetch(progress=lambda stage, *_: stages.setdefault(stage, world.clock.now))
    report(f"{name}: waiting for an artist", (stages["Album covers"] - began) / artists, "s")
    report(f"{name}: CPU for an artist", 1000 * (time.thread_time() - cpu) / artists, "ms")
    report(f"{name}: CPU of a run with nothing new", cpu_seconds(world.fetch), "s")
    report(f"{name}: its requests", world.fetch().requests, at_most=0)


def covers(world):
    noise = np.random.default_rng(0).integers(0, 256, (100, 100, 3), dtype=np.uint8)
    for side in (600, 3000):
        path = world.home.path.parent / f"music/{side}/1.flac"
        write_song(path, seconds=1)
        image = Image.fromarray(noise).resize((side, side))
        path.with_name("cover.jpg").write_bytes(encoded(image, "JPEG", quality=90))
        key = world.own("Band", f"Opus {side}", path=f"{side}/1.flac")
        if side == 600:  # loads the libraries
            cover_for(world.home, key)
            path.touch()
        for name in ("first", "later"):
            seconds = cpu_seconds(lambda key=key: cover_for(world.home, key))
            report(f"cover_for, a JPEG of {side} pixels, {name} call", 1000 * seconds, "ms")


def main():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as scratch:
        fence, clock = Fence(patch), FakeClock()

        def new_world():
            home = Home(Path(tempfile.mkdtemp(dir=scratch)) / "home")
            return World(home, clock, lambda answer: Server(fence, clock, answer))

        covers(new_world())
        fetching(new_world, 2000 if "--full" in sys.argv else 200)


if __name__ == "__main__":
    main()
