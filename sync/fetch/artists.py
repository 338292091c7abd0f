"""Fetch one artist's facts and pages from each service into the page store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from tonewheel.device.library.names import bare_title
from tonewheel.sync.artists.store import Facts, Page, PageStore
from tonewheel.sync.artists.titles import is_distinctive
from tonewheel.sync.fetch import musicbrainz, services
from tonewheel.sync.fetch.client import Client
from tonewheel.sync.fetch.identity import FEW_SONGS, NotListed, Unidentified, identify
from tonewheel.sync.fetch.jobs import Jobs
from tonewheel.sync.fetch.wanted import LibraryArtist

_SOURCES = ("wikipedia", "lastfm", "search")


@dataclass
class ArtistFetch:
    """Each step stores what it finds, and leaves in the request log what later steps need."""

    artist: LibraryArtist
    client: Client
    store: PageStore
    jobs: Jobs

    def run(self) -> str:
        """Run every step, and return why the artist is unidentified, or ""."""
        artist, settings = self.artist, self.client.settings
        # Only the number of songs counts, or every new song would be a reason to ask again.
        songs = min(len(artist.songs), FEW_SONGS + 1)
        albums = sorted(artist.albums)
        evidence = [artist.chosen, artist.tagged, sorted(artist.mbids), albums, songs]
        if len(artist.distinctive_songs) <= FEW_SONGS:  # with so few, any clue may decide
            evidence += [sorted(artist.distinctive_songs), sorted(artist.genres)]
        found = self.jobs.run(
            artist.key,
            musicbrainz.NAME,
            evidence,
            self._identify,
            label=artist.name,
            is_found=lambda answer: "mbid" in answer,
        )
        if found is None or musicbrainz.NAME in self.client.down:
            return ""
        if "mbid" in found:
            self._step("Wikipedia", found["links"], lambda: self._wikipedia(found["links"]))
            self._listening(found)
        if settings.searxng_url and found["searchable"]:
            self._step("SearXNG", settings.search_pages, lambda: self._search(found["shared"]))
        return str(found.get("problem", ""))

    def _step(self, job: str, question: object, work: Callable[[], Any]) -> Any:
        return self.jobs.run(self.artist.key, job, question, work, label=self.artist.name)

    def _identify(self) -> dict[str, Any]:
        brainz = musicbrainz.MusicBrainz(self.client)
        try:
            identity = identify(brainz, self.artist)
        except Unidentified as error:
            searchable = isinstance(error, NotListed) and self.artist.tagged
            self._store_identity(Facts(), searchable=searchable)
            return {"problem": str(error), "searchable": searchable, "shared": True}
        profile = identity.profile
        discography = brainz.discography(profile.mbid)
        self._store_identity(Facts(profile.mbid, profile.tags, profile.members, discography))
        return {
            "mbid": profile.mbid,
            "tags": profile.tags,
            "links": profile.links,
            "searchable": True,
            "shared": identity.shared,
        }

    def _store_identity(self, facts: Facts, *, searchable: bool = True) -> None:
        """Store the facts, and drop pages fetched under another identity or a doubtful name."""
        name = self.artist.name
        changed = self.store.facts(name).mbid != facts.mbid or not searchable
        if changed:
            self.jobs.log.forget(self.artist.key)
        with self.store.transaction():
            for source in _SOURCES if changed else ():
                self.store.replace_pages(name, source, [])
            self.store.put_facts(name, facts)

    def _wikipedia(self, links: Sequence[str]) -> int:
        return self._store_pages("wikipedia", services.wikipedia(self.client, links))

    def _listening(self, found: dict[str, Any]) -> None:
        settings, mbid = self.client.settings, found["mbid"]
        answers = []
        if settings.listenbrainz:
            # 0.1.0 logged answers with an artist called "None". The list makes this a new question.
            answers.append(self._step("ListenBrainz", [mbid], lambda: self._listenbrainz(mbid)))
        if settings.lastfm_key:
            answers.append(self._step("Last.fm", mbid, lambda: self._lastfm(mbid)))
        if answers := [answer for answer in answers if answer is not None]:
            in_turn = chain.from_iterable(zip_longest(*(each["similar"] for each in answers)))
            similar = tuple(dict.fromkeys(filter(None, in_turn)))
            tags = tuple(dict.fromkeys(chain(found["tags"], *(each["tags"] for each in answers))))
            facts = self.store.facts(self.artist.name)
            self.store.put_facts(self.artist.name, replace(facts, similar=similar, tags=tags))

    def _listenbrainz(self, mbid: str) -> dict[str, Any]:
        return {"similar": services.listenbrainz(self.client, mbid), "tags": []}

    def _lastfm(self, mbid: str) -> dict[str, Any]:
        data = services.lastfm(self.client, mbid, self.artist.name)
        self._store_pages("lastfm", data.pages)
        return {"similar": data.similar, "tags": data.tags}

    def _search(self, shared: bool) -> int:
        from tonewheel.sync.fetch.search import pages_about

        name = self.artist.name
        facts = self.store.facts(name)
        titles = {*self.artist.albums, *self.artist.songs, *(r.title for r in facts.discography)}
        clues = [bare_title(title) for title in titles if is_distinctive(title, name)]
        clues += [member.name for member in facts.members]
        if shared and not clues:
            return self._store_pages("search", [])
        old = {page.url: page for page in self.store.pages(name)}
        pages = pages_about(self.client, name, clues if shared else None, old)
        # A service's own copy of its page is cleaner, and has the credit.
        credited = {url for url, page in old.items() if page.credit}
        return self._store_pages("search", [page for page in pages if page.url not in credited])

    def _store_pages(self, source: str, pages: Sequence[Page]) -> int:
        self.store.replace_pages(self.artist.name, source, pages)
        return len(pages)
