"""Artist knowledge: quality, speed and size. `--full` adds 15,000 artists."""

import csv
import gzip
import json
import sys
import tempfile
from collections import defaultdict
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.artists_combined import report_combined
from benchmarks.artists_scale import report_search, write_many
from benchmarks.support.homes import synthetic_home
from benchmarks.support.timing import command_cost, cpu_seconds, numpy_import_cost, report, run_cost
from tests.support.commands import TONEWHEEL_SYNC
from tests.support.needs import SHARED
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.artists import (
    ArtistShare,
    load_share,
    pack_texts,
    save_share,
    share_file,
)
from tonewheel.device.similarity.related import RelatedArtists
from tonewheel.device.text import fold
from tonewheel.sync.artists.knowledge import load_knowledge
from tonewheel.sync.artists.pages import pages_of, search_pages

DATA = SHARED / "data" / "artists"
PAGES = DATA / "pages.jsonl.gz"
EVERYDAY_NAMES = "Kiss Yes Bush Heart Live America Europe Asia Chicago Boston Train Like Joe Eve"
YARDSTICK = """
import gzip, json, sys
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfVectorizer
texts = [json.loads(line)["text"] for line in gzip.open(sys.argv[1])]
words = TfidfVectorizer(stop_words="english", min_df=3, max_df=0.5, sublinear_tf=True)
NMF(16, init="nndsvda", random_state=0).fit(words.fit_transform(texts))
"""


def table(name):
    with open(DATA / name, encoding="utf-8") as file:
        return list(csv.DictReader(file))


def import_cost(home, path):
    return command_cost(home, "artists", "import", path, program=TONEWHEEL_SYNC)


def report_similarity(knowledge, genres):
    artists = [knowledge.named(name) for name in genres]
    nearest = {artist: [other for other, _ in knowledge.similar(artist, 10)] for artist in artists}
    hits = [genres[b.name] == genres[a.name] for a in artists for b in nearest[a][:5]]
    report("Genre precision at 5", np.mean(hits), at_least=0.76)
    listed = np.bincount([b.row for a in artists for b in nearest[a]], minlength=len(artists))
    report("Most top tens that one artist is in", listed.max())
    report("Artists in nobody's top ten", 100 * np.mean(listed == 0), "%")
    named = [knowledge.genre(a) == genres[a.name].removesuffix("/r&b") for a in artists]
    report("Genre named as in the labels", 100 * np.mean(named), "%")


def report_members(knowledge):
    """The rules were written without looking at the bands whose SHA-256 starts with 0 modulo 3."""
    truth = defaultdict(dict)
    for row in table("members.csv"):
        truth[row["band"]][fold(row["member"])] = row["current"] == "1"
    found = {
        band: {fold(member.name): member for member in knowledge.members(knowledge.named(band))}
        for band in truth
    }
    for part, is_aside in {"development": False, "set aside": True}.items():
        bands = [b for b in truth if (sha256(b.encode()).digest()[0] % 3 == 0) == is_aside]
        right = [(b, name) for b in bands for name in found[b].keys() & truth[b].keys()]
        precision, recall = (len(right) / sum(len(of[b]) for b in bands) for of in (found, truth))
        status = np.mean([found[band][name].current == truth[band][name] for band, name in right])
        title = f"Members, {len(bands)} bands, {part}"
        report(f"{title}: precision", 100 * precision, "%", at_least=88)
        report(f"{title}: recall", 100 * recall, "%", at_least=78)
        report(f"{title}: current or former", 100 * status, "%", at_least=85)


def report_prototypes(knowledge):
    ranks = {
        artist.name: rank
        for genre in knowledge.genres()
        for rank, (artist, _) in enumerate(knowledge.prototypes(genre, len(knowledge)), 1)
    }
    first = min(EVERYDAY_NAMES.split(), key=ranks.get)
    report(f"Best prototypicality rank of an everyday name ({first})", ranks[first], at_least=11)


def report_calls(home):
    knowledge = load_knowledge(home)
    artist = knowledge.artist(len(knowledge) // 2)
    terms = [term.text for term in knowledge.terms(artist)]
    calls = {
        "similar": lambda: knowledge.similar(artist),
        "search": lambda: knowledge.search("the rolling stnoes"),
        "with_term": lambda: knowledge.with_term("rock"),
        "with_topics": lambda: knowledge.with_topics(knowledge.topic_weights(artist)),
        "prototypes": lambda: [knowledge.prototypes(genre) for genre in knowledge.genres()],
        "pages_of": lambda: pages_of(home, knowledge, artist, terms),
        "search_pages": lambda: search_pages(home, knowledge, "new york"),
    }
    for name, call in calls.items():
        report(
            f"{len(knowledge):,} artists: {name}", 1000 * cpu_seconds(call, 5), "ms", at_most=100
        )
    cost = command_cost(home, "artist", artist.name, program=TONEWHEEL_SYNC, repeat=5)
    report("`artist NAME` over importing numpy", cost.cpu / numpy_import_cost().cpu, "x")
    size = share_file(home).stat().st_size / len(knowledge)
    report("The player's share, an artist", size, "bytes", at_most=1000)


def report_player(home, share):
    """The library's made-up artists take over the rows of real knowledge."""
    with Library(home) as library:
        keys = sorted({key for (key,) in library.columns("artist_key")})
        track = next(library.present())
    part = share.subset(list(share.keys)[: len(keys)])
    save_share(home, ArtistShare(part.arrays | pack_texts("keys", keys), part.revision))
    numpy = numpy_import_cost().cpu
    cost = command_cost(home, "similar", track.path, repeat=5)
    report("100,000 tracks: `similar` over importing numpy", cost.cpu / numpy, "x", at_most=2.5)
    cost = command_cost(home, "related", track.tags.artist, repeat=5)
    report("100,000 tracks: `related` over importing numpy", cost.cpu / numpy, "x")
    related = RelatedArtists(home)
    seconds = cpu_seconds(lambda: related.like(track.tags.artist), 5)
    report("100,000 tracks: like", 1000 * seconds, "ms", at_most=100)


def main(folder):
    with gzip.open(PAGES) as file:
        pages = list(map(json.loads, file))
    genres = {row["artist"]: row["genre"] for row in table("labels.csv")}
    home = Home(folder / "wikipedia")
    ours = import_cost(home, PAGES)
    theirs = run_cost([sys.executable, "-c", YARDSTICK, PAGES])
    report("Import and all computation", ours.cpu, "s")
    report("  over scikit-learn's TF-IDF and NMF", ours.cpu / theirs.cpu, "x", at_most=2)
    report("  peak memory", ours.megabytes, "MB")
    knowledge = load_knowledge(home)
    report_similarity(knowledge, genres)
    report_members(knowledge)
    report_prototypes(knowledge)
    report_calls(home)
    report_search(home, cell_size=4)  # as many cells as 100,000 artists have
    report_combined(folder, pages, genres)
    if "--full" in sys.argv:
        write_many(folder / "many.jsonl", 15_000)
        large = Home(folder / "many")
        cost = import_cost(large, folder / "many.jsonl")
        report("15,000 artists over 1,480", cost.cpu / ours.cpu, "x", at_most=15)
        report("  peak memory", cost.megabytes, "MB", at_most=2000)
        report_calls(large)
        report_player(synthetic_home(folder / "player", 100_000), load_share(large))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
