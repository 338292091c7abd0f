"""The syntax of MPD's protocol: requests, numbers, ranges, tags, filters and errors.

See mpd.readthedocs.io/en/latest/protocol.html. This follows version 0.23.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum

from tonewheel.device.library import query
from tonewheel.device.library.query import Condition

Answer = Iterable[str | bytes]
"""The lines before OK, each with its line break, and any binary data."""

TAGS = {
    "Artist": "artist",
    "Album": "album",
    "AlbumArtist": "album_artist",
    "Title": "title",
    "Track": "number",
    "Genre": "genre",
    "Date": "year",
    "Disc": "disc",
    "MUSICBRAINZ_ARTISTID": "artist_mbid",
    "MUSICBRAINZ_ALBUMID": "album_mbid",
    "MUSICBRAINZ_TRACKID": "track_mbid",
}
"""MPD's name for each field of the library."""
_SORT_TAGS = {f"{tag}Sort": TAGS[tag] for tag in ("Artist", "Album", "AlbumArtist", "Title")}
_ABSENT = (
    *("Name", "OriginalDate", "Composer", "ComposerSort", "Performer", "Conductor", "Work"),
    *("Movement", "MovementNumber", "Ensemble", "Location", "Grouping", "Comment", "Label"),
    *("MUSICBRAINZ_ALBUMARTISTID", "MUSICBRAINZ_RELEASETRACKID", "MUSICBRAINZ_WORKID"),
)
"""Clients ask for these without checking that we have them."""
_FIELDS = TAGS | _SORT_TAGS | dict.fromkeys(_ABSENT, "nothing")
_SPELLINGS = {tag.lower(): tag for tag in _FIELDS}
_ANY = ("artist", "album", "album_artist", "title", "genre", "year")

_MAX_TERMS = 32
_ARGUMENT = re.compile(r'[ \t]+(?:"((?:[^"\\]|\\.)*+)"|([^ \t"]+))')
_TOKEN = re.compile(r"""\s*("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w-]+|[=!][=~]|\S)""")
_COMPARISONS: dict[str, query.Comparison] = {"contains": "contains", "starts_with": "starts with"}


class Code(IntEnum):
    NOT_LIST = 1
    ARGUMENT = 2
    PASSWORD = 3
    PERMISSION = 4
    UNKNOWN = 5
    NO_EXIST = 50
    QUEUE_FULL = 51
    SYSTEM = 52


class Ack(Exception):
    """A request has failed. The connection goes on."""

    def __init__(self, message: str, code: Code = Code.ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


def parse_request(line: bytes) -> tuple[str, list[str]]:
    try:
        text = line.decode().rstrip()
    except UnicodeDecodeError:
        raise Ack("Malformed UTF-8", Code.UNKNOWN) from None
    name = re.split("[ \t]", text, maxsplit=1)[0]
    arguments, at = [], len(name)
    while at < len(text):
        if not (found := _ARGUMENT.match(text, at)):
            raise Ack("Missing or misplaced '\"'", Code.UNKNOWN)
        arguments.append(found[2] or _unescaped(found[1]))
        at = found.end()
    return name, arguments


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def lines(**values: object) -> list[str]:
    return [f"{key}: {value}\n" for key, value in values.items()]


def integer(text: str, least: int = 0, most: int = 2**32 - 1) -> int:
    if not re.fullmatch("[+-]?[0-9]{1,18}", text):
        raise Ack(f"Integer expected: {text}")
    if not least <= int(text) <= most:
        raise Ack(f"Number too {'small' if int(text) < least else 'large'}: {text}")
    return int(text)


def boolean(text: str) -> bool:
    if text not in ("0", "1"):
        raise Ack(f"Boolean (0/1) expected: {text}")
    return text == "1"


def seconds(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise Ack(f"Float expected: {text}")


def span(text: str) -> slice:
    """Parse START:END, START: or one position. Old clients write -1 for everything."""
    if text == "-1":
        return slice(0, None)
    first, colon, last = text.partition(":")
    start = integer(first)
    return slice(start, (integer(last, start) if last else None) if colon else start + 1)


def tag(text: str) -> str:
    """Return a tag's usual spelling."""
    if text.lower() not in _SPELLINGS:
        raise Ack(f"Unknown tag type: {text}")
    return _SPELLINGS[text.lower()]


def field(text: str) -> str:
    return _FIELDS[tag(text)]


def take_option(arguments: list[str], name: str) -> str:
    """Remove an option and its value from the end, and return the value or else nothing."""
    if len(arguments) < 2 or arguments[-2] != name:
        return ""
    value = arguments.pop()
    arguments.pop()
    return value


class Filter:
    """Parses filters, both pairs such as `artist X` and expressions such as `(artist == 'X')`."""

    def __init__(self, locate: Callable[[str, str], Condition], *, searching: bool) -> None:
        """`locate` gives the condition for a "file" or a "base". `searching` ignores case."""
        self._locate, self._searching = locate, searching
        self._tokens: list[str] = []
        self._terms = 0

    def parse(self, arguments: Sequence[str]) -> Condition:
        conditions, rest = [], iter(arguments)
        for argument in rest:
            if argument.startswith("("):
                self._tokens = _TOKEN.findall(argument)[::-1]
                conditions.append(self._expression())
                if self._tokens:
                    raise Ack("Unparsed garbage after expression")
            elif (value := next(rest, None)) is None:
                raise Ack("Incorrect number of filter arguments")
            else:
                self._count_term()
                comparison: query.Comparison = "contains" if self._searching else "is"
                conditions.append(self._compare(argument, comparison, value))
        return query.joined("AND", conditions)

    def _expression(self) -> Condition:
        self._count_term()
        self._expect("(")
        if self._accept("!"):
            condition = self._expression().negated()
        elif self._tokens[-1:] == ["("]:
            parts = [self._expression()]
            while self._accept("AND"):
                parts.append(self._expression())
            condition = query.joined("AND", parts) if len(parts) > 1 else parts[0]
        else:
            condition = self._term()
        self._expect(")")
        return condition

    def _term(self) -> Condition:
        name = self._take()
        if name.lower() in ("base", "modified-since"):
            return self._compare(name, "is", self._text())
        operator = self._take()
        if operator not in ("==", "!=", *_COMPARISONS):
            # A regular expression could keep the player busy for hours.
            raise Ack("'==', '!=', 'contains' or 'starts_with' expected")
        condition = self._compare(name, _COMPARISONS.get(operator, "is"), self._text())
        return condition.negated() if operator == "!=" else condition

    def _compare(self, name: str, comparison: query.Comparison, text: str) -> Condition:
        name = name.lower()
        if name == "base" or (name in ("file", "filename") and comparison == "is"):
            return self._locate(name, text)
        if name not in ("any", "file", "filename", *_SPELLINGS):
            raise Ack(f"Unknown filter type: {name}")
        fields = _ANY if name == "any" else [field(name) if name in _SPELLINGS else "path"]
        tests = [
            query.compare(each, comparison, text, ignore_case=self._searching) for each in fields
        ]
        return query.joined("OR", tests) if len(tests) > 1 else tests[0]

    def _count_term(self) -> None:
        self._terms += 1
        if self._terms > _MAX_TERMS:
            raise Ack(f"A filter has at most {_MAX_TERMS} terms")

    def _text(self) -> str:
        token = self._take()
        if len(token) < 2 or token[0] not in "\"'":
            raise Ack("Quoted string expected")
        return _unescaped(token[1:-1])

    def _take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _accept(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._take())

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise Ack(f"'{token}' expected")
