"""The wheel's quality, steadiness and cost. `--full` lets LKH finish, and adds Debian's music."""

import csv
import multiprocessing
import os
import resource
import shutil
import sys
import tempfile
from pathlib import Path

import elkai
import mutagen
import numpy as np

from benchmarks.support.homes import synthetic_home
from benchmarks.support.music import debian_music
from benchmarks.support.timing import command_cost, cpu_seconds, report
from tests.support.derived import update_wheel
from tests.support.needs import SHARED
from tests.support.wheels import clustered, degrees_moved, mixing, smoothness, wheel_of
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playable import held_back_counts
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.space import load_space, save_space
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.wheel.model import load_wheel
from tonewheel.device.wheel.onward import PlayRules, WheelOrder

TRIALS = 20


def scan_untagged(folder, labelled):
    """Returns the wheel's labels in order, and each track's descriptor and label."""
    home, music = Home(folder / "home"), folder / "music"
    music.mkdir(parents=True)
    labels = {}
    for number, (path, label) in enumerate(labelled):
        copy = shutil.copyfile(path, music / f"{number}{path.suffix}")
        labels[copy.name] = label
        try:
            mutagen.File(copy).delete()
        except mutagen.MutagenError:
            continue  # tags that can't be read aren't read by the scan either
    scan(home, music)
    space = load_space(home)
    with Library(home) as library:
        around, by_row = (
            np.array([labels[track.path.name] for track in library.tracks(ids)])
            for ids in (load_wheel(home).ids, space.ids)
        )
    with Analyses(home) as analyses:
        descriptors = list(analyses.descriptors(COMPACT.name, COMPACT.version, space.ids))
    return around, descriptors, by_row


def trial(descriptors, labels, seed):
    """On a random 98% of the tracks in a random order, with the projection fitted anew."""
    chosen = np.random.default_rng(seed).permutation(len(labels))[len(labels) // 50 :]
    vectors = COMPACT.space([descriptors[track] for track in chosen]).vectors()
    around = labels[chosen][wheel_of(vectors).ids]
    rows, tenth = np.arange(len(chosen)), len(chosen) // 11
    before = wheel_of(vectors, rows[:-tenth])
    added = degrees_moved(before, wheel_of(vectors, rows, before))
    replaced = degrees_moved(before, wheel_of(vectors, rows[tenth:], before))
    rebuilt = degrees_moved(before, wheel_of(vectors, rows[tenth:], before, rebuild=True))
    swapped = [half_swapped(vectors, size) for size in (2 * len(rows) // 3, 40)]
    return [
        smoothness(around),
        mixing(around),
        *(np.percentile(moves, 95) for moves in (added, replaced)),
        *map(np.median, (rebuilt, *swapped)),
    ]


def half_swapped(vectors, size):
    player = wheel_of(vectors, np.arange(size))
    return degrees_moved(player, wheel_of(vectors, np.arange(size) + size // 2, player))


def real_music(name, folder, labelled, least_smoothness=None, most_mixing=None):
    around, descriptors, labels = scan_untagged(folder, labelled)
    report(f"{name}: smoothness", smoothness(around), at_least=least_smoothness)
    report(f"{name}: mixing", mixing(around), "bits", at_most=most_mixing)
    trials = [trial(descriptors, labels, seed) for seed in range(TRIALS)]
    means, worst = np.mean(trials, axis=0), np.max(trials, axis=0)
    report(f"  smoothness, mean of {TRIALS} trials", means[0], at_least=least_smoothness)
    report("  smoothness, lowest", np.min(trials, axis=0)[0])
    report("  mixing, mean", means[1], "bits", at_most=most_mixing)
    report("  10% added: 95th percentile moved, worst trial", worst[2], "deg", at_most=10)
    report("  10% replaced: the same", worst[3], "deg", at_most=10)
    report("  full rebuild: median moved, worst trial", worst[4], "deg", at_most=20)
    report("  half swapped: the same", worst[5], "deg", at_most=20)
    report("  half of 40 tracks swapped: the same", worst[6], "deg", at_most=20)


def lkh(problem, timeout):
    if timeout:
        resource.setrlimit(resource.RLIMIT_CPU, (timeout, timeout))
    problem.solve_tsp(runs=1)


def lkh_seconds(timeout):
    """The CPU time of one run over 2,000 tracks, and whether it finished within its `timeout`."""
    vectors, _ = clustered(2000, styles=60, width=64)
    problem = elkai.DistanceMatrix((1000 * (1 - vectors @ vectors.T)).round().astype(int).tolist())
    process = multiprocessing.get_context("fork").Process(target=lkh, args=[problem, timeout])
    before = os.times().children_user
    process.start()
    process.join()
    return os.times().children_user - before, process.exitcode == 0


def cost_from_vectors(full):
    vectors, _ = clustered(100_100, styles=60, width=64)
    small = cpu_seconds(lambda: wheel_of(vectors[:10_000]), repeat=3)
    wheels = []
    large = cpu_seconds(lambda: wheels.append(wheel_of(vectors[:100_000])))
    adding = cpu_seconds(lambda: wheel_of(vectors, previous=wheels[0]), repeat=3)
    peer, finished = lkh_seconds(None if full else round(3 * large))
    report("LKH, one run over 2,000 vectors" + " (stopped unfinished)" * (not finished), peer, "s")
    report("Wheel of 100,000 vectors", large, "s", at_most=round(peer, 1))
    report("  over one of 10,000", large / small, "x", at_most=20)
    report("  adding 100 to it, as a share", 100 * adding / large, "%", at_most=5)


def cost_in_a_home(folder):
    home = synthetic_home(folder, 100_100)
    space = load_space(home)
    save_space(home, space.subset(space.ids[100:]))
    rebuild = command_cost(home, "wheel", "--rebuild", "--svg", folder / "wheel.svg")
    report("tonewheel wheel --rebuild, 100,000 tagged tracks", rebuild.cpu, "s")
    report("  peak memory", rebuild.megabytes, "MB", at_most=250)
    save_space(home, space)
    adding = cpu_seconds(lambda: update_wheel(home))
    report("  update_wheel with 100 more, as a share", 100 * adding / rebuild.cpu, "%", at_most=5)
    report("  update_wheel with no change", 1000 * cpu_seconds(lambda: update_wheel(home), 5), "ms")
    report("  held_back_counts", 1000 * cpu_seconds(lambda: held_back_counts(home), 5), "ms")
    with Library(home) as library:

        def first_track():
            return WheelOrder(PlayRules(home, load_wheel(home), library)).next(
                0, [], lambda track: False
            )

        report("  load the wheel and choose a track", 1000 * cpu_seconds(first_track, 5), "ms")
    for arguments in (["wheel", "--json"], ["regions"], ["shuffle", "-n", "100"]):
        report(f"  tonewheel {' '.join(arguments)}", command_cost(home, *arguments).cpu, "s")


def main(full):
    with tempfile.TemporaryDirectory() as scratch:
        emotify = SHARED / "data/emotify"
        if emotify.exists():
            with open(emotify / "labels.csv") as file:
                clips = [(emotify / row["path"], row["genre"]) for row in csv.DictReader(file)]
            real_music("Emotify without tags", Path(scratch, "emotify"), clips, 0.75, 1.05)
        if full:
            tracks = [(path, name) for name, paths in debian_music().items() for path in paths]
            real_music("Debian's music without tags", Path(scratch, "debian"), tracks)
        cost_from_vectors(full)
        cost_in_a_home(Path(scratch, "large"))


if __name__ == "__main__":
    main("--full" in sys.argv)
