"""Sound and the web combined, against sound alone. `benchmarks.artists` runs this.

No data set has both, so each Emotify artist is lent the Wikipedia page of a random artist of
its genre. In the harder test, a third of the pages come from any genre at all.
With musicnn's archive in $MUSICNN, the sound is heard by the network.
"""

import csv
import json
import os
import random
import sys
from itertools import pairwise

import numpy as np

from benchmarks.support.timing import report
from tests.support.commands import run
from tests.support.derived import update_wheel
from tests.support.needs import SHARED
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.related import RelatedArtists
from tonewheel.device.similarity.similar import searching
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.artists.build import update_knowledge
from tonewheel.sync.artists.importing import import_pages
from tonewheel.sync.artists.store import PageStore

MUSIC = SHARED / "data" / "emotify"
DRAWS = 10 if "--full" in sys.argv else 5
CASES = [(0, 0), (0.3, 0), (1, 0), (0.3, 1 / 3), (1, 1 / 3)]
"""The share of artists with pages, and the share of those pages that come from any genre."""


def lend_pages(home, artists, pages, page_genres, coverage, misleading, seed):
    chance = random.Random(f"lending {seed}")
    unused = chance.sample(pages, len(pages))
    path = home.path / "pages.jsonl"
    with PageStore(home, write=True) as store, open(path, "w") as file:
        for summary in store.summaries():
            store.forget(summary.key)
        for name in chance.sample(sorted(artists), round(coverage * len(artists))):
            anything = chance.random() < misleading
            page = next(p for p in unused if anything or page_genres[p["artist"]] == artists[name])
            unused.remove(page)
            print(json.dumps({**page, "artist": name}), file=file)
    if coverage:
        import_pages(home, path)
    update_knowledge(home)
    update_wheel(home, rebuild=True)


def precisions(home, tracks, genres, raw=False):
    """Of the five nearest tracks by others, the five nearest artists, and wheel neighbours."""
    labels = np.array([genres[track.path] for track in tracks])
    keys = np.array([track.tags.artist_key for track in tracks])
    with searching(home, raw) as search:
        distances = np.array([search.distances(track.id) for track in tracks])
    distances[keys[:, None] == keys] = np.inf
    by_track = np.mean(labels[distances.argsort(axis=1)[:, :5]] == labels[:, None])
    related, genre_of = RelatedArtists(home), dict(zip(keys, labels, strict=True))
    by_artist = np.mean(
        [
            genre_of[other.key] == genre_of[key]
            for key in related.keys
            for other in related.like(key, 5, weight=0 if raw else None)
        ]
    )
    label_of = {track.id: label for track, label in zip(tracks, labels, strict=True)}
    smooth = np.mean([label_of[a] == label_of[b] for a, b in pairwise(load_wheel(home).ids)])
    return by_track, by_artist, smooth


def report_combined(folder, pages, page_genres, cases=CASES):
    home = Home(folder / "emotify")
    scan(home, MUSIC, jobs=1)
    if archive := os.environ.get("MUSICNN"):
        run("--home", home.path, "model", "install", archive)
        scan(home, MUSIC, jobs=1)
    with open(MUSIC / "labels.csv", encoding="utf-8") as file:
        genres = {(MUSIC / row["path"]).resolve(): row["genre"] for row in csv.DictReader(file)}
    with Library(home) as library:
        tracks = list(library.tracks(library.present_ids()))
    artists = {t.tags.main_artist: genres[t.path] for t in tracks if t.tags.artist_key}
    sound = precisions(home, tracks, genres, raw=True)
    for coverage, misleading in cases:
        draws = []
        for seed in range(DRAWS if coverage else 1):
            lend_pages(home, artists, pages, page_genres, coverage, misleading, seed)
            draws.append(precisions(home, tracks, genres))
        case = f"{coverage:.0%} covered" + ", a third at random" * bool(misleading)
        kinds = ("tracks", "artists", "wheel")
        for kind, scores, alone in zip(kinds, np.transpose(draws), sound, strict=True):
            # Two layouts of the very same vectors differ by a point, so the wheel has no target.
            target = {} if misleading or kind == "wheel" else {"at_least": round(alone, 3)}
            report(f"{case}: {kind}, mean", round(scores.mean(), 3), **target)
            if coverage:
                report("  worst draw", round(scores.min(), 3), **target)
                report(f"  draws below sound alone, of {DRAWS}", np.sum(scores < alone - 1e-9))
