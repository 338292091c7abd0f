"""Sync: taste, steadiness, speed and kills. `--full` adds trials, Debian's music and 200 kills."""

import csv
import itertools
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pymusly
from scipy.stats import mannwhitneyu

from benchmarks.support.homes import synthetic_home
from benchmarks.support.music import debian_music, four_minute_tracks
from benchmarks.support.musly import musly_track
from benchmarks.support.timing import cpu_seconds, report
from benchmarks.wheel import scan_untagged
from tests.refresh.helpers import assert_consistent, assert_playable, events, listen, sync, tracks
from tests.support.commands import run
from tests.support.needs import SHARED
from tests.support.wheels import degrees_moved
from tonewheel.device.delivery.manifest import Asked, Inventory, InventoryItem
from tonewheel.device.history.importing import import_history
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.taste import TrackHistory, estimate_taste, lessons_in
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.refresh.candidates import read_candidates
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer
from tonewheel.sync.refresh.run import sync_card
from tonewheel.sync.refresh.sending import Outbox


class Listener:
    """Hears all on a new player each round, and finishes 85% of a liked genre and 15% of others."""

    def __init__(self, home, labels, size, seed):
        self.home, self.labels, self.random = home, labels, np.random.default_rng(seed)
        self.card = Home(Path(tempfile.mkdtemp(dir=home.path.parent)))
        sync(home, self.card, tracks=size, name=f"listener {seed}")

    def round(self, *liked):
        log, held = self.card.path / "log.jsonl", list(tracks(self.card).values())
        with open(log, "w") as file:
            for track in self.random.permutation(held):
                chance = 0.85 if self.labels[track.id] in liked else 0.15
                outcome = "finished" if self.random.random() < chance else "skipped"
                print(json.dumps({"path": str(track.path), "outcome": outcome}), file=file)
        import_history(self.card, log)
        return sync(self.home, self.card)

    def share(self, label, ids=None):
        return np.mean([self.labels[track] == label for track in ids or tracks(self.card)])


def untagged_home(folder, labelled):
    """With each track's label and original path."""
    scan_untagged(folder, labelled)
    home = Home(folder / "home")
    sources = {track.id: labelled[int(track.path.stem)] for track in tracks(home).values()}
    return (
        home,
        {i: label for i, (_, label) in sources.items()},
        {p: i for i, (p, _) in sources.items()},
    )


def simulate(name, home, labels, size, repeats):
    genres = [label for label, count in Counter(labels.values()).items() if count > len(labels) / 8]
    seeds, liked, exploring = itertools.count(), [], []
    for genre in genres * 6 * repeats:
        listener = Listener(home, labels, size, next(seeds))
        added = listener.round(genre).added
        liked.append(listener.share(genre, [c.track.id for c in added if c.why == "taste"]))
        exploring.append(np.mean([change.why == "explore" for change in added]))
    report(f"{name}: liked among those chosen by taste, 1 round", np.mean(liked), at_least=0.75)
    report(f"  its standard error over {len(liked)} listeners", np.std(liked) / len(liked) ** 0.5)
    report("  share of new tracks chosen to explore", np.mean(exploring))
    weaker, followed = [], []
    for pair in list(itertools.combinations(genres, 2)) * repeats:
        listener = Listener(home, labels, size, next(seeds))
        weaker.append([listener.round(*pair) and min(map(listener.share, pair)) for _ in range(10)])
        old, new = listener.random.permutation(pair)
        listener = Listener(home, labels, size, next(seeds))
        for genre in [old] * 3 + [new] * 3:
            listener.round(genre)
        followed.append((listener.share(new), listener.share(old)))
    last = np.array(weaker)[:, -1]
    report("  two tastes: the weaker one's share after 10 rounds, mean", last.mean())
    report(f"    worst of {len(last)}", last.min())
    report("  changed taste: the new one's share after 3 rounds, mean", np.mean(followed, 0)[0])
    report(f"    worst of {len(followed)}", np.min(followed, 0)[0])
    report("    the old one's share, mean", np.mean(followed, 0)[1])


