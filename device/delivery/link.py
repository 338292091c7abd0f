"""A player's HTTPS link to its home computer, and the pairing that makes it trusted.

The code is 60 random bits, stretched into a key together with the certificate's fingerprint,
and each side proves that it has that key. A man in the middle shows another certificate, so he
can't pass the proofs on, and the code is too long to find from them.
"""

import hashlib
import hmac
import http.client
import json
import os
import re
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from tonewheel.device.delivery import discovery, manifest
from tonewheel.device.delivery.copies import Ledger
from tonewheel.device.errors import TonewheelError, missing_extra
from tonewheel.device.home import PUT_BACK, Home, check_card, make_folder
from tonewheel.device.storage import files

ReplyT = TypeVar("ReplyT")

_CONNECT_TIMEOUT, _DOWNLOAD_TIMEOUT, _REPLY_TIMEOUT = 10, 60, 3600
"""In seconds. The home computer may analyse new music or encode a batch before it replies."""
_BLOCK = 1 << 18
_TRIES = 3
_FILE, _VERSION = "pairing.json", 1
CODE_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
CODE_LENGTH = 12
_LOOKALIKES = str.maketrans("OIL", "011")
_ROUNDS = 200_000
LARGEST_PAIRING = 2000
_SERVE = (
    "Check that 'tonewheel-sync serve --host 0.0.0.0' runs there, or give the URL that it prints."
)


class Unreachable(TonewheelError):
    """The connection failed or broke, so another try may succeed."""


class RequestRefused(TonewheelError):
    """The home computer answered with an error."""


class WrongComputer(TonewheelError):
    """The computer at an address is not the player's home."""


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

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self._host).is_loopback
        except ValueError:
            return self._host == "localhost"

    def pin_certificate(self) -> None:
        with self._explained():
            self._connect().close()

    def call(
        self, route: str, message: object, kind: type[ReplyT], limit: int = manifest.LARGEST_MESSAGE
    ) -> ReplyT:
        request = self._request("POST", route, msgspec.json.encode(message))
        with request as response, self._explained():
            if (response.length or 0) > limit:
                raise TonewheelError(f"{self.url} sent more than the limit of {limit:,} bytes.")
            body = response.read(limit)
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise TonewheelError(f"{self.url} sent something unexpected: {error}") from None

    def download(self, route: str, offer: manifest.Offer, path: Path) -> str:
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
            if manifest.file_digest(path) == offer.sha256:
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
            raise WrongComputer(
                f"{self.url} is not the computer that this player was paired with. "
                "If it was set up anew, pair again with --code."
            )
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or error
            raise Unreachable(f"Can't reach {self.url}: {reason}") from None


def fingerprint(certificate: bytes) -> str:
    """Return the SHA-256 of a certificate in DER form."""
    return hashlib.sha256(certificate).hexdigest()


def pairing_key(code: str, certificate_fingerprint: str) -> bytes:
    return hashlib.pbkdf2_hmac(
        "sha256", _code_letters(code).encode(), certificate_fingerprint.encode(), _ROUNDS
    )


def _code_letters(code: str) -> str:
    letters = re.sub(r"[\s-]", "", code).upper().translate(_LOOKALIKES)
    if len(letters) != CODE_LENGTH or not set(letters) <= set(CODE_LETTERS):
        raise TonewheelError("That is no pairing code. 'tonewheel-sync pair' prints one.")
    return letters


def proof(key: bytes, speaker: str, subject: str) -> str:
    return hmac.new(key, f"{speaker} {subject}".encode(), "sha256").hexdigest()


def is_valid_proof(given: str, key: bytes, speaker: str, subject: str) -> bool:
    return hmac.compare_digest(given.encode(), proof(key, speaker, subject).encode())


