"""An artist's English Wikipedia article, reached by links and never by its name."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from tonewheel.sync.artists.records import Page
from tonewheel.sync.fetch.client import Client, Service
from tonewheel.sync.fetch.failures import Failed, Malformed
from tonewheel.sync.fetch.media import with_media
from tonewheel.sync.fetch.replies import Wiki, required

_ITEM = re.compile(r"wikidata\.org/wiki/(Q\d+)$", re.MULTILINE)
_ARTICLE = re.compile(r"//en\.wikipedia\.org/wiki/([^#\n]+)$", re.MULTILINE)
_APPENDIX = re.compile(
    r"^== (?:See also|References|Notes|Further reading|External links) ==$.*?(?=^== |\Z)",
    re.MULTILINE | re.DOTALL,
)


def article(client: Client, links: Sequence[str]) -> list[Page]:
    """The one article that MusicBrainz's links lead to, if there is one."""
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
    reply = _ask(client, "Wikipedia", client.settings.wikipedia_url, query)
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
    """The item's present ID, which differs after a merge, and its article's title."""
    query = {"action": "wbgetentities", "ids": item, "props": "sitelinks", "sitefilter": "enwiki"}
    reply = _ask(client, "Wikidata", client.settings.wikidata_url, query)
    if "error" in reply:
        return item, ""
    (entity,) = required(reply, "entities").values()
    return entity["id"], (entity.get("sitelinks") or {}).get("enwiki", {}).get("title", "")


def _ask(client: Client, name: str, url: str, query: dict[str, Any]) -> Any:
    # Wikimedia allows about 10 requests a minute to a client that gives no contact.
    service = Service(name, url, 0.5 if client.settings.contact else 6.0, operator="Wikimedia")
    reply = client.json(service, "", {**query, "format": "json"}, Wiki)
    if reply is None:
        raise Malformed
    if "error" in reply and reply["error"]["code"] != "no-such-entity":
        raise Failed(f"{name} reports the error {reply['error']['code']!r:.40}")
    return reply
