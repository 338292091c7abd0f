"""A home as years of use leave it, and unlike those that the code was first measured on.

Names are long. One artist has a twentieth of the tracks, and half of those are one album.
There are three listens for each track, and one player that holds a fiftieth of the tracks.
"""

import json
import os
import time
from pathlib import PurePath

import numpy as np
from PIL import Image

from benchmarks.artists import import_cost
from benchmarks.artists_scale import write_many
from benchmarks.support.homes import GENRES, made_up_name, synthetic_home
from tests.support.audio import write_song
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.tags import make_tags
from tonewheel.device.library.walk import stamp_of
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore

PROLIFIC, BOX_SET = "Johanna Sebastiane von Überall-Nirgendwo", "The Complete Works"
_SEED = 23
_MOODS = ("", "", "Happy; Party", "Sad", "Relaxed; Not aggressive")
_KINDS = {"finished": 0.69, "skipped": 0.25, "stopped": 0.05, "like": 0.008, "ban": 0.002}
_YEARS = 10


def lived_in_home(folder, tracks, artists=1480):
    """Build it in `folder`, unless it is there already. `artists` have a page each."""
    if (folder / "home").exists():
        return Home.at(folder / "home")
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(_SEED)
    song = write_song(folder / "song.mp3", seconds=240)
    home = synthetic_home(folder / "home", tracks, [song], _SEED, entries=_entries)
    grain = Image.fromarray(random.integers(256, size=(100, 100, 3), dtype=np.uint8))
    grain.resize((1000, 1000)).save(folder / "cover.jpg")
    for album in home.music.glob("*/*"):
        (album / "cover.jpg").symlink_to(folder / "cover.jpg")
    _add_pages(home, folder / "pages.jsonl", artists)
    _add_history(home, random)
    player = KnownPlayer("pi", "pi", Asked(tracks=max(tracks // 50, 10)), room=10**11)
    commit_plan(home, make_plan(home, player))
    return home


def artists_in(home):
    """The library's artists by name, with the prolific one first."""
    with Library(home) as library:
        names = {name for (name,) in library.columns("main_artist")}
    return [PROLIFIC, *sorted(names - {PROLIFIC})]


def some_tracks(home):
    """A track of the huge album, and five others."""
    with Library(home) as library:
        boxed = next(track for track, album in library.columns("id", "album") if album == BOX_SET)
        return list(library.tracks([boxed, *library.present_ids()[:5]]))


def mistyped(text):
    """Swap two letters of the last word."""
    return text[:-3] + text[-2] + text[-3] + text[-1]


def _entries(home, ids, styles, audio, random):
    prolific = len(ids) // 20
    for index, track_id in enumerate(ids):
        if index < prolific:
            artist = PROLIFIC
        elif index % 20 == 0 or index == prolific:
            artist = made_up_name(random, random.integers(1, 6))
        if index < prolific // 2:
            album, year = BOX_SET, "2000"
        elif index % 10 == 0 or index in (prolific // 2, prolific):
            album, year = made_up_name(random, 6), str(random.integers(1920, 2026))
        title = f"{made_up_name(random, 5)} No. {index % 97} in D Minor: {made_up_name(random, 4)}"
        relative = PurePath(artist, album, f"{index} {title.replace(':', '')}.mp3")
        path = home.music / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(audio[0])
        style = styles[index]
        raw = {
            "title": title,
            "artist": artist if index % 10 else f"{artist} feat. {made_up_name(random)}",
            "year": year,
            "genre": f"{GENRES[style % len(GENRES)]}; Style {style}-{index // 9000}",
            "mood": _MOODS[index % len(_MOODS)],
        }
        seconds = float(random.uniform(100, 240))
        tags = make_tags(raw, relative)
        track = Track(track_id, path, 0.0, None, seconds, 6_000_000, False, tags)
        yield LibraryEntry(track, stamp_of(os.stat(path)), track_id)


def _add_pages(home, path, count):
    """A third of the pages go to the library's artists."""
    write_many(path, count)
    pages = list(map(json.loads, path.read_text().splitlines()))
    for page, name in zip(pages[::3], artists_in(home), strict=False):
        page["artist"] = name
    path.write_text("".join(json.dumps(page) + "\n" for page in pages))
    import_cost(home, path)
    path.unlink()


def _add_history(home, random):
    with Library(home) as library:
        ids = library.present_ids()
    count = 3 * len(ids)
    tracks = random.choice(ids, count).tolist()
    kinds = random.choice(list(_KINDS), count, p=list(_KINDS.values())).tolist()
    times = (time.time() - np.linspace(_YEARS * 365 * 86_400, 0, count)).tolist()
    seconds = {"finished": 100, "skipped": 9, "stopped": 40}
    with History(home, write=True) as history, PlayerStore(home, write=True) as players:
        history.merge(
            (
                Event(1, number, round(1000 * when), track, kind, seconds.get(kind), when)
                for number, (track, kind, when) in enumerate(
                    zip(tracks, kinds, times, strict=True), 1
                )
            ),
            batch_size=count,
        )
        players.claim_runs("pi", [1])
