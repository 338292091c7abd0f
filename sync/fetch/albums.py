"""Covers from the web, for albums that have none and for discographies (Schedl 3.3.5)."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tonewheel.device.library.names import bare_title, title_key
from tonewheel.sync.artists.store import Facts, Release
from tonewheel.sync.artists.titles import is_distinctive
from tonewheel.sync.covers.lookup import CoverKind, CoverStore
from tonewheel.sync.fetch.client import REPLY_BYTES, Client, Service
from tonewheel.sync.fetch.jobs import Jobs
from tonewheel.sync.fetch.musicbrainz import MusicBrainz
from tonewheel.sync.fetch.transport import FetchError, FetchRefused
from tonewheel.sync.fetch.wanted import LibraryAlbum

JOB = "cover"
_RELEASES_WITH_COVERS = 40
_IMAGES = 6


@dataclass
class CoverFetch:
    """Fetches covers. One that was found stays until its album's identity changes."""

    client: Client
    covers: CoverStore
    jobs: Jobs

    def album(self, album: LibraryAlbum, facts: Facts, *, searchable: bool) -> None:
        """Fetch an album's cover. `searchable` allows a web search for its artist's name."""
        identity = f"{album.mbid or facts.mbid or searchable} {title_key(album.title)}"
        search = searchable and bool(self.client.settings.searxng_url)

        def find() -> bytes | None:
            return self._from_archive(album, facts) or (self._from_pages(album) if search else None)

        self._ensure(CoverKind.FETCHED, album.key, identity, find, album.title, search)

    def release(self, release: Release) -> None:
        find = partial(self._front, f"release-group/{release.mbid}", 250)
        self._ensure(CoverKind.RELEASE, release.mbid, release.mbid, find, release.title)

    def _ensure(
        self,
        kind: CoverKind,
        key: str,
        identity: str,
        find: Callable[[], bytes | None],
        label: str,
        search: bool = False,
    ) -> None:
        stored, subject = self.covers.stamp(kind, key), f"{kind} {key}"
        if stored == identity and not self.jobs.again:
            return
        if stored != identity and self.jobs.log.entry(subject, JOB).answer:
            self.jobs.log.forget(subject)
        if stored and stored != identity:
            self.covers.remove(kind, key)

        def work() -> bool:
            if jpeg := find():
                self.covers.put(kind, key, identity, jpeg)
            return bool(jpeg)

        self.jobs.run(subject, JOB, [identity, search], work, label=label)

    def _from_archive(self, album: LibraryAlbum, facts: Facts) -> bytes | None:
        """Fetch the cover of the exact release, or else that of its release group."""
        brainz = MusicBrainz(self.client)
        group = ""
        if album.mbid:
            if jpeg := self._front(f"release/{album.mbid}", 500):
                return jpeg
            group = brainz.group_of(album.mbid)
        if not group and facts.mbid:
            key = title_key(album.title)
            matches = [each for each in facts.discography if title_key(each.title) == key] or [
                found.release
                for found in brainz.search_titles("release-group", [facts.mbid], [album.title])
                if facts.mbid in found.artists and key in map(title_key, found.titles)
            ]
            group = _only_one(matches, album.year)
        return self._front(f"release-group/{group}", 500) if group else None

    def _front(self, entity: str, pixels: int) -> bytes | None:
        from tonewheel.sync.covers import images

        service = Service("Cover Art Archive", self.client.settings.coverartarchive_url, 0.25)
        data = self.client.ask(service, f"/{entity}/front-{pixels}")
        try:
            return None if data is None else images.to_jpeg(images.open_image(data))
        except images.UnusableImage as error:
            raise FetchRefused(str(error)) from None

    def _from_pages(self, album: LibraryAlbum) -> bytes | None:
        """Search the web for the nearest image to both names that is square and shows no disc."""
        from tonewheel.sync.covers import images
        from tonewheel.sync.fetch.search import cover_candidates

        if not is_distinctive(album.title, album.artist):
            return None  # every photo of the artist would stand beside such a title
        for url in cover_candidates(self.client, album.artist, bare_title(album.title))[:_IMAGES]:
            with suppress(FetchError, images.UnusableImage):
                image = images.open_image(self.client.crawler.visit(url, REPLY_BYTES).body)
                if images.looks_like_cover(image):
                    return images.to_jpeg(image)
        return None


def worth_a_cover(discography: Sequence[Release]) -> list[Release]:
    """Choose releases, studio albums first, since a long discography is mostly compilations."""
    return sorted(discography, key=lambda each: each.kind != "album")[:_RELEASES_WITH_COVERS]


def _only_one(matches: Sequence[Release], year: int) -> str:
    """Return the MBID of the only match, or "". The year decides between equal titles."""
    if len(matches) > 1:
        matches = [each for each in matches if each.year == year]
    return matches[0].mbid if len(matches) == 1 else ""
