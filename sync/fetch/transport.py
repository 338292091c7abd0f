"""HTTP requests to checked addresses, limited in size and in time.

It uses http.client because the larger clients log whole URLs, keys included, look the name up a
second time, and limit only the pause between two bytes.
"""

import base64
import functools
import gzip
import http.client
import socket
import ssl
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from io import BytesIO
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes, urljoin
from urllib.request import (  # type: ignore[attr-defined]
    getproxies_environment,
    proxy_bypass_environment,
)

import certifi
import psutil

if TYPE_CHECKING:
    from urllib3.util import Url

_PORTS = {"http": 80, "https": 443}
_MAX_URL = 8000
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # older Pythons call most of it global
_SITE_PREFIX = 48
"""The most that a home is given of IPv6. Its router divides that among its networks."""
CONNECT_SECONDS = 5.0
REPLY_SECONDS = 30.0
_REDIRECTS = 5


class FetchError(Exception):
    """A request failed, and may succeed later. No message has a whole URL, which can hold a key."""


class FetchRefused(FetchError):
    """Retrying won't help: the resource is too large, forbidden, or of the wrong kind."""


class HostUnreachable(FetchError):
    """No connection could be made."""


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    host: str
    port: int
    target: str = field(repr=False)
    """Path and query, encoded for the request line."""

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = _parts_of(url)
        if not parts or parts.scheme not in _PORTS or not parts.host or parts.auth:
            raise FetchRefused("a link is no plain web address")
        port = parts.port or _PORTS[parts.scheme]
        return cls(parts.scheme, parts.host.strip("[]"), port, parts.request_uri)

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}".removesuffix(f":{_PORTS[self.scheme]}")


def _parts_of(url: str) -> "Url | None":
    from urllib3.util import parse_url  # late, since most syncs send no request

    try:
        return parse_url(url) if len(url) <= _MAX_URL else None
    except ValueError:
        return None


def is_public(ip: str) -> bool:
    """Whether an IP address is global and not the home's. One that wraps IPv4 counts as that."""
    address = ip_address(ip)
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        if _is_at_home(address) and address not in _NAT64:
            return False
        if wrapped:
            return is_public(str(wrapped))
        return address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS


def _is_at_home(address: IPv6Address) -> bool:
    """With IPv6, the router and the printer have global addresses that begin like our own."""
    site = ip_network((address, _SITE_PREFIX), strict=False)
    return any(
        own.family == socket.AF_INET6 and ip_address(own.address) in site
        for interface in psutil.net_if_addrs().values()
        for own in interface
    )


@dataclass(frozen=True, slots=True)
class Proxy:
    address: Address
    headers: dict[str, str] = field(repr=False)
    """Its credentials, if it has any."""


def proxy_for(address: Address) -> Proxy | None:
    """Return the proxy that the environment names. No proxy can reach our own loopback."""
    proxies = getproxies_environment()
    kind = address.scheme if address.scheme in proxies else "all"
    if kind not in proxies or _is_loopback(address.host):
        return None
    if any(map(proxy_bypass_environment, (address.authority, address.host))):
        return None
    parts = _parts_of(url if "://" in (url := proxies[kind].strip()) else f"http://{url}")
    if not parts or parts.scheme != "http" or not parts.host:
        # Going direct instead would show the user's address to those it was to be hidden from.
        raise HostUnreachable(f"{kind}_proxy must have the form http://host:port")
    login = base64.b64encode(unquote_to_bytes(parts.auth or "")).decode()
    headers = {"Proxy-Authorization": f"Basic {login}"} if login else {}
    return Proxy(Address.of(f"http://{parts.netloc}"), headers)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def resolve(address: Address, *, private: bool) -> list[str]:
    """Look up one IP address of each family. Connect to these, as a second look-up may differ."""
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise HostUnreachable(f"the name {address.host} can't be looked up") from None
    by_family: dict[int, str] = {}
    for family, _, _, _, (ip, *_) in found:
        if not private and not is_public(str(ip)):
            raise FetchRefused(
                f"{address.authority} is a private address and not in 'private_hosts'"
            )
        by_family.setdefault(family, str(ip))
    return list(by_family.values())


@dataclass(frozen=True, slots=True)
class Reply:
    address: Address
    status: int
    headers: Message
    body: bytes

    @property
    def url(self) -> str:
        return self.address.origin + self.address.target

    @property
    def is_busy(self) -> bool:
        return self.status in (408, 429) or self.status >= 500

    def successful(self) -> "Reply":
        if self.status != 200:
            kind = FetchError if self.is_busy else FetchRefused
            raise kind(f"{self.address.host} answers with status {self.status}")
        return self


