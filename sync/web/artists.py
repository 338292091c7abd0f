"""Artist pages and search (Schedl 6.5), the browser (Pohle 7.3) and sunbursts (Schedl 4.2.6)."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from rapidfuzz import fuzz, process

from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.lookup import search_tracks
from tonewheel.device.library.names import artist_key, title_key
from tonewheel.device.similarity.artists import artist_settings
from tonewheel.sync.artists.discovery import NO_DISCOVERIES, discover
from tonewheel.sync.artists.knowledge import Artist, Knowledge, Scored
from tonewheel.sync.artists.pages import search_pages
from tonewheel.sync.artists.passages import Passages
from tonewheel.sync.artists.store import Facts, Page, PageStore, Release
from tonewheel.sync.web.collection import (
    HomeCache,
    Missing,
    Record,
    file_version,
    missing_at_home,
    no_knowledge,
    paging,
    store_version,
)

_SIMILAR = 20
_LISTED = 24
_FOUND = 12
_TRACKS_FOUND = 40
_MAX_TRACKS = 200
_MIN_MATCH, _SURE_MATCH = 0.75, 0.8

_MEDIA = ("audio", "images", "video")
_WEB_ADDRESS = re.compile(r"https?://([^/?#\s]+)", re.IGNORECASE)
_TERMS, _NAMES = 18, 6
_BRANCHES = (8, 3, 2)
"""For each ring, the most arcs that one parent may have."""
_NARROWEST = 4 / 360
_ENOUGH_PAGES = 8
_MAX_CHARACTERS = 2_000_000
_SOURCES_LISTED = 50
_OWN_LISTED = 120
_SUGGESTED = 4
_SLIDERS_AWAY = (0.4, 0.95)
"""Cosines between the sliders and the artist's own topics. Below the first, the artist's sound is
ignored. Above the second, it counts in full."""
_ARTICLE = re.compile(r"[^#?]*?\.wikipedia\.org/wiki/([^#?]+)")


class _Passage(NamedTuple):
    """A page, or one of its paragraphs."""

    page: Page
    number: int
    terms: frozenset[str]


def known_artist(collection: HomeCache, name: str) -> tuple[Knowledge, Artist]:
    knowledge = collection.require_knowledge()
    if not (artist := knowledge.named(name)):
        raise _unknown(collection, name)
    return knowledge, artist


def search(collection: HomeCache, text: str) -> Record:
    if not collection.knowledge:
        collection.require_wheel()
    if not text.strip():
        return {"text": text, "artists": [], "tracks": []}
    with Library(collection.home) as library:
        tracks = search_tracks(library, text, _TRACKS_FOUND)
    # Words that match a track are probably not a misspelt artist.
    names = _names_like(collection, text, _SURE_MATCH if tracks else 0)
    return {
        "text": text,
        "artists": collection.artist_records(names),
        "tracks": collection.track_records(tracks),
    }


def with_term(collection: HomeCache, term: str) -> Record:
    found = search_pages(collection.home, collection.require_knowledge(), term, 2 * _LISTED)
    return {"term": term, "artists": collection.artist_records(_names(found))}


def artist_page(collection: HomeCache, name: str) -> Record:
    """Describe an artist. One without pages gets its tracks, and its neighbours by sound."""
    knowledge, related, key = collection.knowledge, collection.related, artist_key(name)
    with Library(collection.home) as library, PageStore(collection.home) as store:
        is_stranger = bool(knowledge and knowledge.is_stranger(name))
        ids = library.ids_by(key) if key and not is_stranger else []
        tracks = list(library.tracks(ids[:_MAX_TRACKS]))
        facts = store.facts(name) if not knowledge or knowledge.named(name) else Facts()
        page = {
            "musicbrainz": facts.mbid,
            "discography": _discography(facts.discography, library, ids),
            "tracks": collection.track_records(tracks),
            "track_count": len(ids),
        }
        if tracks and not (knowledge and knowledge.named(name)):
            alike = related.like(name, _SIMILAR) if related and name in related else []
            similar = collection.artist_records(each.name for each in alike)
            return page | {"name": tracks[0].tags.main_artist, "known": False, "similar": similar}
        knowledge, artist = known_artist(collection, name)
        sources = [
            _source_record(each) for _, each in store.pages_by_id(knowledge.page_ids(artist))
        ]
    return page | {
        "name": artist.name,
        "known": True,
        "genre": knowledge.genre(artist),
        "prototypicality": knowledge.prototypicality(artist),
        "similar": collection.artist_records(_names(knowledge.similar(artist, _SIMILAR))),
        "terms": [term.text for term in knowledge.terms(artist)],
        "members": list(map(asdict, knowledge.members(artist))),
        "sources": sources,
    }


def discoveries(collection: HomeCache) -> Record:
    home, knowledge = collection.home, collection.require_knowledge()
    stores = [store_version(home, store) for store in (History, Library)]
    state = (knowledge, collection.wheel_version, file_version(home.settings_file), stores)
    found = collection.cached("discoveries", state, lambda: discover(home, knowledge, _LISTED))
    records = collection.artist_records(each.artist.name for each in found)
    pairs = zip(records, found, strict=True)
    return {
        "artists": [record | {"because": each.because} for record, each in pairs],
        "note": "" if found else NO_DISCOVERIES,
    }


def library_artists(collection: HomeCache, skip: int) -> Record:
    """List the library's artists by name, which is all that can be done without knowledge."""
    if not (related := collection.related) or not related.keys:
        raise no_knowledge()
    keys = sorted(related.keys)
    names = [related.find(key).name for key in keys[skip : skip + _OWN_LISTED]]
    return {
        "topics": [],
        "artists": collection.artist_records(names),
        **paging(len(keys), skip, _OWN_LISTED),
        "count": len(keys),
    }


