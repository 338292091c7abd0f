"""An artist's pages, and full-text search within all pages."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tonewheel.device.home import Home
from tonewheel.device.progress import Progress
from tonewheel.device.storage.database import Database, retry_after_damage
from tonewheel.device.text import printable
from tonewheel.sync.artists.dictionary import spellings
from tonewheel.sync.artists.knowledge import Artist, Knowledge, Scored
from tonewheel.sync.artists.store import Page, PageStore

_PAGES_SEARCHED = 2000


class PageIndex(Database):
    """A contentless FTS5 index. It can't delete a page, so it is rebuilt when many have gone."""

    FILE = "derived/page-index.db"
    MIGRATIONS = (
        # A larger buffer means fewer segments to merge.
        """
        CREATE VIRTUAL TABLE words USING fts5 (
            text, content = '', tokenize = 'unicode61 remove_diacritics 2'
        );
        INSERT INTO words (words, rank) VALUES ('hashsize', 32000000)
        """,
    )

    def update(self, store: PageStore, progress: Progress) -> None:
        stored = {summary.id for summary in store.summaries()}
        with self.transaction():
            indexed = {row[0] for row in self.rows("SELECT rowid FROM words")}
            if len(indexed - stored) > len(stored) // 4:
                self.execute("INSERT INTO words (words) VALUES ('delete-all')")
                indexed = set()
            new = sorted(stored - indexed)
            for done, (number, page) in enumerate(store.pages_by_id(new)):
                progress("Indexing pages", done, len(new))
                self.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [number, page.text])

    def search(self, term: str, limit: int) -> list[tuple[int, float]]:
        """Return the IDs of pages with the term, and their BM25 scores, best first."""
        sql = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return list(self.rows(sql, [_query(term), limit]))

    def holding(self, term: str, pages: Sequence[int]) -> set[int]:
        """Return those of `pages` that have the term."""
        sql = (
            "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? "
            "AND +rowid IN (SELECT value FROM json_each(?))"
        )
        span = min(pages, default=0), max(pages, default=0)
        return {row[0] for row in self.rows(sql, [_query(term), *span, json.dumps(list(pages))])}


@retry_after_damage
def update_index(home: Home, store: PageStore, progress: Progress) -> None:
    with PageIndex(home, write=True) as index:
        index.update(store, progress)


class PageTerms(NamedTuple):
    page: Page
    terms: list[str]


def pages_of(
    home: Home, knowledge: Knowledge, artist: Artist, terms: Sequence[str] = ()
) -> list[PageTerms]:
    """List an artist's pages, each with those of `terms` that it holds. They may be any words."""
    ids = knowledge.page_ids(artist)
    with PageStore(home) as store, PageIndex(home) as index:
        holders = {term: index.holding(term, ids) for term in terms}
        return [
            PageTerms(page, [term for term in holders if number in holders[term]])
            for number, page in store.pages_by_id(ids)
        ]


def search_pages(home: Home, knowledge: Knowledge, text: str, n: int = 20) -> list[Scored]:
    """Find the artists for a musical term, or else those whose pages hold the words as a phrase."""
    if described := knowledge.with_term(text, n):
        return described
    with PageIndex(home) as index:
        return knowledge.by_pages(dict(index.search(text[:200], max(n, _PAGES_SEARCHED))), n)


def _query(term: str) -> str:
    """Build a query for any spelling of a phrase. Nothing in the term acts as query syntax."""
    forms = (printable(form).replace('"', " ") for form in spellings(term))
    return " OR ".join(f'"{form}"' for form in forms)
