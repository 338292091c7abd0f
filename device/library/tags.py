"""Read a file's tags, whatever its format, and let folder and file names fill the gaps.

This uses mutagen directly. mediafile takes up to twice as long, judges a format by the file's name,
reads only the first of several artists and refuses Ogg FLAC.

A name may start with a label such as "042 (h2a)", which `tonewheel tag` wrote. A label names its
value, so that it can be recognised anywhere and is never mistaken for a track number.
"""

import re
import struct
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import mutagen
from mutagen import aiff, apev2, flac, id3, mp4, oggflac, oggopus, oggspeex, oggvorbis, wave

from tonewheel.device.audio.container import USUAL_FORMATS, Container
from tonewheel.device.errors import UnreadableAudio, diagnose
from tonewheel.device.library import cue, names
from tonewheel.device.library.catalogue import Tags
from tonewheel.device.library.code_pages import as_utf_8, reading_of
from tonewheel.device.library.names import DISC, artist_key, main_artist, mbid_in, split_disc
from tonewheel.device.text import fold, printable

# Each tag's keys in all formats, in lower case and without punctuation. The first one found counts.
_KEYS = {
    "title": "tit2 title ©nam inam name",
    "artist": "tpe1 artist ©art iart auth author",
    "artists": "artists",
    "album": "talb album ©alb iprd",
    "album_artist": "tpe2 albumartist aart",
    "compilation": "tcmp compilation cpil itunescompilation iscompilation",
    "composer": "tcom composer ©wrt imus",
    "disc": "tpos discnumber disk disc",
    "number": "trck tracknumber trkn track itrk iprt",
    "year": "tdrc date year ©day icrd tdrl releasedate recordingdate",
    "original_year": "tdor originaldate originalyear origyear origdate tory originalreleasedate "
    "originalreleasetime originalreleaseyear",
    "genre": "tcon genre ©gen ignr",
    "mood": "tmoo mood",
    "bpm": "tbpm bpm tmpo tempo beatsperminute",
    "artist_mbid": "musicbrainzartistid",
    "album_mbid": "musicbrainzalbumid",
    "track_mbid": "musicbrainzorg musicbrainztrackid musicbrainzrecordingid",  # first, UFID's owner
    "gain_db": "replaygaintrackgain",
    "peak": "replaygaintrackpeak",
    "r128_gain": "r128trackgain",
    "album_gain_db": "replaygainalbumgain",
    "album_peak": "replaygainalbumpeak",
    "r128_album_gain": "r128albumgain",
    "rating_share": "fmpsrating",
    "rating": "rating rate shareduserrating",
    "popularity": "popm",
    "plays": "fmpsplaycount playcount playcounter pcnt",
    "cuesheet": "cuesheet",
}
_NAME_OF = {
    key: (rank, name) for name, keys in _KEYS.items() for rank, key in enumerate(keys.split())
}
_WORDED = ("title", "artist", "artists", "album", "album_artist", "composer", "genre", "mood")
_NEVER_ZERO = ("year", "original_year", "rating_share", "rating", "popularity", "plays")
"""Taggers write 0 or 0000 for these where they know nothing."""
OGG_KINDS = [oggvorbis.OggVorbis, oggopus.OggOpus, oggflac.OggFLAC]
_KINDS: dict[str, Any] = {
    "mp3": id3.ID3FileType,
    "flac": flac.FLAC,
    "mp4": mp4.MP4,
    "wav": wave.WAVE,
    "aiff": aiff.AIFF,
}
_SUFFIXES: dict[type, tuple[str, ...]] = {
    id3.ID3FileType: (".mp3",),
    flac.FLAC: (".flac",),
    mp4.MP4: (".m4a", ".m4b", ".mp4"),
    wave.WAVE: (".wav",),
    aiff.AIFF: (".aif", ".aiff"),
    **dict.fromkeys(OGG_KINDS, (".ogg", ".oga", ".opus")),
}
_MOST_CHUNKS, _LONGEST_TEXT = 200, 4096
_ID3V1_BYTES = 128

