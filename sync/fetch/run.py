"""A whole fetch: artists, the knowledge drawn from them, then covers."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Busy, Home
from tonewheel.device.library.artwork import CoverFolders
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.settings import check_known, read_settings
from tonewheel.device.sync_settings import FetchSettings, NoContact
from tonewheel.sync.artists.build import update_knowledge
from tonewheel.sync.artists.store import PageStore
from tonewheel.sync.covers.lookup import CoverStore, own_cover
from tonewheel.sync.fetch import musicbrainz
from tonewheel.sync.fetch.albums import JOB as COVER_JOB
from tonewheel.sync.fetch.albums import CoverFetch, worth_a_cover
from tonewheel.sync.fetch.artists import ArtistFetch
from tonewheel.sync.fetch.client import Client
from tonewheel.sync.fetch.jobs import Clock, Jobs, OutOfTime, Problem, RateLimiter, RequestLog
from tonewheel.sync.fetch.wanted import LibraryAlbum, LibraryArtist, wanted

WantedT = TypeVar("WantedT")


@dataclass
class FetchReport:
    artists: int = 0
    """How many artists were selected."""
    identified: int = 0
    """How many of them MusicBrainz has identified, now or earlier."""
    fetched: int = 0
    """How many of them were identified in this run."""
    covers: int = 0
    """How many covers are new in this run."""
    requests: int = 0
    unknown: list[Problem] = field(default_factory=list)
    """Artists that can't be identified, each with the reason."""
    problems: list[Problem] = field(default_factory=list)
    """What failed, and is tried again by the next run."""
    down: list[str] = field(default_factory=list)
    """A sentence for each service that had to be given up."""
    out_of_time: bool = False


def fetch(
    home: Home,
    names: Sequence[str] = (),
    *,
    again: bool = False,
    minutes: float = math.inf,
    progress: Progress = no_progress,
    clock: Clock = time,
) -> FetchReport:
    """Fetch what is new or expired (with `again`, all) for the named artists or the whole library.

    Trouble with the network is in the report, and is not raised. A missing contact is raised.
    """
    settings = read_settings(home, "fetch", FetchSettings)
    if not settings.contact.strip():
        raise NoContact(home)
    with Library(home) as library:
        artists, albums = _selected(*wanted(library, settings.mbids), names)
        with (
            home.lock("fetch"),
            RequestLog(home, write=True) as log,
            PageStore(home, write=True) as store,
            CoverStore(home, write=True) as covers,
        ):
            client = Client(settings, RateLimiter(log, clock, 60 * minutes))
            jobs = Jobs(log, clock, settings.refresh_days, again)
            return _Run(library, store, covers, client, jobs, progress).everything(artists, albums)


def fetch_if_opted_in(
    home: Home, *, progress: Progress = no_progress, clock: Clock = time
) -> FetchReport | None:
    """Fetch during a sync. Returns None unless `during_sync` is set and no other fetch runs."""
    settings = read_settings(home, "fetch", FetchSettings)
    if settings.during_sync:
        try:
            with suppress(Busy):
                return fetch(home, minutes=settings.sync_minutes, progress=progress, clock=clock)
        except NoContact as error:
            return FetchReport(down=[f"Nothing was fetched. {error}"])
    return None


def _selected(
    artists: list[LibraryArtist], albums: list[LibraryAlbum], names: Sequence[str]
) -> tuple[list[LibraryArtist], list[LibraryAlbum]]:
    if not names:
        return artists, albums
    keys = set(map(artist_key, names))
    known = {artist.key for artist in artists}
    for name in (name for name in names if artist_key(name) not in known):
        try:
            check_known(name, [artist.name for artist in artists] or [name], "artist")
        except ValueError as error:
            raise TonewheelError(str(error)) from None
    return (
        [artist for artist in artists if artist.key in keys],
        [album for album in albums if artist_key(album.artist) in keys],
    )


@dataclass
class _Run:
    library: Library
    store: PageStore
    covers: CoverStore
    client: Client
    jobs: Jobs
    progress: Progress
    report: FetchReport = field(default_factory=FetchReport)

    def everything(self, artists: list[LibraryArtist], albums: list[LibraryAlbum]) -> FetchReport:
        report = self.report
        try:
            self._artists(artists)
        except OutOfTime:
            report.out_of_time = True
        # Before the covers, which take long and add nothing to it.
        update_knowledge(self.library.home, self.progress)
        try:
            if not report.out_of_time:
                self._covers(artists, albums)
        except OutOfTime:
            report.out_of_time = True
        report.artists = len(artists)
        report.identified = sum(bool(self._identity(artist.key).get("mbid")) for artist in artists)
        report.fetched = self.jobs.found[musicbrainz.NAME]
        report.covers = self.jobs.found[COVER_JOB]
        report.requests = self.client.requests
        report.problems = self.jobs.problems
        report.down = list(self.client.down.values())
        return report

    def _artists(self, artists: list[LibraryArtist]) -> None:
        new_first = sorted(artists, key=lambda artist: bool(self._identity(artist.key)))
        for artist in self._each("Artists", new_first):
            if reason := ArtistFetch(artist, self.client, self.store, self.jobs).run():
                self.report.unknown.append(Problem(artist.name, reason))

    def _covers(self, artists: list[LibraryArtist], albums: list[LibraryAlbum]) -> None:
        covers, listed = CoverFetch(self.client, self.covers, self.jobs), CoverFolders()
        for album in self._each("Album covers", albums):
            if not own_cover(self.library, self.covers, self.library.album_ids(album.key), listed):
                searchable = bool(self._identity(artist_key(album.artist)).get("searchable"))
                covers.album(album, self.store.facts(album.artist), searchable=searchable)
        if self.client.settings.discography_covers:
            for artist in self._each("Discographies' covers", artists):
                for release in worth_a_cover(self.store.facts(artist.name).discography):
                    covers.release(release)

    def _identity(self, key: str) -> dict[str, object]:
        return self.jobs.log.entry(key, musicbrainz.NAME).answer or {}

    def _each(self, stage: str, items: Sequence[WantedT]) -> Iterator[WantedT]:
        """Yield items until MusicBrainz is down, since everything else depends on its answers."""
        for done, item in enumerate(items):
            if musicbrainz.NAME in self.client.down:
                return
            self.client.limiter.check_time()
            self.progress(stage, done, len(items))
            yield item
