"""One artist's way through the services, into the page store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from tonewheel.device.library.names import bare_title
from tonewheel.sync.artists.store import Facts, Page, PageStore
from tonewheel.sync.fetch import musicbrainz
from tonewheel.sync.fetch import services as listening
from tonewheel.sync.fetch import services as wikipedia
from tonewheel.sync.fetch.client import Client
from tonewheel.sync.fetch.identity import FEW_SONGS, NotListed, Unidentified, identify
from tonewheel.sync.fetch.jobs import Jobs
from tonewheel.sync.fetch.wanted import LibraryArtist, is_telling

_SOURCES = ("wikipedia", "lastfm", "search")


@dataclass
class ArtistFetch:
    """Each step stores what it finds, and leaves in the ledger what later steps need."""

    artist: LibraryArtist
    client: Client
    store: PageStore
    jobs: Jobs

    def run(self) -> str:
        """Returns why the artist is unknown, if it is."""
        artist, settings = self.artist, self.client.settings
        # Not the songs' titles, or every new song would be a reason to ask again.
        songs = min(len(artist.songs), FEW_SONGS + 1)
        albums = sorted(artist.albums)
        evidence = [artist.chosen, artist.tagged, sorted(artist.mbids), albums, songs]
        who = self.jobs.answer(
            artist.key,
            musicbrainz.NAME,
            evidence,
            self._identify,
            label=artist.name,
            lasting=lambda answer: "mbid" in answer,
        )
        if who is None or musicbrainz.NAME in self.client.down:
            return ""
        if "mbid" in who:
            self._step("Wikipedia", who["links"], lambda: self._wikipedia(who["links"]))
            self._listening(who)
        if settings.searxng_url and who["searchable"]:
            self._step("SearXNG", settings.search_pages, lambda: self._search(who["shared"]))
        return str(who.get("problem", ""))

    def _step(self, job: str, question: object, work: Callable[[], Any]) -> Any:
        return self.jobs.answer(self.artist.key, job, question, work, label=self.artist.name)

    def _identify(self) -> dict[str, Any]:
        brainz = musicbrainz.MusicBrainz(self.client)
        try:
            identity = identify(brainz, self.artist)
        except Unidentified as error:
            searchable = isinstance(error, NotListed) and self.artist.tagged
            self._become(Facts(), searchable=searchable)
            return {"problem": str(error), "searchable": searchable, "shared": True}
        profile = identity.profile
        discography = brainz.discography(profile.mbid)
        self._become(Facts(profile.mbid, profile.tags, profile.members, discography))
        return {
            "mbid": profile.mbid,
            "tags": profile.tags,
            "links": profile.links,
            "searchable": True,
            "shared": identity.shared,
        }

    def _become(self, facts: Facts, *, searchable: bool = True) -> None:
        """What was fetched under another identity, or a name now in doubt, goes."""
        name = self.artist.name
        changed = self.store.facts(name).mbid != facts.mbid or not searchable
        if changed:
            self.jobs.ledger.forget(self.artist.key)
        with self.store.transaction():
            for source in _SOURCES if changed else ():
                self.store.replace_pages(name, source, [])
            self.store.put_facts(name, facts)

    def _wikipedia(self, links: Sequence[str]) -> int:
        return self._keep("wikipedia", wikipedia.article(self.client, links))

    def _listening(self, who: dict[str, Any]) -> None:
        settings, mbid = self.client.settings, who["mbid"]
        answers = []
        if settings.listenbrainz:
            answers.append(self._step("ListenBrainz", mbid, lambda: self._listenbrainz(mbid)))
        if settings.lastfm_key:
            answers.append(self._step("Last.fm", mbid, lambda: self._lastfm(mbid)))
        if heard := [answer for answer in answers if answer is not None]:
            in_turn = chain.from_iterable(zip_longest(*(each["similar"] for each in heard)))
            similar = tuple(dict.fromkeys(filter(None, in_turn)))
            tags = tuple(dict.fromkeys(chain(who["tags"], *(each["tags"] for each in heard))))
            facts = self.store.facts(self.artist.name)
            self.store.put_facts(self.artist.name, replace(facts, similar=similar, tags=tags))

    def _listenbrainz(self, mbid: str) -> dict[str, Any]:
        return {"similar": listening.listenbrainz(self.client, mbid).similar, "tags": []}

    def _lastfm(self, mbid: str) -> dict[str, Any]:
        heard = listening.lastfm(self.client, mbid, self.artist.name)
        self._keep("lastfm", heard.pages)
        return {"similar": heard.similar, "tags": heard.tags}

    def _search(self, shared: bool) -> int:
        from tonewheel.sync.fetch.search import pages_about

        name = self.artist.name
        facts = self.store.facts(name)
        titles = {*self.artist.albums, *self.artist.songs, *(r.title for r in facts.discography)}
        clues = [bare_title(title) for title in titles if is_telling(title, name)]
        clues += [member.name for member in facts.members]
        if shared and not clues:
            return self._keep("search", [])
        old = {page.url: page for page in self.store.pages(name)}
        pages = pages_about(self.client, name, clues if shared else None, old)
        # The services' own pages come cleaner from them, and with their credit.
        credited = {url for url, page in old.items() if page.credit}
        return self._keep("search", [page for page in pages if page.url not in credited])

    def _keep(self, source: str, pages: Sequence[Page]) -> int:
        self.store.replace_pages(self.artist.name, source, pages)
        return len(pages)
