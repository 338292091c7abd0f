"""Read a file's tags as text under one set of names, whatever its format.

This uses mutagen directly. mediafile takes up to twice as long, judges a format by the file's name,
reads only the first of several artists and refuses Ogg FLAC.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import mutagen
from mutagen import aiff, flac, id3, mp4, oggflac, oggopus, oggvorbis, wave

from tonewheel.device.audio.container import Container
from tonewheel.device.errors import UnreadableAudio, diagnose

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
    "artist_mbid": ("musicbrainz artist id", "musicbrainz_artistid"),
    "album_mbid": ("musicbrainz album id", "musicbrainz_albumid"),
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
    items: Iterable[Any] = getattr(value, "genres", None) or getattr(value, "text", value)
    texts = (
        item.decode(errors="replace")
        if isinstance(item, bytes)
        else str(item[0] if isinstance(item, tuple) else item)
        for item in items
    )
    return "; ".join(dict.fromkeys(filter(None, map(str.strip, texts))))