_LABEL = re.compile(r"\A[0-9]{3,} \((?:h2a|wheel)\)(?: |\Z)")
_MAX_LENGTH = 300
_NUMBERED = re.compile(r"(?:(\d)-(?=\d\d))?(\d{1,3})(?:\s*[.-]\s*|\s+|$)(.*)", re.DOTALL)
_ON_SIDE = re.compile(r"(?:side )?([a-z]{1,2})[ .-]?(\d{0,2})(?:/\d+)?", re.IGNORECASE)
_SIDED = re.compile(r"([A-H][1-9]\d?)(?:\.\s*| +(?!-)| - )(.+)", re.DOTALL)
_NUMERIC_ARTIST = re.compile(r"[1-9]\d* [^-]+ - ")
R128_TO_REPLAYGAIN_DB = 5
_SLOWEST, _FASTEST = 20, 400


def read_tags(container: Container, code_page: str = "") -> dict[str, str]:
    """Return the tags by name, with several values joined by semicolons. Damaged tags give none.

    "problem" holds a doubt about their code page, which `code_page` settles. "comment" is there,
    though it may be empty, if the file is plainly one that `tonewheel tag` can label.
    """
    found: dict[str, str | bytes] = {}
    try:
        file = open_tagged(container) if container.format in USUAL_FORMATS else None
        for pairs in _tag_blocks(container, file):
            found = _named(pairs) | found
        found |= _comment(container, file)
    except (mutagen.MutagenError, ValueError, IndexError) as error:
        _, is_damaged = diagnose(error)
        if not is_damaged:
            raise
    # A later program may have rewritten only some of them in UTF-8.
    found |= {n: u for n, t in found.items() if isinstance(t, bytes) and (u := as_utf_8(t))}
    # Together, since a single name is too short to tell its code page.
    encoded = (text for name, text in found.items() if isinstance(text, bytes) and name in _WORDED)
    reading = reading_of(b"\n".join(encoded), code_page)
    texts = {n: t if isinstance(t, str) else reading.text(t) for n, t in found.items()}
    return texts | {"problem": reading.problem} if reading.problem else texts


def _tag_blocks(container: Container, file: Any) -> Iterator[Iterable[tuple[str, Any]]]:
    """Yield the keys and values of each kind of tag that a file has, the most trusted first."""
    if container.format not in USUAL_FORMATS:
        from tonewheel.device.audio.ffmpeg import read_metadata

        yield read_metadata(container)
        return
    if file is not None and file.tags:
        yield file.tags.items()
    if container.format in ("wav", "aiff"):
        yield _text_chunks(container)
    elif container.format == "flac" and file.cuesheet:
        yield [("cuesheet", cue.block_as_text(file.cuesheet, file.info.sample_rate, file.tags))]
    elif container.format == "mp3" and "TIT2" not in file:
        has_ape = container.path.stat().st_size - container.stop not in (0, _ID3V1_BYTES)
        yield apev2.APEv2(container.path).items() if has_ape else ()


def _comment(container: Container, file: Any) -> dict[str, str]:
    is_named_rightly = container.path.suffix.lower() in _SUFFIXES.get(type(file), ())
    if not is_named_rightly or is_fragmented(file):
        return {}
    text = next(iter(comments_in(file.tags)), "")
    return {"comment": text} if len(text) <= _MAX_LENGTH and printable(text) == text else {}


def comments_in(tags: Any) -> list[str]:
    """Return the values of the comment in mutagen's tags. A label stands in the first."""
    if isinstance(tags, id3.ID3):
        frames = [*comment_frames(tags, ""), *comment_frames(tags, "ID3v1 Comment")]
        return list(frames[0].text) if frames else []
    return list(tags.get(comment_key(tags), [])) if tags else []


def comment_frames(tags: Any, description: str) -> list[Any]:
    """Return ID3's comment frames with this description. Others hold data, such as iTunNORM."""
    return [frame for frame in tags.getall("COMM") if frame.desc == description]


def comment_key(tags: Any) -> str:
    return "©cmt" if isinstance(tags, mp4.MP4Tags) else "comment"


def is_fragmented(file: Any) -> bool:
    """Whether mutagen's file is a fragmented MP4, whose offsets it only partly updates."""
    if not isinstance(file, mp4.MP4):
        return False
    with open(file.filename or "", "rb") as data:
        return b"moof" in mp4.Atoms(data)  # type: ignore[attr-defined]


