"""The TLS listener that `tonewheel pull` talks to. It shares nothing with the web pages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import flask
import msgspec
from werkzeug.exceptions import HTTPException

from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.protocol import (
    LARGEST_MESSAGE,
    Hello,
    PairingRequest,
    PlanRequest,
    formats,
)
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.event import Event
from tonewheel.device.home import Home
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.text import printable
from tonewheel.sync.lan.access import Access
from tonewheel.sync.lan.certificate import certificate_file, home_fingerprint
from tonewheel.sync.lan.visit import Visit
from tonewheel.sync.listener import listening
from tonewheel.sync.refresh.players import Player, Players

_LARGEST_PAIRING = 2000
_MESSAGES: dict[str, tuple[Any, Callable[[Visit, Any], object]]] = {
    "hello": (None, lambda visit, _: Hello(time.time(), formats())),
    "history": (list[Event], Visit.collect),
    "plan": (PlanRequest, Visit.plan),
    "knowledge": (list[int], Visit.offer_knowledge),
    "prepare": (list[int], Visit.offer_tracks),
    "cover": (int, Visit.cover),
    "holding": (dict[int, int], Visit.confirm),
    "notices": (list[str], Visit.tell),
    "done": (bool, Visit.finish),
}


@contextmanager
def lan_sync(home: Home, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve in a thread, and yield the URL. Port 0 is any free one."""
    home_fingerprint(home)  # names a damaged certificate
    routes = _Routes(home)
    try:
        with listening(routes.app, host, port, certificate_file(home)) as url:
            yield url
    finally:
        for visit in routes.visits.values():
            visit.close()


class _Routes:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.visits: dict[str, Visit] = {}
        self.app = flask.Flask(__name__, static_folder=None)
        self.app.post("/pair")(self._pair)
        self.app.post("/<name>")(self._answer)
        self.app.get("/<path:name>")(self._download)
        for kind in (HTTPException, TonewheelError, OSError, OverflowError, msgspec.DecodeError):
            self.app.register_error_handler(kind, _refusal)

    def _pair(self) -> flask.Response:
        request = _message(PairingRequest, _LARGEST_PAIRING)
        with Access(self._home, write=True) as access:
            if not (reply := access.admit(request)):
                flask.abort(
                    403, "The code is wrong or has expired. Run 'tonewheel-sync pair' again."
                )
        with Players(self._home, write=True) as players:
            player = players.get(request.player) or Player(request.player, request.name)
            players.save(players.changed(player, Asked()))
        return _reply(reply)

    def _answer(self, name: str) -> flask.Response:
        visit = self._visit()
        kind, answer = _MESSAGES.get(name) or flask.abort(404)
        message = _message(kind, LARGEST_MESSAGE)
        with visit.lock:
            reply = retry_after_damage(answer)(visit, message)
        return _reply(True if reply is None else reply)

    def _download(self, name: str) -> flask.Response:
        path = self._visit().offered(name) or flask.abort(404)
        return flask.send_file(path, "application/octet-stream", download_name="file", etag=False)

    def _visit(self) -> Visit:
        token = flask.request.headers.get("Authorization", "").removeprefix("Bearer ")
        with Access(self._home) as access:
            if not (player := access.player_with(token)):
                flask.abort(401, "This player is not paired. Run 'tonewheel-sync pair' at home.")
        return self.visits.setdefault(player, Visit(self._home, player))


def _message(kind: Any, limit: int) -> Any:
    flask.request.max_content_length = limit
    return msgspec.json.decode(flask.request.get_data(), type=kind)


def _reply(message: object) -> flask.Response:
    return flask.Response(msgspec.json.encode(message), mimetype="application/json")


def _refusal(error: Exception) -> flask.Response:
    text, status = (
        (error.description, error.code) if isinstance(error, HTTPException) else (error, 400)
    )
    return flask.Response(printable(text), status, mimetype="text/plain")
