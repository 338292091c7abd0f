"""The pages and facts that artist knowledge is drawn from, and who they are about.

They are kept, since an imported page can't be fetched again and the rest took hours to gather.
"""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from tonewheel.device.library.names import artist_key, main_artist
from tonewheel.device.storage.database import Database

IMPORTED = "import"
_PAGE_COLUMNS = "url, text, title, credit, media"
_ARTICLE = re.compile(r"https?://(\w+)\.(?:m\.)?wikipedia\.org/wiki/([^#?]+)")
_QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)$")


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    text: str
    """Plain prose, a paragraph a line."""
    title: str = ""
    credit: str = ""
    """Author and licence, to be shown wherever the page is."""
    audio: tuple[str, ...] = ()
    """Absolute addresses of the audio that the page links to. Likewise images and video."""
    images: tuple[str, ...] = ()
    video: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    instruments: tuple[str, ...] = ()
    current: bool | None = None
    """None if unknown."""
    sources: tuple[str, ...] = ()
    """Such as "musicbrainz", or "text" for a name found in the pages."""
    sentence: str = ""
    """The sentence of a page that best shows the membership."""


@dataclass(frozen=True, slots=True)
class Release:
    title: str
    year: int = 0
    kind: str = ""
    """Such as "album", "ep" or "live"."""
    mbid: str = ""
    """Of the release group."""


@dataclass(frozen=True, slots=True)
class Facts:
    mbid: str = ""
    tags: tuple[str, ...] = ()
    """Most voted first."""
    members: tuple[Member, ...] = ()
    discography: tuple[Release, ...] = ()
    similar: tuple[str, ...] = ()
    """Artists' names from listening services, most alike first."""


class PageSummary(NamedTuple):
    """A stored page without its text."""

    id: int
    """Never used twice, not even when a page is replaced."""
    key: str
    name: str
    """The artist, as spelled when the page was stored."""
    url: str


@dataclass(frozen=True, slots=True)
class Subject:
    """An artist with the IDs of its pages."""

    name: str
    key: str
    """Shared by namesakes."""
    pages: tuple[int, ...]
    facts: Facts


