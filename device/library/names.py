"""Normalise the names of artists, albums and songs, so that different spellings compare equal."""

import re
from functools import lru_cache

from tonewheel.device.text import fold

# "&", "/" and "," are no separators: they are part of too many names.
_CREDIT_SEPARATOR = re.compile(
    r"\s*;\s*|\s+/\s+|\s+[(\[]?(?:feat\.?|ft\.|featuring)\s+", re.IGNORECASE
)
_TRAILING_THE = re.compile(r"(.+),\s*(the)$", re.IGNORECASE)
_LEADING_THE = re.compile(r"^the\s+", re.IGNORECASE)
_MBID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NO_ARTIST = frozenset({"various", "variousartists", "va", "unknown", "unknownartist"})

DISC = re.compile(r"[\s(\[,-]*\b(?:cd|dis[ck])\s*(\d{1,2})[)\]]?$", re.IGNORECASE)
"""At the end of an album's or folder's name."""

_MAX_LENGTH = 300
_ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]|\s[-–—]\s(?:(?!\s[-–—]\s)[^()\[\]])*")
_GUEST_ASIDE = re.compile(r"\W*(?:feat|ft|featuring)\b", re.IGNORECASE)
# Without the full stop it must be in lower case, or else Little Feat's titles would end early.
_GUESTS = re.compile(r"\s(?:feat\.|ft\.|featuring|(?-i:feat))\s.*", re.IGNORECASE)
_REISSUE = re.compile(
    r"\b(?:(?:re-?)?master(?:ed)?|deluxe|edition|expanded|bonus|reissue|explicit|dis[ck]|cd"
    r"|(?:album|lp) version)(?![a-z])|^\s[-–—]\s(?:ep|single)$",
    re.IGNORECASE,
)
_OTHER_RECORDING = re.compile(
    r"\b(?:live|(?:re-?)?(?:mix(?:ed)?|edit|recorded)|rmx|demo|acoustic|unplugged|instrumental"
    r"|karaoke|a ?cappella|mono|stereo|radio|extended|dub|alternat(?:e|ive)|(?:out)?take|session"
    r"|clean)\b",
    re.IGNORECASE,
)
_SOME_VERSION = re.compile(r"\b(?:version|single|feat|ft|featuring)\b", re.IGNORECASE)
_PART = re.compile(r"\b(?:part|pt|no|act|movement)\b\.?\s*[\divx]+\b|\b[ivx]+\.", re.IGNORECASE)
# Titles that one artist gives to many different pieces, as `fold` spells them.
_GENERIC_TITLE = re.compile(
    r"(?:audio)?(?:track|titel|piste|untitled|unknown|intro|outro|interlude|skit)?\d*"
    r"|\d*[ivx]*(?:allegr(?:o|etto)|adagio|andant(?:e|ino)|largo|presto|vivace|moderato|lento|grave"
    r"|scherzo|rondo|finale|m[ei]nuet(?:to)?|prelude|fugue|aria|recitativ[eo]|sarabande|gigue"
    r"|allemande|courante|gavotte|molto|assai|manontroppo|conbrio|conmoto|cantabile)+"
)


def has_words(name: str, text: str) -> bool:
    """Whether each word of the text is one of the name's, like 'stones' or 'Cash, Johnny'."""
    words = {fold(word) for word in _LEADING_THE.sub("", text).split()}
    return bool(words) and words <= set(map(fold, name.split()))


def main_artist(credit: str) -> str:
    """Return the first artist: 'The Beatles' for 'Beatles, The feat. X', and '' for 'Various'."""
    first = _TRAILING_THE.sub(r"\2 \1", _CREDIT_SEPARATOR.split(credit.strip(), maxsplit=1)[0])
    return "" if fold(first) in _NO_ARTIST else first


def artist_key(credit: str) -> str:
    """Return a key shared by every spelling of the credit's main artist, or '' if it has none."""
    return fold(_LEADING_THE.sub("", main_artist(credit)))


def mbid_in(text: str) -> str:
    """Return the first MusicBrainz ID in a tag or a pasted address, or ''."""
    return found[0] if (found := _MBID.search(text.lower())) else ""


def bare_title(title: str) -> str:
    """Drop guests and reissue notes like '(Remaster)'. '(Live)' is another recording, and stays."""

    def drop_reissue(match: re.Match[str]) -> str:
        aside = match[0]
        differs = _OTHER_RECORDING.search(aside) or _PART.search(aside)
        same = _GUEST_ASIDE.match(aside) or (_REISSUE.search(aside) and not differs)
        return " " if same else aside

    title = title[:_MAX_LENGTH]
    bare = _GUESTS.sub("", _ASIDE.sub(drop_reissue, title))
    return DISC.sub("", " ".join(bare.split())) or title


def title_key(title: str) -> str:
    """Return a key shared by every reissue of one album or recording."""
    return fold(bare_title(title))


@lru_cache(maxsize=4096)
def song_name(title: str) -> str:
    """Return a key shared by all versions of a song, even live ones, or '' for a generic title."""

    def drop_version(match: re.Match[str]) -> str:
        aside = match[0]
        version = any(kind.search(aside) for kind in (_REISSUE, _OTHER_RECORDING, _SOME_VERSION))
        return " " if version and not _PART.search(aside) else aside

    name = fold(_GUESTS.sub("", _ASIDE.sub(drop_version, title[:_MAX_LENGTH])))
    return "" if _GENERIC_TITLE.fullmatch(name) else name
