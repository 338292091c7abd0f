"""The polite client for services and linked sites: paced, retried, and within robots.txt."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import urlencode

from protego import Protego

from tonewheel.device.sync_settings import FetchSettings
from tonewheel.sync.fetch import replies, transport
from tonewheel.sync.fetch.failures import FetchError, FetchRefused, HostUnreachable, ServiceDown
from tonewheel.sync.fetch.jobs import Pace
from tonewheel.sync.fetch.transport import Address, Reply, follow, resolve

ROBOT = "Tonewheel"
_ROBOTS_BYTES = 512_000
_ROBOTS_KEPT = 200
_SITE_PATIENCE = 30
"""The longest pause, in seconds, that is sat out."""
_INTERVAL = 1.0

PAGE_BYTES = 3_000_000
REPLY_BYTES = 10_000_000
"""Of a service's reply, or an image."""
_ATTEMPTS = 4
_FAILURES_IN_A_ROW = 3
_PATIENCE = 120
"""The longest pause, in seconds, that is sat out."""
_AGENT = f"{ROBOT}/0.1"


class Sites:
    def __init__(self, pace: Pace, get: Callable[[Address, int], Reply]) -> None:
        """`get` makes one request of at most so many bytes, and refuses a private address."""
        self._pace = pace
        self._get = get
        self._robots: dict[str, Protego | None] = {}

    def visit(self, url: str, limit: int) -> Reply:
        def step(address: Address) -> Reply:
            rules = self._rules(address)
            if not rules.can_fetch(address.origin + address.target, ROBOT):
                raise FetchRefused(f"the robots.txt of {address.host} forbids it")
            return self._paced_get(address, limit, _crawl_delay(rules))

        return follow(Address.of(url), step).successful()

    def _paced_get(self, address: Address, limit: int, interval: float) -> Reply:
        if self._pace.remaining(address.host) > _SITE_PATIENCE:
            raise FetchError(f"{address.host} asks for a pause")
        self._pace.wait(address.host)
        try:
            reply = self._get(address, limit)
        finally:
            self._pace.pause(address.host, interval)
        self._pace.handle(address.host, reply)
        return reply

    def _rules(self, address: Address) -> Protego:
        """As in RFC 9309: a missing robots.txt allows all, and one that can't be read nothing."""
        if address.origin not in self._robots:
            if len(self._robots) >= _ROBOTS_KEPT:
                del self._robots[next(iter(self._robots))]
            try:
                rules = self._robots[address.origin] = self._read_rules(address)
            except FetchRefused:
                raise
            except FetchError:
                self._robots[address.origin] = None
            else:
                self._pace.pause(address.host, _crawl_delay(rules))
        if (known := self._robots[address.origin]) is None:
            raise FetchError(f"the robots.txt of {address.host} can't be read")
        return known

    def _read_rules(self, address: Address) -> Protego:
        reply = follow(
            Address.of(f"{address.origin}/robots.txt"),
            lambda each: self._paced_get(each, _ROBOTS_BYTES, _INTERVAL),
        )
        missing = reply.status >= 400 and not reply.is_busy
        text = "" if missing else reply.successful().body.decode("utf-8-sig", "replace")
        return Protego.parse(text)


def _crawl_delay(rules: Protego) -> float:
    return min(max(_INTERVAL, rules.crawl_delay(ROBOT) or 0), 3600)


@dataclass(frozen=True)
class Service:
    name: str
    url: str
    interval: float
    """Seconds from a reply to the next request."""
    operator: str = ""
    """Services of one operator share its limit."""
    if_forbidden: str = ""
    """What to tell the user when the service denies access."""

    @property
    def account(self) -> str:
        return self.operator or self.name


class Client:
    def __init__(self, settings: FetchSettings, pace: Pace) -> None:
        self.settings = settings
        self.requests = 0
        self.down: dict[str, str] = {}
        """The services that were given up, each with the reason."""
        self.pace = pace
        self.sites = Sites(pace, self._link_get)
        self._failures: Counter[str] = Counter()

    def json(
        self, service: Service, path: str, query: Mapping[str, object], form: Any = Any
    ) -> Any:
        """A reply of the given form, or None if the service has no such thing."""
        body = self.ask(service, f"{path}?{urlencode(query)}")
        return None if body is None else replies.parse(body, form)

    def ask(self, service: Service, path: str) -> bytes | None:
        """None if the service has no such thing."""
        if service.name in self.down:
            raise ServiceDown(service.name)
        base = service.url.rstrip("/") if path.startswith("/") else service.url
        try:
            reply = self._persist(service, Address.of(base + path))
        except FetchRefused:
            raise
        except HostUnreachable as error:
            self.give_up(service, f"can't be reached ({error}). Check the network.")
        except FetchError as error:
            self._failures[service.name] += 1
            if self._failures[service.name] >= _FAILURES_IN_A_ROW:
                self.down[service.name] = f"{service.name} keeps failing ({error})."
            raise
        self._failures[service.name] = 0
        if reply.status in (401, 403) and reply.address.place == Address.of(service.url).place:
            self.give_up(service, f"denies access. {service.if_forbidden}".strip())
        return None if reply.status == 404 else reply.successful().body

    def give_up(self, service: Service, reason: str) -> NoReturn:
        self.down[service.name] = f"{service.name} {reason}"
        raise ServiceDown(service.name) from None

    def _persist(self, service: Service, first: Address) -> Reply:
        """Try again, ever more slowly, while the trouble may pass."""
        attempt = 1
        while True:
            try:
                reply = follow(first, lambda address: self._service_get(service, address))
                return reply.successful() if reply.is_busy else reply
            except FetchError as error:
                attempts = 2 if isinstance(error, HostUnreachable) else _ATTEMPTS
                if isinstance(error, FetchRefused) or attempt >= attempts:
                    raise
            self.pace.pause(service.account, 2.0**attempt)
            attempt += 1

    def _service_get(self, service: Service, address: Address) -> Reply:
        if address.place != Address.of(service.url).place:
            try:
                reply = self._link_get(address, REPLY_BYTES)
            except HostUnreachable as error:  # one of an archive's many hosts, not the service
                raise FetchError(str(error)) from None
        else:
            if (seconds := self.pace.remaining(service.account)) > _PATIENCE:
                self.give_up(service, f"asks for a pause of {math.ceil(seconds / 60)} minutes.")
            self.pace.wait(service.account)
            contact = self.settings.contact
            agent = f"{_AGENT} ( {contact} )" if contact else _AGENT
            try:
                reply = self._get(address, resolve(address, private=True), agent, REPLY_BYTES)
            finally:
                self.pace.pause(service.account, service.interval)
        self.pace.handle(service.account, reply)
        return reply

    def _link_get(self, address: Address, limit: int) -> Reply:
        """From an address that the user didn't name: without the contact, and never private."""
        allowed = address.place in map(str.lower, self.settings.private_hosts)
        return self._get(address, resolve(address, private=allowed), _AGENT, limit)

    def _get(self, address: Address, ips: list[str], agent: str, limit: int) -> Reply:
        self.requests += 1
        return transport.get(address, ips, agent, limit)
