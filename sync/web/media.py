"""Responses with a track's audio or a cover image."""

import struct
from typing import Any

import flask
import numpy as np
from werkzeug.exceptions import HTTPException
from werkzeug.wsgi import FileWrapper

from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.sync.covers.images import open_image, to_jpeg
from tonewheel.sync.web.collection import Missing

_FRAME_BYTES = 4
_HIGHEST_RATE = 48_000
_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_MAX_FRAMES = (2**32 - 1 - _HEADER.size) // _FRAME_BYTES
_PLAYABLE = {"mp3": "audio/mpeg", "flac": "audio/flac", "ogg": "audio/ogg", "mp4": "audio/mp4"}
_THUMBNAIL = 96
_COVER_SECONDS = 3600
_BLOCK_BYTES = 1 << 16


class _Wav:
    """A track as a seekable 16-bit stereo WAV file, padded with silence to its scanned length."""

    def __init__(self, track: Track) -> None:
        self._stream = open_stream(track.path, track.start, track.stop)
        if self._stream.rate > _HIGHEST_RATE:
            self._stream.close()
            self._stream = open_stream(track.path, track.start, track.stop, rate=_HIGHEST_RATE)
        rate = self._stream.rate
        data = min(round(track.seconds * rate), _MAX_FRAMES) * _FRAME_BYTES
        self.size = _HEADER.size + data
        layout = (1, 2, rate, rate * _FRAME_BYTES, _FRAME_BYTES, 16)
        self._header = _HEADER.pack(b"RIFF", self.size - 8, b"WAVEfmt ", 16, *layout, b"data", data)
        self._position = 0
        self._ready = self._header

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        frame, within = divmod(max(position - _HEADER.size, 0), _FRAME_BYTES)
        self._stream.seek(frame / self._stream.rate)
        self._position = position
        self._ready = self._header[position:] or self._decode()[within:]

    def read(self, size: int) -> bytes:
        self._ready = self._ready or self._decode()
        size = min(size, self.size - self._position)
        data, self._ready = self._ready[:size], self._ready[size:]
        self._position += len(data)
        return data

    def close(self) -> None:
        self._stream.close()

    def _decode(self) -> bytes:
        try:
            samples = np.nan_to_num(self._stream.read()) * 2**15
        except UnreadableAudio:  # too late for an error: the reply has begun
            samples = np.zeros(0, np.float32)
        return samples.round().clip(-(2**15), 2**15 - 1).astype("<i2").tobytes() or bytes(2**16)


def audio(home: Home, track: Track, *, decode: bool) -> flask.Response:
    """Send the file itself if it is one whole track that a browser may play, and otherwise WAV."""
    try:
        if decode or not (kind := _playable_type(home, track)):
            wav = _Wav(track)
            return _ranged(wav, wav.size, "audio/wav")
        return _ranged(track.path.open("rb"), track.path.stat().st_size, kind)
    except (OSError, UnreadableAudio) as error:
        reason = getattr(error, "strerror", error)
        raise Missing(f"'{track.label}' can't be played: {reason}.") from None


def cover(jpeg: bytes | None, name: str, *, small: bool) -> flask.Response:
    """Send a cover, or a drawing of a record if there is none."""
    if jpeg and small:
        image = open_image(jpeg)
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        jpeg = to_jpeg(image)
    body = jpeg or flask.render_template("record.svg", name=name)
    response = flask.Response(body, mimetype="image/jpeg" if jpeg else "image/svg+xml")
    response.cache_control.private, response.cache_control.max_age = True, _COVER_SECONDS
    return response


def _playable_type(home: Home, track: Track) -> str | None:
    """Return the MIME type, or None if the file must be decoded or has changed since the scan."""
    if track.is_cut:
        return None
    container = inspect(track.path)
    with Library(home) as library:
        scanned = library.with_audio(container.audio_hash())
    return _PLAYABLE.get(container.format) if scanned else None


def _ranged(file: Any, size: int, kind: str) -> flask.Response:
    response = flask.Response(FileWrapper(file, _BLOCK_BYTES), mimetype=kind)
    response.content_length = size
    try:
        response.make_conditional(flask.request, accept_ranges=True, complete_length=size)
    except HTTPException:
        file.close()
        raise
    return response
