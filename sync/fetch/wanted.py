"""The library's artists and albums, with what their tags and titles say that identifies them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import genres_in
from tonewheel.device.library.names import artist_key, main_artist, mbid_in
from tonewheel.sync.artists.titles import is_distinctive, without_remarks

_ACCENTS_AND_APOSTROPHES = re.compile("[\u0300-\u036f'’]")
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+")  # an ideograph is a word of its own


def words(text: str) -> str:
    """Normalise a text to the form that `mentions` searches."""
    bare = _ACCENTS_AND_APOSTROPHES.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return f" {' '.join(_WORD.findall(bare.replace('&', ' and ')))} "


def mentions(text_words: str, names: Iterable[str]) -> bool:
    """Whether any of the names stands in the text as whole words."""
    phrases = (words(name).removeprefix(" the") for name in names)
    return any(phrase.strip() and f" {phrase.strip()} " in text_words for phrase in phrases)


@dataclass
class LibraryArtist:
    key: str
    spellings: Counter[str] = field(default_factory=Counter)
    mbids: Counter[str] = field(default_factory=Counter)
    albums: set[str] = field(default_factory=set)
    """Its own albums, without the compilations that it is on."""
    songs: set[str] = field(default_factory=set)
    genres: set[str] = field(default_factory=set)
    tagged: bool = False
    chosen: str | None = None
    """The MBID that the settings give. If it is empty, nothing is to be asked."""

    @property
    def name(self) -> str:
        return self.spellings.most_common(1)[0][0]

    @property
    def distinctive_songs(self) -> set[str]:
        titles = {without_remarks(title) for title in self.songs}
        return {title for title in titles if is_distinctive(title, self.name)}


@dataclass(frozen=True)
class LibraryAlbum:
    key: str
    title: str
    artist: str
    """Empty for a compilation."""
    year: int
    mbid: str


def wanted(
    library: Library, chosen: Mapping[str, str]
) -> tuple[list[LibraryArtist], list[LibraryAlbum]]:
    """List the library's artists, those with the most tracks first, and its albums."""
    mbids = {artist_key(name): mbid_in(mbid) for name, mbid in chosen.items()}
    albums = _albums(library)
    owners = {album.key: artist_key(album.artist) for album in albums}
    artists: dict[str, LibraryArtist] = {}
    for key, name, mbid, song, album, album_key, tagged, genre in library.columns(
        "artist_key", "main_artist", "artist_mbid", "title", "album", "album_key", "tagged", "genre"
    ):
        if not key:
            continue
        if key not in artists:
            artists[key] = LibraryArtist(key, chosen=mbids.get(key))
        artist = artists[key]
        artist.spellings[name] += 1
        artist.songs.add(song)
        artist.genres.update(genres_in(genre))
        artist.tagged |= bool(tagged)
        if mbid:
            artist.mbids[mbid] += 1
        if owners.get(album_key) == key:
            artist.albums.add(album)
    return (
        sorted(artists.values(), key=lambda artist: (-artist.spellings.total(), artist.key)),
        [replace(a, mbid="") if mbids.get(owners[a.key]) == "" else a for a in albums],
    )


def _albums(library: Library) -> list[LibraryAlbum]:
    credits: defaultdict[str, Counter[str]] = defaultdict(Counter)
    details: dict[str, tuple[str, int, str]] = {}
    for key, title, album_artist, artist, year, mbid in library.columns(
        "album_key", "album", "album_artist", "main_artist", "year", "album_mbid"
    ):
        if key and title:
            credits[key][album_artist or artist] += 1
            if key not in details or not details[key][2]:
                details[key] = (title, year, mbid)
    return [
        LibraryAlbum(key, title, _owner(credits[key]), year, mbid)
        for key, (title, year, mbid) in sorted(details.items())
    ]


def _owner(credits: Counter[str]) -> str:
    ((credit, tracks),) = credits.most_common(1)
    return main_artist(credit) if 2 * tracks > credits.total() else ""
