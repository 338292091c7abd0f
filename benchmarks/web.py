"""The web pages at 100,000 tracks. `--full` has 15,000 artists in place of 1,480.

`--keep FOLDER` builds the home there once, and uses it again.
"""

import argparse
import gzip
import json
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import urllib3
from PIL import Image

from benchmarks.artists import import_cost
from benchmarks.artists_scale import write_many
from benchmarks.support.homes import synthetic_home
from benchmarks.support.timing import report
from tests.support.audio import write_song
from tests.web.serving import chromium, served
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore

TRACKS, LISTENS, HELD = 100_000, 20_000, 2000
SIZES = "performance.getEntries().map(entry => entry.transferSize ?? 0)"
SCRUB = """async (notch) => {
    const times = [];
    while (times.length < 240) {
        dial.dispatchEvent(new WheelEvent("wheel", { deltaY: notch, bubbles: true }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


def build(folder, artists):
    home = synthetic_home(folder / "home", TRACKS, [write_song(folder / "song.mp3", seconds=240)])
    random = np.random.default_rng(0)
    grain = Image.fromarray(random.integers(256, size=(100, 100, 3), dtype=np.uint8))
    grain.resize((1000, 1000)).save(folder / "cover.jpg")
    for album in home.music.glob("*/*"):
        (album / "cover.jpg").symlink_to(folder / "cover.jpg")
    with Library(home) as library:
        ids, names = library.present_ids(), sorted({n for (n,) in library.columns("main_artist")})
    add_artists(home, folder / "pages.jsonl.gz", artists, names)
    with History(home, write=True) as history, PlayerStore(home, write=True) as players:
        kinds, now = ("finished", "finished", "skipped"), time.time()
        heard = enumerate(random.choice(ids, LISTENS).tolist())
        history.merge(Event(1, i, i + 1, t, kinds[i % 3], 9, now - 2000 * i) for i, t in heard)
        players.claim_runs("pi", [1])
    commit_plan(home, make_plan(home, KnownPlayer("pi", "pi", Asked(tracks=HELD), room=10**11)))


def add_artists(home, path, count, names):
    """A third of the pages go to the library's artists."""
    write_many(path, count)
    with open(path) as file:
        pages = list(map(json.loads, file))
    for page, name in zip(pages[::3], names, strict=False):
        page["artist"] = name
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.writelines(json.dumps(page) + "\n" for page in pages)
    import_cost(home, path)


def fetch(http, url, method="GET", **options):
    began = time.perf_counter()
    reply = http.request(method, url, **options)
    assert reply.status < 300, (url, reply.data)
    return 1000 * (time.perf_counter() - began)


def report_pages(home, url):
    """Seven different questions for each page. The first is the server's first of its kind."""
    with Library(home) as library:
        names = sorted({name for (name,) in library.columns("main_artist")})[:350:50]
        ids = library.present_ids()[:7]
    names, places = list(map(quote, names)), range(0, TRACKS, TRACKS // 7 + 1)
    topics = "&".join(f"topic={topic / 16}" for topic in range(16))
    asked = {
        "api/wheel": [""] * 7,
        "api/wheel/regions?level=0&start=": places,
        "api/wheel/tracks?start=": places,
        "api/state": [""] * 7,
        "api/next?after=": ids,
        "api/shuffle?decade=1980&seed=": range(7),
        "search?q=": [name[:-3] + "x" for name in names],
        "artists?name=": [f"{name}&{topics}&weight=0.5" for name in names],
        "artists?weight=": [1] * 7,
        "artist?name=": names,
        "artist/network?name=": names,
        "artist/fans?name=": names,
        "artist/sunburst?name=": names,
        "term?q=": ["rock", "dub", "piano", "new%20york", "texas", "grammy", "london"],
        "genres?neighbours=": range(2, 9),
        "players": [""] * 7,
        "player?id=pi&skip=": range(0, 700, 100),
        "player/forecast?id=pi&skip=": range(7),
        "covers/at/": [f"{place}?small=1" for place in places],
    }
    http = urllib3.PoolManager()
    for path, questions in asked.items():
        times = [fetch(http, f"{url}{path}{question}") for question in questions]
        label = f"/{path.rstrip('=')} (median {statistics.median(times):.0f}), slowest"
        report(label, max(times), "ms", at_most=100)
    http.request("POST", f"{url}api/ban", json={"track": ids[0]})
    report(
        "/player/forecast after a change",
        fetch(http, f"{url}player/forecast?id=pi"),
        "ms",
        at_most=100,
    )
    seek = fetch(
        http, f"{url}audio/{ids[0]}?decode=1", headers={"Range": "bytes=20000000-20176400"}
    )
    report("A second of decoded sound from the middle of an MP3", seek, "ms", at_most=100)


def report_commands(url):
    """The first command starts the browser's player."""
    http, times = urllib3.PoolManager(), []
    for number, command in enumerate(["point @500", *["next", "point @70000", "like"] * 3]):
        body = {"tab": "benchmark", "number": number, "command": command}
        times.append(fetch(http, f"{url}api/state", "POST", json=body))
    report("Starting the browser's player", times[0], "ms")
    report("Its later commands, slowest", max(times[1:]), "ms", at_most=100)


def report_browser(url):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def busy():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        page.goto(url)
        page.wait_for_selector("#ahead-3")
        sizes = []
        while sizes != (sizes := page.evaluate(SIZES)):  # a request for news is always open
            page.wait_for_timeout(1000)
        report(
            "The first view, with covers, styles and scripts", sum(sizes) / 1000, "kB", at_most=500
        )
        for zoom, presses in (("the whole wheel", 0), ("at 64x", 6), ("single tracks", 7)):
            for _ in range(presses):
                page.keyboard.press("ArrowUp")
            before = busy()
            gaps = page.evaluate(SCRUB, 25)
            report(f"Scrubbing {zoom}", 1000 / np.mean(gaps), "fps", at_least=57)
            report("  the page's CPU time a frame", 1000 * (busy() - before) / len(gaps), "ms")


def main(folder, full):
    if not (folder / "home").exists():
        build(folder, 15_000 if full else 1480)
    home, began = Home.at(folder / "home"), time.perf_counter()
    with served(home) as addresses:
        report("Starting", time.perf_counter() - began, "s")
        report_pages(home, addresses["pages"])
        report_browser(addresses["pages"])
        report_commands(addresses["pages"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main((options.keep or Path(scratch)).resolve(), options.full)
