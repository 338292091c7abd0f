"""The pages and the JSON API, on lived-in homes: python -m benchmarks.web [TRACKS]...

The times are the server's CPU time. `--full` has pages about 15,000 artists in place of 1,480.
`--keep FOLDER` builds the homes there once, and uses them again.
"""

import argparse
import itertools
import statistics
import tempfile
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
import urllib3

from benchmarks.support.lived_in import BOX_SET, artists_in, lived_in_home, mistyped, some_tracks
from benchmarks.support.timing import process_cpu_seconds, report
from tests.web.serving import chromium, served
from tonewheel.device.history.log import History

TARGET_MS = 100
SIZES = "performance.getEntries().map(entry => entry.transferSize ?? 0)"
SCRUB = """async (notch) => {
    const times = [];
    while (times.length < 240) {
        dial.dispatchEvent(new WheelEvent("wheel", { deltaY: notch, bubbles: true }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


class Server:
    def __init__(self, url):
        self._url, self._http = url, urllib3.PoolManager()
        (self._process,) = psutil.Process().children()

    def milliseconds(self):
        return 1000 * process_cpu_seconds(self._process.pid)

    def cost(self, path, body=None, **options):
        began = self.milliseconds()
        reply = self._http.request(
            "POST" if body else "GET", self._url + path, json=body, **options
        )
        assert reply.status < 300, (path, reply.data)
        return self.milliseconds() - began


def report_times(name, times):
    label = f"{name} (median {statistics.median(times):.0f}), slowest"
    report(label, max(times), "ms", at_most=TARGET_MS)


def report_pages(server, names, tracks, size):
    """Each address gets six questions. A page gets every other one, and its API the rest."""
    names, places = list(map(quote, names)), range(0, size, size // 6 + 1)
    titles = [track.tags.title for track in tracks]
    topics = "&".join(f"topic={topic / 16}" for topic in range(16))
    pages = {
        "search?q=": map(quote, [*titles[:4], BOX_SET, "minor"]),
        "search?mistyped&q=": map(quote, map(mistyped, [*titles[:4], BOX_SET, "minor"])),
        "search?artist&q=": [name[:-1] + "x" for name in names],
        "artists?name=": [f"{name}&{topics}&weight=0.5" for name in names],
        "artists?weight=": [1] * 6,
        "discover": [""] * 6,
        "artist?name=": names,
        "artist/network?name=": names,
        "artist/fans?name=": names,
        "artist/sunburst?name=": names,
        "term?q=": ["rock", "dub", "piano", "new%20york", "texas", "grammy"],
        "genres?neighbours=": range(3, 9),
        "players": [""] * 6,
        "player?id=pi&skip=": [place // 50 for place in places],
        "player?id=pi&q=": map(quote, [*titles[:4], BOX_SET, "minor"]),
        "player/forecast?id=pi&skip=": range(6),
        "bans?skip=": range(6),
    }
    for path, questions in pages.items():
        asked = zip(itertools.cycle(["api/", ""]), questions)
        times = [server.cost(f"{api}{path}{question}") for api, question in asked]
        report_times(f"/api/{path.rstrip('=')}", times[::2])
        report_times("  as a page", times[1::2])
    calls = {
        "api/wheel": [""] * 6,
        "api/wheel/regions?level=0&start=": places,
        "api/wheel/tracks?start=": places,
        "api/state": [""] * 6,
        "api/next?after=": [track.id for track in tracks],
        "api/shuffle?seed=": range(6),
        "covers/at/": [f"{place}?small=1" for place in places],
        "covers/": [f"{track.id}?small=1" for track in tracks],
    }
    for path, questions in calls.items():
        report_times(f"/{path.rstrip('=')}", [server.cost(f"{path}{each}") for each in questions])
    part = {"Range": "bytes=10000000-10176400"}
    seek = server.cost(f"audio/{tracks[0].id}?decode=1", headers=part)
    report("A second of decoded sound from the middle of an MP3", seek, "ms", at_most=TARGET_MS)


def report_changes(server, tracks):
    """Each change is made and taken back. The pages that it outdates are asked for at once."""
    changes = {
        "ban": ("api/ban", lambda on: {"track": tracks[0].id, "banned": on}),
        "pin": ("api/player/pin?id=pi", lambda on: {"key": str(tracks[1].id), "pinned": on}),
    }
    for name, (path, body) in changes.items():
        after = ("api/state", "player?id=pi", "player/forecast?id=pi", "discover")
        rounds = [[server.cost(path, body(on)), *map(server.cost, after)] for on in (True, False)]
        labels = (f"A {name}", *(f"  then /{each}" for each in after))
        for label, times in zip(labels, zip(*rounds, strict=True), strict=True):
            report_times(label, times)


def report_listens(server, home, track):
    times = []
    for _ in range(20):
        with History(home, write=True) as history:
            history.record(track.id, "finished", track.seconds)
        times.append(server.cost("discover"))
    report_times("/discover after each of 20 listens", times)


def report_commands(server, tracks, size):
    """The first command starts the browser's player. Each reply is the pushed state."""
    numbers = itertools.count()

    def cost(command):
        return server.cost("api/state", {"tab": "t", "number": next(numbers), "command": command})

    report("Starting the browser's player", cost("point @50"), "ms")
    ids = [f"#{track.id}" for track in tracks[:3]]
    commands = {
        "next": ["next"] * 3,
        "point": [f"point @{size * part // 4}" for part in range(3)],
        "like": ["like", "undo"] * 2,
        "ban": ["ban", "undo"] * 2,
        "radio": [*(f"radio {each}" for each in ids), "next", "radio off"],
        "queue": [*(f"queue {each}" for each in ids), "queue clear"],
        "shuffle": ["shuffle all", "next", "shuffle off"],
    }
    for name, lines in commands.items():
        report_times(f"  {name}", list(map(cost, lines)))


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


def measure(home, size, with_browser):
    names, tracks = artists_in(home), some_tracks(home)
    with served(home) as addresses:
        server = Server(addresses["pages"])
        report("Starting", server.milliseconds() / 1000, "s")
        report_pages(server, [names[0], *names[:5]], tracks, size)
        report_changes(server, tracks)
        report_listens(server, home, tracks[2])
        if with_browser:
            report_browser(addresses["pages"])
        report_commands(server, tracks, size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracks", nargs="*", type=int, default=[100, 10_000, 100_000])
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--no-browser", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.tracks:
            print(f"\n{size:,} tracks")
            folder = (options.keep or Path(scratch)).resolve() / str(size)
            home = lived_in_home(folder, size, 15_000 if options.full else 1480)
            measure(home, size, size == max(options.tracks) and not options.no_browser)
