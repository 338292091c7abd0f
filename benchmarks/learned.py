"""The learned measure beside the compact one: python -m benchmarks.learned"""

import csv
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.support.homes import synthetic_home
from benchmarks.support.music import debian_music, four_minute_tracks
from benchmarks.support.timing import command_cost, report
from tests.support.derived import update_wheel
from tests.support.models import musicnn_archive
from tests.support.needs import SHARED
from tests.support.wheels import mixing, smoothness, wheel_of
from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.workers import Workers, affordable_workers
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.learned import LEARNED, estimate, fit_regression
from tonewheel.device.similarity.musicnn.release import install_network
from tonewheel.device.similarity.space import analyse, load_space, save_space
from tonewheel.device.taste import SimilarityKernel, TrackHistory, estimate_taste, lessons_in
from tonewheel.device.tools.scoring import Truth, clustered_mean

DEALS, FOLDS, SUBSETS, LISTENERS = 2, 5, 10, 1000


class Collection(NamedTuple):
    truth: Truth
    compact: list[bytes]
    learned: list[bytes]


def listen(home, labelled):
    """No tag is read. The labels' artists serve only as the filter."""
    paths, genres, artists = zip(*labelled, strict=True)
    with Workers(affordable_workers(None)) as workers:
        jobs = {path: (path, 0, None, (), home.network_file) for path in paths}
        found = dict(workers.run(analyse, jobs))
    compact = [found[path].descriptors["compact"].data for path in paths]
    learned = [found[path].descriptors["learned"].data for path in paths]
    return Collection(Truth(genres, artists), compact, list(map(bytes.__add__, learned, compact)))


def score(truth, space):
    return truth.score(((row, space.distances(row)) for row in range(len(space))), 5)


def report_lead(name, lead, truth):
    share = clustered_mean((lead + 1) / 2, truth.artists)  # it keeps to the range of a share
    report(f"  {name}", lead.mean())
    report("    lower end of its 95% interval", 2 * share.low - 1, at_least=0)


def quality(name, collection, target):
    truth = collection.truth
    spaces = {
        "compact": COMPACT.space(collection.compact),
        "learned": LEARNED.space(collection.learned),
    }
    scores = {measure: score(truth, space) for measure, space in spaces.items()}
    print(f"{name}, {len(truth.genres)} tracks")
    for measure, space in spaces.items():
        least = target if measure == "learned" else None
        report(f"  {measure}: precision at 5", scores[measure].by_query.mean(), at_least=least)
        report("    orphans", 100 * scores[measure].orphans, "%", at_most=1.5)
        circles = [truth.genres[wheel_of(space.vectors(), rows).ids] for rows in subsets(space)]
        report("    wheel: smoothness", np.mean(list(map(smoothness, circles))))
        report("    wheel: mixing", np.mean(list(map(mixing, circles))), "bits")
        report("    simulated listener: liked among those chosen", liked_share(truth.genres, space))
    report_lead("learned's lead", scores["learned"].by_query - scores["compact"].by_query, truth)
    late_arrivals(collection)


