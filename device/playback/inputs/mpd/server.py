"""Listen for MPD's clients, and hold each one's conversation on a thread of its own.

The player's thread never waits for any of them. A method named `do_NAME` is MPD's command NAME,
and its parameters are that command's arguments.
"""

import inspect
import ipaddress
import select
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from itertools import chain, pairwise

from tonewheel.device.errors import TonewheelError, diagnose, explain
from tonewheel.device.home import Home
from tonewheel.device.library import query
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.commands import Inbox
from tonewheel.device.playback.events import Listener, Notice, PlayerEvent
from tonewheel.device.playback.inputs import reader_thread
from tonewheel.device.playback.inputs.mpd import protocol
from tonewheel.device.playback.inputs.mpd.mirror import Entry, Mirror, View
from tonewheel.device.playback.inputs.mpd.protocol import TAGS, Ack, Answer, Code, integer, lines
from tonewheel.device.playback.inputs.mpd.songs import Songs
from tonewheel.device.playback.inputs.mpd.transport import (
    ControlCommands,
    StatusCommands,
    StickerCommands,
    corrected_position,
)
from tonewheel.device.playback.state import PlaySettings
from tonewheel.device.text import printable

MAX_CLIENTS = 32
MAX_LINE_BYTES = 8192
MAX_LIST_BYTES = 2 * 2**20
SILENCE_SECONDS = 60
"""How long a client may neither send nor read, unless it is in `idle`."""
_CHUNK_BYTES = 2**15
_MAX_PIECE_BYTES = 2**18
_WRONG_PASSWORD_SECONDS = 1
_START_SECONDS = 2
_SWITCH_SECONDS = 0.001
"""How long the sound's thread waits for Python's lock. It needs it several times a refill."""

_BEFORE_PASSWORD = ("password", "ping", "commands", "notcommands", "tagtypes", "binarylimit")
_ADDING = (b"add ", b"addid ", b"findadd ", b"searchadd ", b"load ")
_COUNTING = ("status", "playlistinfo", "playlistid", "plchanges", "plchangesposid")
"""The commands that tell a client the queue's length."""
_SUBSYSTEMS = (
    *("database", "update", "stored_playlist", "playlist", "player", "mixer", "output", "options"),
    *("partition", "sticker", "subscription", "message", "neighbor", "mount"),
)
_FIXED = {
    **dict.fromkeys(("ping", "clearerror", "urlhandlers", "decoders", "channels"), ""),
    **dict.fromkeys(("readmessages", "listmounts", "listneighbors"), ""),
    "listpartitions": "partition: default\n",
    "outputs": "outputid: 0\noutputname: Tonewheel\nplugin: tonewheel\noutputenabled: 1\n",
}
"""Clients ask these as they connect, and some give up on an error."""
_REFUSALS = {
    "Run 'tonewheel scan' to update the library": "update rescan",
    "Playlists can't be changed from here": "save rm rename playlistadd playlistclear "
    "playlistdelete playlistmove searchaddpl",
    "The output is chosen when the player starts": "enableoutput disableoutput toggleoutput "
    "outputset moveoutput",
    "Tonewheel has no such feature": "addtagid cleartagid config delpartition getfingerprint kill "
    "listfiles mixrampdb mixrampdelay mount newpartition partition playlist prio prioid rangeid "
    "readcomments replay_gain_mode sendmessage subscribe unmount unsubscribe",
}
_REFUSED = {name: reason for reason, names in _REFUSALS.items() for name in names.split()}


@contextmanager
def mpd_input(
    home: Home, address: tuple[str, int], settings: PlaySettings, inbox: Inbox, listener: Listener
) -> Iterator[Listener]:
    """Serve clients at a host and port. Yields `listener`, extended to tell them of events."""
    with ExitStack() as stack:
        listening = stack.enter_context(_listen(home, address, settings))
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        server = _Server(home, settings, inbox)
        stack.callback(server.disconnect)
        stack.enter_context(reader_thread(server.accept, listening))
        host, port = listening.getsockname()[:2]
        listener(Notice(f"MPD's clients can connect to {host}, port {port}."))

        def tell(event: PlayerEvent) -> None:
            server.mirror.listen(event)
            listener(event)

        yield tell


