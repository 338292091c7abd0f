"""Who may use the pages, and what a browser may do with them."""

import ipaddress
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import flask
from werkzeug.wrappers import Response

from tonewheel.device.home import Home
from tonewheel.device.storage.files import fault_of, leave_notice, replacing, set_aside
from tonewheel.sync.listener import local_name

_SHORTEST_TOKEN = 16
_YEAR = 365 * 24 * 3600
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")
"""How their names start."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    names: frozenset[str] = frozenset({"localhost"})
    """What a request may call this machine, besides an IP address, which no site can rebind."""
    token: str | None = None

    @classmethod
    def for_host(
        cls, home: Home, host: str, names: Sequence[str] = (), *, token: bool = False
    ) -> "Guard":
        """Make a guard for `host`. It demands a token wherever another machine could connect."""
        if names or not _is_loopback(host):
            own = ("localhost", host, socket.gethostname(), local_name(), *names)
            return cls(frozenset(map(str.lower, own)), _stored_token(home))
        return cls(token=_stored_token(home) if token else None)

    def check(self) -> Response | None:
        request = flask.request
        name = urlsplit(f"//{request.host}").hostname or ""
        if name not in self.names and not _address(name):
            flask.abort(403, "This server goes by another name. See 'serve --name'.")
        if _from_another_site(request):
            flask.abort(403, "Another site may not use these pages.")
        if not self.token:
            return None
        if request.path == "/" and self._is_token(request.args.get("token", "")):
            response = flask.redirect("/")  # the token moves from the address to a cookie
            response.set_cookie(
                _cookie_name(request), self.token, _YEAR, httponly=True, samesite="Lax"
            )
            return response
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not self._is_token(bearer or request.cookies.get(_cookie_name(request), "")):
            flask.abort(401, "Open the whole address that 'tonewheel-sync serve' printed.")
        return None

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), str(self.token).encode())


def add_security_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def is_local() -> bool:
    """Whether the request comes from this machine, and through no proxy."""
    request = flask.request
    name = urlsplit(f"//{request.host}").hostname or ""
    is_forwarded = any(each.lower().startswith(_PROXY_HEADERS) for each, _ in request.headers)
    return not is_forwarded and _is_loopback(name) and _is_loopback(request.remote_addr or "")


def _is_loopback(host: str) -> bool:
    address = _address(host)
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address  # how a server on `::` sees IPv4
    return address.is_loopback if address else host == "localhost"


def _from_another_site(request: flask.Request) -> bool:
    """Whether another site made the request, other than by a link that the user followed."""
    if request.origin is not None and request.origin.partition("://")[2] != request.host:
        return True
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    followed = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    return foreign and not followed


def _cookie_name(request: flask.Request) -> str:
    """The cookie's name. It has the port, since browsers share cookies between ports."""
    return f"tonewheel-{request.environ['SERVER_PORT']}"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _stored_token(home: Home) -> str:
    """Read or create the token. It lasts until its file is deleted, so a phone stays admitted.

    It has no backup, since deleting it is how a user shuts a lost phone out.
    """
    path = home.kept / "web-token"
    token = path.read_text(errors="replace").strip() if path.exists() else ""
    if len(token) < _SHORTEST_TOKEN or not token.isascii():
        if path.exists():
            leave_notice(home, path, fault_of(path), has_backup=False)
            set_aside(home, path)
        with replacing(path) as partial:
            partial.touch(0o600)
            partial.write_text(token := secrets.token_urlsafe(24))
    return token
