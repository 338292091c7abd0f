"""Covers from the web, for albums that have none and for discographies (Schedl 3.3.5)."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from lxml.html import HtmlElement

from tonewheel.device.library.names import bare_title, title_key
from tonewheel.sync.artists.store import Facts, Release
from tonewheel.sync.covers.images import UnusableImage, open_image, to_jpeg
from tonewheel.sync.covers.store import CoverKind, CoverStore
from tonewheel.sync.fetch.client import REPLY_BYTES, Client, Service
from tonewheel.sync.fetch.failures import FetchError, FetchRefused
from tonewheel.sync.fetch.jobs import Jobs
from tonewheel.sync.fetch.musicbrainz import MusicBrainz
from tonewheel.sync.fetch.wanted import LibraryAlbum, is_telling, mentions, words

_LEVELS = 3
_MAX_IMAGES = 500

JOB = "cover"
_RELEASES_WITH_COVERS = 40
_PAGES = 5
_IMAGES = 6


def images_near(tree: HtmlElement, artist: str, album: str) -> Iterator[tuple[int, str]]:
    """Each image's address, after the number of tags from it to the artist's and album's names.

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
    images_within = Counter(part for _, image in images for part in _surroundings(image))
    naming = {part for place in album_at for part in _surroundings(elements[place])}
    for place, image in images:
        own = (part for part in _surroundings(image) if images_within[part] == 1)
        if image.get("src") and not naming.isdisjoint(islice(own, _LEVELS + 1)):
            yield _distance(place, artist_at) + _distance(place, album_at), image.get("src")


def _own_text(element: HtmlElement) -> str:
    if element.tag == "img":
        file_name = unquote(element.get("src", "")[-200:].rpartition("/")[2])
        return " ".join([element.get("alt", ""), element.get("title", ""), file_name])
    return " ".join(filter(None, [element.text, *(child.tail for child in element)]))


def _surroundings(element: HtmlElement) -> list[HtmlElement]:
    return [element, *element.iterancestors()]


def _distance(place: int, places: list[int]) -> int:
    after = bisect(places, place)
    return min(abs(place - other) for other in places[max(after - 1, 0) : after + 1])


@dataclass
class CoverFetch:
    """A cover that was found is not asked for again until the album's identity changes."""

    client: Client
    covers: CoverStore
    jobs: Jobs

    def album(self, album: LibraryAlbum, facts: Facts, *, searchable: bool) -> None:
        """`facts` are its artist's. `searchable` says whether that name may be searched for."""
        stamp = f"{album.mbid or facts.mbid or searchable} {title_key(album.title)}"
        search = searchable and bool(self.client.settings.searxng_url)

        def find() -> bytes | None:
            return self._from_archive(album, facts) or (self._from_pages(album) if search else None)

        self._ensure(CoverKind.FETCHED, album.key, stamp, find, album.title, search)

    def release(self, release: Release) -> None:
        def find() -> bytes | None:
            return self._front(f"release-group/{release.mbid}", 250)

        self._ensure(
            CoverKind.RELEASE, release.mbid, release.mbid, find, release.title, search=False
        )

    def _ensure(
        self,
        kind: CoverKind,
        key: str,
        stamp: str,
        find: Callable[[], bytes | None],
        label: str,
        search: bool,
    ) -> None:
        stored, subject = self.covers.stamp(kind, key), f"{kind} {key}"
        if stored == stamp and not self.jobs.again:
            return
        if stored != stamp and self.jobs.ledger.entry(subject, JOB).answer:
            self.jobs.ledger.forget(subject)
        if stored and stored != stamp:
            self.covers.remove(kind, key)

        def work() -> bool:
            if jpeg := find():
                self.covers.put(kind, key, stamp, jpeg)
            return bool(jpeg)

        self.jobs.answer(subject, JOB, [stamp, search], work, label=label)

    def _from_archive(self, album: LibraryAlbum, facts: Facts) -> bytes | None:
        """The very edition's cover, or else the one that stands for all editions."""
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
        service = Service("Cover Art Archive", self.client.settings.coverartarchive_url, 0.25)
        data = self.client.ask(service, f"/{entity}/front-{pixels}")
        try:
            return None if data is None else to_jpeg(open_image(data))
        except UnusableImage as error:
            raise FetchRefused(str(error)) from None

    def _from_pages(self, album: LibraryAlbum) -> bytes | None:
        """Schedl 3.3.5: the image nearest to both names that is square and no scanned disc."""
        from tonewheel.sync.covers.images import looks_like_cover

        if not is_telling(album.title, album.artist):
            return None  # every photo of the artist would stand beside such a title
        for url in list(dict.fromkeys(url for _, url in sorted(self._offers(album))))[:_IMAGES]:
            with suppress(FetchError, UnusableImage):
                image = open_image(self.client.sites.visit(url, REPLY_BYTES).body)
                if looks_like_cover(image):
                    return to_jpeg(image)
        return None

    def _offers(self, album: LibraryAlbum) -> Iterator[tuple[int, str]]:
        from tonewheel.sync.fetch.search import read_html, search

        title = bare_title(album.title)
        for url in search(self.client, [album.artist, title], "cover", _PAGES):
            with suppress(FetchError):
                yield from images_near(read_html(self.client, url), album.artist, title)


def worth_a_cover(discography: Sequence[Release]) -> list[Release]:
    """Studio albums first, since a long discography is mostly compilations."""
    return sorted(discography, key=lambda each: each.kind != "album")[:_RELEASES_WITH_COVERS]


def _only_one(matches: Sequence[Release], year: int) -> str:
    """Some artists give several records one title. Then the year must tell them apart."""
    if len(matches) > 1:
        matches = [each for each in matches if each.year == year]
    return matches[0].mbid if len(matches) == 1 else ""
