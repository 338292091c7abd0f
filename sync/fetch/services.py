"""Wikipedia for an artist's article, and ListenBrainz and Last.fm for who is played together."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

from tonewheel.device.library.names import artist_key
from tonewheel.device.text import printable
from tonewheel.sync.artists.store import Page
from tonewheel.sync.fetch import replies
from tonewheel.sync.fetch.client import Client, Service
from tonewheel.sync.fetch.replies import Malformed, Wiki, required
from tonewheel.sync.fetch.transport import Address, FetchError

_ITEM = re.compile(r"wikidata\.org/wiki/(Q\d+)$", re.MULTILINE)
_ARTICLE = re.compile(r"//en\.wikipedia\.org/wiki/([^#\n]+)$", re.MULTILINE)
_APPENDIX = re.compile(
    r"^== (?:See also|References|Notes|Further reading|External links) ==$.*?(?=^== |\Z)",
    re.MULTILINE | re.DOTALL,
)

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
_MAX_LINKS = 30


def _media_pattern(suffixes: str, sites: str = "(?!)") -> re.Pattern[str]:
    file = rf"[^/?#]+/[^?#]*\.(?:{suffixes})(?:[?#]|$)"
    return re.compile(rf"https?://(?:{file}|(?:[\w-]+\.)?(?:{sites}))", re.IGNORECASE)


_AUDIO = _media_pattern(
    "mp3|ogg|oga|opus|flac|m4a|wav", r"soundcloud\.com/.|bandcamp\.com/(album|track)/"
)
_IMAGES = _media_pattern("jpe?g|png|gif|webp")
_VIDEO = _media_pattern(
    "mp4|webm|ogv|mov|avi|mpe?g",
    r"youtube(-nocookie)?\.com/(watch|embed/)|youtu\.be/.|vimeo\.com/(video/)?\d",
)


@dataclass(frozen=True)
class ListeningData:
    similar: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    pages: tuple[Page, ...] = ()


def wikipedia(client: Client, links: Sequence[str]) -> list[Page]:
    """Fetch the article that MusicBrainz's links lead to, as a list of at most one page."""
    item, title = "", ""
    if found := _ITEM.search("\n".join(links)):
        item, title = _sitelink(client, found[1])
    elif found := _ARTICLE.search("\n".join(links)):
        title = unquote(found[1])
    if not title:
        return []
    query = {
        "action": "query",
        "titles": title,
        "redirects": 1,
        "prop": "extracts|pageprops|pageimages|extlinks",
        "explaintext": 1,
        "exsectionformat": "wiki",
        "piprop": "original",
        "ellimit": "max",
    }
    reply = _wikimedia(client, "Wikipedia", client.settings.wikipedia_url, query)
    (page,) = required(reply, "query")["pages"].values()
    properties = page.get("pageprops", {})
    # A redirect can lead from a singer to her band, or to a list of namesakes.
    another = item and properties.get("wikibase_item", item) != item
    if "missing" in page or "disambiguation" in properties or another:
        return []
    text = re.sub(r"\n{2,}", "\n", _APPENDIX.sub("", required(page, "extract"))).strip()
    title = required(page, "title")
    url = "https://en.wikipedia.org/wiki/" + quote(title.replace(" ", "_"), safe="/(),:!'")
    media = [page.get("original", {}).get("source", "")]
    media += [link["*"] for link in page.get("extlinks", ())]
    credit = "Wikipedia's contributors, CC BY-SA 4.0"
    return [with_media(Page(url, text, title, credit), media)] if text else []


def _sitelink(client: Client, item: str) -> tuple[str, str]:
    """Return the item's present ID, which differs after a merge, and its article's title."""
    query = {"action": "wbgetentities", "ids": item, "props": "sitelinks", "sitefilter": "enwiki"}
    reply = _wikimedia(client, "Wikidata", client.settings.wikidata_url, query)
    if "error" in reply:
        return item, ""
    (entity,) = required(reply, "entities").values()
    return entity["id"], (entity.get("sitelinks") or {}).get("enwiki", {}).get("title", "")


def _wikimedia(client: Client, name: str, url: str, query: dict[str, Any]) -> Any:
    service = Service(name, url, 0.5, operator="Wikimedia")
    reply = client.json(service, "", {**query, "format": "json"}, Wiki)
    if reply is None:
        raise Malformed
    if "error" in reply and reply["error"]["code"] != "no-such-entity":
        raise FetchError(f"{name} reports the error {reply['error']['code']!r:.40}")
    return reply


def listenbrainz(client: Client, mbid: str) -> tuple[str, ...]:
    """Fetch the names of similar artists, most alike first."""
    service = Service("ListenBrainz", client.settings.listenbrainz_url, interval=1.0)
    query = {"artist_mbids": mbid, "algorithm": _ALGORITHM}
    rows = client.json(service, "/similar-artists/json", query, replies.SimilarArtists) or []
    return _names(sorted(rows, key=lambda row: -(row["score"] or 0)))[:_SIMILAR]


def lastfm(client: Client, mbid: str, name: str) -> ListeningData:
    """Fetch an artist's data. A placeholder, another artist or a page for several gives none."""
    if not (artist := _lastfm(client, "artist.getinfo", mbid).get("artist")):
        return ListeningData()
    text = artist.get("bio", {}).get("content", "").partition('<a href="https://www.last.fm')[0]
    text = html.unescape(re.sub(r"<[^<>]*>", "", text)).strip()
    if artist.get("mbid"):
        same = artist["mbid"] == mbid
    else:
        same = artist_key(artist["name"]) == artist_key(name)
    if not same or _NAMESAKES.search(text[:200]):
        return ListeningData()
    url = required(artist, "url")
    Address.of(url)  # it is shown as a link
    page = Page(url, text, printable(artist["name"]), "Last.fm's users, CC BY-SA")
    similar = _lastfm(client, "artist.getsimilar", mbid).get("similarartists", {})
    return ListeningData(
        _names(similar.get("artist", ()))[:_SIMILAR],
        _names((artist.get("tags") or {}).get("tag", ()))[:_TAGS],
        (page,) if text else (),
    )


def _lastfm(client: Client, method: str, mbid: str) -> Any:
    """Call a method. Errors come in the body, whose text isn't shown, as it may quote the key."""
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
        raise FetchError(f"Last.fm reports error {error}")
    return reply


def _names(rows: Any) -> tuple[str, ...]:
    """Return the names of the rows that have one. Last.fm gives a single row without a list."""
    names = (row.get("name") or "" for row in ([rows] if isinstance(rows, dict) else rows))
    return tuple(printable(name) for name in names if name.strip())


def with_media(page: Page, links: Iterable[str]) -> Page:
    """Add the http and https links to audio, images and video. None of them is requested."""
    usable = [link for link in dict.fromkeys(links) if len(link) < 2000 and link.isprintable()]
    audio, images, video = (
        tuple(filter(kind.match, usable))[:_MAX_LINKS] for kind in (_AUDIO, _IMAGES, _VIDEO)
    )
    return replace(page, audio=audio, images=images, video=video)
