"""Servers on loopback, a fence that keeps the tests from all else, and a clock that skips."""

import json
import os
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support import warm

LOOPBACK = "127.0.0.1"


class FakeClock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Fence:
    """No name is ever looked up, and a connection to a port that isn't ours fails the test."""

    def __init__(self, monkeypatch):
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        self.ports = set()
        self.names = {}
        """The addresses of made-up names, which end in .test."""
        self.looked_up = []
        self._getaddrinfo = socket.getaddrinfo
        monkeypatch.setattr(socket, "getaddrinfo", self._resolve)
        for method in ("connect", "connect_ex"):
            monkeypatch.setattr(socket.socket, method, self._fenced(getattr(socket.socket, method)))

    def _resolve(self, host, port, family=0, type=0, proto=0, flags=0):
        def numeric(ip):
            return self._getaddrinfo(ip, port, family, type, proto, socket.AI_NUMERICHOST)

        if host.endswith(".test"):
            self.looked_up.append(host)
            if host not in self.names:
                raise socket.gaierror(socket.EAI_NONAME, "unknown name")
            return [found for ip in self.names[host] for found in numeric(ip)]
        try:
            return numeric(host)
        except socket.gaierror:
            pytest.fail(f"a test tried to look up {host}")

    def _fenced(self, connect):
        def fenced(link, address):
            is_ours = address[0] == LOOPBACK and address[1] in self.ports
            if not is_ours and address != warm.server.address:
                pytest.fail(f"a test tried to connect to {address}")
            return connect(link, address)

        return fenced


@dataclass
class Request:
    path: str
    query: dict
    headers: Message
    time: float
    method: str = "GET"
    target: str = ""
    body: bytes = b""


class Server:
    """`answer(request)` gives a body or (status, headers, body), or a function of the raw stream.

    Replies in `first` go out before it is asked.
    """

    def __init__(self, fence, clock, answer, tls=None):
        self.answer, self.first, self.requests = answer, [], []
        self.tunnel_tls = None
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                parts = urlsplit(self.path)
                query = dict(parse_qsl(parts.query))
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                sent = (self.command, self.path, body)
                request = Request(parts.path, query, self.headers, clock.time(), *sent)
                server.requests.append(request)
                _send(self, server.first.pop(0) if server.first else server.answer(request))

            do_POST = do_GET

            def do_CONNECT(self):
                """As a proxy that is itself the far end of every tunnel."""
                sent = (self.command, self.path)
                server.requests.append(Request("", {}, self.headers, clock.time(), *sent))
                self.send_response(server.first.pop(0) if server.first else 200)
                self.end_headers()
                if server.tunnel_tls:
                    self.request = server.tunnel_tls.wrap_socket(self.request, server_side=True)
                    self.setup()
                self.handle_one_request()

            def log_message(self, *arguments):
                pass

        self._http = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_port
        self.place = f"{LOOPBACK}:{self.port}"
        self.url = f"http://{self.place}"
        fence.ports.add(self.port)
        self._open = True
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def close(self):
        self._open = False

    def _serve(self):
        self._http.timeout = 0.5
        with self._http:
            while self._open:
                self._http.handle_request()


def _send(handler, reply):
    try:
        if callable(reply):
            reply(handler.wfile)
            return
        if not isinstance(reply, tuple):
            reply = (404, {}, "") if reply is None else (200, {}, reply)
        status, headers, body = reply
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        handler.send_response(status)
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        for name, value in (usual | headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)
    except OSError:
        pass  # the client has hung up


def redirect(url, status=307):
    return status, {"Location": url}, ""
