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

from tonewheel.device.delivery import inventory, manifest
from tonewheel.device.delivery.handover import Handover, Receipt
from tonewheel.device.delivery.link import LARGEST_PAIRING
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.space import save_space
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.storage.files import take_notices, warn
from tonewheel.device.text import printable
from tonewheel.sync.lan.access import Access, certificate_file
from tonewheel.sync.listener import listening
from tonewheel.sync.refresh.history import collect_events, collect_history, receipts_for
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore
from tonewheel.sync.refresh.run import update_collection
from tonewheel.sync.refresh.sending import Outbox
from tonewheel.sync.refresh.submitting import submit_listens

_MOST_NOTICES, _LONGEST_NOTICE = 20, 200


class _SyncSession:
    """One player's sync over the LAN. `_MESSAGES` names the method that handles each message."""

    def __init__(self, home: Home, player_id: str) -> None:
        self.lock = threading.Lock()  # held for each request
        self._home, self._player_id = home, player_id
        self._outbox: Outbox | None = None
        self.offered: dict[str, Path] = {}

    def receipts(self, _: None) -> list[Receipt]:
        return receipts_for(self._home, self._player_id)

    def collect(self, handover: Handover) -> None:
        collect_history(self._home, self._player_id, [handover])

    def collect_from_other_version(self, events: Sequence[Event]) -> None:
        collect_events(self._home, self._player_id, events)

    def plan(self, request: manifest.PlanRequest) -> manifest.Manifest:
        self.close()
        problems = update_collection(self._home)
        with PlayerStore(self._home) as players:
            player = players.changed(self._player(), request.asked)
        plan = make_plan(
            self._home,
            player,
            request.inventory,
            asked=request.asked,
            known_verdicts=request.verdicts,
        )
        commit_plan(self._home, plan, request.inventory)
        self._outbox = Outbox(self._home, plan, request.inventory)
        submission = submit_listens(self._home)  # now, since only the manifest can tell the player
        notes = take_notices(self._home) + problems + plan.notes + submission.problems
        return replace(
            self._outbox.manifest, notes=list(map(printable, notes)), submitted=submission.submitted
        )

    def offer_knowledge(self, tracks: Sequence[int]) -> dict[str, manifest.Offer]:
        outbox = self._require_outbox()
        bundle, space = Home(outbox.folder / "knowledge"), outbox.space
        shutil.rmtree(bundle.path, ignore_errors=True)
        save_space(bundle, space)
        known = [track for track in tracks if track in space]
        inventory.copy_analysis(self._home, bundle, space.measure, known, outbox.manifest.network)
        with Library(self._home) as library:
            keys = [track.tags.artist_key for track in library.tracks(space.ids.tolist())]
        inventory.copy_artists(self._home, bundle, keys)
        files = inventory.knowledge_files(bundle, space.measure).items()
        return {
            name: self._offer(f"knowledge/{name}", path) for name, path in files if path.exists()
        }

    def offer_tracks(self, tracks: Sequence[int]) -> dict[int, manifest.Offer]:
        outbox, wanted = self._require_outbox(), set(tracks)
        transfers = [transfer for transfer in outbox.manifest.transfers if transfer.track in wanted]
        return {
            transfer.track: manifest.Offer(problem=printable(problem))
            if problem
            else self._offer(f"tracks/{transfer.track}", outbox.file(transfer))
            for transfer, problem in outbox.prepare(transfers)
        }

    def cover(self, track: int) -> bytes:
        outbox = self._require_outbox()
        return outbox.cover(track) if track in outbox.tracks else b""

    def confirm(self, sizes: Mapping[int, int]) -> None:
        self._require_outbox().confirm(sizes)

    def log_notices(self, notices: Sequence[str]) -> None:
        """Log what the player has repaired, since it has no screen."""
        for text in notices[:_MOST_NOTICES]:
            warn(f"On {self._player().name}: {text[:_LONGEST_NOTICE]}")

    def finish(self, unfinished: bool) -> None:
        self._require_outbox().finish(unfinished)
        self.close()

    def close(self) -> None:
        if self._outbox:
            self._outbox.close()
        self._outbox, self.offered = None, {}

    def _offer(self, name: str, path: Path) -> manifest.Offer:
        try:
            offer = manifest.Offer(path.stat().st_size, manifest.file_digest(path))
        except OSError as error:
            return manifest.Offer(problem=error.strerror or "unreadable")
        self.offered[name] = path
        return offer

    def _player(self) -> KnownPlayer:
        with PlayerStore(self._home) as players:
            return players.get(self._player_id) or KnownPlayer(self._player_id, "player")

    def _require_outbox(self) -> Outbox:
        if not self._outbox:
            raise TonewheelError("The home computer broke off the sync. Pull again.")
        return self._outbox