def browse(
    collection: HomeCache, text: str, sliders: Sequence[float], weight: float | None, owned: bool
) -> Record:
    """Rank artists by the sliders, which start at the artist's topics, and by sound if owned."""
    knowledge, related = collection.require_knowledge(), collection.related
    name = _seed(collection, knowledge, text)
    artist = knowledge.named(name)
    start = knowledge.topic_weights(artist) if artist else [0.0] * len(knowledge.topics)
    sliders = sliders or [round(0.8 * each / (max(start) or 1), 2) for each in start]
    scores = knowledge.topic_similarity(sliders)
    weight = artist_settings(collection.home).web_weight if weight is None else weight
    in_library = np.isin(np.arange(len(knowledge)), related.rows if related else [])
    heard = related is not None and name in related and not knowledge.is_stranger(name)
    can_own = heard or bool(in_library.any())
    if related and heard and owned:
        # The further the sliders are from the artist's topics, the less its sound counts.
        # For an artist without topics, any raised slider is far.
        nearness = scores[artist.row] if artist and any(start) else not any(sliders)
        web = weight and weight ** float(np.interp(nearness, _SLIDERS_AWAY, (0, 1)))
        alike = related.like(name, len(related.keys) if web == 1 else _LISTED, web, scores)
        names = [each.name for each in alike if each.covered or web < 1]
    else:
        best = knowledge.best(scores * in_library if owned and can_own else scores, _LISTED + 1)
        names = [each for each in _names(best) if each != name]
    return {
        "name": name,
        "known": artist is not None,
        "topics": [
            {"label": topic.label, "terms": topic.terms, "weight": value}
            for topic, value in zip(knowledge.topics, sliders, strict=True)
        ],
        "owned": owned and can_own,
        "can_own": can_own,
        "heard": heard,
        "weight": weight,
        "artists": collection.artist_records(names[:_LISTED]),
    }


def sunburst(collection: HomeCache, name: str, chosen: Sequence[str], skip: int = 0) -> Record:
    """Count the pages with each set of terms. If the pages are few, count their paragraphs."""
    knowledge, artist = known_artist(collection, name)
    with PageStore(collection.home) as store:
        pages = [page for _, page in store.pages_by_id(knowledge.page_ids(artist))]
    by_page = len(pages) >= _ENOUGH_PAGES
    texts = [
        (page, text)
        for page in pages
        for text in ([page.text] if by_page else filter(str.strip, page.text.split("\n")))
    ]
    read = texts[: 1 + int(np.sum(np.cumsum([len(t) for _, t in texts]) < _MAX_CHARACTERS))]
    found = Passages(
        [text for _, text in read],
        artist.name,
        [term.text for term in knowledge.terms(artist, _TERMS)],
        [other.name for other, _ in knowledge.cooccurring(artist, _NAMES)],
    )
    passages = [_Passage(page, n, frozenset(found.held[n])) for n, (page, _) in enumerate(read)]
    matching = [passage for passage in passages if passage.terms.issuperset(chosen)]
    return {
        "name": artist.name,
        "unit": "page" if by_page else "passage",
        "count": len(passages),
        "unread": len(texts) - len(read),
        **_media(passages),
        "arcs": list(_arcs(passages, (), 0, 1)),
        "chosen": list(chosen),
        "matching": len(matching),
        **paging(len(matching), skip, _SOURCES_LISTED),
        "sources": [
            _source_record(passage.page) | _excerpt_record(found, passage.number, chosen)
            for passage in matching[skip : skip + _SOURCES_LISTED]
        ],
    }