def _listen(home: Home, address: tuple[str, int], settings: PlaySettings) -> socket.socket:
    host, port = address
    try:
        ip = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise TonewheelError(f"'{host}' is no IP address. 0.0.0.0 means every network.") from None
    if not ip.is_loopback and not settings.mpd_password:
        raise TonewheelError(
            f"Others could reach {host}. Set mpd_password under [play] in {home.settings_file}."
        )
    family = socket.AF_INET6 if ip.version == 6 else socket.AF_INET
    both = ip.version == 6 and ip.is_unspecified
    try:
        return socket.create_server((str(ip), port), family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = explain(error).partition(" (while")[0]
        raise TonewheelError(f"Can't listen at {host}, port {port}: {cause}.") from None


class _Server:
    def __init__(self, home: Home, settings: PlaySettings, inbox: Inbox) -> None:
        self.home, self.settings, self.inbox = home, settings, inbox
        self.mirror = Mirror(home, inbox, self._wake)
        self.began = time.monotonic()
        self.guessing = threading.Lock()
        """Passwords are tried one at a time, however many connections are open."""
        self.listing = threading.Lock()
        """Long answers take turns, since each busy thread competes with the sound's."""
        self.clients: set[_Client] = set()

    def accept(self, stopped: int, listening: socket.socket) -> None:
        listening.setblocking(False)
        while stopped not in select.select([stopped, listening.fileno()], [], [])[0]:
            with suppress(OSError):
                connection, _ = listening.accept()
                if len(self.clients) >= MAX_CLIENTS:
                    connection.close()
                    continue
                self.clients.add(client := _Client(self, connection))
                threading.Thread(target=client.run, name="MPD client", daemon=True).start()

    def disconnect(self) -> None:
        for client in self.clients.copy():
            with suppress(OSError):
                client.connection.shutdown(socket.SHUT_RDWR)

    def _wake(self) -> None:
        for client in self.clients.copy():
            with suppress(OSError):
                client.waker.send(b".")


class _Client:
    def __init__(self, server: _Server, connection: socket.socket) -> None:
        self._server, self._mirror, self.connection = server, server.mirror, connection
        self._wakeup, self.waker = socket.socketpair()
        self.waker.setblocking(False)
        self._received, self._unsent = bytearray(), bytearray()
        self._is_allowed = not server.settings.mpd_password
        self._tags, self._piece_bytes = set(TAGS), 8192
        self._songs: Songs | None = None
        self._added: list[Entry] = []
        self._seen: Counter[str] = Counter()
        """How many of each subsystem's changes this client has been told of."""
        self._counted = View()
        """The queue when this client last learnt its length."""

    def run(self) -> None:
        with suppress(OSError, EOFError), self.connection, self._wakeup, self.waker:
            try:
                self.connection.settimeout(SILENCE_SECONDS)
                self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Or phones that left the network in `idle` would fill up a paused player's places.
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                self._mirror.has_begun.wait(_START_SECONDS)
                self._seen = self._mirror.changes()
                self._write("OK MPD 0.23.5\n")
                while True:
                    self._flush()
                    self._respond(self._read_line())
            finally:
                self._server.clients.discard(self)
                self._close_library()

    def _read_line(self) -> bytes:
        while (end := self._received.find(b"\n", 0, MAX_LINE_BYTES + 1)) < 0:
            if len(self._received) > MAX_LINE_BYTES:
                self._hang_up(f"A line has at most {MAX_LINE_BYTES:,} bytes")
            if not (data := self.connection.recv(4096)):
                raise EOFError
            self._received += data
        line = bytes(self._received[:end]).rstrip()
        del self._received[: end + 1]
        # A web page can make a browser send HTTP here, with commands in its body.
        if not line[:1].islower() or line == b"close":
            raise EOFError
        return line

    def _write(self, part: str | bytes) -> None:
        self._unsent += part.encode() if isinstance(part, str) else part

    def _write_all(self, answer: Answer) -> None:
        """A short answer is one chunk, and never waits for its turn."""
        parts = iter(answer)
        turn: AbstractContextManager[object] = nullcontext()
        while self._write_chunk(parts, turn):
            self._flush()
            turn = self._server.listing

    def _write_chunk(
        self, parts: Iterator[str | bytes], turn: AbstractContextManager[object]
    ) -> bool:
        """Fill the buffer, and tell whether more may follow."""
        with turn:
            while len(self._unsent) < _CHUNK_BYTES:
                if (part := next(parts, None)) is None:
                    return False
                self._write(part)
        return True

    def _flush(self) -> None:
        try:
            self.connection.sendall(self._unsent)
        except OSError:
            raise EOFError from None
        self._unsent.clear()

    def _hang_up(self, reason: str) -> None:
        self._write(f"ACK [{Code.ARGUMENT}@0] {{}} {reason}\n")
        self._flush()
        raise EOFError

    def _respond(self, line: bytes) -> None:
        if line == b"noidle":  # the change and this have crossed
            return
        is_list = line in (b"command_list_begin", b"command_list_ok_begin")
        requests = chain(self._read_list() if is_list else [line], [b""])
        for index, (request, following) in enumerate(pairwise(requests)):
            name = ""
            try:
                with self._adding(goes_on=following.startswith(_ADDING)):
                    word, arguments = protocol.parse_request(request)
                    name = word if word in _COMMANDS or word in _REFUSED else ""
                    if is_list and word == "idle":
                        raise Ack("idle is not allowed in a command list", Code.NOT_LIST)
                    self._write_all(self._answer(word, arguments))
            except EOFError:
                raise
            except Exception as error:  # whatever a request meets, the player goes on
                code = error.code if isinstance(error, Ack) else Code.SYSTEM
                is_told = isinstance(error, Ack | TonewheelError)
                reason = printable(error if is_told else diagnose(error)[0])
                self._write(f"ACK [{code}@{index}] {{{name}}} {reason}\n")
                break
            if line == b"command_list_ok_begin":
                self._write("list_OK\n")
        else:
            self._write("OK\n")
        self._close_library()

    @contextmanager
    def _adding(self, goes_on: bool) -> Iterator[None]:
        """Give the player a run of added songs at once, since each change sends the whole queue."""
        try:
            yield
        except Exception:
            goes_on = False
            raise
        finally:
            if self._added and not goes_on:
                with self._mirror.steering:
                    ControlCommands(self._mirror, self._open_library, self._added).enqueue_added()

    def _read_list(self) -> Iterator[bytes]:
        requests = bytearray()
        limit = MAX_LIST_BYTES if self._is_allowed else MAX_LINE_BYTES
        while (line := self._read_line()) != b"command_list_end":
            requests += line + b"\n"
            if len(requests) > limit:
                self._hang_up(f"A command list has at most {limit:,} bytes")
        while requests:
            yield bytes(requests[: (end := requests.index(b"\n"))])
            del requests[: end + 1]

    def _answer(self, name: str, arguments: Sequence[str]) -> Answer:
        if name not in _COMMANDS and name not in _REFUSED:
            raise Ack(f'unknown command "{name}"', Code.UNKNOWN)
        if not self._is_allowed and name not in _BEFORE_PASSWORD:
            raise Ack(f'you don\'t have permission for "{name}"', Code.PERMISSION)
        if name in _REFUSED:
            raise Ack(_REFUSED[name], Code.UNKNOWN)
        owner, signature = _COMMANDS[name]
        try:
            signature.bind(None, *arguments)
        except TypeError:
            raise Ack(f'wrong number of arguments for "{name}"') from None
        if name in _FIXED:
            return [_FIXED[name]]
        if name in _COUNTING:
            self._counted = self._mirror.view()
        elif name == "play" and arguments:
            arguments = [corrected_position(arguments[0], self._counted, self._mirror.view())]
            self._counted = View()
        if owner is ControlCommands:
            with self._mirror.steering:
                controls = ControlCommands(self._mirror, self._open_library, self._added)
                return getattr(controls, f"do_{name}")(*arguments) or ()
        if owner is _Client or owner is Songs:
            handler = self if owner is _Client else self._open_library()
        else:
            handler = owner(self._mirror, self._open_library)
        return getattr(handler, f"do_{name}")(*arguments) or ()

    def _open_library(self) -> Songs:
        """Opened for each request, so that it shows what a scan or a sync has brought."""
        if not self._songs:
            self._songs = Songs(Library(self._server.home), self._tags)
            self._songs.library.use_small_cache()
        return self._songs

    def _close_library(self) -> None:
        if self._songs:
            self._songs.library.close()
            self._songs = None

    def do_idle(self, *subsystems: str) -> Answer:
        wanted = [name.lower() for name in subsystems] or list(_SUBSYSTEMS)
        if unknown := set(wanted) - set(_SUBSYSTEMS):
            raise Ack(f"Unrecognized idle event: {unknown.pop()}")
        while True:
            changes = self._mirror.changes()
            if changed := [name for name in wanted if changes[name] != self._seen[name]]:
                for name in changed:
                    self._seen[name] = changes[name]
                return [f"changed: {name}\n" for name in changed]
            ends = [self.connection, self._wakeup]
            if self._received or self.connection in select.select(ends, [], [])[0]:
                with suppress(OSError):
                    if self._read_line() == b"noidle":
                        return []
                raise EOFError
            self._wakeup.recv(4096)

    def do_password(self, password: str) -> None:
        with self._server.guessing:
            if not password or password != self._server.settings.mpd_password:
                time.sleep(_WRONG_PASSWORD_SECONDS)
                raise Ack("incorrect password", Code.PASSWORD)
        self._is_allowed = True

    def do_commands(self) -> Answer:
        names = [*_COMMANDS] if self._is_allowed else _BEFORE_PASSWORD
        return [f"command: {name}\n" for name in sorted([*names, "close"])]

    def do_notcommands(self) -> Answer:
        locked = () if self._is_allowed else _COMMANDS.keys() - _BEFORE_PASSWORD
        return [f"command: {name}\n" for name in sorted([*locked, *_REFUSED])]

    def do_tagtypes(self, action: str = "", *names: str) -> Answer:
        tags = set(map(protocol.tag, names))
        if action == "all" or (action == "enable" and tags):
            self._tags.update(tags or TAGS)
        elif action == "clear" or (action == "disable" and tags):
            self._tags.difference_update(tags or TAGS)
        elif action:
            raise Ack("Unknown sub command, or no tag after it")
        return [] if action else [f"tagtype: {tag}\n" for tag in TAGS if tag in self._tags]

    def do_binarylimit(self, size: str) -> None:
        self._piece_bytes = min(integer(size, 64), _MAX_PIECE_BYTES)

    def do_albumart(self, uri: str, offset: str) -> Answer:
        songs = self._open_library()
        return songs.picture(uri, integer(offset), self._piece_bytes, from_folder=True)

    def do_readpicture(self, uri: str, offset: str) -> Answer:
        songs = self._open_library()
        return songs.picture(uri, integer(offset), self._piece_bytes, from_folder=False)

    def do_stats(self) -> Answer:
        songs, uptime = self._open_library(), int(time.monotonic() - self._server.began)
        artists, albums, tracks, seconds = query.totals(songs.library)
        yield from lines(uptime=uptime, playtime=int(self._mirror.view().latest.playtime))
        yield from lines(artists=artists, albums=albums, songs=tracks)
        yield from lines(db_playtime=seconds, db_update=songs.changed_at())

    def do_replay_gain_status(self) -> Answer:
        return lines(replay_gain_mode="auto" if self._server.settings.even_loudness else "off")


_COMMANDS: dict[str, tuple[type, inspect.Signature]] = {
    name.removeprefix("do_"): (owner, inspect.signature(method))
    for owner in (_Client, Songs, StatusCommands, ControlCommands, StickerCommands)
    for name, method in vars(owner).items()
    if name.startswith("do_")
} | dict.fromkeys(_FIXED, (_Client, inspect.signature(lambda client: None)))
