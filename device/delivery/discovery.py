"""Announce a home computer on the local network, and find it there, with multicast DNS.

Anyone can announce anything, so an address found here proves nothing. `link` decides whom to
trust. Only IPv4 is used, and nothing is ever sent for a server that listens on loopback.
"""

import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv4Interface, ip_address
from queue import Empty, SimpleQueue
from typing import TypeVar

import psutil

from tonewheel.device.errors import TonewheelError
from tonewheel.device.storage.files import warn

T = TypeVar("T")

SERVICE = "_tonewheel._tcp.local."
_SEARCH_SECONDS = 6
"""Long enough for three queries, since Wi-Fi drops multicast packets."""
_PATIENCE_SECONDS = 30
"""After this, an address that still hasn't given its whole answer is given up."""
_MOST_ADDRESSES = 64
_RECHECK_SECONDS = 3


class NotFound(TonewheelError):
    """No announced address passed. `failures` says why, for each one that was tried."""

    def __init__(self, message: str, failures: list[TonewheelError]) -> None:
        super().__init__(message)
        self.failures = failures


def _interfaces() -> list[IPv4Interface]:
    """Return this machine's addresses with their networks, without loopback."""
    up = {name for name, status in psutil.net_if_stats().items() if status.isup}
    found = (
        IPv4Interface(f"{entry.address}/{entry.netmask or 32}")
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
    )
    return sorted(interface for interface in found if not interface.ip.is_loopback)


@contextmanager
def announcing(address: str, port: int) -> Iterator[None]:
    """Announce a server that is bound to `address`, on the networks that can reach it."""
    if ip_address(address).is_loopback:
        yield
        return
    stop = threading.Event()
    thread = threading.Thread(target=_keep_announced, args=[address, port, stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _keep_announced(bound: str, port: int, stop: threading.Event) -> None:
    """Follow the machine's addresses: the network may come up late, or give out a new one."""
    announced: list[str] = []
    with ExitStack() as stack:
        while not stop.is_set():
            own = (str(interface.ip) for interface in _interfaces())
            addresses = [each for each in own if each == bound or ip_address(bound).is_unspecified]
            if addresses != announced:
                stack.close()
                if announced := addresses:
                    _announce(stack, addresses, port)
            stop.wait(_RECHECK_SECONDS)


def _announce(stack: ExitStack, addresses: list[str], port: int) -> None:
    # A random name can't clash with another home's, or with the system's own responder.
    name = f"tonewheel-{secrets.token_hex(6)}"
    try:
        from zeroconf import ServiceInfo, Zeroconf

        service = ServiceInfo(
            SERVICE, f"{name}.{SERVICE}", port, server=f"{name}.local.", parsed_addresses=addresses
        )
        responder = stack.enter_context(Zeroconf(addresses))
        responder.register_service(service, cooperating_responders=True)
    except Exception as error:  # the server is still of use to whoever has its address
        warn(f"Players need this computer's address, since it can't be announced: {error}")


def search(attempt: Callable[[str], T]) -> T:
    """Call `attempt` with each announced URL, and return the first result.

    `attempt` raises a TonewheelError to pass a URL over. The calls run side by side, so that an
    address which doesn't answer holds up no other.
    """
    outcomes: SimpleQueue[tuple[T] | Exception] = SimpleQueue()
    tried: set[str] = set()

    def run(url: str) -> None:
        try:
            outcomes.put((attempt(url),))
        except Exception as error:
            outcomes.put(error)

    def start(url: str) -> None:
        if url not in tried and len(tried) < _MOST_ADDRESSES:
            tried.add(url)
            threading.Thread(target=run, args=[url], daemon=True).start()

    failures: list[TonewheelError] = []
    with _browsing(start):
        began = time.monotonic()
        while time.monotonic() - began < (
            _PATIENCE_SECONDS if len(failures) < len(tried) else _SEARCH_SECONDS
        ):
            with suppress(Empty):
                outcome = outcomes.get(timeout=0.2)
                if isinstance(outcome, tuple):
                    return outcome[0]
                if not isinstance(outcome, TonewheelError):
                    raise outcome
                failures.append(outcome)
    raise NotFound("Your home computer was not found on this network.", failures)


@contextmanager
def _browsing(found: Callable[[str], None]) -> Iterator[None]:
    """Call `found` with each announced URL that lies on one of this machine's own networks."""
    import asyncio

    from zeroconf import ServiceBrowser, ServiceStateChange, Zeroconf
    from zeroconf.asyncio import AsyncServiceInfo

    if not (interfaces := _interfaces()):
        raise NotFound("This player is not connected to a network.", [])

    async def resolve(zeroconf: Zeroconf, name: str) -> None:
        service = AsyncServiceInfo(SERVICE, name)
        await service.async_request(zeroconf, 1000 * _SEARCH_SECONDS)
        for address in service.parsed_addresses():
            # Or a stranger could make the player call any host, its own loopback included.
            if any(ip_address(address) in interface.network for interface in interfaces):
                found(f"https://{address}:{service.port}")

    def changed(zeroconf: Zeroconf, name: str, state_change: ServiceStateChange, **_: str) -> None:
        if zeroconf.loop and state_change is not ServiceStateChange.Removed:
            look_up = asyncio.run_coroutine_threadsafe(resolve(zeroconf, name), zeroconf.loop)
            look_ups.callback(look_up.cancel)

    with (
        Zeroconf([str(interface.ip) for interface in interfaces]) as zeroconf,
        ExitStack() as look_ups,
        ServiceBrowser(zeroconf, SERVICE, [changed]),
    ):
        yield
