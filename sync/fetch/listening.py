"""ListenBrainz and Last.fm: who is played together. Both are asked by MBID only."""

import html
import re
from dataclasses import dataclass
from typing import Any

from tonewheel.device.library.names import artist_key
from tonewheel.device.text import printable
from tonewheel.sync.artists.records import Page
from tonewheel.sync.fetch import replies
from tonewheel.sync.fetch.addresses import Address
from tonewheel.sync.fetch.client import Client, Service
from tonewheel.sync.fetch.failures import Failed

_SIMILAR = 50
_TAGS = 10
_ALGORITHM = (
    "session_based_days_7500_session_300_contribution_5_threshold_10_limit_100_filter_True_skip_30"
)
_NOT_FOUND, _BAD_KEY, _SUSPENDED_KEY, _TOO_FAST = 6, 10, 26, 29
_CHECK_KEY = "Check 'lastfm_key'."
# Last.fm has one page for a name, whose text then opens by saying how many share it.
_NAMESAKES = re.compile(
    r"\bthere (?:are|is|have been)\b[^.\n]{0,60}\b(?:artists?|bands?|acts|groups)\b"
    r"|\bis the name of (?:at least|several|multiple|more than|two|three|\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Heard:
    similar: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    pages: tuple[Page, ...] = ()


def listenbrainz(client: Client, mbid: str) -> Heard:
    service = Service("ListenBrainz", client.settings.listenbrainz_url, interval=1.0)
    query = {"artist_mbids": mbid, "algorithm": _ALGORITHM}
    rows = client.json(service, "/similar-artists/json", query, replies.SimilarArtists) or []
    return Heard(_names(sorted(rows, key=lambda row: -row["score"]))[:_SIMILAR])


def lastfm(client: Client, mbid: str, name: str) -> Heard:
    """Nothing if Last.fm answers with its placeholder, another artist, or a page for several."""
    if not (artist := _lastfm(client, "artist.getinfo", mbid).get("artist")):
        return Heard()
    text = artist.get("bio", {}).get("content", "").partition('<a href="https://www.last.fm')[0]
    text = html.unescape(re.sub(r"<[^<>]*>", "", text)).strip()
    if artist.get("mbid"):
        same = artist["mbid"] == mbid
    else:
        same = artist_key(artist["name"]) == artist_key(name)
    if not same or _NAMESAKES.search(text[:200]):
        return Heard()
    url = replies.required(artist, "url")
    Address.of(url)  # it is shown as a link
    page = Page(url, text, printable(artist["name"]), "Last.fm's users, CC BY-SA")
    similar = _lastfm(client, "artist.getsimilar", mbid).get("similarartists", {})
    return Heard(
        _names(similar.get("artist", ()))[:_SIMILAR],
        _names((artist.get("tags") or {}).get("tag", ()))[:_TAGS],
        (page,) if text else (),
    )


def _lastfm(client: Client, method: str, mbid: str) -> Any:
    """Errors come in the body, often under status 200. Their text isn't shown: it may quote us."""
    settings = client.settings
    service = Service("Last.fm", settings.lastfm_url, interval=0.25, if_forbidden=_CHECK_KEY)
    query = {"method": method, "mbid": mbid, "api_key": settings.lastfm_key, "format": "json"}
    reply = client.json(service, "", query, replies.Lastfm) or {}
    error = reply.get("error")
    if error in (_BAD_KEY, _SUSPENDED_KEY):
        client.give_up(service, f"denies access. {_CHECK_KEY}")
    if error == _TOO_FAST:
        client.give_up(service, "asks for a pause.")
    if error not in (None, _NOT_FOUND):
        raise Failed(f"Last.fm reports error {error}")
    return reply


def _names(rows: Any) -> tuple[str, ...]:
    """Last.fm gives a list of one without the list."""
    return tuple(printable(row["name"]) for row in ([rows] if isinstance(rows, dict) else rows))
