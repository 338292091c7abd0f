"""The [sync], [fetch] and [listenbrainz] sections of settings.toml.

Only the home computer acts on them. They are declared here so that any install can check them.
"""

import re
from dataclasses import dataclass, field, fields
from typing import Annotated
from urllib.parse import urlsplit

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.names import mbid_in
from tonewheel.device.settings import Range, read_settings


@dataclass(frozen=True)
class SyncSettings:
    explore: Annotated[float, Range(ge=0, le=1)] = 0.15
    """The share of new tracks that is chosen to explore."""
    shared_taste: bool = False
    """Whether every player's listening counts for all of them."""


def sync_settings(home: Home) -> SyncSettings:
    return read_settings(home, "sync", SyncSettings)


@dataclass(frozen=True)
class FetchSettings:
    contact: str = ""
    """Your e-mail or web address, which the services require. Other sites never get it."""
    during_sync: bool = False
    """Whether each sync also fetches."""
    sync_minutes: Annotated[float, Range(gt=0, le=1440)] = 5.0
    """How long a sync may fetch."""
    refresh_days: Annotated[int, Range(gt=0, le=3650)] = 90
    """When an answer expires. What wasn't found is asked for again within 30 days, and found covers
    stay."""
    mbids: dict[str, str] = field(default_factory=dict)
    """A table of MusicBrainz IDs by artist. An empty ID keeps that artist out of all requests."""
    discography_covers: bool = True
    """Whether to fetch thumbnails for up to 40 releases of each artist."""
    listenbrainz: bool = False
    """Whether to add ListenBrainz's similar artists."""
    lastfm_key: str = field(default="", repr=False)
    """An API key, to add Last.fm's similar artists, tags and biographies."""
    searxng_url: str = ""
    """Your own SearXNG, with its `json` format enabled, to find more pages and covers."""
    search_pages: Annotated[int, Range(gt=0, le=50)] = 10
    """How many of the pages found are read for each query."""
    musicbrainz_url: str = "https://musicbrainz.org/ws/2"
    """The base URL of MusicBrainz."""
    wikidata_url: str = "https://www.wikidata.org/w/api.php"
    """The base URL of Wikidata."""
    wikipedia_url: str = "https://en.wikipedia.org/w/api.php"
    """The base URL of Wikipedia."""
    coverartarchive_url: str = "https://coverartarchive.org"
    """The base URL of the Cover Art Archive."""
    listenbrainz_url: str = "https://labs.api.listenbrainz.org"
    """The base URL for ListenBrainz's similar artists."""
    lastfm_url: str = "https://ws.audioscrobbler.com/2.0/"
    """The base URL of Last.fm."""
    private_hosts: tuple[str, ...] = ()
    """Each `host:port` on your own network that links and redirects may lead to."""

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self) if each.name.endswith("_url")):
            if name != "searxng_url" or self.searxng_url:
                _check_base_url(name, getattr(self, name))
        if not re.fullmatch(r"[ -~]{0,200}", self.contact):
            raise ValueError("'contact' must be an e-mail or web address in plain ASCII.")
        for artist, mbid in self.mbids.items():
            if mbid and not mbid_in(mbid):
                raise ValueError(f"'{mbid}', given for {artist}, is no MusicBrainz ID.")
        for host in self.private_hosts:
            if not re.fullmatch(r"[^/\s]+:\d+", host):
                raise ValueError(f"'{host}' in 'private_hosts' must have the form host:port.")


@dataclass(frozen=True)
class ListenBrainzSettings:
    token: str = field(default="", repr=False)
    """Your user token. With one, each sync submits finished listens."""
    url: str = "https://api.listenbrainz.org"
    """The server that gets the listens. A final `/1` may be left out."""

    def __post_init__(self) -> None:
        _check_base_url("url", self.url)
        if not re.fullmatch(r"[!-~]{0,500}", self.token.strip()):
            raise ValueError("'token' must be one word in plain ASCII.")


class NoContact(TonewheelError):
    def __init__(self, home: Home) -> None:
        super().__init__(
            "MusicBrainz and ListenBrainz require a contact with each request. Put "
            f'contact = "your e-mail or web address" under [fetch] in {home.settings_file}.'
        )


def _check_base_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        _ = parts.port  # raises for one that is no number, or out of range
        is_valid = parts.hostname and re.fullmatch(r"(?i)https?://[^\s\\/@?#]+(/[^?#]*)?", url)
    except ValueError:
        is_valid = None
    if not is_valid:
        # The value isn't repeated, since it may hold a password.
        raise ValueError(
            f"'{name}' must start with http:// or https:// and have no password or query."
        )