def _named(pairs: Iterable[tuple[str, Any]]) -> dict[str, str | bytes]:
    known = []
    for key, value in pairs:
        if isinstance(value, id3.POPM):
            frame = vars(value)
            known += [((0, "popularity"), frame["rating"]), ((9, "plays"), frame.get("count", 0))]
        elif place := _place_of(key):
            known.append((place, value))
    found: dict[str, str | bytes] = {}
    for (_, name), value in sorted(known, key=lambda pair: pair[0]):
        if name not in found and (text := _text(value)):
            is_zero = name in _NEVER_ZERO and not re.search("[1-9]", str(text)[:6])
            found |= {} if is_zero else {name: text}
    return found


@lru_cache(maxsize=512)
def _place_of(key: str) -> tuple[int, str] | None:
    """Return the rank and name of a key like "TXXX:Original Year" or "RATING:an@address"."""
    first, _, rest = key.lower().partition(":")
    if rest and first in ("rating", "playcount"):
        return 8, "rating_share" if first == "rating" else "plays"
    bare = re.sub(r"^wm/|[ _/.-]", "", key.rpartition(":")[2].lower())
    return _NAME_OF.get(bare) if first not in ("apic", "geob", "priv", "rva2", "wxxx") else None


def _text(value: Any) -> str | bytes:
    """Return a tag's text, or its bytes if it doesn't state their encoding."""
    if isinstance(value, id3.UFID | id3.PCNT):
        value = [vars(value).get("data") or vars(value).get("count", "")]
    if isinstance(value, bytes):
        return value.decode() if value.isascii() else value
    items = getattr(value, "genres", None) or getattr(value, "text", value)
    texts = (
        item.decode(errors="replace")
        if isinstance(item, bytes)
        else str(item[0] if isinstance(item, tuple) else item)
        for item in (items if isinstance(items, list | apev2.APETextValue) else [items])
    )
    text = "; ".join(dict.fromkeys(filter(None, (each.strip(" \t\r\n\0") for each in texts))))
    # ID3 says Latin-1, but Windows programs wrote their own code page there.
    if not text.isascii() and getattr(value, "encoding", None) == id3.Encoding.LATIN1:
        return text.encode("latin-1", errors="replace")
    return text


def _text_chunks(container: Container) -> Iterator[tuple[str, bytes]]:
    """Read WAV's INFO list or AIFF's text chunks. libsndfile misses IPRT, and old code pages."""
    layout, offset = "<4sI" if container.format == "wav" else ">4sI", 12
    with open(container.path, "rb") as file:
        for _ in range(_MOST_CHUNKS):
            file.seek(offset)
            if len(header := file.read(8)) < 8:
                return
            name, length = struct.unpack(layout, header)
            if name == b"LIST":
                length = 4  # step into it
            elif _place_of(key := name.decode("latin-1")):
                yield key, file.read(min(length, _LONGEST_TEXT)).partition(b"\0")[0].strip()
            offset += 8 + length + length % 2


def open_tagged(container: Container) -> Any:
    """Open a file with mutagen by its content, not its name. An unknown Ogg codec gives None."""
    if container.format == "ogg":
        return mutagen.File(container.path, [*OGG_KINDS, oggspeex.OggSpeex])
    file = _KINDS[container.format](container.path)
    if container.format == "mp4" and file.info.codec in ("drms", "enca", "aavd"):
        raise UnreadableAudio("the file is copy-protected (DRM)")
    return file


def make_tags(raw: Mapping[str, str], relative: PurePath) -> Tags:
    """Make tags from their raw text and from `relative`, the file's path in its music folder."""
    folders, guessed = _guess(relative)
    known = defaultdict(str, {name: _tidy(text) for name, text in {**guessed, **raw}.items()})
    credit = known["artist"]
    if "artist" not in raw and main_artist(raw.get("album_artist", "")):
        credit = known["album_artist"]
    artists = _artists(credit, known)
    main = artists[0] if artists else main_artist(credit)
    album, album_artist = known["album"], known["album_artist"]
    # With no album artist, only the folder tells one "Greatest Hits" from another.
    owner = artist_key(album_artist) or fold(album_artist or printable("/".join(folders)))
    album_key = f"{fold(DISC.sub('', album))}/{owner}" if album else ""
    on_side = _ON_SIDE.fullmatch(known["number"])
    return Tags(
        title=known["title"],
        artist=credit,
        main_artist=main,
        artist_key=artist_key(main),
        artists=names.listed(artists),
        composer=known["composer"],
        album=album,
        album_artist=album_artist,
        album_key=album_key,
        own_album_key=album_key,
        compilation=known["compilation"].lower() in ("1", "true", "yes"),
        disc=_integer(known["disc"]) or split_disc(album)[1],
        number=_integer(known["number"]),
        side=f"{on_side[1].upper()}{on_side[2]}" if on_side else "",
        year=_year(known["original_year"]) or _year(known["year"]),
        genre=known["genre"],
        artist_mbid=mbid_in(known["artist_mbid"]),
        album_mbid=mbid_in(known["album_mbid"]),
        track_mbid=mbid_in(known["track_mbid"]),
        gain_db=_gain(known["gain_db"], known["r128_gain"]),
        peak=_decimal(known["peak"]),
        album_gain_db=_gain(known["album_gain_db"], known["r128_album_gain"]),
        album_peak=_decimal(known["album_peak"]),
        tagged=bool(main_artist(raw.get("artist") or raw.get("album_artist", ""))),
        mood=known["mood"],
        bpm=bpm if _SLOWEST <= (bpm := _decimal(known["bpm"]) or 0) <= _FASTEST else 0,
        stars=_stars(known),
        plays=max(0, int(_decimal(known["plays"]) or 0)),
    )