def subsets(space):
    for seed in range(SUBSETS):
        yield np.random.default_rng(seed).permutation(len(space))[len(space) // 50 :]


def liked_share(genres, space):
    """The listener likes one genre, and finishes 85% of its tracks and 15% of the others.

    After 40 random tracks, taste chooses a twentieth of the collection among the unheard.
    """
    count, random, shares = len(space), np.random.default_rng(0), []
    likeness = SimilarityKernel.by_sound_alone(space.vectors())
    for genre in random.choice(genres, LISTENERS):
        heard = random.permutation(count)[:40]
        finishes = random.random(40) < np.where(genres[heard] == genre, 0.85, 0.15)
        events = [
            Event(0, turn, turn, row, "finished" if finishes[turn] else "skipped")
            for turn, row in enumerate(heard.tolist())
        ]
        taste = estimate_taste(
            TrackHistory.of(lessons_in(events), space.ids, set(), set()), likeness, count
        )
        taste[heard] = -np.inf
        shares.append(np.mean(genres[np.argsort(-taste)[: count // 20]] == genre))
    return np.mean(shares)


def placed_late(collection, late):
    """Spaces that are fitted without the `late` rows, by how those are then placed."""
    known, new = np.flatnonzero(~late).tolist(), np.flatnonzero(late).tolist()
    anchors, learned = ([each[row] for row in known] for each in collection[1:])
    space = LEARNED.placed(LEARNED.empty_space(learned, ()), known, learned)
    words = len(space.model["thresholds"])
    regression = fit_regression(anchors, space.vectors(), space.tracks["tags"], words)
    space = replace(space, model=space.model | regression)
    compact = COMPACT.empty_space(anchors, [""] * len(anchors))
    estimated = estimate(regression, [collection.compact[row] for row in new])
    return {
        "compact": COMPACT.placed(compact, range(len(late)), collection.compact),
        "estimated": space.extended([(new, estimated)]),
        "embedded": LEARNED.placed(space, new, [collection.learned[row] for row in new]),
    }


def late_arrivals(collection):
    """Each fifth of the artists in turn arrives after the fit, as if copied to a player."""
    truth, figures = collection.truth, defaultdict(list)
    for seed, fold in product(range(DEALS), range(FOLDS)):
        deal = np.random.default_rng(seed).permutation(truth.artists.max() + 1)
        late = deal[truth.artists] % FOLDS == fold
        for kind, space in placed_late(collection, late).items():
            near, _ = space.nearest(range(len(space)), 5)
            listed = np.bincount(near.ravel(), minlength=len(space))[late]
            precision = score(truth, space).by_query[late].mean()
            figures[kind].append([precision, late[near[late]].mean(), listed.mean(), listed.max()])
    means = {kind: np.mean(rows, axis=0) for kind, rows in figures.items()}
    for kind, (precision, clumping, listed, most) in means.items():
        target = means["compact"][0].round(3) if kind == "estimated" else None
        report(f"  late arrivals, {kind}: precision at 5", precision, at_least=target)
        report("    share of neighbours that are late too", clumping)
        report("    lists that one is in, mean", listed)
        report("    the same, most", most)


def player_cost(folder, collection):
    """One made-up home under both measures, with a learned model that is real."""
    home = synthetic_home(folder, 20_000, four_minute_tracks("mp3", 5))
    compact = load_space(home)
    fitted = placed_late(collection, np.arange(len(collection.learned)) == 0)["estimated"]
    rows = LEARNED.place(fitted.model, collection.learned[:1])
    rows = {name: array.repeat(len(compact), axis=0) for name, array in rows.items()}
    rows["vectors"] = compact.vectors()[:, :32]
    space = fitted.subset([]).extended([(compact.ids, rows)])
    words = np.arange(len(space.model["thresholds"])).astype(str)
    save_space(home, replace(space, model=space.model | {"words": words}))
    report("Learned space, a track", sum(a[0].nbytes for a in space.tracks.values()), "bytes")
    for measure in ("compact", "learned"):
        with Library(home, write=True) as library:
            library.use_measure(measure)
        update_wheel(home)
        arguments = ["play", "--output", "null", "--input", "stdin"]
        cost = command_cost(home, *arguments, stdin="wait 1\nquit\n", repeat=7)
        report(f"Starting to play 20,000 tracks, {measure}: CPU", 1000 * cost.cpu, "ms")
        report("  peak memory", cost.megabytes, "MB")


def main():
    folder = SHARED / "data" / "emotify"
    with open(folder / "labels.csv") as file:
        emotify = [(folder / r["path"], r["genre"], r["artist"]) for r in csv.DictReader(file)]
    debian = [(path, package, "") for package, paths in debian_music().items() for path in paths]
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch, "home"))
        install_network(home, musicnn_archive())
        quality("Emotify", collection := listen(home, emotify), 0.69)
        quality("Debian's music", listen(home, debian), 0.79)
        player_cost(Path(scratch, "player"), collection)


if __name__ == "__main__":
    main()
