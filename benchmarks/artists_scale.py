"""Import 10,000 and 100,000 artists, and compare the neighbour search with an exact one.

It takes about ten minutes and 10 GB of disk.
"""

import csv
import gzip
import json
import random
import re
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.support.timing import command_cost, cpu_seconds, report
from tests.support.commands import TONEWHEEL_SYNC
from tests.support.needs import SHARED
from tonewheel.device.home import Home
from tonewheel.device.similarity.artists import load_share
from tonewheel.sync.artists.neighbours import nearest

DATA = SHARED / "data" / "artists"
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{2,}")
_ENDING = "\x01"


def write_many(path, count):
    """Write pages of the real ones' length, each a blend of three of one genre.

    Plain copies would be each other's neighbours, which any search finds. Each set of 1,480 has
    proper names that are half its own, so that the vocabulary grows.
    """
    with open(DATA / "labels.csv", encoding="utf-8") as file:
        genres = {row["artist"]: row["genre"] for row in csv.DictReader(file)}
    with gzip.open(DATA / "pages.jsonl.gz") as file:
        pages = {page["artist"]: page["text"] for page in map(json.loads, file)}

    def marked(text):
        return _CAPITALISED.sub(lambda w: w[0] + _ENDING * (zlib.crc32(w[0].encode()) % 2), text)

    paragraphs = {name: marked(text).split("\n") for name, text in pages.items()}
    peers, names, chance = defaultdict(list), list(pages), random.Random(0)
    for name in names:
        peers[genres[name]].append(name)
    with open(path, "w") as file:
        for number in range(count):
            copy, place = divmod(number, len(names))
            name = names[place]
            lines = paragraphs[name][:1]
            for source in (name, *chance.choices(peers[genres[name]], k=2)):
                lines += [line for line in paragraphs[source][1:] if chance.random() < 1 / 3]
            ending = chr(ord("a") + copy % 26) + chr(ord("a") + copy // 26) + "x"
            artist = marked(name) if _ENDING in marked(name) else f"{name} {copy}"
            artist, text = (each.replace(_ENDING, ending) for each in (artist, "\n".join(lines)))
            print(json.dumps({"artist": artist, "url": f"u:{number}", "text": text}), file=file)


def report_search(home, **cells):
    """Search the stored vectors again, and compare 1,000 artists' lists with exact ones."""
    share = load_share(home)
    total = len(share)
    vectors, found = share.vectors(np.arange(total)), []
    no_links = sparse.csr_array((total, total), dtype=np.float32)
    seconds = cpu_seconds(lambda: found.append(nearest(vectors, no_links, 50, **cells)[0]), 1)
    report(f"{total:,} artists: one neighbour search", seconds, "s")
    sample = np.random.default_rng(0).choice(total, 1000, replace=False)
    scale = 1 / np.sqrt(np.sum(vectors @ (vectors.T @ vectors) * vectors, axis=1)).clip(1e-6)
    scores = vectors[sample] @ vectors.T * (scale[sample, None] + scale)
    scores[np.arange(len(sample)), sample] = -np.inf
    for n in (10, 50):
        exact = np.argpartition(scores, -n)[:, -n:]
        same = (found[0][sample, :n, None] == exact[:, None]).any(axis=2).mean()
        report(f"  of the exact {n} nearest", 100 * same, "%", at_least=95)


def main(folder):
    costs = []
    for count in (10_000, 100_000):
        home, path = Home(folder / str(count)), folder / "pages.jsonl"
        write_many(path, count)
        costs.append(command_cost(home, "artists", "import", path, program=TONEWHEEL_SYNC))
        report(f"{count:,} artists: import and all computation", costs[-1].cpu, "s")
        report("  peak memory", costs[-1].megabytes, "MB", at_most=4000)
        report_search(home)
    report("100,000 artists over 10,000", costs[1].cpu / costs[0].cpu, "x", at_most=12)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