def _artists(credit: str, known: Mapping[str, str]) -> list[str]:
    """Return the credited artists, or none if the tags leave open whether it is just one."""
    if not main_artist(credit):
        return []
    stated, mbids = names.names_in(known["artists"]), names.count_mbids(known["artist_mbid"])
    if len(stated) == 1 and stated[0] not in credit:
        # ID3v2.3 has no lists, so Picard joins them with "/". The credit shows AC/DC's own.
        stated = stated[0].split("/")
        for index in reversed(range(1, len(stated))):
            if (pair := "/".join(stated[index - 1 : index + 1])) in credit:
                stated[index - 1 : index + 1] = [pair]
        stated = list(filter(main_artist, stated))
    apart = names.names_in(credit)
    if len(stated) > 1:
        return stated
    if mbids > len(apart):
        joined = [part for name in apart for part in names.joined_names(name) if main_artist(part)]
        return joined if len(joined) == mbids else apart
    return apart if len(apart) > 1 or stated == apart else []


def _stars(known: Mapping[str, str]) -> float:
    """Return a rating from 0.5 to 5, whichever scale it was written on, or 0 without one."""
    if 0 < (share := _decimal(known["rating_share"]) or 0) <= 1:
        return max(0.5, round(10 * share) / 2)
    rating, byte = _decimal(known["rating"]) or 0, _integer(known["popularity"])
    if not byte and 0 < rating <= 100:
        # "1" is foobar2000's one star, and "1.0" is Picard's five.
        top = 1 if rating <= 1 and not known["rating"].isdigit() else 5
        top = next(scale for scale in (top, 10, 100) if rating <= scale)
        return max(0.5, round(10 * rating / top) / 2)
    if not 0 < (byte := byte or int(rating)) <= 255:
        return 0
    # Picard counts in even steps of 51. Most others follow Windows: 1, 64, 128, 196 and 255.
    return byte / 51 if byte % 51 == 0 else float(1 + (byte + 32) // 64)


def _guess(relative: PurePath) -> tuple[list[str], dict[str, str]]:
    """Return the album's folders, and the tags that a path like 'Artist/Album/01 Title' implies."""
    guessed = {}
    folders = list(relative.parent.parts)
    if folders and (named := split_disc(folders[-1]))[1]:
        guessed["disc"] = str(named[1])
        if not named[0]:
            folders.pop()
    name = without_label(relative.stem).replace("_", " ")
    # Outside a folder, "50 Cent - Title" is likelier than a track number.
    numbered = _NUMBERED.fullmatch(name) if folders or not _NUMERIC_ARTIST.match(name) else None
    if folders and (on_side := _SIDED.fullmatch(name)):
        guessed["number"], name = on_side.groups()
    elif numbered:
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
    digits = text and _first(r"-?\d{1,6}(?:[.,]\d+)?", text)
    return float(digits.replace(",", ".")) if digits else None


def _year(text: str) -> int:
    return int(_first(r"(?<!\d)(?:1[5-9]|20)\d\d", text) or 0)


def _gain(replay_gain: str, r128_gain: str) -> float | None:
    gain = _decimal(replay_gain)
    if (r128 := _decimal(r128_gain)) is not None:
        gain = r128 / 256 + R128_TO_REPLAYGAIN_DB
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
