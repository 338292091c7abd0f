"""Text from users: reading it, comparing it and showing it safely."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from tonewheel.device.errors import UnusableFile

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LATIN_LETTER = re.compile("[\u00c0-\u02bf\u1e00-\u1eff]")
_NO_LETTER = re.compile(r"[\W_]")
_LATIN_ACCENTS = re.compile("[\u0300-\u036f]")


def printable(text: object) -> str:
    """Replace control codes, line breaks and a file name's undecodable bytes with U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", str(text))


def minutes_and_seconds(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


def track_label(artist: str | None, title: str | None) -> str:
    return " - ".join(filter(None, (artist, title)))


def first_few(names: Sequence[str], most: int, separator: str) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


def fold(text: str) -> str:
    """Return a key for comparing names that ignores case, accents, punctuation and spacing."""
    bare = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    letters = _NO_LETTER.sub("" if bare.isascii() else _keep_mark, bare.replace("&", "and"))
    return letters or bare.strip()  # a name may be nothing but punctuation, like the band "!!!"


def plain(text: str) -> str:
    """Fold a text for searching, as it is typed on any keyboard: 'Ægir' gives 'aegir'.

    `fold` can't do this, since its results are stored as keys.
    """
    return _LATIN_LETTER.sub(_in_ascii, fold(text))


def _in_ascii(match: re.Match[str]) -> str:
    from anyascii import anyascii

    return fold(anyascii(match[0])) or match[0]


def _keep_mark(match: re.Match[str]) -> str:
    """Keep a combining mark, which `\\W` matches: outside Latin script it changes the letter."""
    return match[0] if unicodedata.category(match[0]).startswith("M") else ""


@contextmanager
def open_input(path: Path) -> Iterator[BufferedReader]:
    """Open a user's file or pipe for reading. A pipe with no writer is refused, not waited for."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        if not file.seekable() and not file.peek():
            raise UnusableFile(path, "is a pipe that nothing is written to.")
        yield file


def stated_size(file: BufferedReader) -> int:
    """The size of an open file, or 0 for a pipe or device, which must be read to find out."""
    return os.fstat(file.fileno()).st_size


def check_size(path: Path, size: int, limit_mb: int) -> None:
    if size > limit_mb * 1_000_000:
        raise UnusableFile(path, f"is larger than the limit of {limit_mb:,} MB.")


def read_bytes(path: Path, limit_mb: int) -> bytes:
    with open_input(path) as file:
        check_size(path, stated_size(file), limit_mb)
        data = file.read(limit_mb * 1_000_000 + 1)
    check_size(path, len(data), limit_mb)
    return data


def read_text(path: Path, limit_mb: int) -> str:
    """Read a file in UTF-8, UTF-16 or Windows-1252, and make its line endings uniform."""
    import charset_normalizer

    decodings = charset_normalizer.from_bytes(
        read_bytes(path, limit_mb),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # Nearly any bytes are Windows-1252, and the library's ranking reads a UTF-8 "£" as "Â£".
    text = min(decodings, key=lambda decoding: decoding.encoding == "cp1252", default=None)
    if text is None:
        raise UnusableFile(path, "is not text that can be read. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(text))
