"""Pages and cover images from a search engine, as in the theses. Ours is the user's SearXNG."""

import warnings
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote

from lxml import etree, html
from lxml.html import HtmlElement

from tonewheel.device.text import printable
from tonewheel.sync.artists.store import Page
from tonewheel.sync.fetch.client import Client, Service
from tonewheel.sync.fetch.replies import SearchResults, required
from tonewheel.sync.fetch.services import with_media
from tonewheel.sync.fetch.transport import FetchError, FetchRefused
from tonewheel.sync.fetch.wanted import mentions, words

_SCHEMES = ("music review", "music genre style", "music members")
"""Schedl's query schemes MR, MGS and MM."""
_RESULT_LISTS = 5
_COVER_PAGES = 5
_PAGE_BYTES = 3_000_000
_MAX_IMAGES = 500
_MAX_ANCESTORS = 3
_MAX_ELEMENTS = 30_000
_MAX_CHARACTERS = 200_000
_NO_JSON = "Add 'json' to 'search: formats:' in its settings.yml, and let its limiter pass us."


def search(client: Client, phrases: Sequence[str], keywords: str, count: int) -> list[str]:
    """Return the addresses of the best `count` results."""
    service = Service("SearXNG", client.settings.searxng_url, 3.0, if_forbidden=_NO_JSON)
    # SearXNG reads a word such as "!g" or ":fr" as a command, even within quotes.
    quoted = (" ".join(w.lstrip("!:<") for w in p.replace('"', " ").split()) for p in phrases)
    query = " ".join([*(f'"{phrase}"' for phrase in quoted), keywords])
    urls: dict[str, None] = {}
    for number in range(1, _RESULT_LISTS + 1):
        asked = {"q": query, "format": "json", "pageno": number}
        reply = client.json(service, "/search", asked, SearchResults)
        before = len(urls)
        urls.update(
            (result["url"].partition("#")[0], None) for result in required(reply, "results")
        )
        if not urls and reply.get("unresponsive_engines"):
            raise FetchError("SearXNG's engines don't answer")
        if len(urls) == before or len(urls) >= count:
            break
    return list(urls)[:count]


def pages_about(
    client: Client, name: str, clues: Sequence[str] | None, old: Mapping[str, Page]
) -> list[Page]:
    """Find pages that name the artist and, unless `clues` is None, one of those titles or people.

    A page that can't be reached is taken from `old`, by its address.
    """
    count = client.settings.search_pages
    urls = dict.fromkeys(url for each in _SCHEMES for url in search(client, [name], each, count))
    pages: dict[str, Page] = {}
    failures = 0
    for url in urls:
        try:
            page = _main_text(url, _read_html(client, url))
        except FetchRefused:
            continue
        except FetchError:
            failures += 1
            if url not in old:
                continue
            page = old[url]
        text = words(f"{page.title}\n{page.text}")
        if page.text and mentions(text, [name]) and (clues is None or mentions(text, clues)):
            pages.setdefault(page.text, page)  # a mirror would count every word twice
    if failures > len(urls) / 2:
        raise FetchError("most of the pages that were found can't be reached")
    return list(pages.values())


def cover_candidates(client: Client, artist: str, album: str) -> list[str]:
    """Find the addresses of images, those nearest to both names first (Schedl 3.3.5)."""
    found: list[tuple[int, str]] = []
    for url in search(client, [artist, album], "cover", _COVER_PAGES):
        with suppress(FetchError):
            found += _images_near(_read_html(client, url), artist, album)
    return list(dict.fromkeys(url for _, url in sorted(found)))


def _read_html(client: Client, url: str) -> HtmlElement:
    """Fetch and parse a page, and make its links absolute."""
    reply = client.crawler.visit(url, _PAGE_BYTES)
    if reply.headers.get_content_type() not in ("text/html", "application/xhtml+xml"):
        raise FetchRefused("it is no web page")
    try:
        parser = html.HTMLParser(encoding=reply.headers.get_content_charset(), remove_comments=True)
        tree = html.document_fromstring(reply.body, parser)
        if tree.xpath("count(//*)") > _MAX_ELEMENTS:
            raise FetchRefused("the page has too many elements")
        tree.make_links_absolute(reply.url, handle_failures="ignore")
    except (etree.LxmlError, LookupError, ValueError):
        raise FetchRefused("the page can't be read") from None
    return tree


def _main_text(url: str, tree: HtmlElement) -> Page:
    with warnings.catch_warnings(action="ignore"):  # about its own downloader, which we don't use
        import trafilatura

    title = printable(" ".join((tree.findtext(".//title") or "").split()))[:300]
    links = [link for _, _, link, _ in tree.iterlinks()]
    try:
        text = trafilatura.extract(tree, fast=True, include_comments=False) or ""
    except RecursionError:
        raise FetchRefused("the page is nested too deeply") from None
    return with_media(Page(url, text[:_MAX_CHARACTERS], title), links)


def _images_near(tree: HtmlElement, artist: str, album: str) -> Iterator[tuple[int, str]]:
    """Yield each image's distance in tags from the artist's and album's names, and its address.

    Unlike in the thesis, the album must be named in a part of the page that holds no other image.
    In a discography, the next album's cover is just as near.
    """
    elements = [each for each in tree.iter("*") if each.tag not in ("script", "style")]
    texts = [words(_own_text(element)) for element in elements]
    artist_at, album_at = (
        [place for place, text in enumerate(texts) if text.strip() and mentions(text, [name])]
        for name in (artist, album)
    )
    if not artist_at:
        return
    images = [(at, each) for at, each in enumerate(elements) if each.tag == "img"][:_MAX_IMAGES]
    images_within = Counter(part for _, image in images for part in _self_and_ancestors(image))
    naming = {part for place in album_at for part in _self_and_ancestors(elements[place])}
    for place, image in images:
        own = (part for part in _self_and_ancestors(image) if images_within[part] == 1)
        if image.get("src") and not naming.isdisjoint(islice(own, _MAX_ANCESTORS + 1)):
            yield _distance(place, artist_at) + _distance(place, album_at), image.get("src")


def _own_text(element: HtmlElement) -> str:
    if element.tag == "img":
        file_name = unquote(element.get("src", "")[-200:].rpartition("/")[2])
        return " ".join([element.get("alt", ""), element.get("title", ""), file_name])
    return " ".join(filter(None, [element.text, *(child.tail for child in element)]))


def _self_and_ancestors(element: HtmlElement) -> list[HtmlElement]:
    return [element, *element.iterancestors()]


def _distance(place: int, places: list[int]) -> int:
    after = bisect(places, place)
    return min(abs(place - other) for other in places[max(after - 1, 0) : after + 1])
