"""Real audio files of seeded, synthetic music."""

import os
from functools import lru_cache

import av
import mutagen
import numpy as np
import soundfile
import soxr
from mutagen import id3
from mutagen.easyid3 import EasyID3

from tonewheel.device.tools.demo import STYLES, synthesise

SUFFIXES = (".mp3", ".flac", ".ogg", ".opus", ".wav", ".aiff", ".m4a")
_CODECS = {".mp3": "libmp3lame", ".opus": "libopus", ".m4a": "aac"}
_synthesised = lru_cache(64)(synthesise)


def song(style=0, seed=0, seconds=12, rate=22_050):
    return _synthesised(STYLES[style % len(STYLES)], seed, seconds, rate).copy()


def write_song(path, style=0, seed=0, seconds=12, rate=22_050, **tags):
    """Tags go by mutagen's easy names: artist, album, title, tracknumber, date, genre..."""
    return write_audio(path, song(style, seed, seconds, rate), rate, **tags)


def write_audio(path, samples, rate, codec=None, **tags):
    """The suffix chooses the format. `codec` names another of FFmpeg's, such as alac."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if codec := codec or _CODECS.get(path.suffix.lower()):
        _encode(path, samples, rate, codec)
    else:
        channels = samples.shape[1] if samples.ndim > 1 else 1
        with soundfile.SoundFile(os.fsencode(path), "w", rate, channels) as file:
            # libsndfile's Vorbis encoder overflows its stack on a long write.
            for start in range(0, len(samples), 1 << 16):
                file.write(samples[start : start + (1 << 16)])
    if tags:
        set_tags(path, **tags)
    return path


def set_tags(path, **tags):
    file = mutagen.File(path, easy=True)
    if file.tags is None:
        file.add_tags()
    for name, value in tags.items():
        values = value if isinstance(value, list) else [str(value)]
        if isinstance(file.tags, id3.ID3):  # WAV and AIFF have no easy form
            EasyID3.Set[name](file.tags, name, values)
        else:
            file[name] = values
    file.save()


def _encode(path, samples, rate, codec):
    if codec == "libopus":
        samples, rate = soxr.resample(samples, rate, 48_000), 48_000
    planes = np.ascontiguousarray(np.atleast_2d(samples.T), np.float32)
    layout = "mono" if len(planes) == 1 else "stereo"
    quick = {"libmp3lame": {"compression_level": "7"}, "libopus": {"compression_level": "1"}}
    with av.open(f"file:{path}", "w") as output:
        stream = output.add_stream(
            codec, rate, quick.get(codec, {"aac_coder": "fast"}), layout=layout, bit_rate=128_000
        )
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux(stream.encode(frame) + stream.encode(None))
