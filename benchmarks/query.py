"""A query beside Musly's, and the cost of a large space: python -m benchmarks.query"""

import tempfile
from pathlib import Path

import pymusly

from benchmarks.support.described import described_home, update_cost
from benchmarks.support.music import four_minute_tracks
from benchmarks.support.musly import musly_distances, musly_track
from benchmarks.support.timing import cpu_seconds, report
from tests.support.derived import update_space
from tonewheel.device.similarity.space import load_space
from tonewheel.native.kernels import VARIANTS, forced

TRACKS = 100_000


def musly_query_seconds():
    """Its cost doesn't depend on what the tracks hold, so they repeat."""
    jukebox = pymusly.MuslyJukebox(method="timbre")
    tracks = [musly_track(jukebox, path)[0] for path in four_minute_tracks("flac", 10)]
    stored = [jukebox.serialize_track(track) for track in tracks] * (TRACKS // len(tracks))
    query = musly_distances(list(map(jukebox.deserialize_track, stored)), tracks)
    return cpu_seconds(lambda: query(0), repeat=5)


def main(scratch):
    home = described_home(scratch, TRACKS)
    cost = update_cost(home, update_space)
    report(f"Fitting and placing {TRACKS:,} tracks", cost.cpu, "s")
    report("  peak memory", cost.megabytes, "MB", at_most=200)
    report("  again, unchanged", 1000 * cpu_seconds(lambda: update_space(home), 5), "ms")

    space, musly = load_space(home), musly_query_seconds()
    report("Musly: one query", 1000 * musly, "ms")
    for variant in VARIANTS:
        with forced(variant):
            one = cpu_seconds(lambda: space.nearest([0], 10), repeat=51)
            many = cpu_seconds(lambda: space.nearest(range(1000), 10))
        report(f"{variant}: one query, with its ten nearest picked", 1000 * one, "ms")
        report(f"{variant}: speed over Musly's", musly / one, "x", at_least=100)
        report(f"{variant}: a query in a batch", many, "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
