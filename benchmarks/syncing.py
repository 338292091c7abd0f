"""What a sync costs with a long history, a crowded folder and nothing to do.

python -m benchmarks.syncing [history] [folder] [idle] [--full]

With --full, the idle sync has 100,000 tracks.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.history import ten_years
from benchmarks.support.collections import collection, scanned_collection
from benchmarks.support.timing import command_cost, report
from tests.refresh.helpers import listen, tracks
from tests.support.audio import set_tags, write_song
from tests.support.commands import TONEWHEEL_SYNC
from tonewheel.device.delivery.link import pair
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan
from tonewheel.sync.lan.access import Access, server_fingerprint
from tonewheel.sync.lan.server import lan_sync


def sync_cost(home, card, *options, repeat=1):
    return command_cost(home, "run", card.path, *options, program=TONEWHEEL_SYNC, repeat=repeat)


def show(name, cost):
    report(name, cost.cpu, "s")
    report("  peak memory", cost.megabytes, "MB")


def scanned(folder, music):
    scan(home := Home(folder / "home"), music)
    return home


def long_history(folder, events, by_card):
    """The player has heard all of it, on its 300 tracks, and home knows none of it yet."""
    home, card = scanned(folder, collection(1000)), Home(folder / "card")
    sync_cost(home, card, "--tracks", 300)
    with History(card, write=True) as history:
        history.merge(ten_years(list(tracks(card)), random.Random(1), events))
    with lan_sync(home) as url:
        with Access(home, write=True) as access:
            code = access.new_code(server_fingerprint(home))
        pair(card, url, code)

        def cost():
            return sync_cost(home, card) if by_card else command_cost(card, "pull")

        way = "by card" if by_card else "pull, on the player"
        show(f"{events:,} events, {way}: the first time", cost())
        listen(card, list(tracks(card))[:100], "stopped")
        show("then 100 more", cost())


def crowded_folder(folder, is_one_folder, albums=5000):
    """Each album is one track, with a picture that is named after it."""
    song = write_song(folder / "song.flac", seconds=1, rate=8000)
    Image.new("RGB", (600, 600), "teal").save(folder / "picture.jpg")
    for number in range(albums):
        name = f"Album {number}"
        place = folder / "music" / ("all" if is_one_folder else name)
        place.mkdir(parents=True, exist_ok=True)
        path = shutil.copyfile(song, place / f"Song {number}.flac")
        set_tags(path, artist=f"Artist {number}", album=name, title=f"Song {number}")
        shutil.copyfile(folder / "picture.jpg", place / f"{name}.jpg")
    home, card = scanned(folder, folder / "music"), Home(folder / "card")
    first = sync_cost(home, card, "--tracks", 300).cpu
    assert len(list(card.music.rglob("*.jpg"))) == 300
    return first, sync_cost(home, card, repeat=3).cpu


def idle(home, card):
    rescan, cost = command_cost(home, "scan", repeat=5), sync_cost(home, card, repeat=5)
    show("An idle sync of a twentieth", cost)
    report("  over the rescan", cost.cpu / rescan.cpu, "x")


def main(parts, full):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        if "history" in parts:
            for events, by_card in (
                (1000, True),
                (1_000_000, True),
                (1000, False),
                (365_000, False),
            ):
                long_history(scratch / f"{events} {by_card}", events, by_card)
        if "folder" in parts:
            apart, together = (crowded_folder(scratch / str(one), one) for one in (False, True))
            for at, task in enumerate(("300 of 5,000 albums", "The same with nothing to do")):
                report(f"{task}, with a folder each", apart[at], "s")
                report("  all in one folder", together[at], "s")
        if "idle" in parts:
            size = 100_000 if full else 10_000
            home, card = scanned_collection(scratch / "home", size), Home(scratch / "card")
            sync_cost(home, card, "--tracks", size // 20)
            idle(home, card)


if __name__ == "__main__":
    main(set(sys.argv[1:]) - {"--full"} or {"history", "folder", "idle"}, "--full" in sys.argv)
