"""The listening log after ten years of a hundred events a day, in a library of 100,000 tracks."""

import csv
import json
import plistlib
import random
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.support.homes import synthetic_home
from benchmarks.support.timing import command_cost, cpu_seconds, report
from tonewheel.device.history.log import VERDICTS, Event, History
from tonewheel.device.history.submissions import SubmissionStore
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.sync.refresh import submitting

EVENTS = 365_000
KINDS = {"finished": 70, "skipped": 20, "stopped": 7, "like": 2, "ban": 1}


def ten_years(ids, chance, events=EVENTS):
    began = time.time() - 10 * 365 * 86_400
    for number, kind in enumerate(chance.choices(list(KINDS), KINDS.values(), k=events)):
        when = began + number * 864 * EVENTS / events
        run, sequence = divmod(number, 50)
        seconds = None if kind in VERDICTS else 240 if kind == "finished" else 100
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


def write_logs(folder, tracks):
    """Yield the name and file of each further format, with one entry for each of `tracks`."""
    timed = [(1_400_000_000 + 300 * n, track, track.tags) for n, track in enumerate(tracks)]
    names = [{"artist_name": g.artist, "track_name": g.title} for _, _, g in timed]
    logs = {
        "own.jsonl": (
            json.dumps({"path": str(track.path), "outcome": "finished", "time": when})
            for when, track, _ in timed
        ),
        "listenbrainz.jsonl": (
            json.dumps({"listened_at": when, "track_metadata": metadata})
            for (when, _, _), metadata in zip(timed, names, strict=True)
        ),
        "spotify.json": [json.dumps(list(spotify_rows(tracks)))],
        "scrobbler.log": (f"{g.artist}\t{g.album}\t{g.title}\t1\t240\tL\t{w}" for w, _, g in timed),
        "playback.log": (f"{when}:240000:240000:{track.path}" for when, track, _ in timed),
        "likes.m3u": (str(track.path) for track in tracks),
    }
    for name, lines in logs.items():
        (folder / name).write_text("\n".join(lines))
        yield folder / name
    entries = {
        str(n): {"Artist": g.artist, "Name": g.title, "Album": g.album, "Play Count": 2}
        for n, (_, _, g) in enumerate(timed)
    }
    (folder / "itunes.xml").write_bytes(plistlib.dumps({"Tracks": entries}))
    yield folder / "itunes.xml"
    (folder / "beets.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(folder / "beets.db")) as beets, beets:
        beets.execute("CREATE TABLE items (id, path, artist, title, album, mb_trackid, added)")
        rows = ((n, bytes(t.path), g.artist, g.title, g.album) for n, (_, t, g) in enumerate(timed))
        beets.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, '', 0)", rows)
        counts = "SELECT id AS entity_id, 'play_count' AS key, 2 AS value FROM items"
        beets.execute(f"CREATE TABLE item_attributes AS {counts}")
    yield folder / "beets.db"


def without_history(home):
    for store in home.path.glob("*/history.db*"):
        store.unlink()
    return home


def measure_formats(home, folder, tracks):
    for path in write_logs(folder, tracks):
        name = f"history import, {len(tracks):,} of {path.name}"
        measure_command(name, without_history(home), "import", path)


def measure_submitting(home):
    """Finding what is due, without a server."""
    with SubmissionStore(home, write=True) as store:

        def due():
            return submitting._due(home, store, submitting.SubmissionReport(), time.time())

        report("submitting: the first batch of all", cpu_seconds(lambda: next(due())), "s")
        with History(home) as history:
            store.finish(event[:2] for event in history.own_finishes(time.time()))
        report("  when all have gone", cpu_seconds(lambda: list(due())), "s")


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
        with Library(home) as library, History(home, write=True) as history:
            ids = library.present_ids()
            history.merge(ten_years(ids, chance))
            some = list(library.tracks(chance.choices(ids, k=20_000)))
            table = Path(folder, "lastfm.csv")
            with table.open("w", newline="") as file:
                played = library.tracks(chance.choices(ids, k=200_000))
                csv.writer(file).writerows(scrobbles(played, chance))
        new_home = Home(Path(shutil.copytree(home.path, Path(folder, "new"))))
        measure_queries(home)
        measure_command("history -n 20", home, "-n", 20)
        measure_command("history --json, everything", home, "--json")
        for format in ("listenbrainz", "scrobbler"):
            measure_command(f"history --format {format}", home, "--format", format)
        measure_submitting(home)
        for count in (100, 20_000):
            measure_formats(new_home, Path(folder), some[:count])
        without_history(new_home)
        measure_command("history import, 200,000 scrobbles, no history", new_home, "import", table)
        measure_command("the same into ten years of history", home, "import", table)
        measure_command("the same again", home, "import", table)


if __name__ == "__main__":
    main()
