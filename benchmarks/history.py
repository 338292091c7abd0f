"""The listening log after ten years of a hundred events a day, in a library of 100,000 tracks."""

import csv
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.support.homes import synthetic_home
from benchmarks.support.timing import command_cost, cpu_seconds, report
from tonewheel.device.history.log import VERDICTS, Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library

EVENTS = 365_000
KINDS = {"finished": 70, "skipped": 20, "stopped": 7, "like": 2, "ban": 1}


def ten_years(ids, chance, events=EVENTS):
    began = time.time() - 10 * 365 * 86_400
    for number, kind in enumerate(chance.choices(list(KINDS), KINDS.values(), k=events)):
        when = began + number * 864 * EVENTS / events
        run, sequence = divmod(number, 50)
        seconds = None if kind in VERDICTS else 100
        yield Event(run, 1 + sequence, round(when * 1000), chance.choice(ids), kind, seconds, when)


def spotify_rows(tracks):
    for number, track in enumerate(tracks):
        yield {
            "ts": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_500_000_000 + 240 * number)),
            "ms_played": 200_000,
            "master_metadata_track_name": track.tags.title,
            "master_metadata_album_artist_name": track.tags.artist,
            "master_metadata_album_album_name": track.tags.album,
            "reason_end": "trackdone",
        }


def scrobbles(tracks, chance):
    """Last.fm's CSV, newest first. A fifth has a remark added, and a tenth matches nothing."""
    yield ["uts", "utc_time", "artist", "artist_mbid", "album", "album_mbid", "track", "track_mbid"]
    for number, track in enumerate(tracks):
        when, tags = int(time.time()) - 1500 * number - 7, track.tags
        remark = chance.choices(["", " - Remastered 2009", f" {number}"], [7, 2, 1])[0]
        date = time.strftime("%d %b %Y, %H:%M", time.gmtime(when))
        yield [when, date, tags.artist, "", tags.album, "", tags.title + remark, ""]


def measure_queries(home):
    def launch():
        with History(home) as history:
            return history.recent(500), history.liked(), history.banned()

    report("open, last 500, all liked and all banned", 1000 * cpu_seconds(launch, 9), "ms")
    with History(home, write=True) as history:
        record = cpu_seconds(lambda: history.record(1, "finished", 1), 99)
        report("record an event (CPU; the disk's wait comes on top)", 1000 * record, "ms")


def measure_command(name, home, *arguments):
    cost = command_cost(home, "history", *arguments)
    report(name, cost.cpu, "s")
    report("  peak memory", cost.megabytes, "MB")


def main():
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        home = synthetic_home(Path(folder, "home"), 100_000)
        export = Path(folder, "spotify.json")
        with Library(home) as library, History(home, write=True) as history:
            ids = library.present_ids()
            history.merge(ten_years(ids, chance))
            rows = spotify_rows(library.tracks(chance.choices(ids, k=20_000)))
            export.write_text(json.dumps(list(rows)))
            table = Path(folder, "lastfm.csv")
            with table.open("w", newline="") as file:
                played = library.tracks(chance.choices(ids, k=200_000))
                csv.writer(file).writerows(scrobbles(played, chance))
        new_home = Home(Path(shutil.copytree(home.path, Path(folder, "new"))))
        for store in new_home.path.glob("*/history.db*"):
            store.unlink()
        measure_queries(home)
        measure_command("history -n 20", home, "-n", 20)
        measure_command("history --json, everything", home, "--json")
        measure_command("history import, 20,000 Spotify rows", home, "import", export)
        measure_command("history import, 200,000 scrobbles, no history", new_home, "import", table)
        measure_command("the same into ten years of history", home, "import", table)
        measure_command("the same again", home, "import", table)


if __name__ == "__main__":
    main()
