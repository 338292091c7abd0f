"""The polite client for services and linked sites: rate limits, retries and robots.txt."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import urlencode

from protego import Protego

from tonewheel.device.sync_settings import FetchSettings
from tonewheel.sync.fetch import replies, transport
from tonewheel.sync.fetch.jobs import RateLimiter, ServiceDown
from tonewheel.sync.fetch.transport import Address, FetchError, FetchRefused, HostUnreachable, Reply

REPLY_BYTES = 10_000_000
"""The limit for a service's reply, or an image."""
_ROBOT = "Tonewheel"
_AGENT = f"{_ROBOT}/0.1"
_ROBOTS_BYTES = 512_000
_ROBOTS_CACHED = 200
_SITE_INTERVAL = 1.0
_MAX_SITE_PAUSE, _MAX_SERVICE_PAUSE = 30, 120
"""The longest pauses, in seconds, that we wait for."""
_ATTEMPTS = 4
_FAILURES_IN_A_ROW = 3


def user_agent(contact: str) -> str:
    return f"{_AGENT} ( {contact} )" if contact else _AGENT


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
    def __init__(self, settings: FetchSettings, limiter: RateLimiter) -> None:
        self.settings = settings
        self.requests = 0
        self.down: dict[str, str] = {}
        """The services that were given up, each with the reason."""
        self.limiter = limiter
        self.crawler = Crawler(limiter, self._link_get)
        self._failures: Counter[str] = Counter()

    def json(self, service: Service, path: str, query: Mapping[str, object], schema: Any) -> Any:
        """Return the parsed reply, or None if the service has no such thing."""
        body = self.ask(service, f"{path}?{urlencode(query)}")
        return None if body is None else replies.parse(body, schema)

    def ask(self, service: Service, path: str) -> bytes | None:
        """Return the reply's body, or None if the service has no such thing."""
        if service.name in self.down:
            raise ServiceDown(service.name)
        base = service.url.rstrip("/") if path.startswith("/") else service.url
        try:
            reply = self._get_with_retries(service, Address.of(base + path))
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
        if (
            reply.status in (401, 403)
            and reply.address.authority == Address.of(service.url).authority
        ):
            self.give_up(service, f"denies access. {service.if_forbidden}".strip())
        return None if reply.status == 404 else reply.successful().body

    def give_up(self, service: Service, reason: str) -> NoReturn:
        self.down[service.name] = f"{service.name} {reason}"
        raise ServiceDown(service.name) from None

    def _get_with_retries(self, service: Service, first: Address) -> Reply:
        """Retry with exponential backoff, unless the failure is permanent."""
        attempt = 1
        while True:
            try:
                reply = transport.follow(first, lambda address: self._service_get(service, address))
                return reply.successful() if reply.is_busy else reply
            except FetchError as error:
                attempts = 2 if isinstance(error, HostUnreachable) else _ATTEMPTS
                if isinstance(error, FetchRefused) or attempt >= attempts:
                    raise
            self.limiter.pause(service.account, 2.0**attempt)
            attempt += 1

    def _service_get(self, service: Service, address: Address) -> Reply:
        if address.authority != Address.of(service.url).authority:
            try:
                reply = self._link_get(address, REPLY_BYTES)
            except HostUnreachable as error:  # one of an archive's many hosts, not the service
                raise FetchError(str(error)) from None
        else:
            if (seconds := self.limiter.remaining(service.account)) > _MAX_SERVICE_PAUSE:
                self.give_up(service, f"asks for a pause of {math.ceil(seconds / 60)} minutes.")
            self.limiter.wait(service.account)
            agent = user_agent(self.settings.contact)
            try:
                reply = self._get(address, agent, REPLY_BYTES, private=True)
            finally:
                self.limiter.pause(service.account, service.interval)
        self.limiter.apply_retry_after(service.account, reply)
        return reply

    def _link_get(self, address: Address, limit: int) -> Reply:
        """Follow a link without sending the contact. A private host must be in the settings."""
        allowed = address.authority in map(str.lower, self.settings.private_hosts)
        return self._get(address, _AGENT, limit, private=allowed)

    def _get(self, address: Address, agent: str, limit: int, *, private: bool) -> Reply:
        route = transport.Route.to(address, private=private)
        self.requests += 1
        return transport.request(route, {"User-Agent": agent}, limit)


class Crawler:
    """Fetches from linked web sites, within their robots.txt."""

    def __init__(self, limiter: RateLimiter, get: Callable[[Address, int], Reply]) -> None:
        """`get` makes one request of at most so many bytes, and refuses a private address."""
        self._limiter = limiter
        self._get = get
        self._robots: dict[str, Protego | None] = {}

    def visit(self, url: str, limit: int) -> Reply:
        def step(address: Address) -> Reply:
            rules = self._rules(address)
            if not rules.can_fetch(address.origin + address.target, _ROBOT):
                raise FetchRefused(f"the robots.txt of {address.host} forbids it")
            return self._limited_get(address, limit, _crawl_delay(rules))

        return transport.follow(Address.of(url), step).successful()

    def _limited_get(self, address: Address, limit: int, interval: float) -> Reply:
        if self._limiter.remaining(address.host) > _MAX_SITE_PAUSE:
            raise FetchError(f"{address.host} asks for a pause")
        self._limiter.wait(address.host)
        try:
            reply = self._get(address, limit)
        finally:
            self._limiter.pause(address.host, interval)
        self._limiter.apply_retry_after(address.host, reply)
        return reply

    def _rules(self, address: Address) -> Protego:
        """Return a site's rules. By RFC 9309, a missing file allows all, an unreadable one none."""
        if address.origin not in self._robots:
            if len(self._robots) >= _ROBOTS_CACHED:
                del self._robots[next(iter(self._robots))]
            try:
                rules = self._robots[address.origin] = self._read_rules(address)
            except FetchRefused:
                raise
            except FetchError:
                self._robots[address.origin] = None
            else:
                self._limiter.pause(address.host, _crawl_delay(rules))
        if (known := self._robots[address.origin]) is None:
            raise FetchError(f"the robots.txt of {address.host} can't be read")
        return known

    def _read_rules(self, address: Address) -> Protego:
        reply = transport.follow(
            Address.of(f"{address.origin}/robots.txt"),
            lambda each: self._limited_get(each, _ROBOTS_BYTES, _SITE_INTERVAL),
        )
        missing = reply.status >= 400 and not reply.is_busy
        text = "" if missing else reply.successful().body.decode("utf-8-sig", "replace")
        return Protego.parse(text)


def _crawl_delay(rules: Protego) -> float:
    return min(max(_SITE_INTERVAL, rules.crawl_delay(_ROBOT) or 0), 3600)