def follow(address: Address, step: Callable[[Address], Reply]) -> Reply:
    """Follow redirects. Every request goes through `step`, so that none escapes its checks."""
    for _ in range(_REDIRECTS + 1):
        reply = step(address)
        if reply.status not in (301, 302, 303, 307, 308) or "Location" not in reply.headers:
            return reply
        try:
            address = Address.of(urljoin(reply.url, reply.headers["Location"]))
        except ValueError:
            raise FetchRefused(f"{address.host} redirects to no web address") from None
    raise FetchRefused(f"{address.host} redirects more than {_REDIRECTS} times")


@dataclass(frozen=True, slots=True)
class Route:
    address: Address
    hosts: Sequence[str]
    """What to connect to, or to ask the proxy for."""
    proxy: Proxy | None = None
    is_trusted: bool = False

    @classmethod
    def to(cls, address: Address, *, private: bool) -> "Route":
        """Without `private` the host must be public, and a proxy gets only the checked address."""
        proxy = proxy_for(address)
        hosts = [address.host] if proxy and private else resolve(address, private=private)
        return cls(address, hosts, proxy, private)


def request(
    route: Route, headers: Mapping[str, str], limit: int, body: bytes | None = None
) -> Reply:
    """GET, or POST a `body`. `limit` is the reply's bytes, both before and after decompression."""
    address, hosts, proxy = route.address, route.hosts, route.proxy
    target, headers = address.target, {**headers, "Accept-Encoding": "gzip", "Connection": "close"}
    connection = http.client.HTTPConnection(address.host, address.port)
    connection.default_port = _PORTS[address.scheme]
    try:
        with closing(connection):
            if not proxy:
                connection.sock = _connect(address, hosts)
            elif route.is_trusted and address.scheme == "http":
                connection.sock = _connect_to_proxy(proxy)
                target, headers = address.origin + target, headers | proxy.headers
            else:
                connection.sock = _tunnel(proxy, address, hosts)
            if address.scheme == "https":
                connection.sock = _tls().wrap_socket(connection.sock, server_hostname=address.host)
            connection.sock.settimeout(REPLY_SECONDS)
            with _deadline(connection.sock):
                connection.request("GET" if body is None else "POST", target, body, headers)
                with connection.getresponse() as response:
                    content = _read(response, limit)
    except ssl.SSLCertVerificationError as error:
        raise HostUnreachable(
            f"{address.host} has a bad certificate: {error.verify_message}"
        ) from None
    except TimeoutError:
        raise FetchError(f"{address.host} took too long to answer") from None
    except (OSError, EOFError, ValueError, zlib.error, http.client.HTTPException):
        raise FetchError(f"the reply from {address.host} was cut short or garbled") from None
    if content is None:
        raise FetchRefused(f"the reply from {address.host} is larger than {limit / 1e6:g} MB")
    return Reply(address, response.status, response.headers, content)


def _connect(address: Address, ips: Sequence[str]) -> socket.socket:
    reason = ""
    for ip in ips:
        try:
            return socket.create_connection((ip, address.port), CONNECT_SECONDS)
        except OSError as error:
            reason = error.strerror or str(error)
    raise HostUnreachable(f"no connection to {address.authority}: {reason}")


def _connect_to_proxy(proxy: Proxy) -> socket.socket:
    try:
        return _connect(proxy.address, resolve(proxy.address, private=True))
    except HostUnreachable as error:
        raise HostUnreachable(f"the proxy is out of reach: {error}") from None


def _tunnel(proxy: Proxy, address: Address, hosts: Sequence[str]) -> socket.socket:
    """Have the proxy connect us to the first of `hosts` that it can."""
    for host in hosts:
        place = replace(address, host=host).authority
        with closing(http.client.HTTPConnection(proxy.address.host)) as connection:
            connection.sock = sock = _connect_to_proxy(proxy)
            sock.settimeout(REPLY_SECONDS)
            with _deadline(sock):
                connection.request("CONNECT", place, headers={"Host": place, **proxy.headers})
                # Not getresponse(), which closes a connection whose reply states no length.
                with http.client.HTTPResponse(sock, method="CONNECT") as response:
                    response.begin()
            if response.status == 200:
                connection.sock = None
                return sock
    raise HostUnreachable(f"the proxy refuses {address.authority} with status {response.status}")


@functools.cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # Python on macOS may come with none
    return context


@contextmanager
def _deadline(sock: socket.socket) -> Iterator[None]:
    """Disconnect after REPLY_SECONDS, even if the server keeps sending a byte at a time."""
    late = threading.Event()

    def disconnect() -> None:
        late.set()
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)  # beneath TLS, which is in use

    timer = threading.Timer(REPLY_SECONDS, disconnect)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if late.is_set():
            raise TimeoutError


def _read(response: http.client.HTTPResponse, limit: int) -> bytes | None:
    """Return the decompressed body, or None if it is too large."""
    if (response.length or 0) > limit or len(body := response.read(limit + 1)) > limit:
        return None
    if response.length:
        raise EOFError
    if response.headers.get("Content-Encoding", "").lower() == "gzip":
        body = gzip.GzipFile(fileobj=BytesIO(body)).read(limit + 1)
    return body if len(body) <= limit else None
