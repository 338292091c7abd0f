"""The TLS listener that `tonewheel pull` talks to. A player can fetch only what its plan names."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import flask
import msgspec
from werkzeug.exceptions import HTTPException

from tonewheel.device.delivery.knowledge import copy_analysis, copy_artists
from tonewheel.device.delivery.manifest import Asked, Manifest
from tonewheel.device.delivery.protocol import (
    LARGEST_MESSAGE,
    Hello,
    Offer,
    PairingRequest,
    PlanRequest,
    file_digest,
    formats,
    knowledge_files,
)
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.space import save_space
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.storage.recovery import take_notices, warn
from tonewheel.device.text import printable
from tonewheel.sync.lan.access import Access
from tonewheel.sync.lan.certificate import certificate_file, home_fingerprint
from tonewheel.sync.listener import listening
from tonewheel.sync.refresh.heard import collect_history
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore
from tonewheel.sync.refresh.run import freshen
from tonewheel.sync.refresh.sending import Outbox

_MOST_NOTICES, _LONGEST_NOTICE = 20, 200

_LARGEST_PAIRING = 2000


class Visit:
    def __init__(self, home: Home, player_id: str) -> None:
        self.lock = threading.Lock()
        """Held for each request."""
        self._home, self._player_id = home, player_id
        self._outbox: Outbox | None = None
        self._offered: dict[str, Path] = {}

    def collect(self, events: Sequence[Event]) -> None:
        collect_history(self._home, self._player_id, events)

    def plan(self, request: PlanRequest) -> Manifest:
        self.close()
        problems = freshen(self._home)
        with PlayerStore(self._home) as players:
            player = players.changed(self._player(), request.asked)
        plan = make_plan(self._home, player, request.inventory, asked=request.asked)
        commit_plan(self._home, plan, request.inventory)
        self._outbox = Outbox(self._home, plan, request.inventory)
        notes = take_notices(self._home) + problems + plan.notes
        return replace(self._outbox.manifest, notes=list(map(printable, notes)))

    def offer_knowledge(self, tracks: Sequence[int]) -> dict[str, Offer]:
        outbox = self._planned()
        bundle, space = Home(outbox.folder / "knowledge"), outbox.space
        shutil.rmtree(bundle.path, ignore_errors=True)
        save_space(bundle, space)
        copy_analysis(self._home, bundle, space.measure, [t for t in tracks if t in space])
        with Library(self._home) as library:
            keys = [track.tags.artist_key for track in library.tracks(space.ids.tolist())]
        copy_artists(self._home, bundle, keys)
        files = knowledge_files(bundle, space.measure).items()
        return {
            name: self._offer(f"knowledge/{name}", path) for name, path in files if path.exists()
        }

    def offer_tracks(self, tracks: Sequence[int]) -> dict[int, Offer]:
        outbox, wanted = self._planned(), set(tracks)
        transfers = [transfer for transfer in outbox.manifest.transfers if transfer.track in wanted]
        return {
            transfer.track: Offer(problem=printable(problem))
            if problem
            else self._offer(f"tracks/{transfer.track}", outbox.file(transfer))
            for transfer, problem in outbox.prepare(transfers)
        }

    def offered(self, name: str) -> Path | None:
        return self._offered.get(name)

    def cover(self, track: int) -> bytes:
        outbox = self._planned()
        return outbox.cover(track) if track in outbox.tracks else b""

    def confirm(self, sizes: Mapping[int, int]) -> None:
        self._planned().confirm(sizes)

    def tell(self, notices: Sequence[str]) -> None:
        """The player has no screen, so what it has mended is said here."""
        for text in notices[:_MOST_NOTICES]:
            warn(f"On {self._player().name}: {text[:_LONGEST_NOTICE]}")

    def finish(self, unfinished: bool) -> None:
        self._planned().finish(unfinished)
        self.close()

    def close(self) -> None:
        if self._outbox:
            self._outbox.close()
        self._outbox, self._offered = None, {}

    def _offer(self, name: str, path: Path) -> Offer:
        try:
            offer = Offer(path.stat().st_size, file_digest(path))
        except OSError as error:
            return Offer(problem=error.strerror or "unreadable")
        self._offered[name] = path
        return offer

    def _player(self) -> KnownPlayer:
        with PlayerStore(self._home) as players:
            return players.get(self._player_id) or KnownPlayer(self._player_id, "player")

    def _planned(self) -> Outbox:
        if not self._outbox:
            raise TonewheelError("The sync was interrupted at home. Pull again.")
        return self._outbox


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
        with PlayerStore(self._home, write=True) as players:
            player = players.get(request.player) or KnownPlayer(request.player, request.name)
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
