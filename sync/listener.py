"""Serve a Flask app in a thread, for the web pages and for syncing over the LAN."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import flask
from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server

from tonewheel.device.delivery.discovery import announcing
from tonewheel.device.errors import TonewheelError

_MAX_HEADERS = 64_000
_THREADS = 24
_EVERY_ADDRESS = ("0.0.0.0", "::")


class _Server(Server):
    def __init__(self, app: flask.Flask, host: str, port: int) -> None:
        super().__init__((host, port), app, _THREADS, request_queue_size=128)
        self.max_request_header_size = _MAX_HEADERS
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()
        self.bind_failure: str | None = None

    def bind(self, *args: Any) -> Any:
        """Note why binding failed, since the error that cheroot raises later has no errno."""
        try:
            return super().bind(*args)
        except OSError as error:
            self.bind_failure = error.strerror
            raise

    def process_conn(self, conn: Any) -> None:
        with self._lock:
            self._sockets.add(conn.socket)
        super().process_conn(conn)

    def disconnect_all(self) -> None:
        """End every connection, so that stopping doesn't wait for a browser with a full buffer."""
        with self._lock:
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def error_log(self, *message: object, **details: object) -> None:
        """Log nothing about broken connections. Flask reports our own faults."""


@contextmanager
def listening(
    app: flask.Flask,
    host: str,
    port: int,
    certificate: Path | None = None,
    *,
    announce: bool = False,
) -> Iterator[str]:
    """Serve `app` in a thread, and yield its URL. Port 0 is any free one."""
    server = _Server(app, host, port)
    if certificate:
        server.ssl_adapter = BuiltinSSLAdapter(str(certificate), str(certificate))
    try:
        server.prepare()
    except OSError as error:
        reason = error.strerror or server.bind_failure or error
        raise TonewheelError(f"Can't listen on port {port} of {host}: {reason}.") from None
    thread = threading.Thread(target=server.serve, daemon=True)
    thread.start()
    try:
        with announcing(*server.bind_addr) if announce else nullcontext():
            yield f"{'https' if certificate else 'http'}://{_url_host(host)}:{server.bind_addr[1]}"
    finally:
        server.disconnect_all()
        server.stop()
        thread.join()


def _url_host(host: str) -> str:
    if host in _EVERY_ADDRESS:
        return local_name()
    return f"[{host}]" if ":" in host else host


def local_name() -> str:
    """The name that this machine announces on its network."""
    return socket.gethostname().partition(".")[0].lower() + ".local"
