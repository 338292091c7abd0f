"""One whole sync over the LAN, run on the player, with its HTTPS client and pairing."""

import http.client
import json
import os
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from tonewheel.device.delivery import inventory
from tonewheel.device.delivery.copies import Ledger, open_copies
from tonewheel.device.delivery.manifest import (
    LARGEST_MESSAGE,
    Asked,
    Hello,
    Manifest,
    Offer,
    PairingReply,
    PairingRequest,
    PlanRequest,
    TrackTransfer,
    file_digest,
    fingerprint,
    is_valid_proof,
    pairing_key,
    proof,
)
from tonewheel.device.delivery.receive import SyncReport, receive
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import Event
from tonewheel.device.home import PUT_BACK, CardGone, Home, check_card, make_folder
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space
from tonewheel.device.storage import files
from tonewheel.device.storage.database import retry_after_damage

ReplyT = TypeVar("ReplyT")

_CONNECT_TIMEOUT, _DOWNLOAD_TIMEOUT, _REPLY_TIMEOUT = 10, 60, 3600
"""In seconds. The home computer may analyse new music or encode a batch before it replies."""
_BLOCK = 1 << 18
_TRIES = 3
_FILE, _VERSION = "pairing.json", 1

_EVENTS_PER_MESSAGE = 20_000


class Unreachable(TonewheelError):
    """The connection failed or broke, so another try may succeed."""


class RequestRefused(TonewheelError):
    """The home computer answered with an error."""


class Link:
    def __init__(self, url: str, pinned: str = "", token: str = "") -> None:
        """With no `pinned` fingerprint, the link pins the first certificate that it sees."""
        try:
            address = urlsplit(url if "//" in url else f"https://{url}")
            host, port = address.hostname, address.port
        except ValueError:
            host = port = None
        if not host or not port or address.scheme != "https" or " " in url:
            raise TonewheelError(
                f"'{url}' is not the https address for players that 'tonewheel-sync serve' prints."
            )
        self.url, self.pinned, self.token = url, pinned, token
        self._host, self._port = host, port

    def pin_certificate(self) -> None:
        with self._explained():
            self._connect().close()

    def call(self, route: str, message: object, kind: type[ReplyT]) -> ReplyT:
        request = self._request("POST", route, msgspec.json.encode(message))
        with request as response, self._explained():
            body = response.read(LARGEST_MESSAGE)
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError as error:
            raise TonewheelError(f"{self.url} sent something unexpected: {error}") from None

    def download(self, route: str, offer: Offer, path: Path) -> str:
        """Download a file, resuming from what `path` holds. Returns the problem, if any."""
        make_folder(path.parent)
        for tries_left in reversed(range(_TRIES)):
            try:
                self._append(route, offer.size, path)
            except RequestRefused as error:
                return str(error)
            except Unreachable:
                if not tries_left:
                    raise
                continue
            check_card(path)
            if file_digest(path) == offer.sha256:
                return ""
            path.unlink()
        return "it arrived damaged"

    def _append(self, route: str, size: int, path: Path) -> None:
        check_card(path)
        with open(path, "ab") as file:
            if (left := size - file.seek(0, os.SEEK_END)) <= 0:
                return
            with self._request("GET", route, Range=f"bytes={file.tell()}-") as response:
                while left:
                    with self._explained():
                        if not (block := response.read1(min(left, _BLOCK))):
                            raise ConnectionError("the connection was closed")
                    left -= file.write(block)

    @contextmanager
    def _request(
        self, method: str, route: str, body: bytes | None = None, **headers: str
    ) -> Iterator[http.client.HTTPResponse]:
        with self._explained():
            connection = self._connect()
        with closing(connection):
            with self._explained():
                connection.sock.settimeout(_REPLY_TIMEOUT if body else _DOWNLOAD_TIMEOUT)
                headers |= {"Authorization": f"Bearer {self.token}"}
                connection.request(method, f"/{route}", body, headers)
                response = connection.getresponse()
                if response.status not in (200, 206):
                    reason = response.read(1000).decode(errors="replace")
                    raise RequestRefused(f"{self.url} says: {reason}")
            yield response

    def _connect(self) -> http.client.HTTPSConnection:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(
            self._host, self._port, timeout=_CONNECT_TIMEOUT, context=context
        )
        connection.connect()
        connection.auto_open = False  # or it would connect again, past the check below
        shown = fingerprint(connection.sock.getpeercert(binary_form=True) or b"")
        self.pinned = self.pinned or shown
        if shown != self.pinned:
            connection.close()
            raise TonewheelError(
                f"{self.url} is not the computer that this player was paired with. "
                "If home was set up anew, pair again with --code."
            )
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or error
            raise Unreachable(f"Can't reach {self.url}: {reason}") from None


def pair(player: Home, url: str, code: str) -> None:
    link = Link(url)
    link.pin_certificate()
    key = pairing_key(code, link.pinned)
    with Ledger(player, write=True) as ledger:
        identity = ledger.player
    request = PairingRequest(identity, socket.gethostname(), proof(key, "player", identity))
    reply = link.call("pair", request, PairingReply)
    if not is_valid_proof(reply.proof, key, "home", reply.token):
        raise TonewheelError(f"{url} doesn't know the code, so it is not your home computer.")
    link.token = reply.token
    save_pairing(player, link)