_MESSAGES: dict[str, tuple[Any, Callable[[_SyncSession, Any], object]]] = {
    "hello": (None, lambda session, _: manifest.Hello(time.time(), inventory.formats())),
    "history": (list[Event], _SyncSession.collect_from_other_version),
    "receipts": (None, _SyncSession.receipts),
    "handover": (Handover, _SyncSession.collect),
    "plan": (manifest.PlanRequest, _SyncSession.plan),
    "knowledge": (list[int], _SyncSession.offer_knowledge),
    "prepare": (list[int], _SyncSession.offer_tracks),
    "cover": (int, _SyncSession.cover),
    "confirm": (dict[int, int], _SyncSession.confirm),
    "notices": (list[str], _SyncSession.log_notices),
    "done": (bool, _SyncSession.finish),
}


@contextmanager
def lan_sync(home: Home, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve in a thread, and yield the URL. Port 0 is any free one.

    Beyond loopback, the server is announced so that players find it.
    """
    routes = _Routes(home)
    try:
        with listening(routes.app, host, port, certificate_file(home), announce=True) as url:
            yield url
    finally:
        for session in routes.sessions.values():
            session.close()


class _Routes:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.sessions: dict[str, _SyncSession] = {}
        self.app = flask.Flask(__name__, static_folder=None)
        self.app.post("/pair")(self._pair)
        self.app.post("/<name>")(self._handle)
        self.app.get("/<path:name>")(self._download)
        for kind in (HTTPException, TonewheelError, OSError, OverflowError, msgspec.DecodeError):
            self.app.register_error_handler(kind, _error_response)

    def _pair(self) -> flask.Response:
        request = _message(manifest.PairingRequest, LARGEST_PAIRING)
        with Access(self._home, write=True) as access:
            if not (reply := access.admit(request)):
                flask.abort(
                    403, "The code is wrong or has expired. Run 'tonewheel-sync pair' again."
                )
        with PlayerStore(self._home, write=True) as players:
            player = players.get(request.player) or KnownPlayer(request.player, request.name)
            players.save(players.changed(player, manifest.Asked()))
        return _reply(reply)

    def _handle(self, name: str) -> flask.Response:
        session = self._session()
        kind, handler = _MESSAGES.get(name) or flask.abort(404)
        message = _message(kind, manifest.LARGEST_MESSAGE)
        with session.lock:
            reply = retry_after_damage(handler)(session, message)
        return _reply(True if reply is None else reply)

    def _download(self, name: str) -> flask.Response:
        path = self._session().offered.get(name) or flask.abort(404)
        return flask.send_file(path, "application/octet-stream", download_name="file", etag=False)

    def _session(self) -> _SyncSession:
        token = flask.request.headers.get("Authorization", "").removeprefix("Bearer ")
        with Access(self._home) as access:
            if not (player := access.player_with(token)):
                flask.abort(401, "This player is not paired. Run 'tonewheel-sync pair' for a code.")
        return self.sessions.setdefault(player, _SyncSession(self._home, player))


def _message(kind: Any, limit: int) -> Any:
    flask.request.max_content_length = limit
    return msgspec.json.decode(flask.request.get_data(), type=kind)


def _reply(message: object) -> flask.Response:
    return flask.Response(msgspec.json.encode(message), mimetype="application/json")


def _error_response(error: Exception) -> flask.Response:
    if isinstance(error, HTTPException):
        return flask.Response(printable(error.description), error.code, mimetype="text/plain")
    return flask.Response(printable(error), 400, mimetype="text/plain")
