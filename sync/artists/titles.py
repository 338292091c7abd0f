"""Titles as evidence of which of several namesakes a library's artist is."""

import re

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key, bare_title, title_key
from tonewheel.device.similarity.artists import match_library
from tonewheel.sync.artists.knowledge import load_knowledge
from tonewheel.sync.artists.store import PageStore

_GENERIC = re.compile(
    r"(?:the)?(?:greatesthits|(?:very)?bestof|best|hits|live|demos?|ep|singles?|collection|anthology"
    r"|album|intro|outro|interlude|untitled|unknown(?:album|title)?|(?:audio)?track|song"
    r"|vol(?:ume)?)?(?:\d{1,2}|i{1,3})?"
)
_REMARKS = re.compile(r"\s[(\[]")
_TITLES_TRIED = 60


def without_remarks(title: str) -> str:
    """Shorten 'Creep (Official Video) [HD]' to 'Creep', but leave '(Nice Dream)' whole."""
    return _REMARKS.split(title, maxsplit=1)[0]


def is_distinctive(title: str, artist: str) -> bool:
    """Whether a namesake is unlikely to have this title too, as it might 'Live' or its name."""
    name = f"(?:the)?{re.escape(artist_key(artist))}"
    return not _GENERIC.fullmatch(re.sub(name, "", title_key(title)))


def match_by_titles(home: Home) -> bool:
    """Decide by their titles whether the library's artists are those of the pages."""
    if not (knowledge := load_knowledge(home)):
        return False
    with Library(home) as library, PageStore(home) as store:

        def names_titles(row: int) -> bool:
            artist = knowledge.artist(row)
            tags = [track.tags for track in library.by_artist(artist.key)]
            titles = {title for each in tags for title in (each.title, each.album)}
            texts = [page.text for _, page in store.pages_by_id(knowledge.page_ids(artist))]
            texts += [f'"{release.title}"' for release in store.facts(artist.name).discography]
            return _has_titles("\n".join(texts), titles, artist.name)

        return match_library(library, names_titles)


def _has_titles(text: str, titles: set[str], artist: str) -> bool:
    """Whether the text names more of the titles than chance would. One plain word proves little."""
    bare = {bare_title(without_remarks(title)) for title in titles if is_distinctive(title, artist)}
    sample = sorted(bare)[:: len(bare) // _TITLES_TRIED + 1]
    points = 0
    for title in sample:
        written = re.findall(rf'(["“]?)(?<!\w)({re.escape(title)})(?!\w)', text, re.IGNORECASE)
        as_title = [quote for quote, found in written if quote or not found.islower()]
        points += bool(as_title) + bool(as_title and (any(as_title) or " " in title))
    return points >= max(2, len(sample) / 5)