def _unknown(collection: HomeCache, name: str) -> Missing:
    error = missing_at_home(f"Nothing is known about '{name}'.", "tonewheel-sync artists fetch")
    others = [each for each in _names_like(collection, name) if each != name]
    error.suggestions = others[:_SUGGESTED]
    return error


def _seed(collection: HomeCache, knowledge: Knowledge, text: str) -> str:
    """Find the named artist, or with no name the most typical one, from the library if possible."""
    if artist := knowledge.named(text):
        return artist.name
    if collection.related and text in collection.related:
        return collection.related.find(text).name
    if text.strip():
        raise _unknown(collection, text)
    rows = collection.related.rows if collection.related else np.zeros(0, int)
    candidates = rows[rows >= 0].tolist() or range(len(knowledge))
    return max(map(knowledge.artist, candidates[:2000]), key=knowledge.prototypicality).name


def _names_like(collection: HomeCache, text: str, min_score: float = 0) -> list[str]:
    """Search the artists with pages and those in the library, tolerating typing errors."""
    knowledge, related = collection.knowledge, collection.related
    found = knowledge.search(text, _FOUND) if knowledge else []
    scores = {artist.name: score + (artist.name == text) for artist, score in found}
    if related:
        keys = {a.key for a, _ in found if knowledge and not knowledge.share.is_doubted(a.row)}
        for key, score, _ in process.extract(
            artist_key(text), related.keys, scorer=fuzz.WRatio, score_cutoff=100 * _MIN_MATCH
        ):
            if key not in keys:
                scores[related.find(key).name] = score / 100
    best = sorted(scores, key=lambda name: -scores[name])[:_FOUND]
    return [name for name in best if scores[name] >= min_score]


def _discography(releases: Sequence[Release], library: Library, ids: list[int]) -> list[Record]:
    """List releases by year. The library's albums have `tracks`, and are always included."""
    owned: dict[str, Record] = {}
    key_of = cache(title_key)
    for track, title, year in library.columns("id", "album", "year", ids=ids):
        if title:
            album = {"title": title, "year": year, "kind": "", "mbid": "", "tracks": []}
            owned.setdefault(key_of(title), album)["tracks"].append(track)
    listed = [
        asdict(release) | {"tracks": owned.pop(title_key(release.title), {}).get("tracks", [])}
        for release in sorted(releases, key=lambda release: release.kind != "album")
    ]
    return sorted([*listed, *owned.values()], key=lambda album: album["year"] or 9999)


def _names(found: Iterable[Scored]) -> list[str]:
    return [artist.name for artist, _ in found]


def _source_record(page: Page) -> Record:
    """Describe a page. Only web addresses are passed on, since a `javascript:` link would run."""
    site = _WEB_ADDRESS.match(page.url)
    return {
        "title": page.title or _title_in(page.url),
        "url": page.url if site else None,
        "site": site[1] if site else "",
        "credit": page.credit,
        **{kind: list(filter(_WEB_ADDRESS.match, getattr(page, kind))) for kind in _MEDIA},
    }


def _title_in(url: str) -> str:
    """The last part of an address, or an article's whole title, which may hold a slash."""
    article = _ARTICLE.match(url)
    return unquote(article[1] if article else url.rstrip("/").rpartition("/")[2]).replace("_", " ")


def _arcs(
    passages: list[_Passage], path: tuple[str, ...], start: float, span: float
) -> Iterator[Record]:
    """Yield arcs, each for the passages with all of its `terms`. Angles are in turns."""
    if len(path) == len(_BRANCHES):
        return
    counts = Counter(term for passage in passages for term in sorted(passage.terms))
    for term in [term for term in counts if f" {term} " in f" {' + '.join(path)} "]:
        del counts[term]  # "metal" adds nothing to "heavy metal"
    common = counts.most_common(_BRANCHES[len(path)])
    total = sum(count for _, count in common)
    for term, count in common:
        if (extent := span * count / total) < _NARROWEST:
            return
        holding, terms = [passage for passage in passages if term in passage.terms], (*path, term)
        angles = {"start": round(start, 4), "extent": round(extent, 4)}
        yield {"terms": list(terms), "count": count, **angles, **_media(holding)}
        yield from _arcs(holding, terms, start, extent)
        start += extent


def _media(passages: list[_Passage]) -> dict[str, int]:
    pages = {passage.page.url: passage.page for passage in passages}.values()
    return {kind: sum(len(getattr(page, kind)) for page in pages) for kind in _MEDIA}


def _excerpt_record(found: Passages, number: int, chosen: Sequence[str]) -> Record:
    short, whole = found.excerpt(number, chosen)
    return {
        "excerpt": "".join(piece.text for piece in short),
        "pieces": short,
        "whole": whole if whole != short else [],
    }
