"""The real `serve` command, and a browser for it."""

import json
import random
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.commands import TONEWHEEL_SYNC
from tests.support.needs import program
from tests.support.waiting import PATIENCE


@contextmanager
def served(home, *options):
    """Yields the addresses that it prints. It must end cleanly, having printed no error."""
    command = [*TONEWHEEL_SYNC, "--json", "--home", home.path, "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.terminate()
            errors = server.communicate(timeout=PATIENCE)[1].decode()
            assert (server.returncode, errors) == (0, ""), errors


@contextmanager
def chromium(name="chromium"):
    path = program(name)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def until(page, condition):
    """Playwright's own waiting needs `eval`, which the pages forbid. A function will do too."""
    deadline = time.monotonic() + PATIENCE
    while not (condition() if callable(condition) else page.evaluate(condition)):
        assert time.monotonic() < deadline, condition
        page.wait_for_timeout(40)


class Line(socketserver.ThreadingTCPServer):
    """A relay to the served pages that can be cut, or made to delay and drop the API's traffic."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self._port = f"http://127.0.0.1:{self.server_address[1]}", urlsplit(url).port
        self.is_bad, self.dropped = False, 0
        self._is_cut, self._open, self._random = False, set(), random.Random(1)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def cut(self):
        self._is_cut = True
        self._hang_up(*self._open)

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            self._open.add(client)
            back = threading.Thread(target=self._relay, args=[server, client], daemon=True)
            back.start()
            self._relay(client, server)
            back.join()
            self._open.discard(client)

    def _relay(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self._is_cut:
                if self.is_bad and (b" /api/" in data[:12] or b"application/json" in data[:600]):
                    time.sleep(self._random.uniform(0, 0.06))  # the line's delay
                    if self._random.random() < 0.2:
                        self.dropped += 1
                        break
                sink.sendall(data)
        self._hang_up(source, sink)

    def _hang_up(self, *sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
