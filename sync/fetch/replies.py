"""Schemas for the parts of the services' replies that we read.

A reply is checked against its schema on arrival, so any later exception is a fault of ours.
"""

import json
import re
from typing import Annotated, Any, Literal, NotRequired, Required, TypedDict

import msgspec

from tonewheel.sync.fetch.transport import FetchError

_Mbid = Annotated[str, msgspec.Meta(pattern=r"(?i)\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
_ONE = msgspec.Meta(min_length=1, max_length=1)
_EmptyList = Annotated[list[Any], msgspec.Meta(max_length=0)]
"""PHP writes an empty object as an empty list."""


class Malformed(FetchError):
    def __init__(self) -> None:
        super().__init__("the reply has an unexpected form")


def parse(body: bytes, schema: Any) -> Any:
    """Decode JSON into plain dicts and lists, with only the keys that `schema` declares."""
    try:
        # JSON can spell half a surrogate pair, which SQLite can't store.
        text = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(json.loads(body), ensure_ascii=False))
        return msgspec.json.decode(text, type=schema)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Malformed from None


def required(reply: Any, key: str) -> Any:
    """Return a field that the schema leaves optional, but that this reply must have."""
    if reply is None or key not in reply:
        raise Malformed
    return reply[key]


class _Named(TypedDict):
    name: str


class _Titled(TypedDict):
    title: str


# MusicBrainz


class _Tag(_Named):
    count: int


class _Identified(TypedDict):
    id: _Mbid


class _Credit(TypedDict):
    artist: _Identified


class _Resource(TypedDict):
    resource: str


_Relation = TypedDict(
    "_Relation",
    {
        "type": Required[str],
        "type-id": Required[str],
        "direction": str,
        "ended": bool | None,
        "attributes": list[str],
        "artist": _Named,
        "url": _Resource,
    },
    total=False,
)
ArtistReply = TypedDict(
    "ArtistReply",
    {
        "id": Required[_Mbid],
        "name": Required[str],
        "sort-name": str | None,
        "disambiguation": str | None,
        "aliases": list[_Named] | None,
        "tags": list[_Tag] | None,
        "genres": list[_Tag] | None,
        "relations": list[_Relation] | None,
    },
    total=False,
)
_ReleaseGroup = TypedDict(
    "_ReleaseGroup",
    {
        "id": Required[_Mbid],
        "title": Required[str],
        "first-release-date": str | None,
        "primary-type": str | None,
        "secondary-types": list[str] | None,
        "releases": list[_Titled],
        "artist-credit": list[_Credit],
    },
    total=False,
)
ReleaseReply = TypedDict("ReleaseReply", {"release-group": _Identified})
_Titles = list[_ReleaseGroup]
EntityList = TypedDict(
    "EntityList",
    {"artists": list[ArtistReply], "recordings": _Titles, "release-groups": _Titles},
    total=False,
)


# Wikidata and Wikipedia


class _Error(TypedDict):
    code: str


class _Sitelinks(TypedDict, total=False):
    enwiki: _Titled


class _Entity(TypedDict):
    id: str
    sitelinks: NotRequired[_Sitelinks | _EmptyList | None]


class _Image(TypedDict, total=False):
    source: str


_WikiLink = TypedDict("_WikiLink", {"*": str})


class _Article(TypedDict, total=False):
    title: str
    extract: str
    missing: Any
    pageprops: dict[str, Any]
    original: _Image
    extlinks: list[_WikiLink]


class _Articles(TypedDict):
    pages: Annotated[dict[str, _Article], _ONE]


class Wiki(TypedDict, total=False):
    error: _Error
    entities: Annotated[dict[str, _Entity], _ONE]
    query: _Articles


# ListenBrainz and Last.fm


class _Listed(TypedDict, total=False):
    name: str | None
    """ListenBrainz sends null for some artists."""


class _ScoredArtist(_Listed):
    score: float | None


SimilarArtists = list[_ScoredArtist] | None


class Submitted(TypedDict):
    status: Literal["ok"]


class TokenOwner(TypedDict, total=False):
    user_name: str


class _ListenedTrack(TypedDict):
    track_name: str


class _Listen(TypedDict):
    listened_at: int
    track_metadata: _ListenedTrack


class _ListenPage(TypedDict):
    listens: list[_Listen]


class Listens(TypedDict):
    payload: _ListenPage


class _Biography(TypedDict, total=False):
    content: str


class _LastfmTags(TypedDict, total=False):
    tag: list[_Listed] | _Listed


class _LastfmArtist(_Named, total=False):
    url: str
    mbid: str | None
    bio: _Biography
    tags: _LastfmTags | Annotated[str, msgspec.Meta(max_length=0)] | _EmptyList | None


class _Similar(TypedDict, total=False):
    artist: list[_Listed] | _Listed


class Lastfm(TypedDict, total=False):
    error: int | None
    artist: _LastfmArtist | None
    similarartists: _Similar


# SearXNG


class _SearchResult(TypedDict):
    url: str


class SearchResults(TypedDict):
    results: list[_SearchResult]
    unresponsive_engines: NotRequired[Any]
