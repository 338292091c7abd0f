"""Import pages that the user already has, from a file of JSON Lines."""

import gzip
import io
import json
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.names import artist_key
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.text import check_size, open_input, stated_size
from tonewheel.sync.artists.store import IMPORTED, Page, PageStore

MAX_LINE_CHARACTERS = 5_000_000
_LARGEST_FILE_MB = 4000
MAX_CHARACTERS = _LARGEST_FILE_MB * 1_000_000
MAX_NAME_CHARACTERS = 300
MAX_ARTIST_CHARACTERS = 30_000_000
MAX_ARTISTS = 100_000
_GZIP_MAGIC = b"\x1f\x8b"
_WIKIPEDIA_CREDIT = "Wikipedia's contributors, CC BY-SA"


@dataclass(frozen=True)
class ImportReport:
    pages: int
    changed: int
    """How many of the pages were new or different."""
    names: list[str]
    """The artists, in every spelling that the file has."""
    passed_over: list[str]
    """For each line that held no page, its number and what is wrong."""


def import_pages(home: Home, path: Path, progress: Progress = no_progress) -> ImportReport:
    """Store all of the file's pages, or after an error none. `update_knowledge` then reads them."""
    changed = 0
    passed_over = []
    seen: dict[tuple[str, str], int] = {}
    sizes: Counter[str] = Counter()
    names: dict[str, None] = {}
    with PageStore(home, write=True) as store, store.transaction():
        for number, line in _lines(path):
            progress("Importing pages", number, 0)
            try:
                name, page = _parse(line)
            except ValueError as error:
                passed_over.append(f"line {number}: {error}")
                continue
            key, checksum = artist_key(name), zlib.crc32(page.text.encode())
            # Several texts under one address, or under none, are all kept.
            if not page.url or seen.get((key, page.url), checksum) != checksum:
                page = replace(page, url=f"{page.url}#{checksum:08x}")
            seen[key, page.url] = checksum
            changed += store.put_page(name, IMPORTED, page)
            names[name] = None
            sizes[key] += len(page.text)
            if sizes[key] > MAX_ARTIST_CHARACTERS:
                limit = f"{MAX_ARTIST_CHARACTERS:,} characters"
                raise TonewheelError(f"{path} has more than the limit of {limit} about {name}.")
            if len(sizes) > MAX_ARTISTS:
                raise TonewheelError(f"{path} has more than the limit of {MAX_ARTISTS:,} artists.")
        if not seen:
            cause = passed_over[0] if passed_over else "it is empty"
            raise TonewheelError(
                f"{path} holds no pages ({cause}). "
                'Each line should be like {"artist": "...", "url": "...", "text": "..."}.'
            )
    return ImportReport(len(seen), changed, list(names), passed_over)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    total = 0
    try:
        with open_input(path) as raw:
            check_size(path, stated_size(raw), _LARGEST_FILE_MB)
            unpacked = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            text = io.TextIOWrapper(unpacked, encoding="utf-8-sig")
            for number, line in enumerate(
                iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), start=1
            ):
                total += len(line)
                if len(line) > MAX_LINE_CHARACTERS:
                    limit = f"{MAX_LINE_CHARACTERS:,} characters"
                    raise TonewheelError(
                        f"{path}, line {number}: longer than the limit of {limit}."
                    )
                if total > MAX_CHARACTERS:
                    raise TonewheelError(f"{path} has more than {MAX_CHARACTERS:,} characters.")
                if not line.isspace():
                    yield number, line
    except UnicodeDecodeError:
        raise TonewheelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TonewheelError(f"{path} is a damaged or incomplete gzip file.") from None


def _parse(line: str) -> tuple[str, Page]:
    try:
        # Numbers stay text, for bands like 311.
        record = json.loads(line.rstrip(", \t\n"), parse_int=str, parse_float=str, strict=False)
    except (json.JSONDecodeError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object on one line")
    fields = {name.strip().lower(): value for name, value in record.items()}
    name, url, text, title, credit = (
        _text(fields.get(field), field) for field in ("artist", "url", "text", "title", "credit")
    )
    if not artist_key(name) or len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(f"'artist' must be one name of at most {MAX_NAME_CHARACTERS} characters")
    if not text:
        raise ValueError("no 'text'")
    if not credit and ".wikipedia.org/wiki/" in url:
        credit = _WIKIPEDIA_CREDIT
    audio, images, video = (_links(fields.get(kind), kind) for kind in ("audio", "images", "video"))
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    return name, Page(url, text, title, credit, audio, images, video)


def _text(value: Any, field: str) -> str:
    if not isinstance(value, str | None):
        raise ValueError(f"'{field}' must be text")
    # JSON can spell half a surrogate pair, which SQLite can't store.
    return (value or "").strip().encode(errors="replace").decode()


def _links(value: Any, field: str) -> tuple[str, ...]:
    links = (_text(link, field) for link in (value if isinstance(value, list) else [value]))
    return tuple(link for link in links if link.lower().startswith(("http://", "https://")))
