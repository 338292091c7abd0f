"""A simulated listener at the real player, with no sync: python -m benchmarks.learning [--full]

The listener finishes a liked genre and skips the rest, but errs 15% of the time. The music is
Emotify's, with its tags removed.
"""

import csv
import itertools
import random
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.refresh import untagged_home
from benchmarks.support.timing import report
from tests.playback.players import Running
from tests.support.models import musicnn_archive
from tests.support.needs import SHARED
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.musicnn.release import install_network

ERRORS, EVENING = 0.15, 20


def heard(home, labels, seed, liked_at):
    """The genre of each listen. `liked_at` holds the liked genres for each."""
    chance, genres = random.Random(seed), []
    for folder in (home.kept, home.backups):
        for file in (*folder.glob("history.db*"), *folder.glob("resume.json")):
            file.unlink()
    for first in range(0, len(liked_at), EVENING):
        player = Running("--home", home.path)
        if not first:
            player.send(f"goto @{chance.randrange(len(labels))}")
        for liked in liked_at[first : first + EVENING]:
            playing = _status(player)
            genres.append(labels[playing["track"]])
            finishes = (genres[-1] in liked) != (chance.random() < ERRORS)
            player.send(f"wait {playing['length'] + 0.2}" if finishes else "wait 2; next")
        player.finish()
    return np.array(genres)


def _status(player):
    player.send("search; status")
    player.expect("found")
    return player.expect("playing")


def one_taste(name, home, labels, listeners):
    genres = itertools.cycle(sorted({*labels.values()}))
    shares = [
        np.mean(heard(home, labels, seed, [[genre]] * 80)[30:] == genre)
        for seed, genre in zip(range(listeners), genres, strict=False)
    ]
    report(f"{name}: liked among listens 31 to 80", np.mean(shares), at_least=0.7)
    report(f"  its standard error over {listeners} listeners", np.std(shares) / listeners**0.5)


def two_tastes(home, labels):
    weaker, followed = [], []
    for seed, pair in enumerate(itertools.permutations(sorted({*labels.values()}), 2)):
        late = heard(home, labels, seed, [pair] * 120)[40:]
        weaker.append(min(np.mean(late == genre) for genre in pair))
        changing = heard(home, labels, seed, [pair[:1]] * 50 + [pair[1:]] * 35)
        followed.append(np.mean(changing[65:] == pair[1]))
    report("Two tastes: the weaker one's share of listens 41 to 120", np.mean(weaker))
    report(f"  worst of {len(weaker)}", min(weaker))
    report("A new taste: its share of the 20 listens after the first 15", np.mean(followed))
    report(f"  worst of {len(followed)}", min(followed))


def main():
    folder, listeners = SHARED / "data" / "emotify", 60 if "--full" in sys.argv else 24
    with open(folder / "labels.csv") as file:
        labelled = [(folder / row["path"], row["genre"]) for row in csv.DictReader(file)]
    with tempfile.TemporaryDirectory() as scratch:
        home, labels, _ = untagged_home(Path(scratch), labelled)
        one_taste("Compact", home, labels, listeners)
        install_network(home, musicnn_archive())
        scan(home)
        one_taste("Network", home, labels, listeners)
        two_tastes(home, labels)


if __name__ == "__main__":
    main()
