"""Writing a track as Opus, MP3 or FLAC, with its tags and cover. For worker processes."""

import base64
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from mutagen import flac, id3, oggopus

from tonewheel.device.audio.container import Samples
from tonewheel.device.audio.stream import Stream, open_stream
from tonewheel.device.library.track import Tags, Track

_CODECS: dict[str, tuple[str, int, dict[str, str]]] = {
    "opus": ("libopus", 48_000, {"vbr": "constrained"}),  # so that its size can be foreseen
    "mp3": ("libmp3lame", 44_100, {}),
}
_ID3_FRAMES = {
    "title": "TIT2",
    "artist": "TPE1",
    "album": "TALB",
    "albumartist": "TPE2",
    "discnumber": "TPOS",
    "tracknumber": "TRCK",
    "date": "TDRC",
    "genre": "TCON",
}
_ID3_NAMES = {
    "musicbrainz_artistid": "MusicBrainz Artist Id",
    "musicbrainz_albumid": "MusicBrainz Album Id",
}
_FRONT_COVER = 3


def encode(track: Track, to: Path, form: str, bitrate: int, cover: bytes | None) -> None:
    """`bitrate` is in kbit/s, and means nothing to FLAC."""
    if form == "flac":
        _write_flac(track, to)
    else:
        _write_lossy(track, to, form, bitrate)
    (_tag_id3 if form == "mp3" else _tag_vorbis)(to, form, _comments(track.tags), cover)


def _write_lossy(track: Track, to: Path, form: str, bitrate: int) -> None:
    codec, rate, options = _CODECS[form]
    with (
        open_stream(track.path, track.start, track.stop, rate=rate) as source,
        av.open(f"file:{to}", "w", format=form) as file,
    ):
        stream: Any = file.add_stream(
            codec, rate, options, layout="stereo", bit_rate=1000 * bitrate
        )
        position = 0
        for block in _blocks(source):
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", "stereo")
            frame.sample_rate, frame.pts = rate, position
            position += len(block)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def _write_flac(track: Track, to: Path) -> None:
    """Sample for sample, so that the tracks of an album still join without a gap."""
    with open_stream(track.path, track.start, track.stop) as source:
        subtype = "PCM_24" if _is_deep(track.path) else "PCM_16"
        with soundfile.SoundFile(
            os.fsencode(to), "w", source.rate, 2, subtype, format="FLAC"
        ) as file:
            for block in _blocks(source):
                # As integers, since libsndfile scales floats differently in writing and reading.
                file.write(
                    (block.astype(np.float64) * 2**31).clip(-(2**31), 2**31 - 1).astype("i4")
                )


def _is_deep(path: Path) -> bool:
    try:
        return soundfile.info(os.fsencode(path)).subtype in ("PCM_24", "PCM_32", "FLOAT")
    except soundfile.LibsndfileError:
        return False


def _blocks(source: Stream) -> Iterator[Samples]:
    while len(block := source.read()):
        yield block


def _comments(tags: Tags) -> dict[str, str]:
    values = {
        "title": tags.title,
        "artist": tags.artist if tags.tagged else "",  # a guess must stay a guess
        "album": tags.album,
        "albumartist": tags.album_artist,
        "discnumber": tags.disc,
        "tracknumber": tags.number,
        "date": tags.year,
        "genre": tags.genre,
        "musicbrainz_artistid": tags.artist_mbid,
        "musicbrainz_albumid": tags.album_mbid,
        "replaygain_track_gain": "" if tags.gain_db is None else f"{tags.gain_db:.2f} dB",
        "replaygain_track_peak": "" if tags.peak is None else f"{tags.peak:.6f}",
    }
    return {name: str(value) for name, value in values.items() if value}


def _tag_id3(path: Path, form: str, comments: dict[str, str], cover: bytes | None) -> None:
    tags: Any = id3.ID3()
    frames: Any = id3.Frames
    for name, text in comments.items():
        if name in _ID3_FRAMES:
            tags.add(frames[_ID3_FRAMES[name]](text=text))
        else:
            tags.add(frames["TXXX"](desc=_ID3_NAMES.get(name, name), text=text))
    if cover:
        tags.add(frames["APIC"](encoding=0, mime="image/jpeg", type=_FRONT_COVER, data=cover))
    tags.save(path)


def _tag_vorbis(path: Path, form: str, comments: dict[str, str], cover: bytes | None) -> None:
    file: Any = flac.FLAC(path) if form == "flac" else oggopus.OggOpus(path)
    file.update(comments)
    if cover:
        picture: Any = flac.Picture()
        picture.type, picture.mime, picture.data = _FRONT_COVER, "image/jpeg", cover
        if form == "flac":
            file.add_picture(picture)
        else:
            file["metadata_block_picture"] = base64.b64encode(picture.write()).decode()
    file.save()
