"""Every measure beside Musly, from sound alone: python -m benchmarks.quality [--plot FILE]"""

import argparse
import csv
import shutil
import tempfile
from dataclasses import astuple
from pathlib import Path

import matplotlib.pyplot as plt
import mutagen
import numpy as np
import pymusly

from benchmarks.support.music import debian_music
from benchmarks.support.musly import musly_distances, musly_track
from benchmarks.support.timing import cpu_seconds, report
from tests.support.needs import SHARED
from tonewheel.device.home import Home
from tonewheel.device.similarity.space import MEASURES, analyse, measure_named
from tonewheel.device.tools.evaluate import evaluate, read_labels
from tonewheel.device.tools.scoring import friedman

EMOTIFY = SHARED / "data" / "emotify" / "labels.csv"
COMPARED = [name for name in MEASURES if measure_named(name).made_by_scan]
TIMED_TRACKS = 10_000


def anonymous_copies(rows, folder):
    """A labels file for untagged copies, whose names and order tell nothing."""
    folder.mkdir()
    with open(folder / "labels.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "genre", "artist"])
        for number, row in enumerate(np.random.default_rng(0).permutation(len(rows))):
            path, *label = rows[row]
            copy = folder / f"{number}{path.suffix}"
            shutil.copyfile(path, copy)
            mutagen.File(copy).delete()
            table.writerow([copy.name, *label])
    return folder / "labels.csv"


def compare(title, rows, scratch):
    result = evaluate(Home.at(scratch), anonymous_copies(rows, scratch / title), COMPARED)
    jukebox = pymusly.MuslyJukebox(method="timbre")
    tracks = [musly_track(jukebox, path)[0] for path in result.paths]
    distances = musly_distances(tracks, tracks)
    queries = ((row, distances(row)) for row in range(len(tracks)))
    scores = result.scores | {"Musly": result.truth.score(queries, k=5)}
    test = friedman({name: score.by_query for name, score in scores.items()})

    print(f"\n{title}: {len(tracks)} of {len(rows)} tracks, chance {result.truth.chance:.3f}")
    print("measure  precision at 5          no filter  hubness  orphans  mean rank")
    for name, score in scores.items():
        print(
            f"{name:<9}{score.precision}{score.unfiltered.value:11.3f}{score.hubness:9.2f}"
            f"{score.orphans:9.1%}{test.mean_ranks[name]:11.2f}"
        )
    print(f"Friedman: p = {test.p:.1g}, critical difference {test.critical_difference:.2f}")
    return scores


def query_seconds(paths):
    """One query over many tracks. Its cost doesn't depend on what they hold, so they repeat."""
    copies = TIMED_TRACKS // len(paths)
    jukebox = pymusly.MuslyJukebox(method="timbre")
    tracks = [musly_track(jukebox, path)[0] for path in paths]
    stored = [jukebox.serialize_track(track) for track in tracks]
    queries = {
        "Musly": musly_distances(list(map(jukebox.deserialize_track, stored * copies)), tracks)
    }
    analyses = [analyse(path, 0, None, COMPARED) for path in paths]
    for name in COMPARED:
        measure, descriptors = measure_named(name), [a.descriptors[name].data for a in analyses]
        empty = measure.empty_space(descriptors, [""] * len(paths))
        queries[name] = measure.placed(empty, range(TIMED_TRACKS), descriptors * copies).distances
    return {name: cpu_seconds(lambda q=query: q(0), repeat=15) for name, query in queries.items()}


def plot(sets, file):
    figure, panels = plt.subplots(1, 3, figsize=(10, 2.8), sharey=True, layout="constrained")
    names = list(sets["Emotify"])
    colours = [{"compact": "tab:blue", "Musly": "tab:orange"}.get(n, "silver") for n in names]
    for panel, (title, scores) in zip(panels, sets.items(), strict=False):
        values, lows, highs = np.array([astuple(scores[n].precision) for n in names]).T
        bars = panel.barh(names, values, xerr=[values - lows, highs - values], color=colours)
        panel.bar_label(bars, fmt="%.3f", label_type="center")
        panel.set_title(f"{title}: precision at 5")
    orphans = [100 * sets["Emotify"][name].orphans for name in names]
    panels[2].bar_label(panels[2].barh(names, orphans, color=colours), fmt="%.1f", padding=3)
    panels[2].set_title("Emotify: % never recommended")
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(file, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="draw the comparison into this image")
    image = parser.parse_args().plot
    clips = [astuple(label) for label in read_labels(EMOTIFY)[0]]
    games = [(path, package, "") for package, paths in debian_music().items() for path in paths]
    with tempfile.TemporaryDirectory() as scratch:
        emotify = compare("Emotify", clips, Path(scratch))
        debian = compare("Debian", games, Path(scratch))
    if image:
        plot({"Emotify": emotify, "Debian": debian}, image)

    print()
    seconds = query_seconds([path for path, *_ in clips[::8]])
    for name, spent in seconds.items():
        report(f"{name}: distances to {TIMED_TRACKS:,} tracks", spent * 1000, "ms")
    report("G1Cmod2: speed over Musly's", seconds["Musly"] / seconds["g1cmod2"], "x", at_least=1)
    precision = {name: score.precision.value for name, score in emotify.items()}
    report("G1Cmod2: precision on Emotify", precision["g1cmod2"], at_least=0.55)
    report("G1Cmod2: lead over G1C", precision["g1cmod2"] - precision["g1c"], at_least=0)
    report("compact: precision on Emotify", precision["compact"], at_least=0.62)
    report("compact: orphans on Emotify", 100 * emotify["compact"].orphans, "%", at_most=1.5)
    lead = debian["compact"].precision.value - debian["Musly"].precision.value
    report("compact: lead over Musly on Debian's music", lead, at_least=0)


if __name__ == "__main__":
    main()
