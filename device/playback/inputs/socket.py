"""The control socket: command lines go in, and the player's events come out as JSON Lines."""

import json
import os
import select
import socket
import stat
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import LONGEST_LINE, BadCommand, Send, parse_command
from tonewheel.device.playback.events import Listener, PlayerEvent, Refused

MOST_CLIENTS = 64
MOST_UNREAD_BYTES = 1_000_000
_LONGEST_LINE_BYTES = 4 * LONGEST_LINE

# Not in the home, whose path may be too long for a socket, or on FAT, which can't hold one.
# Nor under $TMPDIR or $XDG_RUNTIME_DIR, on which a service and a login don't agree.
_FOLDER = Path(f"/tmp/tonewheel-{os.getuid()}")


def socket_path(home: Home) -> Path:
    """In a folder that only this user can enter."""
    _FOLDER.mkdir(mode=0o700, exist_ok=True)
    found = _FOLDER.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TonewheelError(f"{_FOLDER} is not a private folder of yours. Remove it.")
    name = os.fsencode(home.path)  # hashlib would cost the player 4 MB
    return _FOLDER / f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}.sock"


@contextmanager
def serving(home: Home, send: Send) -> Iterator[Listener]:
    """The caller holds the home's play lock. The listener that this yields never blocks."""
    try:
        server = _SocketServer(socket_path(home), send)
    except (OSError, TonewheelError) as error:
        import logging

        logging.getLogger(__name__).warning("Playing without a control socket: %s", error)
        server = None
    if server is None:
        yield lambda event: None
        return
    try:
        yield server.publish
    finally:
        server.close()


@dataclass
class _SocketClient:
    connection: socket.socket
    heard: bytes = b""
    unread: bytearray = field(default_factory=bytearray)
    speaking: bool = True
    """False once it has closed its sending side. It may still be listening."""

    def interests(self) -> int:
        return select.POLLIN * self.speaking | select.POLLOUT * bool(self.unread)

    def tell(self, line: bytes) -> None:
        self.unread += line
        self.flush()

    def flush(self) -> None:
        try:
            del self.unread[: self.connection.send(self.unread)]
        except BlockingIOError:
            if len(self.unread) > MOST_UNREAD_BYTES:
                self.hang_up()
        except OSError:
            self.unread.clear()

    def hang_up(self) -> None:
        """The server's thread then finds the connection ended, and closes it."""
        self.unread.clear()
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class _SocketServer:
    def __init__(self, path: Path, send: Send) -> None:
        self._path = path
        self._send = send
        self._clients: dict[int, _SocketClient] = {}
        self._lock = threading.Lock()
        path.unlink(missing_ok=True)  # left by a player that was killed
        self._door = socket.create_server(os.fspath(path), family=socket.AF_UNIX)
        path.chmod(0o600)
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="control socket", daemon=True)
        self._thread.start()

    def publish(self, event: PlayerEvent) -> None:
        if not self._clients:
            return
        line = _encoded(event)
        with self._lock:
            for client in self._clients.values():
                client.tell(line)
            if any(client.unread for client in self._clients.values()):
                with suppress(BlockingIOError):
                    self._ringer.send(b".")

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._ringer.shutdown(socket.SHUT_WR)
        self._thread.join()
        with self._lock:
            while self._clients:
                self._clients.popitem()[1].connection.close()
        for end in (self._door, self._bell, self._ringer):
            end.close()

    def _run(self) -> None:
        while True:
            waiting = select.poll()
            waiting.register(self._door, select.POLLIN)
            waiting.register(self._bell, select.POLLIN)
            for number, client in self._clients.items():
                waiting.register(number, client.interests())
            for number, state in waiting.poll():
                if number == self._door.fileno():
                    self._admit()
                elif number != self._bell.fileno():
                    self._attend(number, state)
                elif not self._bell.recv(4096):
                    return

    def _admit(self) -> None:
        client = _SocketClient(self._door.accept()[0])
        client.connection.setblocking(False)
        if len(self._clients) >= MOST_CLIENTS:
            client.tell(_encoded(Refused(f"The player has {MOST_CLIENTS} clients already.")))
            client.connection.close()
            return
        with self._lock:
            self._clients[client.connection.fileno()] = client

    def _attend(self, number: int, state: int) -> None:
        client = self._clients[number]
        if state & select.POLLIN and client.speaking:
            self._hear(client)
            return
        with self._lock:
            if state & (select.POLLHUP | select.POLLERR):
                self._clients.pop(number).connection.close()
            else:
                client.flush()

    def _hear(self, client: _SocketClient) -> None:
        try:
            data = client.connection.recv(4096)
        except ConnectionError:
            data = b""
        *lines, client.heard = (client.heard + data).split(b"\n")
        if not data or len(client.heard) > _LONGEST_LINE_BYTES:
            client.speaking = False
            lines.append(client.heard)
        for line in filter(bytes.strip, lines):
            try:
                self._send(parse_command(os.fsdecode(line)))
            except BadCommand as error:
                with self._lock:
                    client.tell(_encoded(Refused(str(error))))


def _encoded(event: PlayerEvent) -> bytes:
    return json.dumps(event.record()).encode() + b"\n"
