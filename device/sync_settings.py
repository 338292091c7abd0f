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
    """The user's e-mail or web address, which the services require. Other sites never get it."""
    during_sync: bool = False
    sync_minutes: Annotated[float, Range(gt=0, le=1440)] = 5.0
    refresh_days: Annotated[int, Range(gt=0, le=3650)] = 90
    mbids: dict[str, str] = field(default_factory=dict)
    """Artists' MusicBrainz IDs by name. An empty one keeps that artist out of all requests."""
    discography_covers: bool = True
    listenbrainz: bool = False
    lastfm_key: str = field(default="", repr=False)
    searxng_url: str = ""
    search_pages: Annotated[int, Range(gt=0, le=50)] = 10
    """Result pages read for each query."""
    musicbrainz_url: str = "https://musicbrainz.org/ws/2"
    wikidata_url: str = "https://www.wikidata.org/w/api.php"
    wikipedia_url: str = "https://en.wikipedia.org/w/api.php"
    coverartarchive_url: str = "https://coverartarchive.org"
    listenbrainz_url: str = "https://labs.api.listenbrainz.org"
    lastfm_url: str = "https://ws.audioscrobbler.com/2.0/"
    private_hosts: tuple[str, ...] = ()
    """Each a "host:port" on the user's own network that links and redirects may lead to."""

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
    """Without one, no listen is submitted."""
    url: str = "https://api.listenbrainz.org"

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
