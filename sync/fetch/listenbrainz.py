"""One account at ListenBrainz, or at a server with its API: its limits, errors and retries.

liblistenbrainz doesn't fit. It has no timeout and no User-Agent, repeats a POST blindly, and drops
the path of a base URL, which other servers need. No message quotes a reply: it may hold the token.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tonewheel.device.sync_settings import ListenBrainzSettings
from tonewheel.sync.fetch import replies, transport
from tonewheel.sync.fetch.client import REPLY_BYTES, user_agent
from tonewheel.sync.fetch.jobs import DAY, RateLimiter
from tonewheel.sync.fetch.transport import Address, FetchError, FetchRefused, Reply, Route

Record = Mapping[str, Any]
"""A listen in the service's JSON."""

_ATTEMPTS = 4
_LISTENS_PER_PAGE = 1000


class Rejected(FetchRefused):
    """The server took none of the listens, because at least one is invalid or all are too large."""


class Account:
    def __init__(self, settings: ListenBrainzSettings, contact: str, limiter: RateLimiter) -> None:
        self._base = settings.url.rstrip("/").removesuffix("/1") + "/1"
        self._server = Address.of(self._base)
        self._limiter = limiter
        self._headers = {
            "User-Agent": user_agent(contact),
            "Authorization": f"Token {settings.token.strip()}",
            "Content-Type": "application/json",
        }
        self._user: str | None = None

    def submit(self, records: Sequence[Record]) -> None:
        """Send those that the server lacks. When this returns, it has them all.

        A request that failed may have arrived all the same, so each attempt asks again.
        """
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return self._submit_once(records)
            except FetchError as error:
                is_final = isinstance(error, FetchRefused | transport.HostUnreachable)
                if is_final or attempt == _ATTEMPTS:
                    raise
            self._limiter.pause(self._server.authority, 2.0 ** (attempt - 1))
        return None

    def _submit_once(self, records: Sequence[Record]) -> None:
        held = self._held([record["listened_at"] for record in records])
        if not (new := [record for record in records if _identity(record) not in held]):
            return
        body = json.dumps({"listen_type": "import", "payload": new}).encode()
        reply = self._request("/submit-listens", body)
        if reply.status in (401, 403):
            raise FetchRefused("it denies access. Check 'token' under [listenbrainz]")
        if reply.status in (400, 413):
            raise Rejected
        with suppress(replies.Malformed):
            if reply.status == 200 and replies.parse(reply.body, replies.Submitted):
                return
        # Such as a redirect, which would take the token along, or the login page of a network.
        raise FetchRefused(
            f"its reply, with status {reply.status}, is not that of ListenBrainz's API. "
            "Check 'url' under [listenbrainz]"
        )

    def _held(self, times: Sequence[int]) -> set[tuple[int, str]]:
        """Return the server's listens around these times. Some servers can't be asked for them."""
        if self._user is None:
            self._user = self._get("/validate-token", replies.TokenOwner).get("user_name", "")
        held: set[tuple[int, str]] = set()
        while self._user and times:
            before = max(times) + 1
            query = f"max_ts={before}&count={_LISTENS_PER_PAGE}"
            path = f"/user/{quote(self._user, safe='')}/listens?{query}"
            page = self._get(path, replies.Listens).get("payload", {}).get("listens", [])
            held.update(map(_identity, page))
            oldest = min((listen["listened_at"] for listen in page), default=before)
            if oldest >= before:
                break
            # The oldest second is asked for again, since the page may end within it.
            times = [each for each in times if each <= min(oldest, before - 2)]
        return held

    def _get(self, path: str, schema: Any) -> Any:
        reply = self._request(path)
        with suppress(replies.Malformed):
            return replies.parse(reply.body, schema) if reply.status == 200 else {}
        return {}

    def _request(self, path: str, body: bytes | None = None) -> Reply:
        route, account = _route(Address.of(self._base + path)), self._server.authority
        self._limiter.wait(account)
        reply = transport.request(route, self._headers, REPLY_BYTES, body)
        self._limiter.apply_retry_after(account, reply)
        if reply.status == 429 or reply.headers.get("X-RateLimit-Remaining") == "0":
            with suppress(ValueError):
                seconds = int(reply.headers.get("X-RateLimit-Reset-In", ""))
                self._limiter.pause(account, min(seconds + 1, DAY))  # it is rounded down
        is_unsupported = reply.status == 501
        return reply.successful() if reply.is_busy and not is_unsupported else reply


def _route(address: Address) -> Route:
    """Without TLS, the token may cross neither a proxy nor the internet."""
    if address.scheme == "https":
        return Route.to(address, private=True)
    ips = transport.resolve(address, private=True)
    if any(map(transport.is_public, ips)):
        raise FetchRefused("outside your own network, 'url' must start with https://")
    return Route(address, ips)


def _identity(record: Record) -> tuple[int, str]:
    return record["listened_at"], record["track_metadata"]["track_name"].strip().casefold()
