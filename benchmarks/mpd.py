"""MPD's clients at a player with 100,000 tracks: answer times, memory, and gaps in the sound.

The speaker is a private PulseAudio server with a null device.
"""

import argparse
import multiprocessing
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from queue import SimpleQueue
from unittest import mock

from benchmarks.playback import large_home
from benchmarks.support.timing import peak_megabytes, report
from tests.playback.players import MpdConnection, Running, mpd_port
from tonewheel.device.audio.latency import LONG_SECONDS
from tonewheel.device.controls.remote import send_command
from tonewheel.device.playback.outputs.mixer import Mixer
from tonewheel.device.playback.session import play

_EVERYTHING = ("listallinfo", "list title group album", "search any a")
_CLIENTS = 8


def requests(home):
    options = {"output": "speaker", "input": "none"}
    with closing(Running("--home", home.path, **options)) as player:
        player.expect("upcoming")
        report("Peak memory without --mpd-port", _peak(player), "MB")
    with closing(Running("--home", home.path, "--mpd-port", "0", **options)) as player:
        client = MpdConnection(port := mpd_port(player))
        player.expect("upcoming")
        report("Peak memory with it, before any request", _peak(player), "MB")
        song = dict(line.split(": ", 1) for line in client.ask("currentsong")[:-1])
        region = client.ask("listplaylists")[4].removeprefix("playlist: ")
        file, artist = f'"{song["file"]}"', f'"{song["Artist"]}"'
        for request in (
            *("status", "currentsong", "setvol 50", "next", f"add {file}", f"readpicture {file} 0"),
            *(f"sticker list song {file}", f"lsinfo {artist}", "lsinfo", "listplaylists"),
            *(f'find album "{song["Album"]}"', f"search any {artist}", "stats", "list artist"),
            "list album group albumartist group musicbrainz_albumid group date",
            *(f'load "{region}"', "playlistinfo"),
        ):
            report(request[:60], 1000 * _seconds(client, request, repeat=5), "ms")
        adding = "command_list_begin\nclear\n" + f"add {file}\n" * 500 + "play\ncommand_list_end"
        report("clear, 500 times add, play", 1000 * _seconds(client, adding), "ms")
        report("Peak memory after those", _peak(player), "MB")
        report("listallinfo", _seconds(client, "listallinfo"), "s")
        report("Peak memory after that", _peak(player), "MB")
        _list_everything(port)
        report(f"Peak memory after {_CLIENTS} such listings at once", _peak(player), "MB")
        client.ask("clear")


def gaps(home):
    """The player runs in this process, to see when the device gets sound. The clients don't."""
    pulls, notices, pull = [], SimpleQueue(), Mixer.pull

    def watched_pull(mixer, frames):
        samples = pull(mixer, frames)
        pulls.append((time.monotonic(), frames - len(samples)))
        return samples

    def listen(event):
        if "port" in getattr(event, "message", ""):
            notices.put(int(event.message.split()[-1].rstrip(".")))

    options = {"listener": listen, "mpd_address": ("127.0.0.1", 0)}
    player = threading.Thread(target=play, args=(home, None, "speaker", "none"), kwargs=options)
    with mock.patch.object(Mixer, "pull", watched_pull):
        player.start()
        port, spawn = notices.get(), multiprocessing.get_context("spawn")
        time.sleep(3)
        for name, target, argument in (
            ("no client", time.sleep, 10),
            ("1 listing", partial(_list_everything, clients=1), port),
            (f"{_CLIENTS} listings", _list_everything, port),
        ):
            pulls.clear()
            (clients := spawn.Process(target=target, args=(argument,))).start()
            clients.join()
            assert clients.exitcode == 0
            longest = max(now[0] - before[0] for before, now in pairwise(pulls.copy()))
            buffer = 1000 * LONG_SECONDS
            report(f"Longest wait of the device, {name}", 1000 * longest, "ms", at_most=buffer)
            report("Frames that were not ready", sum(short for _, short in pulls), at_most=0)
        send_command(home, "quit")
        player.join()


def _seconds(client, request, repeat=1):
    times = []
    for _ in range(repeat):
        began = time.perf_counter()
        assert (last := client.ask(request)[-1]) == "OK", last
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _list_everything(port, clients=_CLIENTS):
    def read(request):
        with closing(MpdConnection(port)) as client:
            client.socket.settimeout(None)
            client.socket.sendall(f"{request}\nclose\n".encode())
            tail = b""
            while data := client.socket.recv(2**20):
                tail = (tail + data)[-4:]
            assert tail == b"\nOK\n"

    with ThreadPoolExecutor(_CLIENTS) as pool:
        list(pool.map(read, (_EVERYTHING * clients)[:clients]))


def _peak(player):
    return peak_megabytes(player.process.pid)


def main():
    parts = {part.__name__: part for part in (requests, gaps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--home", type=Path, help="keep the library here, for the next run")
    options = parser.parse_args()
    with large_home(options.home) as home:
        for name in options.parts or parts:
            parts[name](home)


if __name__ == "__main__":
    main()
