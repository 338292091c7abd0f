"""Pair with the home computer, and talk to it over HTTPS. Only its certificate identifies it."""

import http.client
import json
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from tonewheel.device.delivery.ledger import Ledger
from tonewheel.device.delivery.protocol import (
    LARGEST_MESSAGE,
    Offer,
    PairingReply,
    PairingRequest,
    file_digest,
    fingerprint,
    pairing_key,
    proof,
    proves,
)
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import PUT_BACK, Home, check_card, make_folder
from tonewheel.device.storage.files import read_versioned
from tonewheel.device.storage.recovery import read_kept, write_kept

ReplyT = TypeVar("ReplyT")

_SECONDS_TO_CONNECT = 10
_SECONDS_TO_THINK = 3600
"""Home may have to analyse new music, or to encode a batch, before it answers."""
_SECONDS_OF_SILENCE = 60
_BLOCK = 1 << 18
_TRIES = 3

_FILE, _VERSION = "pairing.json", 1


class Unreachable(TonewheelError):
    pass


class RequestRefused(TonewheelError):
    pass


class Link:
    def __init__(self, url: str, pinned: str = "", token: str = "") -> None:
        """With nothing `pinned`, it pins the first certificate that it meets."""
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

    def meet(self) -> None:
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
        """Go on from what `path` holds already. Returns the problem, if there is one."""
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
        try:
            with self._explained():
                connection.sock.settimeout(_SECONDS_TO_THINK if body else _SECONDS_OF_SILENCE)
                headers |= {"Authorization": f"Bearer {self.token}"}
                connection.request(method, f"/{route}", body, headers)
                response = connection.getresponse()
                if response.status not in (200, 206):
                    reason = response.read(1000).decode(errors="replace")
                    raise RequestRefused(f"{self.url} says: {reason}")
            yield response
        finally:
            connection.close()

    def _connect(self) -> http.client.HTTPSConnection:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(
            self._host, self._port, timeout=_SECONDS_TO_CONNECT, context=context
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
    link.meet()
    key = pairing_key(code, link.pinned)
    with Ledger(player, write=True) as ledger:
        identity = ledger.player
    request = PairingRequest(identity, socket.gethostname(), proof(key, "player", identity))
    reply = link.call("pair", request, PairingReply)
    if not proves(reply.proof, key, "home", reply.token):
        raise TonewheelError(f"{url} doesn't know the code, so it is not your home computer.")
    link.token = reply.token
    remember(player, link)


def remember(player: Home, link: Link) -> None:
    facts = {"version": _VERSION, "url": link.url, "pinned": link.pinned, "token": link.token}
    if read_kept(player, _FILE, _parse) != facts:
        write_kept(player, _FILE, json.dumps(facts).encode())


def paired_link(player: Home, url: str | None = None) -> Link:
    """To `url`, or to where home last was."""
    if not (facts := read_kept(player, _FILE, _parse)):
        raise TonewheelError(
            "This player is not paired. Run 'tonewheel-sync pair' at home, "
            "and then 'tonewheel pull URL --code CODE' here."
            + ("" if player.kept.exists() else f" If its card is away, {PUT_BACK}.")
        )
    return Link(url or facts["url"], facts["pinned"], facts["token"])


def _parse(path: Path) -> dict[str, Any] | None:
    facts = read_versioned(path, _VERSION)
    texts = (facts.get(name) for name in ("url", "pinned", "token"))
    return facts if all(text and isinstance(text, str) for text in texts) else None
