"""The player's CPU time for each way of steering it, by library size, with ten years of history.

Tracks, words and typing errors are drawn anew on each run. The player's clock stands still, so a
figure holds the command, opening its track, and choosing what follows.
"""

import argparse
import random
import statistics
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.playback import long_used_home
from benchmarks.support.timing import command_cost, process_cpu_seconds, report
from tests.playback.players import MpdConnection, Running, mpd_port
from tonewheel.device.controls.remote import send_command
from tonewheel.device.library.catalogue import Library
from tonewheel.device.wheel.model import load_wheel

SIZES = (100, 10_000, 100_000)
_LISTED = 1000
_KNOB = ("turn 1", "sweep 1", "next", "next; like", "ban", "undo", "radio; radio", "list +1")
"""What its gestures send."""
_SOCKET = (
    *("status", "next", "rate #{id} like", "goto {title}", "goto {path}"),
    *("search {word}", "search {letter}", "search {mistyped}", "radio {artist}", "radio #{id}"),
    *("queue {title}", "queue {album}", "queue {playlist}", "queue clear", "list Liked"),
    *("list {playlist}", "list {moved}", "shuffle all", "shuffle all decade:{decade}s"),
)
_MPD = (
    *("status", "next", 'add "{uri}"', 'search any "{word}"', 'searchadd artist "{artist}"'),
    *('sticker set song "{uri}" like 2', 'sticker find song "" like', "listplaylists"),
    *("load Liked", "playlistinfo", "shuffle"),
)
_COMMANDS = (
    ("play",),
    ("play", "{playlist}"),
    ("shuffle", "--minutes", "60"),
    ("shuffle", "--liked", "--minutes", "600", "--smooth"),
)


def _inputs(home, chance, count):
    """Values for the fields of the requests above, from `count` random tracks."""
    with Library(home) as library:
        tracks = list(library.tracks(chance.choices(load_wheel(home).ids.tolist(), k=_LISTED)))
    uris = [track.path.relative_to(home.music) for track in tracks]
    playlist, moved = home.path / "here.m3u", home.path / "moved.m3u"
    playlist.write_text("".join(f"{track.path}\n" for track in tracks))
    moved.write_text("".join(f"D:/Old music/{uri}\n" for uri in uris))
    for track, uri in zip(tracks[:count], uris, strict=False):
        title, at = track.tags.title, chance.randrange(5)
        yield {
            **{name: getattr(track.tags, name) for name in ("title", "artist", "album")},
            **{
                "id": track.id,
                "path": track.path,
                "uri": uri,
                "decade": track.tags.year // 10 * 10,
            },
            **{"word": title.split()[0], "letter": title[at], "playlist": playlist, "moved": moved},
            "mistyped": f"{title[:at]}x{title[at + 1 :]}",
        }


def _milliseconds(home, inputs):
    """Yield each request's name and its median CPU time."""
    with closing(Running("--home", home.path, "--mpd-port", "0")) as player:
        client = MpdConnection(mpd_port(player))

        tell = partial(send_command, home)

        def ask(line):
            assert (last := client.ask(line)[-1]) == "OK" or "at most" in last, last

        def turn(line):
            player.send(f"{line}; status")
            player.expect("layout")

        def cost(send, line):
            before = process_cpu_seconds(player.process.pid)
            send(line)
            return 1000 * (process_cpu_seconds(player.process.pid) - before)

        player.expect("upcoming")
        for name, send, lines in (
            ("knob", turn, _KNOB),
            ("socket", tell, _SOCKET),
            ("MPD", ask, _MPD),
        ):
            for line in lines:
                costs = map(partial(cost, send), (line.format(**each) for each in inputs))
                yield f"{name}: {line}", statistics.median(costs)
        client.close()
    for words in _COMMANDS:
        typed = [word.format(**inputs[0]) for word in words]
        done = command_cost(home, *typed, "--output", "null", "--input", "stdin")
        yield f"start: {' '.join(words)}", 1000 * done.cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--homes", type=Path, help="keep the libraries here, for the next run")
    options = parser.parse_args()
    for size in options.sizes:
        with long_used_home(options.homes and options.homes / str(size), size) as home:
            for name, cost in _milliseconds(home, list(_inputs(home, random.Random(), 3))):
                report(f"{size:,} tracks, {name}", cost, "ms")


if __name__ == "__main__":
    main()