def pair(player: Home, url: str | None, code: str) -> None:
    """Pair with the computer at `url` or, without one, with whichever nearby knows the code."""
    _code_letters(code)
    if url:
        link = _reach(url)
        _exchange_proofs(link, _identity(player), code)
    else:
        link = _pair_nearby(player, code)
    save_pairing(player, link)


def _reach(url: str, pinned: str = "", token: str = "") -> Link:
    link = Link(url, pinned, token)
    link.pin_certificate()
    return link


def _identity(player: Home) -> str:
    with Ledger(player, write=True) as ledger:
        return ledger.player


def _exchange_proofs(link: Link, identity: str, code: str) -> None:
    key = pairing_key(code, link.pinned)
    request = manifest.PairingRequest(
        identity, socket.gethostname(), proof(key, "player", identity)
    )
    reply = link.call("pair", request, manifest.PairingReply, LARGEST_PAIRING)
    if not is_valid_proof(reply.proof, key, "home", reply.token):
        raise WrongComputer(f"{link.url} doesn't know the code, so it is not your home computer.")
    link.token = reply.token


def _pair_nearby(player: Home, code: str) -> Link:
    asked: set[str] = set()
    lock = threading.Lock()
    # Made only once a computer answers, so that a search in vain writes nothing.
    own_identity = cache(lambda: _identity(player))

    def attempt(url: str) -> Link:
        link = _reach(url)
        with lock:
            # A home with several addresses is asked once, since it allows only a few guesses.
            if link.pinned in asked:
                raise TonewheelError
            asked.add(link.pinned)
            identity = own_identity()
        _exchange_proofs(link, identity, code)
        return link

    try:
        return discovery.search(attempt)
    except discovery.NotFound as error:
        reasons = sorted(
            str(failure).rstrip(".") + "." for failure in error.failures if failure.args
        )
        if asked:
            raise TonewheelError(
                " ".join(["No computer on this network took the code.", *reasons[:5]])
            ) from None
        raise TonewheelError(" ".join([str(error), *reasons[:5], _SERVE])) from None
    except ModuleNotFoundError as error:
        if not missing_extra(error):
            raise
        raise TonewheelError(
            "Give the URL that 'tonewheel-sync serve' prints. "
            "To find the home computer without it, install Tonewheel with its [pi] extra."
        ) from None


def find_home(last: Link) -> Link:
    """Return a link to the computer with the pinned certificate, which may have a new address."""
    try:
        last.pin_certificate()
    except (Unreachable, WrongComputer) as failure:
        if last.is_loopback:  # such a home is not announced, so there is nothing to ask for
            raise
        try:
            return discovery.search(lambda url: _reach(url, last.pinned, last.token))
        except discovery.NotFound as error:
            raise type(failure)(f"{str(failure).rstrip('.')}. {error} {_SERVE}") from None
        except ModuleNotFoundError as error:
            raise failure if missing_extra(error) else error from None
    return last


def save_pairing(player: Home, link: Link) -> None:
    pairing = {"version": _VERSION, "url": link.url, "pinned": link.pinned, "token": link.token}
    if files.read_kept(player, _FILE, _parse) != pairing:
        files.write_kept(player, _FILE, json.dumps(pairing).encode())


def paired_link(player: Home, url: str | None = None) -> Link:
    """Return a link to `url`, or to the home computer's last address."""
    if not (pairing := files.read_kept(player, _FILE, _parse)):
        raise TonewheelError(
            "This player is not paired. Run 'tonewheel-sync pair' on the home computer, "
            "and then 'tonewheel pull --code CODE' here."
            + ("" if player.kept.exists() else f" If its card is away, {PUT_BACK}.")
        )
    return Link(url or pairing["url"], pairing["pinned"], pairing["token"])


def _parse(path: Path) -> dict[str, Any] | None:
    pairing = files.read_versioned(path, _VERSION)
    texts = (pairing.get(name) for name in ("url", "pinned", "token"))
    return pairing if all(text and isinstance(text, str) for text in texts) else None
