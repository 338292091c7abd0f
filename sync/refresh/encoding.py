"""Encode a track as Opus, MP3 or FLAC, with its tags and cover. This runs in worker processes."""

import os
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from mediafile import Image, ImageType, MediaField, MediaFile, MP3StorageStyle, StorageStyle

from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.library.catalogue import Tags, Track

_CODECS: dict[str, tuple[str, int, dict[str, str]]] = {
    "opus": ("libopus", 48_000, {"vbr": "constrained"}),  # so that its size can be predicted
    "mp3": ("libmp3lame", 44_100, {}),
}


class _TaggedFile(MediaFile):  # type: ignore[misc]
    mood = MediaField(MP3StorageStyle("TMOO"), StorageStyle("MOOD"))


def encode(track: Track, to: Path, file_format: str, bitrate: int, cover: bytes | None) -> None:
    """Write the track to the file `to`. `bitrate` is in kbit/s, and is ignored for FLAC."""
    if file_format == "flac":
        _write_flac(track, to)
    else:
        _write_lossy(track, to, file_format, bitrate)
    _write_tags(to, track.tags, cover)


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


def _write_tags(path: Path, tags: Tags, cover: bytes | None) -> None:
    values = {
        "title": tags.title,
        "artist": tags.artist if tags.tagged else "",  # a guess from a file name is not a tag
        "album": tags.album,
        "albumartist": tags.album_artist,
        "disc": tags.disc,
        "track": tags.number,
        "year": tags.year,
        "genre": tags.genre,
        "bpm": round(tags.bpm),
        "mood": tags.mood,
        "mb_artistid": tags.artist_mbid,
        "mb_albumid": tags.album_mbid,
        "mb_trackid": tags.track_mbid,
        "images": cover and [Image(cover, type=ImageType.front)],
    }
    file = _TaggedFile(path)
    gains = {"rg_track_gain": tags.gain_db, "rg_track_peak": tags.peak}  # 0 is a value here
    for name, value in (values | gains).items():
        if value or (name in gains and value is not None):
            setattr(file, name, value)
    # mediafile repeats an MP3's gain in a comment for iTunes, which other players show as text.
    file.mgfile.pop("COMM:iTunNORM:eng", None)
    file.save()
