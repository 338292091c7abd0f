"""WAV and AIFF through libsndfile."""

import os

import numpy as np
import soundfile

from tonewheel.device.audio.container import Container, Samples
from tonewheel.device.errors import UnreadableAudio

_MAX_AMPLITUDE = 4.0


class SndfileDecoder:
    def __init__(self, container: Container) -> None:
        try:
            self._file = soundfile.SoundFile(os.fsencode(container.path))
        except soundfile.LibsndfileError as error:
            raise UnreadableAudio(error.error_string) from None
        if not self._file.seekable():
            self._file.close()
            raise UnreadableAudio(f"its codec, {self._file.subtype}, can't be decoded")
        self.rate: int = self._file.samplerate
        self.frames: int = self._file.frames

    def seek(self, frame: int) -> None:
        try:
            self._file.seek(min(frame, self.frames))
        except soundfile.LibsndfileError as error:
            raise UnreadableAudio(error.error_string) from None

    def read(self, frames: int) -> Samples:
        try:
            samples: Samples = self._file.read(frames, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise UnreadableAudio(error.error_string) from None
        if self._file.subtype in ("FLOAT", "DOUBLE"):
            np.nan_to_num(samples, copy=False, posinf=0, neginf=0)
            samples.clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE, out=samples)
        return samples

    def close(self) -> None:
        self._file.close()
