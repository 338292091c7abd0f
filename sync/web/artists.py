"""The artist page, the artist browser (Pohle 7.3) and search (Schedl 6.5)."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

import numpy as np
from rapidfuzz import fuzz, process

from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.lookup import search_tracks
from tonewheel.device.library.names import artist_key, title_key
from tonewheel.device.library.track import Track
from tonewheel.device.similarity.artists import artist_settings
from tonewheel.sync.artists.knowledge import Artist, Knowledge, Scored
from tonewheel.sync.artists.pages import search_pages
from tonewheel.sync.artists.store import PageStore, Release
from tonewheel.sync.web.collection import HomeCache, Missing, Record
from tonewheel.sync.web.sources import source_record

_SIMILAR = 20
_LISTED = 24
_FOUND = 12
_TRACKS_FOUND = 40
_MOST_TRACKS = 200
_LEAST_MATCH, _SURE_MATCH = 0.75, 0.8


def known_artist(collection: HomeCache, name: str) -> tuple[Knowledge, Artist]:
    knowledge = collection.require_knowledge()
    if not (artist := knowledge.named(name)):
        raise Missing(f"Nothing is known about '{name}'.", "tonewheel-sync artists fetch")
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
    """An artist that only the library has gets its music, and neighbours by sound."""
    knowledge, related, key = collection.knowledge, collection.related, artist_key(name)
    with Library(collection.home) as library, PageStore(collection.home) as store:
        tracks = library.by_artist(key) if key else []
        facts = store.facts(name)
        page = {
            "musicbrainz": facts.mbid,
            "discography": _discography(facts.discography, tracks),
            "tracks": collection.track_records(tracks[:_MOST_TRACKS]),
            "track_count": len(tracks),
        }
        if tracks and not (knowledge and knowledge.named(name)):
            alike = related.like(name, _SIMILAR) if related and name in related else []
            similar = collection.artist_records(each.name for each in alike)
            return page | {"name": tracks[0].tags.main_artist, "known": False, "similar": similar}
        knowledge, artist = known_artist(collection, name)
        sources = [source_record(each) for _, each in store.pages_by_id(knowledge.page_ids(artist))]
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


def browse(
    collection: HomeCache, text: str, sliders: Sequence[float], weight: float | None, owned: bool
) -> Record:
    """The sliders start as the artist's topics. Only the library's artists have a sound."""
    knowledge, related = collection.require_knowledge(), collection.related
    name = _seed(collection, knowledge, text)
    artist = knowledge.named(name)
    start = knowledge.topic_weights(artist) if artist else [0.0] * len(knowledge.topics)
    sliders = sliders or [round(0.8 * each / (max(start) or 1), 2) for each in start]
    scores = knowledge.topic_similarity(sliders)
    weight = artist_settings(collection.home).web_weight if weight is None else weight
    in_library = np.isin(np.arange(len(knowledge)), related.rows if related else [])
    heard = related is not None and name in related
    can_own = heard or bool(in_library.any())
    if related and heard and owned:
        alike = related.like(name, len(related.keys) if weight == 1 else _LISTED, weight, scores)
        names = [each.name for each in alike if each.covered or weight < 1]
    else:
        best = knowledge.best(scores * in_library if owned and can_own else scores, _LISTED + 1)
        names = [each for each in _names(best) if each != name]
    return {
        "name": name,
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


def _seed(collection: HomeCache, knowledge: Knowledge, text: str) -> str:
    """With no name, the most typical artist, and one in the library if there is any."""
    if text.strip():
        for name in _names_like(collection, text):
            return name
        raise Missing(f"No artist has a name like '{text}'.")
    rows = collection.related.rows if collection.related else np.zeros(0, int)
    candidates = rows[rows >= 0].tolist() or range(len(knowledge))
    return max(map(knowledge.artist, candidates[:2000]), key=knowledge.prototypicality).name


def _names_like(collection: HomeCache, text: str, least: float = 0) -> list[str]:
    """Among the artists with pages and those in the library, forgiving typing errors."""
    knowledge, related = collection.knowledge, collection.related
    found = knowledge.search(text, _FOUND) if knowledge else []
    scores = {artist.name: score + (artist.name == text) for artist, score in found}
    if related:
        keys = {artist.key for artist, _ in found}
        for key, score, _ in process.extract(
            artist_key(text), related.keys, scorer=fuzz.WRatio, score_cutoff=100 * _LEAST_MATCH
        ):
            if key not in keys:
                scores[related.find(key).name] = score / 100
    best = sorted(scores, key=lambda name: -scores[name])[:_FOUND]
    return [name for name in best if scores[name] >= least]


def _discography(releases: Sequence[Release], tracks: Sequence[Track]) -> list[Record]:
    """An album in the library has its `tracks`, and is listed even if no source names it."""
    owned: dict[str, Record] = {}
    for track in tracks:
        if title := track.tags.album:
            album = {"title": title, "year": track.tags.year, "kind": "", "mbid": "", "tracks": []}
            owned.setdefault(title_key(title), album)["tracks"].append(track.id)
    listed = [
        asdict(release) | {"tracks": owned.pop(title_key(release.title), {}).get("tracks", [])}
        for release in sorted(releases, key=lambda release: release.kind != "album")
    ]
    return sorted([*listed, *owned.values()], key=lambda album: album["year"] or 9999)


def _names(found: Iterable[Scored]) -> list[str]:
    return [artist.name for artist, _ in found]
