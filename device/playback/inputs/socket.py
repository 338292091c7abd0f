"""The control socket: command lines go in, and the player's events come out as JSON Lines."""

import json
import os
import select
import socket
import stat
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import MAX_LINE_LENGTH, BadCommand, Send, parse_command
from tonewheel.device.playback.events import Listener, PlayerEvent, Refused

MAX_CLIENTS = 64
_MAX_UNSENT_BYTES = 1_000_000
_MAX_LINE_BYTES = 4 * MAX_LINE_LENGTH

# Not in the home, whose path may be too long for a socket, or on FAT, which can't hold one.
# Nor under $TMPDIR or $XDG_RUNTIME_DIR, on which a service and a login don't agree.
_FOLDER = Path(f"/tmp/tonewheel-{os.getuid()}")


def socket_path(home: Home) -> Path:
    """Return the path of a home's socket, in a folder that only this user can enter."""
    _FOLDER.mkdir(mode=0o700, exist_ok=True)
    found = _FOLDER.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TonewheelError(f"{_FOLDER} is not a private folder of yours. Remove it.")
    name = os.fsencode(home.path)  # hashlib would cost the player 4 MB
    return _FOLDER / f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}.sock"


@contextmanager
def serving(home: Home, send: Send) -> Iterator[Listener]:
    """Serve the socket, and yield a listener that never blocks. Hold the home's player lock."""
    try:
        server = _SocketServer(socket_path(home), send)
    except (OSError, TonewheelError) as error:
        import logging

        logging.getLogger(__name__).warning("Playing without a control socket: %s", error)
        yield lambda event: None
    else:
        with closing(server):
            yield server.publish


@dataclass
class _SocketClient:
    connection: socket.socket
    received: bytes = b""
    unsent: bytearray = field(default_factory=bytearray)
    readable: bool = True
    """False once it has closed its sending side. It may still be listening."""

    def poll_events(self) -> int:
        return select.POLLIN * self.readable | select.POLLOUT * bool(self.unsent)

    def write(self, line: bytes) -> None:
        self.unsent += line
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[: self.connection.send(self.unsent)]
        except BlockingIOError:
            if len(self.unsent) > _MAX_UNSENT_BYTES:
                self.disconnect()
        except OSError:
            self.unsent.clear()

    def disconnect(self) -> None:
        """End the connection. The server's thread then notices, and closes it."""
        self.unsent.clear()
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class _SocketServer:
    def __init__(self, path: Path, send: Send) -> None:
        self._path = path
        self._send = send
        self._clients: dict[int, _SocketClient] = {}
        self._lock = threading.Lock()
        path.unlink(missing_ok=True)  # left by a player that was killed
        self._listener = socket.create_server(os.fspath(path), family=socket.AF_UNIX)
        path.chmod(0o600)
        self._wakeup, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="control socket", daemon=True)
        self._thread.start()

    def publish(self, event: PlayerEvent) -> None:
        if not self._clients:
            return
        line = _encode(event)
        with self._lock:
            for client in self._clients.values():
                client.write(line)
            if any(client.unsent for client in self._clients.values()):
                with suppress(BlockingIOError):
                    self._waker.send(b".")

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._waker.shutdown(socket.SHUT_WR)
        self._thread.join()
        with self._lock:
            while self._clients:
                self._clients.popitem()[1].connection.close()
        for end in (self._listener, self._wakeup, self._waker):
            end.close()

    def _run(self) -> None:
        while True:
            poller = select.poll()
            poller.register(self._listener, select.POLLIN)
            poller.register(self._wakeup, select.POLLIN)
            for fd, client in self._clients.items():
                poller.register(fd, client.poll_events())
            for fd, state in poller.poll():
                if fd == self._listener.fileno():
                    self._accept()
                elif fd != self._wakeup.fileno():
                    self._serve(fd, state)
                elif not self._wakeup.recv(4096):
                    return

    def _accept(self) -> None:
        client = _SocketClient(self._listener.accept()[0])
        client.connection.setblocking(False)
        if len(self._clients) >= MAX_CLIENTS:
            client.write(_encode(Refused(f"The player has {MAX_CLIENTS} clients already.")))
            client.connection.close()
            return
        with self._lock:
            self._clients[client.connection.fileno()] = client

    def _serve(self, fd: int, state: int) -> None:
        client = self._clients[fd]
        if state & select.POLLIN and client.readable:
            self._receive(client)
            return
        with self._lock:
            if state & (select.POLLHUP | select.POLLERR):
                self._clients.pop(fd).connection.close()
            else:
                client.flush()

    def _receive(self, client: _SocketClient) -> None:
        try:
            data = client.connection.recv(4096)
        except ConnectionError:
            data = b""
        *lines, client.received = (client.received + data).split(b"\n")
        if not data or len(client.received) > _MAX_LINE_BYTES:
            client.readable = False
            lines.append(client.received)
        for line in filter(bytes.strip, lines):
            try:
                self._send(parse_command(os.fsdecode(line)))
            except BadCommand as error:
                with self._lock:
                    client.write(_encode(Refused(str(error))))


def _encode(event: PlayerEvent) -> bytes:
    return json.dumps(event.record()).encode() + b"\n"
