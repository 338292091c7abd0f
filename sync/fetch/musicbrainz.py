"""Artists, their members and their releases, from version 2 of MusicBrainz's web service."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from tonewheel.device.library.names import bare_title
from tonewheel.device.text import printable
from tonewheel.sync.artists.store import Member, Release
from tonewheel.sync.fetch import replies
from tonewheel.sync.fetch.client import Client, Service
from tonewheel.sync.fetch.replies import required
from tonewheel.sync.fetch.transport import FetchError

NAME = "MusicBrainz"
_MEMBER_OF_BAND = "5be4c609-9afa-4ea0-910b-12ffb71e3821"
_NO_INSTRUMENTS = {"original", "founder", "additional", "eponymous", "principal", "minor"}
_PAGE = 100
_MAX_RELEASES = 300


@dataclass(frozen=True)
class Profile:
    """An artist in MusicBrainz. A search fills in fewer fields than a look-up."""

    mbid: str
    names: tuple[str, ...]
    """The name, then its aliases."""
    comment: str
    """What tells it from its namesakes, such as "1960s UK band"."""
    tags: tuple[str, ...]
    votes: int
    """The votes for all of its tags, which show how well it is known."""
    members: tuple[Member, ...]
    links: tuple[str, ...]
    """Its addresses in Wikidata and Wikipedia."""


@dataclass(frozen=True)
class SearchHit:
    """A release group or recording that a search found."""

    release: Release
    titles: tuple[str, ...]
    """Its own title, and for a release group those of its releases."""
    artists: frozenset[str]


class MusicBrainz:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._service = Service(NAME, client.settings.musicbrainz_url, interval=1.0)

    def artist(self, mbid: str) -> Profile | None:
        found = self._get(
            f"/artist/{mbid}", replies.ArtistReply, inc="aliases tags genres artist-rels url-rels"
        )
        return None if found is None else _profile(found)

    def search_artists(self, name: str) -> list[Profile]:
        query = f"artist:{_phrase(name)} OR alias:{_phrase(name)}"
        return list(map(_profile, self._list("artist", query=query)))

    def search_titles(
        self, entity: str, mbids: Iterable[str], titles: Iterable[str]
    ) -> list[SearchHit]:
        """Find each "release-group" or "recording" by any of the artists with any of the titles."""
        fields = ("recording",) if entity == "recording" else ("releasegroup", "release")
        by = " OR ".join(f"arid:{mbid}" for mbid in mbids)
        called = " OR ".join(f"{f}:{_phrase(bare_title(t))}" for t in titles for f in fields)
        return [
            SearchHit(
                _release(found),
                (found["title"], *(e["title"] for e in found.get("releases", ()) if fields[1:])),
                frozenset(credit["artist"]["id"] for credit in required(found, "artist-credit")),
            )
            for found in self._list(entity, query=f"({by}) AND ({called})")
        ]

    def discography(self, mbid: str) -> tuple[Release, ...]:
        """List albums and EPs by year, without bootlegs."""
        query = {"artist": mbid, "type": "album|ep", "release-group-status": "website-default"}
        releases: set[Release] = set()
        for offset in range(0, _MAX_RELEASES, _PAGE):
            page = self._list("release-group", **query, offset=offset)
            releases.update(map(_release, page))
            if len(page) < _PAGE:
                break
        return tuple(sorted(releases, key=lambda r: (r.year or 9999, r.title, r.mbid)))

    def group_of(self, release_mbid: str) -> str:
        found = self._get(f"/release/{release_mbid}", replies.ReleaseReply, inc="release-groups")
        return "" if found is None else _id(found["release-group"])

    def _list(self, entity: str, **query: object) -> list[Any]:
        if (found := self._get(f"/{entity}", replies.EntityList, **query, limit=_PAGE)) is None:
            # A search that finds nothing gives an empty list, so a 404 means a wrong address.
            raise FetchError("it can't be searched. Check 'musicbrainz_url'")
        return list(required(found, f"{entity}s"))

    def _get(self, path: str, schema: Any, **query: object) -> Any:
        return self._client.json(self._service, path, {**query, "fmt": "json"}, schema)


def _phrase(text: str) -> str:
    """Quote text for Lucene, which treats only " and \\ specially within quotes."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text[:100]) + '"'


def _id(entity: Any) -> str:
    return str(UUID(entity["id"]))


def _profile(artist: Any) -> Profile:
    relations = artist.get("relations") or ()
    tags = artist.get("tags") or ()
    voted = sorted([*(artist.get("genres") or ()), *tags], key=lambda tag: -tag["count"])
    aliases = [alias["name"] for alias in artist.get("aliases") or ()]
    # The sort name is in Latin letters, and taggers turn it round to get a transliteration.
    turned = " ".join(reversed((artist.get("sort-name") or artist["name"]).split(", ")))
    return Profile(
        mbid=_id(artist),
        names=tuple(map(printable, [artist["name"], turned, *aliases])),
        comment=printable(artist.get("disambiguation") or ""),
        tags=tuple(dict.fromkeys(printable(tag["name"]) for tag in voted if tag["count"] > 0)),
        votes=sum(max(tag["count"], 0) for tag in tags),
        members=_members(relations),
        links=tuple(
            printable(required(relation, "url")["resource"])
            for relation in relations
            if relation["type"] in ("wikidata", "wikipedia")
        ),
    )


def _members(relations: Iterable[Any]) -> tuple[Member, ...]:
    """Merge the relations of each member, who has one for each instrument and period."""
    periods: dict[str, list[Any]] = {}
    for relation in relations:
        if relation["type-id"] == _MEMBER_OF_BAND and required(relation, "direction") == "backward":
            periods.setdefault(printable(required(relation, "artist")["name"]), []).append(relation)
    members = []
    for name, own in periods.items():
        played = dict.fromkeys(
            printable(each) for period in own for each in required(period, "attributes")
        )
        instruments = tuple(each for each in played if each not in _NO_INSTRUMENTS)
        current = not all(period.get("ended") for period in own)
        members.append(Member(name, instruments, current, ("musicbrainz",)))
    return tuple(members)


def _release(group: Any) -> Release:
    year = (group.get("first-release-date") or "")[:4]
    kind, *_ = group.get("secondary-types") or [group.get("primary-type") or ""]
    title = printable(group["title"])
    return Release(title, int(year) if year.isdecimal() else 0, printable(kind).lower(), _id(group))
