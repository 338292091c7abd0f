"""Recognise the rows that the history already has, whichever file they came from.

A row's identity is a hash of its content, so importing it again changes nothing. The same listen
from another log has another identity, and is recognised by its track and time.
"""

import hashlib
import re
import unicodedata
from array import array
from bisect import bisect_left
from collections import Counter
from functools import cached_property, lru_cache
from typing import NamedTuple

from tonewheel.device.history.log import UNTIMED, History, is_real_listen, least_listen
from tonewheel.device.history.matching import Match, Matcher, path_parts
from tonewheel.device.history.rows import Row
from tonewheel.device.progress import batched

_MINUTE = 60


class Identities:
    """Gives each row of one file its run and sequence number."""

    def __init__(self) -> None:
        self._repeats: Counter[int] = Counter()
        self._chain = 0

    def marked(self, row: Row) -> Row:
        """Mark an undated row with a hash of all rows so far. Appending to the log keeps it."""
        if row.time or row.origin not in ("own", "spotify", "scrobbler"):
            return row
        file_name = path_parts(row.reference.path)[-1]
        self._chain = _digest(self._chain, file_name or _names(*row.reference[:2]), row.kind)
        return row._replace(mark=self._chain)

    def of(self, row: Row, track: int, is_dated: bool) -> tuple[int, int]:
        # Another program's rows go by their names, since new music may change what they match.
        match row.origin:
            case "scrobble":
                return _digest(row.reference.title or row.reference.path, row.time), 0
            case "like":
                return _digest(track, "like"), 0
            case "count":
                return _digest(track, row.kind), UNTIMED + row.mark
            case "playback":
                run = _digest(path_parts(row.reference.path)[-1], row.mark)
                return run, 0 if is_dated else UNTIMED + self._repeat(run)
            case "own":
                run = _digest(track, row.kind, row.mark)
                return run, self._repeat(run) if row.time else 0
        run = _digest(_names(*row.reference[:2]), row.kind, row.mark)
        return run, self._repeat(run) if row.time and not is_dated else 0

    def _repeat(self, run: int) -> int:
        """Equal rows are real repeats where the time is only a day, or the clock was stuck."""
        self._repeats[run] += 1
        return self._repeats[run] - 1


class _Listen(NamedTuple):
    time: float
    track: float
    run: float
    sequence: float
    seconds: float
    """0 if unknown."""
    is_finish: float


class KnownListens:
    """The listens from before an import. Each can be the double of at most one row of the file.

    They are compared by title, since two logs may match different releases of one song.
    """

    def __init__(self, history: History, matcher: Matcher) -> None:
        self._history, self._matcher = history, matcher
        self._before = history.count()
        self._claimed: set[tuple[float, float]] = set()
        self._recognised: set[int] = set()

    def has(self, row: Row, identity: tuple[int, int], track: Match, is_dated: bool) -> bool:
        """Whether the row's listen is in the history under another identity."""
        if not self._before or row.origin in ("own", "like", "count"):
            return False
        if is_dated:
            return identity[0] in self._recognised or self._claim(row, identity[0], track)
        # Rockbox makes its scrobbler log from its playback log, and without a clock only the
        # number of a track's plays shows which are in both.
        title = track.title.casefold()
        if row.origin != "scrobbler" or not self._untimed[title] or self._history.has(*identity):
            return False
        self._untimed[title] -= 1
        return True

    def _claim(self, row: Row, run: int, track: Match) -> bool:
        when, reach = row.time or 0, max(track.seconds, row.seconds or 0) + 2 * _MINUTE
        times, ids, *_ = columns = self._dated
        title = track.title.casefold()
        near = [
            _Listen._make(column[at] for column in columns)
            for at in range(bisect_left(times, when - reach), bisect_left(times, when + reach))
            if ids[at] == track.id or self._title(ids[at]) == title
        ]
        if not near or any(listen.run == run for listen in near):
            return False
        gaps = [(_gap(row, listen, track.seconds), listen[2:4]) for listen in near]
        free = [(gap, key) for gap, key in gaps if gap < 1 and key not in self._claimed]
        if free:
            self._claimed.add(min(free)[1])
            self._recognised.add(run)
        return bool(free)

    def _title(self, id: float) -> str | None:
        track = self._matcher.tracks.get(int(id))
        return track.title.casefold() if track else None

    @cached_property
    def _dated(self) -> "list[array[float]]":
        """The columns of `_Listen`, which take a fifth of the memory of rows. IDs fit a double."""
        columns = [array("d") for _ in _Listen._fields]
        for batch in batched(self._history.timed_listens(self._before), 10_000):
            for column, values in zip(columns, zip(*batch, strict=True), strict=True):
                column.extend(values)
        return columns

    @cached_property
    def _untimed(self) -> Counter[str | None]:
        return Counter(map(self._title, self._history.untimed_plays()))


