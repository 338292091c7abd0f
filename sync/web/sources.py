"""An artist's pages, and Schedl's co-occurrence browser over them (4.2.6)."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from tonewheel.device.home import Home
from tonewheel.sync.artists.dictionary import spellings
from tonewheel.sync.artists.knowledge import Artist, Knowledge
from tonewheel.sync.artists.pages import pages_of
from tonewheel.sync.artists.store import Page
from tonewheel.sync.fetch.wanted import words
from tonewheel.sync.web.collection import Record

MEDIA = ("audio", "images", "video")

_WEB_ADDRESS = re.compile(r"https?://([^/?#\s]+)", re.IGNORECASE)
_TERMS, _NAMES = 18, 6
_BRANCHES = (8, 3, 2)
"""The most arcs under one, ring by ring."""
_NARROWEST = 4 / 360
_ENOUGH_PAGES = 8
_MOST_PASSAGES = 600
_LISTED = 50
_EXCERPT = 320


class _Unit(NamedTuple):
    """A page, or one of its paragraphs."""

    page: Page
    text: str
    terms: frozenset[str]


def source_record(page: Page) -> Record:
    """Only web addresses are passed on, since a link to `javascript:` would run."""
    site = _WEB_ADDRESS.match(page.url)
    return {
        "title": page.title or unquote(page.url.rstrip("/").rpartition("/")[2]).replace("_", " "),
        "url": page.url if site else None,
        "site": site[1] if site else "",
        "credit": page.credit,
        **{kind: list(filter(_WEB_ADDRESS.match, getattr(page, kind))) for kind in MEDIA},
    }


def sunburst(home: Home, knowledge: Knowledge, artist: Artist, chosen: Sequence[str]) -> Record:
    """A few pages would all hold every term, so then their paragraphs are counted instead."""
    terms = [term.text for term in knowledge.terms(artist, _TERMS)]
    terms += [other.name for other, _ in knowledge.cooccurring(artist, _NAMES)]
    forms = {term: [words(form) for form in spellings(term)] for term in terms}
    if by_page := len(knowledge.page_ids(artist)) >= _ENOUGH_PAGES:
        pages = pages_of(home, knowledge, artist, terms)
        units = [_Unit(page, page.text, frozenset(held)) for page, held in pages]
    else:
        lines = [
            (page, line)
            for page, _ in pages_of(home, knowledge, artist)
            for line in filter(str.strip, page.text.splitlines())
        ]
        units = [_Unit(page, line, _held(line, forms)) for page, line in lines[:_MOST_PASSAGES]]
    matching = [unit for unit in units if unit.terms.issuperset(chosen)]
    return {
        "name": artist.name,
        "unit": "page" if by_page else "passage",
        "count": len(units),
        **_media(units),
        "arcs": list(_arcs(units, (), 0, 1)),
        "chosen": list(chosen),
        "matching": len(matching),
        "sources": [
            source_record(unit.page) | {"excerpt": _excerpt(unit.text, chosen)}
            for unit in matching[:_LISTED]
        ],
    }


def _held(text: str, forms: dict[str, list[str]]) -> frozenset[str]:
    said = words(text)
    return frozenset(term for term in forms if any(form in said for form in forms[term]))


def _arcs(units: list[_Unit], path: tuple[str, ...], start: float, span: float) -> Iterator[Record]:
    """An arc stands for the units with all of its `terms`. Angles are in turns."""
    if len(path) == len(_BRANCHES):
        return
    counts = Counter(term for unit in units for term in sorted(unit.terms))
    for term in [term for term in counts if f" {term} " in f" {' + '.join(path)} "]:
        del counts[term]  # "metal" adds nothing to "heavy metal"
    common = counts.most_common(_BRANCHES[len(path)])
    total = sum(count for _, count in common)
    for term, count in common:
        if (extent := span * count / total) < _NARROWEST:
            return
        holding, terms = [unit for unit in units if term in unit.terms], (*path, term)
        angles = {"start": round(start, 4), "extent": round(extent, 4)}
        yield {"terms": list(terms), "count": count, **angles, **_media(holding)}
        yield from _arcs(holding, terms, start, extent)
        start += extent


def _media(units: list[_Unit]) -> dict[str, int]:
    pages = {unit.page.url: unit.page for unit in units}.values()
    return {kind: sum(len(getattr(page, kind)) for page in pages) for kind in MEDIA}


def _excerpt(text: str, chosen: Sequence[str]) -> str:
    """From shortly before the last chosen term."""
    found = text.lower().find(chosen[-1].lower()) if chosen else 0
    start = text.rfind(" ", 0, max(found - _EXCERPT // 3, 0)) + 1
    stop = text.find(" ", start + _EXCERPT, start + 2 * _EXCERPT)
    rest = start + 2 * _EXCERPT < len(text) or stop >= 0
    return (
        "… " * bool(start) + text[start : stop if stop >= 0 else start + 2 * _EXCERPT] + " …" * rest
    )
