"""The theses' route: ask a search engine, here the user's SearXNG, and read what it finds."""

import warnings
from collections.abc import Mapping, Sequence

from lxml import etree, html

from tonewheel.device.text import printable
from tonewheel.sync.artists.store import Page
from tonewheel.sync.fetch.client import PAGE_BYTES, Client, Service
from tonewheel.sync.fetch.failures import FetchError, FetchRefused
from tonewheel.sync.fetch.replies import SearchResults, required
from tonewheel.sync.fetch.services import with_media
from tonewheel.sync.fetch.wanted import mentions, words

_SCHEMES = ("music review", "music genre style", "music members")
"""Schedl's query schemes MR, MGS and MM."""
_RESULT_LISTS = 5
_MAX_ELEMENTS = 30_000
_MAX_CHARACTERS = 200_000
_NO_JSON = "Add 'json' to 'search: formats:' in its settings.yml, and let its limiter pass us."


def search(client: Client, phrases: Sequence[str], keywords: str, count: int) -> list[str]:
    """The addresses of the best `count` results."""
    service = Service("SearXNG", client.settings.searxng_url, 3.0, if_forbidden=_NO_JSON)
    # SearXNG reads a word such as "!g" or ":fr" as an order, even within quotes.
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


def read_html(client: Client, url: str) -> html.HtmlElement:
    """A page's tree, with absolute links."""
    reply = client.sites.visit(url, PAGE_BYTES)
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


def pages_about(
    client: Client, name: str, clues: Sequence[str] | None, old: Mapping[str, Page]
) -> list[Page]:
    """Pages that name the artist and, unless `clues` is None, one of those titles or people.

    A site that is out of order keeps the page that it has in `old`, by address.
    """
    count = client.settings.search_pages
    urls = dict.fromkeys(url for each in _SCHEMES for url in search(client, [name], each, count))
    pages: dict[str, Page] = {}
    failures = 0
    for url in urls:
        try:
            page = _main_text(url, read_html(client, url))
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


def _main_text(url: str, tree: html.HtmlElement) -> Page:
    with warnings.catch_warnings(action="ignore"):  # about its own downloader, which we don't use
        import trafilatura

    title = printable(" ".join((tree.findtext(".//title") or "").split()))[:300]
    links = [link for _, _, link, _ in tree.iterlinks()]
    try:
        text = trafilatura.extract(tree, fast=True, include_comments=False) or ""
    except RecursionError:
        raise FetchRefused("the page is nested too deeply") from None
    return with_media(Page(url, text[:_MAX_CHARACTERS], title), links)