class PageStore(Database):
    """Pages and facts by artist. Methods take the artist's name in any spelling, or its key."""

    FILE = "kept/pages.db"
    MIGRATIONS = (
        """
        CREATE TABLE pages (
            id INTEGER PRIMARY KEY AUTOINCREMENT, artist TEXT NOT NULL, name TEXT NOT NULL,
            source TEXT NOT NULL, url TEXT NOT NULL, title TEXT NOT NULL, credit TEXT NOT NULL,
            media TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (artist, url)
        );
        CREATE TABLE facts (artist TEXT PRIMARY KEY, name TEXT NOT NULL, json TEXT NOT NULL);
        CREATE TABLE revision (value INTEGER NOT NULL);
        INSERT INTO revision VALUES (0)
        """,
    )

    @property
    def revision(self) -> int:
        """Differs after any change, so that derived knowledge can tell that it is stale."""
        return int(self.value("SELECT value FROM revision"))

    def put_page(self, name: str, source: str, page: Page) -> bool:
        """Add a page or replace the artist's one at that address. Says whether anything changed.

        An imported page gives way only to another import.
        """
        key = artist_key(name)
        media = json.dumps([page.audio, page.images, page.video])
        row = (page.url, page.text, page.title, page.credit, media)
        with self.transaction():
            sql = f"SELECT source, {_PAGE_COLUMNS} FROM pages WHERE artist = ? AND url = ?"
            for old in list(self.rows(sql, [key, page.url])):
                if old[0] == IMPORTED != source or old == (source, *row):
                    return False
            self.execute(
                f"INSERT OR REPLACE INTO pages (id, artist, name, source, {_PAGE_COLUMNS}) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [self._new_id(), key, name, source, *row],
            )
            self._changed()
        return True

    def replace_pages(self, name: str, source: str, pages: Iterable[Page]) -> None:
        """Make `pages` all that the artist has from one source, such as "wikipedia"."""
        by_url = {page.url: page for page in pages}
        with self.transaction():
            if self.execute(
                "DELETE FROM pages WHERE artist = ? AND source = ? "
                "AND url NOT IN (SELECT value FROM json_each(?))",
                [artist_key(name), source, json.dumps(list(by_url))],
            ):
                self._changed()
            for page in by_url.values():
                self.put_page(name, source, page)

    def put_facts(self, name: str, facts: Facts) -> None:
        with self.transaction():
            if self.facts(name) != facts:
                row = [artist_key(name), name, msgspec.json.encode(facts).decode()]
                self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", row)
                self._changed()

    def forget(self, name: str) -> bool:
        """Remove an artist's pages and facts. Says whether there were any."""
        with self.transaction():
            removed = sum(
                self.execute(f"DELETE FROM {table} WHERE artist = ?", [artist_key(name)])
                for table in ("pages", "facts")
            )
            if removed:
                self._changed()
        return removed > 0

    def facts(self, name: str) -> Facts:
        """Return an artist's facts, which are empty if it is unknown."""
        stored = self.value("SELECT json FROM facts WHERE artist = ?", [artist_key(name)])
        return msgspec.json.decode(stored, type=Facts) if stored else Facts()

    def all_facts(self) -> Iterator[tuple[str, Facts]]:
        """Yield each artist's name and facts."""
        rows = self.rows("SELECT name, json FROM facts ORDER BY artist")
        return ((name, msgspec.json.decode(stored, type=Facts)) for name, stored in rows)

    def pages(self, name: str) -> list[Page]:
        sql = f"SELECT {_PAGE_COLUMNS} FROM pages WHERE artist = ? ORDER BY id"
        return list(map(_page, self.rows(sql, [artist_key(name)])))

    def pages_by_id(self, ids: Iterable[int]) -> Iterator[tuple[int, Page]]:
        """Yield the pages that still exist, in the order given."""
        rows = self.rows(
            f"SELECT pages.id, {_PAGE_COLUMNS} FROM json_each(?) "
            "CROSS JOIN pages ON pages.id = value",
            [json.dumps(list(ids))],
        )
        return ((row[0], _page(row[1:])) for row in rows)

    def summaries(self) -> list[PageSummary]:
        return [PageSummary(*row) for row in self.rows("SELECT id, artist, name, url FROM pages")]

    def _new_id(self) -> int:
        # A bare counter would repeat after the file is restored, and the index goes by ID.
        last = self.value("SELECT seq FROM sqlite_sequence") or 0
        return max(int(last) + 1, time.time_ns() // 1000)

    def _changed(self) -> None:
        self.execute("UPDATE revision SET value = ?", [int.from_bytes(os.urandom(6))])


def _page(row: Any) -> Page:
    url, text, title, credit, media = row
    audio, images, video = map(tuple, json.loads(media))
    return Page(url, text, title, credit, audio, images, video)


def bare_name(name: str) -> str:
    """Shorten 'Nirvana (British band)' to 'Nirvana'."""
    return _QUALIFIER.sub("", name)


def list_subjects(store: PageStore) -> list[Subject]:
    """List all artists by key. Spellings with one key are one artist, unless they are namesakes."""
    summaries: dict[str, list[PageSummary]] = defaultdict(list)
    for summary in sorted(store.summaries()):
        summaries[summary.key].append(summary)
    facts = {artist_key(name): (name, facts) for name, facts in store.all_facts()}
    subjects = []
    for key in sorted(summaries.keys() | facts.keys()):
        pages = summaries[key]
        name, known = facts.get(key) or (pages[0].name, Facts())
        spellings = dict.fromkeys([name, *_namesakes(pages)])
        for spelling in spellings:
            own = [p.id for p in pages if (p.name if p.name in spellings else name) == spelling]
            about = known if spelling == name else Facts()
            subjects.append(Subject(main_artist(spelling) or spelling, key, tuple(own), about))
    return subjects


def _namesakes(pages: list[PageSummary]) -> list[str]:
    """Find spellings with different articles in one Wikipedia, like Prodigy and The Prodigy."""
    articles: dict[str, dict[str, str]] = defaultdict(dict)
    for page in pages:
        if match := _ARTICLE.match(page.url):
            title = unquote(match[2]).replace("_", " ")
            if artist_key(bare_name(title)) == page.key and page.name not in articles[match[1]]:
                articles[match[1]][page.name] = title
    for titles in articles.values():
        if len(set(titles.values())) > 1:
            return list({title: name for name, title in reversed(titles.items())}.values())[::-1]
    return []