def save_pairing(player: Home, link: Link) -> None:
    pairing = {"version": _VERSION, "url": link.url, "pinned": link.pinned, "token": link.token}
    if files.read_kept(player, _FILE, _parse) != pairing:
        files.write_kept(player, _FILE, json.dumps(pairing).encode())


def paired_link(player: Home, url: str | None = None) -> Link:
    """Return a link to `url`, or to the home computer's last address."""
    if not (pairing := files.read_kept(player, _FILE, _parse)):
        raise TonewheelError(
            "This player is not paired. Run 'tonewheel-sync pair' on the home computer, "
            "and then 'tonewheel pull URL --code CODE' here."
            + ("" if player.kept.exists() else f" If its card is away, {PUT_BACK}.")
        )
    return Link(url or pairing["url"], pairing["pinned"], pairing["token"])


def _parse(path: Path) -> dict[str, Any] | None:
    pairing = files.read_versioned(path, _VERSION)
    texts = (pairing.get(name) for name in ("url", "pinned", "token"))
    return pairing if all(text and isinstance(text, str) for text in texts) else None


@retry_after_damage
def pull(
    player: Home,
    url: str | None = None,
    asked: Asked | None = None,
    progress: Progress = no_progress,
) -> SyncReport:
    link = paired_link(replace(player, read_only=True), url)  # nothing is written until it is held
    with inventory.holding_player(player, progress) as progress:
        if vars(paired_link(player, url)) != vars(link):  # swapped just before it was held
            raise CardGone(player.path)
        return _pull(player, link, asked or Asked(), progress)


def scan_player(player: Home, progress: Progress) -> list[str]:
    """Scan for what the user changed by hand, before a sync plans. Returns the problems.

    The wheel is not updated until the sync has brought its music.
    """
    may_scan = inventory.prepare_scan(player)
    failures = scan(player, progress=progress, derive=False).failures if may_scan else []
    with open_copies(player) as copies:
        copies.reconcile()
    return [f"{failure.path}: {failure.reason}" for failure in failures]


def _pull(player: Home, link: Link, asked: Asked, progress: Progress) -> SyncReport:
    hello = link.call("hello", None, Hello)

    def send_history(events: Sequence[Event]) -> None:
        for start in range(0, len(events), _EVENTS_PER_MESSAGE):
            link.call("history", events[start : start + _EVENTS_PER_MESSAGE], bool)

    with inventory.rescuing_history(player, send_history):
        if hello.formats != inventory.formats():
            raise TonewheelError(
                "Home runs another version of Tonewheel. Upgrade both to the same."
            )
        inventory.check_formats(player)
        with player.lock("sync"):
            save_pairing(player, link)
            send_history(inventory.dated_history(player, hello.time))
            problems = scan_player(player, progress)
            progress("Waiting for home to choose", 0, 0)
            request = PlanRequest(inventory.take_inventory(player), asked)
            manifest = link.call("plan", request, Manifest)
            report = receive(player, manifest, _Downloads(link, manifest.measure), progress)
            link.call("notices", list(files.notices(player).values()), bool)
            link.call("done", report.unfinished, bool)
    report.problems[:0] = files.take_notices(player) + problems
    return report


class _Downloads:
    """The `Sender` that fetches a manifest's files over the LAN."""

    def __init__(self, link: Link, measure: str) -> None:
        self._link, self._measure = link, measure

    def knowledge(self, tracks: Sequence[int], scratch: Path) -> tuple[Home, Space]:
        origin = Home(scratch)
        make_folder(scratch)
        offers = self._link.call("knowledge", tracks, dict[str, Offer])
        for name, path in inventory.knowledge_files(origin, self._measure).items():
            offer = offers.get(name)
            if offer and (problem := self._link.download(f"knowledge/{name}", offer, path)):
                raise TonewheelError(f"The {name} could not be fetched: {problem}")
        if (space := load_space(origin, self._measure)) is None:
            raise TonewheelError("Home sent vectors that can't be read. Upgrade Tonewheel there.")
        return origin, space

    def send(
        self, transfers: Sequence[TrackTransfer], folder: Path
    ) -> Iterator[tuple[TrackTransfer, str]]:
        for transfer, offer in zip(transfers, self._offers(transfers), strict=True):
            route, path = f"tracks/{transfer.track}", folder / transfer.file_name
            yield transfer, offer.problem or self._link.download(route, offer, path)

    def cover(self, track: int) -> bytes:
        return self._link.call("cover", track, bytes)

    def problem(self, transfer: TrackTransfer) -> str:
        return self._offers([transfer])[0].problem

    def confirm(self, sizes: Mapping[int, int]) -> None:
        self._link.call("confirm", sizes, bool)

    def _offers(self, transfers: Sequence[TrackTransfer]) -> list[Offer]:
        tracks = [transfer.track for transfer in transfers]
        offers = self._link.call("prepare", tracks, dict[int, Offer])
        return [offers.get(track, Offer(problem="home doesn't offer it")) for track in tracks]
