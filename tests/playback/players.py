"""Run the real player, and read what it did."""

import json
import queue
import re
import socket
import subprocess
import threading
from contextlib import suppress

import numpy as np

from tests.support import warm
from tests.support.audio import song
from tests.support.commands import TONEWHEEL, records
from tests.support.waiting import PATIENCE
from tonewheel.device.history.log import History

ALBUMS, TRACKS_AN_ALBUM, LENGTH = 4, 6, 20
TRACKS = ALBUMS * TRACKS_AN_ALBUM
LONG = 3 * PATIENCE
"""The seconds of a track that never runs out by itself while a test plays it in real time."""
LOW_RATE = 8000


def long_song(style, seed):
    """LONG seconds that are cheap to write: mono at LOW_RATE, and much the same all through."""
    return np.resize(song(style, seed, 10, LOW_RATE)[:, 0], LONG * LOW_RATE)


def script(lines, *arguments, output="null", **options):
    """The events of a run. Commands are separated by semicolons."""
    arguments = ("play", *arguments, "--output", output, "--input", "stdin")
    return records(*arguments, stdin=lines.replace(";", "\n"), **options)


def of_kind(events, kind):
    return [event for event in events if event["event"] == kind]


def played(events, field="track"):
    """One value for each change of track."""
    playing = of_kind(events, "playing")
    changes = zip(playing, [{"track": None}, *playing], strict=False)
    return [now[field] for now, before in changes if now["track"] != before["track"]]


def log(home):
    with History(home) as history:
        return [(event.kind, event.seconds) for event in history.events()]


class Running:
    def __init__(self, *arguments, output="null", input="stdin", **options):
        command = [*TONEWHEEL, "--json", "play", *arguments, "--output", output, "--input", input]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        # Linux shares the processor between sessions first, so a scan at the lowest priority
        # then gives way only to its own player.
        options |= {"start_new_session": True}
        self.process = warm.Popen(command, text=True, **pipes, **options)
        self.events = []
        self._unseen = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def send(self, lines):
        self.process.stdin.write(lines.replace(";", "\n") + "\n")
        self.process.stdin.flush()

    def expect(self, kind, /, **fields):
        """The next event of this kind with these fields."""
        while event := self._unseen.get(timeout=PATIENCE):
            if event["event"] == kind and fields.items() <= event.items():
                return event
        raise AssertionError(f"The player ended with no {kind} {fields}: {self.events[-5:]}")

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0
        self._reader.join()
        return self.events

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()
        self.process.stdin.close()

    def _read(self):
        for line in self.process.stdout:
            if line.endswith("\n"):
                self.events.append(json.loads(line))
                self._unseen.put(self.events[-1])
        self._unseen.put(None)


class MpdConnection:
    """A bare connection to a server of MPD's protocol on loopback."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.file = self.socket.makefile("rb")
        self.greeting = self.file.readline()

    def ask(self, request):
        """The lines of the answer, down to OK or ACK. Without those, the server has hung up."""
        self.socket.sendall((request if isinstance(request, bytes) else request.encode()) + b"\n")
        return self.answer()

    def answer(self):
        lines = []
        with suppress(ConnectionResetError):
            for line in self.file:
                lines.append(line.decode().removesuffix("\n"))
                if line == b"OK\n" or line.startswith(b"ACK "):
                    break
        return lines

    def close(self):
        self.file.close()
        self.socket.close()


def mpd_port(player):
    """The port that a player started with `--mpd-port 0` was given."""
    return int(re.search(r"port (\d+)", player.expect("notice")["message"])[1])
