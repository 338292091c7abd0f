"""Encode a track as Opus, MP3 or FLAC, with its tags and cover. This runs in worker processes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from mediafile import (
    Image,
    ImageType,
    MediaField,
    MediaFile,
    MP3DescStorageStyle,
    StorageStyle,
    UnreadableFileError,
)

from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.library.artwork import embedded_covers
from tonewheel.device.library.catalogue import Track
from tonewheel.device.library.tags import R128_TO_REPLAYGAIN_DB, without_label
from tonewheel.sync.covers import images

_CODECS: dict[str, tuple[str, int, dict[str, str]]] = {
    "opus": ("libopus", 48_000, {"vbr": "constrained"}),  # so that its size can be predicted
    "mp3": ("libmp3lame", 44_100, {}),
}
_CARRIED_OVER = (
    "tracktotal disctotal artist_sort albumartist_sort composer_sort grouping comments lyrics "
    "isrc label catalognum initial_key mb_albumartistid mb_releasegroupid mb_releasetrackid"
)
"""mediafile's fields that we don't read ourselves, but other players do."""


def _custom(name: str) -> Any:
    return MediaField(MP3DescStorageStyle(name), StorageStyle(name))


class _TaggedFile(MediaFile):  # type: ignore[misc]
    mood = _custom("MOOD")  # ID3v2.3 has no frame for it
    credited = _custom("ARTISTS")
    rating = _custom("FMPS_RATING")
    plays = _custom("FMPS_PLAYCOUNT")


def encode(track: Track, to: Path, file_format: str, bitrate: int, cover: bytes | None) -> None:
    """Write the track to the file `to`. `bitrate` is in kbit/s, and is ignored for FLAC.

    `cover` is the album's, and gives way to a picture in the track's own file.
    """
    if file_format == "flac":
        _write_flac(track, to)
    else:
        _write_lossy(track, to, file_format, bitrate)
    _write_tags(to, file_format, track, _own_cover(track.path) or cover)


def _write_lossy(track: Track, to: Path, file_format: str, bitrate: int) -> None:
    codec, rate, options = _CODECS[file_format]
    with (
        open_stream(track.path, track.start, track.stop, rate=rate) as source,
        av.open(f"file:{to}", "w", format=file_format) as file,
    ):
        stream: Any = file.add_stream(
            codec, rate, options, layout="stereo", bit_rate=1000 * bitrate
        )
        position = 0
        while len(block := source.read()):
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", "stereo")
            frame.sample_rate, frame.pts = rate, position
            position += len(block)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def _write_flac(track: Track, to: Path) -> None:
    """Copy every sample unchanged, so that the tracks of an album still join without a gap."""
    with open_stream(track.path, track.start, track.stop) as source:
        subtype = "PCM_24" if _exceeds_16_bits(track.path) else "PCM_16"
        with soundfile.SoundFile(
            os.fsencode(to), "w", source.rate, 2, subtype, format="FLAC"
        ) as file:
            while len(block := source.read()):
                # As integers, since libsndfile scales floats differently in writing and reading.
                file.write(
                    (block.astype(np.float64) * 2**31).clip(-(2**31), 2**31 - 1).astype("i4")
                )


def _exceeds_16_bits(path: Path) -> bool:
    try:
        return soundfile.info(os.fsencode(path)).subtype in ("PCM_24", "PCM_32", "FLOAT")
    except soundfile.LibsndfileError:
        return False


def _own_cover(path: Path) -> bytes | None:
    for data in embedded_covers(path):
        with suppress(images.UnusableImage):
            return images.to_jpeg(images.open_image(data))
    return None


def _carried_over(track: Track) -> dict[str, Any]:
    """Return the source's further tags. Those of a CD image are not its tracks'."""
    if track.is_cut:
        return {}
    with suppress(UnreadableFileError, ValueError):
        source = MediaFile(track.path)
        values = {name: getattr(source, name) for name in _CARRIED_OVER.split()}
        dates = ["year", "month", "day", "original_year"]
        if source.year and (source.original_year or source.year) == track.tags.year:
            values |= {name: getattr(source, name) for name in dates}
        return values | {"comments": without_label(values["comments"] or "")}
    return {}


def _write_tags(path: Path, file_format: str, track: Track, cover: bytes | None) -> None:
    tags = track.tags
    values = {
        "title": tags.title,
        "artist": tags.artist if tags.tagged else "",  # a guess from a file name is not a tag
        "credited": tags.artists if tags.tagged and tags.artists != tags.artist else "",
        "composer": tags.composer,
        "album": tags.album,
        "albumartist": tags.album_artist,
        "comp": tags.compilation,
        "disc": tags.disc,
        "track": tags.number,
        "year": tags.year,
        "genre": tags.genre,
        "bpm": round(tags.bpm),
        "mood": tags.mood,
        "rating": tags.stars and str(tags.stars / 5),
        "plays": tags.plays and str(tags.plays),
        "mb_artistid": tags.artist_mbid,
        "mb_albumid": tags.album_mbid,
        "mb_trackid": tags.track_mbid,
        "images": cover and [Image(cover, type=ImageType.front)],
    } | _carried_over(track)
    gains = {"rg_track_peak": tags.peak, "rg_album_peak": tags.album_peak}
    for scope, gain in (("track", tags.gain_db), ("album", tags.album_gain_db)):
        gains[f"rg_{scope}_gain"] = gain
        if file_format == "opus" and gain is not None:  # its players read one form or the other
            gains[f"r128_{scope}_gain"] = gain - R128_TO_REPLAYGAIN_DB
    file = _TaggedFile(path, id3v23=True)  # which car radios read, unlike ID3v2.4
    for name, value in (values | gains).items():
        if value or (name in gains and value is not None):  # a gain of 0 is a value
            setattr(file, name, value)
    # mediafile repeats an MP3's gain in a comment for iTunes, which other players show as text.
    file.mgfile.pop("COMM:iTunNORM:eng", None)
    file.save()
