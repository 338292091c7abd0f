"""MPD's clients at the player: answer times beside MPD's own, memory, and gaps in the sound.

The speaker is a private PulseAudio server with a null device.
"""

import argparse
import multiprocessing
import statistics
import tempfile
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
from benchmarks.steering import SIZES
from benchmarks.support.collections import collection, scanned_collection
from benchmarks.support.timing import peak_megabytes, report
from tests.playback.players import MpdConnection, Running, mpd_port
from tests.playback.servers import Mpd
from tonewheel.device.audio.latency import LONG_SECONDS
from tonewheel.device.controls.remote import send_command
from tonewheel.device.playback.outputs.mixer import Mixer
from tonewheel.device.playback.session import play

_EVERYTHING = ("listallinfo", "list title group album", "search any a")
_CLIENTS = 8


def beside_mpd(home, music):
    """Both serve the same files, and are paused."""
    settings = 'max_output_buffer_size "65536"\n'  # or MPD hangs up on a long listing
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mpd(Path(scratch), music, settings) as peer,
        closing(Running("--home", home.path, "--mpd-port", "0")) as player,
    ):
        ours, theirs = MpdConnection(mpd_port(player)), MpdConnection(peer.port)
        player.expect("upcoming")
        requests = _requests(ours)
        for client in (ours, theirs):
            client.ask(requests["clear, 500 times add, play"])
        print(f"{'':<40}{'Tonewheel':>12}{'MPD':>12}")
        for name, request in requests.items():
            times = (1000 * _seconds(client, request, repeat=3) for client in (ours, theirs))
            print(f"{name:<40}" + "".join(f"{each:>9.1f} ms" for each in times), flush=True)


def memory(home):
    options = {"output": "speaker", "input": "none"}
    with closing(Running("--home", home.path, **options)) as player:
        player.expect("upcoming")
        report("Peak memory without --mpd-port", _peak(player), "MB")
    with closing(Running("--home", home.path, "--mpd-port", "0", **options)) as player:
        client = MpdConnection(port := mpd_port(player))
        player.expect("upcoming")
        report("Peak memory with it, before any request", _peak(player), "MB")
        for request in _requests(client).values():
            _seconds(client, request)
        report("Peak memory after each kind of request", _peak(player), "MB")
        _list_everything(port)
        report(f"Peak memory after {_CLIENTS} listings of everything at once", _peak(player), "MB")
        client.ask("clear")


def _requests(client):
    """What clients commonly ask, by name, about the song that is playing."""
    song = dict(line.split(": ", 1) for line in client.ask("currentsong")[:-1])
    file, artist, album = (f'"{song[key]}"' for key in ("file", "Artist", "Album"))
    adding = f"add {file}\n" * 500
    return {
        **{name: name for name in ("status", "currentsong", "setvol 50", "playlistinfo")},
        "next": "command_list_begin\nnext\npause 1\ncommand_list_end",
        "add a song": f"add {file}",
        "clear, 500 times add, play": (
            f"command_list_begin\nclear\n{adding}play\npause 1\ncommand_list_end"
        ),
        "lsinfo, an artist's folder": f"lsinfo {artist}",
        "find an album": f"find album {album}",
        "search any": f"search any {artist}",
        "list albums, grouped": "list album group albumartist group date",
        **{name: name for name in ("list artist", "lsinfo", "stats", "listallinfo")},
    }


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--home", type=Path, help="keep the library of --full here")
    parser.add_argument("--full", action="store_true", help="add memory and gaps at 100,000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            print(f"\n{size:,} tracks")
            beside_mpd(scanned_collection(Path(scratch, str(size)), size), collection(size))
        if options.full:
            with large_home(options.home) as home:
                memory(home)
                gaps(home)


if __name__ == "__main__":
    main()
