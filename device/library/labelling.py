"""Make a track's `Tags` from raw tag text. Folder and file names fill the gaps.

A name may start with a label such as "042 (h2a)", which `tonewheel tag` wrote. A label names its
value, so that it can be recognised anywhere and is never mistaken for a track number.
"""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import PurePath

from tonewheel.device.library.names import DISC, artist_key, main_artist, mbid_in
from tonewheel.device.library.track import Tags
from tonewheel.device.text import fold, printable

_LABEL = re.compile(r"\A[0-9]{3,} \((?:h2a|wheel)\)(?: |\Z)")
_MAX_LENGTH = 300
_NUMBERED = re.compile(r"(?:(\d)-(?=\d\d))?(\d{1,3})(?:\s*[.-]\s*|\s+|$)(.*)", re.DOTALL)
_NUMERIC_ARTIST = re.compile(r"[1-9]\d* [^-]+ - ")
_R128_TO_REPLAYGAIN_DB = 5


def make_tags(raw: Mapping[str, str], relative: PurePath) -> Tags:
    """Make tags from their raw text and from `relative`, the file's path in its music folder."""
    folders, guessed = _guess(relative)
    known = {name: _tidy(text) for name, text in {**guessed, **raw}.items()}
    credit = known.get("artist", "")
    if "artist" not in raw and main_artist(raw.get("album_artist", "")):
        credit = known["album_artist"]
    album, album_artist = known.get("album", ""), known.get("album_artist", "")
    disc_in_name = DISC.search(album)
    # With no album artist, only the folder tells one "Greatest Hits" from another.
    owner = artist_key(album_artist) or fold(album_artist or printable("/".join(folders)))
    return Tags(
        title=known["title"],
        artist=credit,
        main_artist=main_artist(credit),
        artist_key=artist_key(credit),
        album=album,
        album_artist=album_artist,
        album_key=f"{fold(DISC.sub('', album))}/{owner}" if album else "",
        disc=_integer(known.get("disc") or (disc_in_name[1] if disc_in_name else "")),
        number=_integer(known.get("number", "")),
        year=int(_first(r"(?<!\d)(?:1[5-9]|20)\d\d", known.get("year", "")) or 0),
        genre=known.get("genre", ""),
        artist_mbid=mbid_in(known.get("artist_mbid", "")),
        album_mbid=mbid_in(known.get("album_mbid", "")),
        gain_db=_gain(known),
        peak=_decimal(known.get("peak", "")),
        tagged=bool(main_artist(raw.get("artist") or raw.get("album_artist", ""))),
    )


def _guess(relative: PurePath) -> tuple[list[str], dict[str, str]]:
    """Return the album's folders, and the tags that a path like 'Artist/Album/01 Title' implies."""
    guessed = {}
    folders = list(relative.parent.parts)
    if folders and (disc := DISC.fullmatch(folders[-1])):
        guessed["disc"] = disc[1]
        folders.pop()
    name = without_label(relative.stem).replace("_", " ")
    # Outside a folder, "50 Cent - Title" is likelier than a track number.
    numbered = _NUMBERED.fullmatch(name) if folders or not _NUMERIC_ARTIST.match(name) else None
    if numbered:
        guessed |= {"disc": numbered[1] or guessed.get("disc", ""), "number": numbered[2]}
        name = numbered[3] or name
    if len(folders) > 1:
        guessed |= {"artist": folders[-2], "album": folders[-1]}
    elif folders and " - " in folders[0]:
        guessed["artist"], guessed["album"] = folders[0].split(" - ", 1)
    elif folders:
        guessed["album" if numbered else "artist"] = folders[0]
    if " - " in name.strip():
        guessed["artist"], name = name.strip().split(" - ", 1)
    return folders, {**guessed, "title": name.strip() or relative.name}


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", printable(" ".join(text[:_MAX_LENGTH].split())))


def _first(pattern: str, text: str) -> str:
    return match[0] if (match := re.search(pattern, text)) else ""


def _integer(text: str) -> int:
    return int(_first(r"\d{1,4}", text) or 0)


def _decimal(text: str) -> float | None:
    digits = _first(r"-?\d{1,6}(?:[.,]\d+)?", text)
    return float(digits.replace(",", ".")) if digits else None


def _gain(known: Mapping[str, str]) -> float | None:
    gain = _decimal(known.get("gain_db", ""))
    if (r128 := _decimal(known.get("r128_gain", ""))) is not None:
        gain = r128 / 256 + _R128_TO_REPLAYGAIN_DB
    return gain if gain is not None and abs(gain) < 40 else None


def make_label(value: str, number: int, highest: int) -> str:
    return f"{number:0{max(3, len(str(highest)))}} ({value})"


def label_of(text: str) -> str:
    found = _LABEL.match(text)
    return found[0].rstrip() if found else ""


def without_label(text: str) -> str:
    return _LABEL.sub("", text)


def with_label(text: str, label: str) -> str:
    """Put `label` before the text, in place of any earlier one. An empty label removes it."""
    return " ".join(filter(None, [label, without_label(text)]))
