"""Normalise the names of artists, albums and songs, so that different spellings compare equal."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from tonewheel.device.text import fold, plain

# "&", "/" and "," are part of too many names, so a `_JOINER` divides only with further evidence.
_CREDIT_SEPARATOR = re.compile(
    r"\s*;\s*|\s+/\s+|\s+[(\[]?(?:feat\.?|ft\.|featuring)\s+", re.IGNORECASE
)
_JOINER = re.compile(
    r"(?:,?\s+(?:and|with|vs\.?|versus|meets|feat\.?|x|und|et|y|e|и|&)\s+|\s*[&/,+×、，＆／・\\]+\s*)",
    re.IGNORECASE,
)
_MOST_NAMES = 20
_TRAILING_THE = re.compile(r"(.+),\s*(the)$", re.IGNORECASE)
_LEADING_THE = re.compile(r"^the\s+", re.IGNORECASE)
_MBID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NO_ARTIST = frozenset({"various", "variousartists", "va", "unknown", "unknownartist"})

DISC = re.compile(r"[\s(\[,-]*\b(?:cd|dis[ck])\s*(\d{1,2})[)\]]?$", re.IGNORECASE)
"""At the end of an album's or folder's name."""

_NUMBER_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
# "Disco 2" is Spanish for a disc, and "Disco 79" is a year's hits.
_DISC_NOTE = re.compile(
    r"(?:^|[\s(\[{_,-])(?:cd|dis[ck]|disco(?!\W*[2-9]\d)|disque|диск)[\s._#-]*"
    rf"(\d{{1,2}}|{'|'.join(_NUMBER_WORDS)})(?![^\W_]|['’]).*",
    re.IGNORECASE,
)
_PART_FOLDER = re.compile(r"(?:lp|part|pt|side|vinyl|record|tape|act)[\s._-]*(?:\d\d?|[a-h])", re.I)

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
    words = {plain(word) for word in _LEADING_THE.sub("", text).split()}
    return bool(words) and words <= set(map(plain, name.split()))


@lru_cache(maxsize=1024)
def main_artist(credit: str) -> str:
    """Return the first artist: 'The Beatles' for 'Beatles, The feat. X', and '' for 'Various'."""
    first = _TRAILING_THE.sub(r"\2 \1", _CREDIT_SEPARATOR.split(credit.strip(), maxsplit=1)[0])
    return "" if fold(first) in _NO_ARTIST else first


@lru_cache(maxsize=1024)
def artist_key(credit: str) -> str:
    """Return a key shared by every spelling of the credit's main artist, or '' if it has none."""
    return fold(_LEADING_THE.sub("", main_artist(credit)))


def names_in(credit: str) -> list[str]:
    """Return the artists that a credit surely names apart: 'A & B (feat. C)' gives two."""
    names = _CREDIT_SEPARATOR.split(credit.strip())[:_MOST_NAMES]
    for bracket in ("()", "[]"):
        names[1:] = [n if bracket[0] in n else n.removesuffix(bracket[1]) for n in names[1:]]
    return list(filter(None, map(main_artist, names)))


def joined_names(name: str) -> list[str]:
    """Divide a name at every word or sign that may join two artists."""
    return _JOINER.split(name)


def known_parts(name: str, known: Container[str]) -> list[str]:
    """Divide a name into the fewest artists whose keys are all `known`, or else return `[name]`.

    So 'Earth, Wind & Fire & Cher' gives two, and 'Earth, Wind & Fire' stays whole beside 'Earth'.
    """
    joiners = list(_JOINER.finditer(name))
    if not 0 < len(joiners) < _MOST_NAMES:
        return [name]
    starts, stops = [0, *(j.end() for j in joiners)], [*(j.start() for j in joiners), len(name)]
    divided: dict[int, list[str]] = {0: []}  # the best division of the text before each start
    for end, stop in enumerate(stops, 1):
        ways = [
            [*before, part]
            for index, before in divided.items()
            if (part := name[starts[index] : stop]) != name and artist_key(part) in known
        ]
        if ways:
            divided[end] = min(ways, key=len)
    return divided.get(len(stops), [name])


def listed(names: Iterable[str]) -> str:
    """Join names as `Tags.artists` holds them, each artist once."""
    return "; ".join({artist_key(name): name for name in names}.values())


def mbid_in(text: str) -> str:
    """Return the first MusicBrainz ID in a tag or a pasted address, or ''."""
    return found[0] if (found := _MBID.search(text.lower())) else ""


def count_mbids(text: str) -> int:
    return len(_MBID.findall(text.lower()))


@lru_cache(maxsize=1024)
def split_disc(name: str) -> tuple[str, int]:
    """Divide an album's or folder's name such as 'Tides (Disc 2 of 3: Ebb)' into 'Tides' and 2."""
    if not (note := _DISC_NOTE.search(name)):
        return name, 0
    word = note[1].casefold()
    number = _NUMBER_WORDS.index(word) + 1 if word in _NUMBER_WORDS else 0
    return name[: note.start()].rstrip(" -,_"), int(word) if word.isdecimal() else number


def album_folder(folder: str) -> str:
    """Return the folder that the discs or sides of an album have in common."""
    parent, _, name = folder.rpartition("/")
    name = "" if _PART_FOLDER.fullmatch(name) else split_disc(name)[0]
    return f"{parent}/{name}" if name else parent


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