def real_verdicts(home, folder, ids):
    with Library(home) as library, open(folder / "likes.csv") as file:
        candidates, verdicts = read_candidates(library, Asked()), defaultdict(list)
        for row in csv.DictReader(file):
            verdicts[row["listener"]].append((ids[folder / row["path"]], int(row["liked"])))
    random, areas, pooled = np.random.default_rng(0), [], []
    for judged in list(verdicts.values()) * 20:
        known, unknown = np.split(random.permutation(judged), [2 * len(judged) // 3])
        heard = [Event(0, 0, 0, i, "finished" if liked else "skipped") for i, liked in known]
        listening = TrackHistory.of(lessons_in(heard), candidates.ids, set(), set())
        scores = estimate_taste(listening, candidates.kernel, 300)[candidates.rows(unknown[:, 0])]
        pooled += zip(scores, unknown[:, 1], strict=True)
        if 0 < unknown[:, 1].mean() < 1:
            areas.append(area_under_curve(scores, unknown[:, 1]))
    report("  AUC on likes.csv, within each listener", np.mean(areas), at_least=0.62)
    report("  AUC over all listeners' verdicts together", area_under_curve(*np.array(pooled).T))


def area_under_curve(scores, liked):
    good, bad = scores[liked == 1], scores[liked == 0]
    return mannwhitneyu(good, bad, method="asymptotic").statistic / len(good) / len(bad)


def steadiness(home, labels, size, trials):
    """The skipped half is random without `labels`, and with them two whole genres."""
    moved = []
    for seed in range(trials):
        listener = Listener(home, {}, size, seed)
        before = load_wheel(listener.card)
        disliked = listener.random.permutation(sorted({*labels.values()}))[:2]
        order = sorted(
            listener.random.permutation(before.ids), key=lambda i: labels.get(i) not in [*disliked]
        )
        listen(listener.card, order[: size // 2], "skipped")
        sync(home, listener.card)
        after = load_wheel(listener.card)
        shifts = [region_shift(before, after, region) for region in before.regions()]
        moved.append(
            [np.median(degrees_moved(before, after)), np.nanmean(shifts), np.nanmax(shifts)]
        )
    tracks_moved, regions, furthest = np.transpose(moved)
    name = f"{'Two genres' if labels else 'A random half'} of {size} swapped"
    report(f"{name}: a region's mean shift", regions.mean(), "deg", at_most=20)
    report("  the furthest region's, mean", furthest.mean(), "deg", at_most=20)
    report("  the median track's, worst trial", tracks_moved.max(), "deg", at_most=20)


def region_shift(before, after, region):
    """How far the centre of its remaining tracks has moved."""
    was = before.span(region)
    now = after.positions(before.ids[was])
    if not (stayed := now >= 0).any():
        return np.nan
    turns = now[stayed] / len(after) - was[stayed] / len(before)
    return abs(np.degrees(np.angle(np.exp(2j * np.pi * turns).mean())))


def kills(home, count):
    """Each is a SIGKILL in a sync that swaps most of the player."""
    listener, random = Listener(home, {}, 80, 0), np.random.default_rng(0)
    card, seconds, killed = listener.card, 1.0, 0
    while killed < count:
        listen(card, random.permutation(list(tracks(card)))[:70], "skipped")
        heard = events(card)
        process = multiprocessing.get_context("fork").Process(target=sync, args=[home, card])
        began = time.perf_counter()
        process.start()
        process.join(random.uniform(0, 1.2 * seconds))
        if process.exitcode is not None:
            seconds = time.perf_counter() - began
            continue
        process.kill()
        process.join()
        assert_playable(card)
        if (killed := killed + 1) % 10 == 0:
            copy = shutil.copytree(card.path, card.path.with_name("played"), dirs_exist_ok=False)
            run(
                "--home",
                copy,
                "play",
                "--input",
                "stdin",
                "--output",
                "null",
                stdin="wait 2\nquit\n",
            )
            shutil.rmtree(copy)
        if killed % 2:
            assert scan(card).analysed == 0
        assert sync(home, card).problems == []
        assert events(card) == heard and set(heard) <= set(events(home))
        assert len(tracks(card)) == 80
        assert_consistent(card)
    report("Kills after which all was well", killed, at_least=count)


def planning(folder):
    home = synthetic_home(folder, 100_000)
    player = KnownPlayer("player", "player", Asked(tracks=5000))
    plan = make_plan(home, player, Inventory([], [], 10**12, 10**12))
    commit_plan(home, plan)
    held, random = [choice.track for choice in plan.added], np.random.default_rng(0)
    with History(home, write=True) as history:
        heard = zip(random.choice(held[:3000], 20_000).tolist(), random.random(20_000), strict=True)
        history.merge(
            Event(1, n, n, track, "finished" if luck < 0.7 else "skipped")
            for n, (track, luck) in enumerate(heard)
        )
    inventory = Inventory(
        [InventoryItem(track, "", 6_000_000) for track in held], [], 10**12, 10**12
    )
    seconds = cpu_seconds(lambda: make_plan(home, plan.player, inventory), repeat=3)
    whole = cpu_seconds(lambda: Outbox(home, plan, inventory))

    jukebox = pymusly.MuslyJukebox(method="timbre")
    models = [musly_track(jukebox, path)[0] for path in four_minute_tracks("mp3", 12)]
    jukebox.set_style(models)
    models = list(itertools.islice(itertools.cycle(models), 100_000))
    known = list(zip(jukebox.add_tracks(models), models, strict=True))
    query = cpu_seconds(lambda: jukebox.compute_similarity(known[0], known), repeat=3)
    report("Planning 5,000 of 100,000 tracks, after 20,000 listens", seconds, "s")
    report("  in Musly queries over that many", seconds / query, "x", at_most=10)
    report("  listing their files and looking for covers, the first time", whole, "s")


def copying(folder, count):
    home, sources = Home(folder / "home"), four_minute_tracks("mp3", 12)
    for number in range(count):
        path = folder / "music" / f"Album {number // 12}" / f"{number}.mp3"
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sources[number % 12], path)
    scan(home, folder / "music")
    ratios = []
    for trial in range(9):
        os.sync()
        began = time.perf_counter()
        subprocess.run(["cp", "-r", folder / "music", folder / "plain"], check=True)
        subprocess.run(["sync"], check=True)
        plain = time.perf_counter() - began
        # Each starts after the other's copy is deleted, so both meet the same disk and cache.
        shutil.rmtree(folder / "plain")
        os.sync()
        stages = [("", time.perf_counter())]

        def note(stage, done, total, stages=stages):
            stages.append((stage, time.perf_counter()))

        sync_card(home, folder / f"card{trial}", progress=note)
        stages.append(("", time.perf_counter()))
        spans = itertools.pairwise(stages)
        copied = sum(end - start for (stage, start), (_, end) in spans if stage == "Copying")
        ratios.append((copied / plain, (stages[-1][1] - stages[0][1]) / plain, plain))
        shutil.rmtree(folder / f"card{trial}")
    copied, whole, plain = np.median(ratios, axis=0)
    report(f"cp and sync of {count} four-minute MP3s", plain, "s")
    report("  our copying, over that", copied, "x", at_most=1.2)
    report("  the whole first sync, over that", whole, "x")


def main(full):
    with tempfile.TemporaryDirectory() as name:
        scratch, emotify = Path(name).resolve(), SHARED / "data/emotify"
        if emotify.exists():
            with open(emotify / "labels.csv") as file:
                clips = [(emotify / row["path"], row["genre"]) for row in csv.DictReader(file)]
            home, labels, ids = untagged_home(scratch / "emotify", clips)
            simulate("Emotify", home, labels, 40, 4 if full else 1)
            real_verdicts(home, emotify, ids)
            for size, genres in ((40, {}), (200, {}), (200, labels)):
                steadiness(home, genres, size, 20 if full else 4)
            kills(home, 200 if full else 10)
        if full:
            music = [(path, name) for name, paths in debian_music().items() for path in paths]
            simulate("Debian", *untagged_home(scratch / "debian", music)[:2], 20, 2)
        planning(scratch / "large")
        copying(scratch / "copying", 240)


if __name__ == "__main__":
    main("--full" in sys.argv)