def _gap(row: Row, listen: _Listen, length: float) -> float:
    """How far apart two listens are in time, scaled so that below 1 they are the same listen."""
    when = row.time or 0
    began = when - (row.seconds or 0) if row.origin in ("spotify", "playback") else when
    pairs = ((when, listen.time), (began, listen.time - listen.seconds))
    sides = ((row.kind == "finished", row.seconds), (listen.is_finish, listen.seconds))
    if not all(finish or is_real_listen(heard or 0, length) for finish, heard in sides):
        return min(abs(one - other) for one, other in pairs)
    # One of Last.fm's exports has only the minute.
    return min(
        abs(one - other)
        / (_MINUTE if min(one, other) % _MINUTE == 0 else least_listen(length) or 1)
        for one, other in pairs
    )


def _digest(*values: object) -> int:
    """Hash the values to 53 bits, the size of a run's ID."""
    return int.from_bytes(hashlib.blake2s(ascii(values).encode()).digest()[:7]) >> 3


# Stored identities were hashed from the keys below, so these rules are part of the history's
# format. They must stay as they are when the library learns to read names better.
_CREDIT = re.compile(r"(?i)\s*;\s*|\s+/\s+|\s+[(\[]?(?:feat\.?|ft\.|featuring)\s+")
_NO_ARTIST = ("various", "variousartists", "va", "unknown", "unknownartist")
_DISC = re.compile(r"(?i)[\s(\[,-]*\b(?:cd|dis[ck])\s*(\d{1,2})[)\]]?$")
_ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]|\s[-–—]\s(?:(?!\s[-–—]\s)[^()\[\]])*")
_GUEST_ASIDE = re.compile(r"(?i)\W*(?:feat|ft|featuring)\b")
_GUESTS = re.compile(r"(?i)\s(?:feat\.|ft\.|featuring|(?-i:feat))\s.*")
_REISSUE = re.compile(
    r"(?i)\b(?:(?:re-?)?master(?:ed)?|deluxe|edition|expanded|bonus|reissue|explicit|dis[ck]|cd"
    r"|(?:album|lp) version)(?![a-z])|^\s[-–—]\s(?:ep|single)$"
)
_DIFFERENT = re.compile(
    r"(?i)\b(?:live|(?:re-?)?(?:mix(?:ed)?|edit|recorded)|rmx|demo|acoustic|unplugged|instrumental"
    r"|karaoke|a ?cappella|mono|stereo|radio|extended|dub|alternat(?:e|ive)|(?:out)?take|session"
    r"|clean)\b|\b(?:part|pt|no|act|movement)\b\.?\s*[\divx]+\b|\b[ivx]+\."
)


@lru_cache(maxsize=20_000)
def _names(artist: str, title: str) -> tuple[str, str]:
    def drop_reissue(aside: re.Match[str]) -> str:
        is_reissue = _REISSUE.search(aside[0]) and not _DIFFERENT.search(aside[0])
        return " " if is_reissue or _GUEST_ASIDE.match(aside[0]) else aside[0]

    first = re.sub(r"(?i)(.+),\s*(the)$", r"\2 \1", _CREDIT.split(artist[:500].strip())[0])
    first = "" if _fold(first) in _NO_ARTIST else re.sub(r"(?i)^the\s+", "", first)
    bare = _GUESTS.sub("", _ASIDE.sub(drop_reissue, title[:300]))
    return _fold(first), _fold(_DISC.sub("", " ".join(bare.split())) or title[:300])


def _fold(text: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
    letters = bare.replace("&", "and")
    kept = (c for c in letters if c.isalnum() or unicodedata.category(c).startswith("M"))
    return "".join(kept) or bare.strip()
