"""Read a file's tags, whatever its format, and let folder and file names fill the gaps.

This uses mutagen directly. mediafile takes up to twice as long, judges a format by the file's name,
reads only the first of several artists and refuses Ogg FLAC.

A name may start with a label such as "042 (h2a)", which `tonewheel tag` wrote. A label names its
value, so that it can be recognised anywhere and is never mistaken for a track number.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import mutagen
from mutagen import aiff, flac, id3, mp4, oggflac, oggopus, oggvorbis, wave

from tonewheel.device.audio.container import Container
from tonewheel.device.errors import UnreadableAudio, diagnose
from tonewheel.device.library.catalogue import Tags
from tonewheel.device.library.names import DISC, artist_key, main_artist, mbid_in
from tonewheel.device.text import fold, printable

# Each tag's keys in ID3, Vorbis comments and MP4, in lower case. The first one found counts.
_KEYS = {
    "title": ("tit2", "title", "©nam"),
    "artist": ("tpe1", "artist", "©art"),
    "album": ("talb", "album", "©alb"),
    "album_artist": ("tpe2", "albumartist", "album artist", "album_artist", "aart"),
    "disc": ("tpos", "discnumber", "disk"),
    "number": ("trck", "tracknumber", "trkn"),
    "year": ("tdor", "tdrc", "originaldate", "date", "year", "©day"),
    "genre": ("tcon", "genre", "©gen"),
    "mood": ("tmoo", "mood"),
    "bpm": ("tbpm", "bpm", "tmpo", "tempo"),
    "artist_mbid": ("musicbrainz artist id", "musicbrainz_artistid"),
    "album_mbid": ("musicbrainz album id", "musicbrainz_albumid"),
    "track_mbid": (
        "//musicbrainz.org",  # the owner of ID3's UFID frame
        "musicbrainz_trackid",
        "musicbrainz track id",
        "musicbrainz_recordingid",
        "musicbrainz recording id",
    ),
    "gain_db": ("replaygain_track_gain",),
    "peak": ("replaygain_track_peak",),
    "r128_gain": ("r128_track_gain",),
    "cuesheet": ("cuesheet",),
}
OGG_KINDS = [oggvorbis.OggVorbis, oggopus.OggOpus, oggflac.OggFLAC]
_KINDS: dict[str, Any] = {
    "mp3": id3.ID3FileType,
    "flac": flac.FLAC,
    "mp4": mp4.MP4,
    "wav": wave.WAVE,
    "aiff": aiff.AIFF,
}

_LABEL = re.compile(r"\A[0-9]{3,} \((?:h2a|wheel)\)(?: |\Z)")
_MAX_LENGTH = 300
_NUMBERED = re.compile(r"(?:(\d)-(?=\d\d))?(\d{1,3})(?:\s*[.-]\s*|\s+|$)(.*)", re.DOTALL)
_NUMERIC_ARTIST = re.compile(r"[1-9]\d* [^-]+ - ")
_R128_TO_REPLAYGAIN_DB = 5
_SLOWEST, _FASTEST = 20, 400


def read_tags(container: Container) -> dict[str, str]:
    """Return the tags by name, with several values joined by semicolons. Damaged tags give none."""
    try:
        file = open_tagged(container)
    except (mutagen.MutagenError, ValueError, IndexError) as error:
        _, is_damaged = diagnose(error)
        if not is_damaged:
            raise
        return {}
    tags = file and file.tags
    # User-defined keys come after a prefix, such as "TXXX:" or "----:com.apple.iTunes:".
    by_key = {key.rpartition(":")[2].lower(): value for key, value in (tags or {}).items()}
    found = {}
    for name, keys in _KEYS.items():
        for key in keys:
            if key in by_key and name not in found and (text := _text(by_key[key])):
                found[name] = text
    return _text_chunks(container) | found if container.format in ("wav", "aiff") else found


def _text_chunks(container: Container) -> dict[str, str]:
    """Read WAV's INFO list or AIFF's text chunks, which some programs write instead of ID3."""
    import soundfile

    with suppress(soundfile.LibsndfileError), soundfile.SoundFile(bytes(container.path)) as file:
        texts = file.copy_metadata()
        return {name: texts[key] for name, keys in _KEYS.items() for key in keys if key in texts}
    return {}


def open_tagged(container: Container) -> Any:
    """Open a file with mutagen by its content, not its name. An unknown Ogg codec gives None."""
    if container.format == "ogg":
        return mutagen.File(container.path, OGG_KINDS)
    file = _KINDS[container.format](container.path)
    if container.format == "mp4" and file.info.codec in ("drms", "enca", "aavd"):
        raise UnreadableAudio("the file is copy-protected (DRM)")
    return file


def _text(value: Any) -> str:
    if isinstance(value, id3.UFID):
        value = [vars(value)["data"]]
    items: Iterable[Any] = getattr(value, "genres", None) or getattr(value, "text", value)
    texts = (
        item.decode(errors="replace")
        if isinstance(item, bytes)
        else str(item[0] if isinstance(item, tuple) else item)
        for item in items
    )
    return "; ".join(dict.fromkeys(filter(None, map(str.strip, texts))))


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
        track_mbid=mbid_in(known.get("track_mbid", "")),
        gain_db=_gain(known),
        peak=_decimal(known.get("peak", "")),
        tagged=bool(main_artist(raw.get("artist") or raw.get("album_artist", ""))),
        mood=known.get("mood", ""),
        bpm=bpm if _SLOWEST <= (bpm := _decimal(known.get("bpm", "")) or 0) <= _FASTEST else 0,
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
