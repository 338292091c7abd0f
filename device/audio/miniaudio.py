"""The only module that calls miniaudio: its FLAC and MP3 decoders, and its sound devices.

It uses the private cffi module, so pyproject.toml pins the version. The public wrapper copies
samples, and loads an HTTP client and OpenSSL, which would cost the player a tenth of its memory
and of its time to start.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from _miniaudio import ffi, lib

from tonewheel.device.audio.cards import DEFAULT, alsa_devices
from tonewheel.device.audio.container import Samples
from tonewheel.device.audio.latency import (
    LONG_SECONDS,
    PERIOD_SECONDS,
    AlsaLatency,
    Latency,
    PulseLatency,
)
from tonewheel.device.errors import TonewheelError, UnreadableAudio

_START_SECONDS = 1.0
"""The queue stays short until enough has been decoded to fill a long one."""
_STALLED_SECONDS = 3.0
_STDERR = 2
_FRAME_BYTES = 8
_NO_DEVICE = "No sound device was found."
_ALGORITHM, _CUSTOM = 4, 1
"""The place of `algorithm` in ma_resampler_config, and ma_resample_algorithm_custom."""
_HANDLES = ffi.offsetof("ma_device", "masterVolumeFactor") + 3020
"""The place of the backend's own handles in ma_device, on any 64-bit system."""
_APPLICATION = ffi.new("char[]", b"Tonewheel")
# Left to choose, miniaudio silently falls back on a backend that plays nothing.
_BACKENDS = [lib.ma_backend_coreaudio, lib.ma_backend_pulseaudio, lib.ma_backend_alsa]


class FlacDecoder:
    """dr_flac, which takes a quarter less time than libFLAC."""

    def __init__(self, source: Path | bytes) -> None:
        self._source = source  # dr_flac reads bytes in place, so they must stay alive
        if isinstance(source, bytes):
            handle = lib.ma_dr_flac_open_memory(source, len(source), ffi.NULL)
        else:
            handle = lib.ma_dr_flac_open_file(os.fsencode(source), ffi.NULL)
        if not handle:
            raise UnreadableAudio("the FLAC header is damaged")
        self._handle = ffi.gc(handle, lib.ma_dr_flac_close)
        self._seek_failed = False
        self.rate: int = handle.sampleRate
        self.frames: int = handle.totalPCMFrameCount
        self.channels: int = handle.channels
        self.bits: int = handle.bitsPerSample
        self.block_frames: int = handle.maxBlockSizeInPCMFrames

    def seek(self, frame: int) -> None:
        self._seek_failed = not lib.ma_dr_flac_seek_to_pcm_frame(self._handle, frame)

    def read(self, frames: int) -> Samples:
        samples = np.empty((0 if self._seek_failed else frames, self.channels), np.float32)
        buffer = ffi.from_buffer("float[]", samples)
        return samples[: lib.ma_dr_flac_read_pcm_frames_f32(self._handle, len(samples), buffer)]

    def close(self) -> None:
        ffi.release(self._handle)


def decode_mp3(data: bytes, frames: int) -> Samples:
    """Decode up to `frames` from the first whole packet in `data`, if there is one."""
    with _open_mp3(data) as mp3:
        if not mp3:
            return np.empty((0, 1), np.float32)
        # Room for two channels, which a mono file may switch to at any packet.
        flat = np.empty(2 * frames, np.float32)
        count = lib.ma_dr_mp3_read_pcm_frames_f32(mp3, frames, ffi.from_buffer("float[]", flat))
        return flat[: count * mp3.channels].reshape(count, mp3.channels)


def mp3_rate(data: bytes) -> int:
    """Return the sample rate of the first whole packet in `data`, or 0 if there is none."""
    with _open_mp3(data) as mp3:
        return int(mp3.sampleRate) if mp3 else 0


def count_mp3_frames(data: bytes) -> tuple[int, int] | None:
    """Return the frames in `data` and their rate, without decoding, or None if it isn't MP3."""
    with _open_mp3(data) as mp3:
        return (lib.ma_dr_mp3_get_pcm_frame_count(mp3), mp3.sampleRate) if mp3 else None


@contextmanager
def _open_mp3(data: bytes) -> Iterator[Any]:
    mp3 = ffi.new("ma_dr_mp3 *")
    if lib.ma_dr_mp3_init_memory(mp3, data, len(data), ffi.NULL):
        with ffi.gc(mp3, lib.ma_dr_mp3_uninit):
            yield mp3
    else:
        yield None


class NoSoundDevice(TonewheelError):
    pass


class SoundDevice:
    """An open stereo output, which calls `pull(frames)` in its own thread once it is started."""

    def __init__(
        self, rate: int, name: str, pull: Callable[[int], Samples], among: Sequence[str] = ()
    ) -> None:
        """Open the device with this `name`, or the first of `among` ALSA's, or else the best.

        It runs at its own rate if `rate` is 0, or one that it can't play.
        """
        self._pull = pull
        self._last_pull: float | None = None
        self._mixed = memoryview(b"")
        """What was pulled, and the device has yet to ask for."""
        self._callback = ffi.callback("void(ma_device *, void *, void *, ma_uint32)", self._fill)
        self._context, self._device = ffi.new("ma_context *"), ffi.new("ma_device *")
        self.alsa_name: str | None = None
        """Set if we chose among ALSA's devices."""
        with ExitStack() as stack, _stderr_silenced():
            self._open_context([lib.ma_backend_alsa] if among else _BACKENDS)
            stack.callback(lib.ma_context_uninit, self._context)
            if name or self._context.backend != lib.ma_backend_alsa:
                is_open = self._open(rate, self._device_id(name) if name else ffi.NULL)
            else:
                working = (n for n in among or alsa_devices() if self._open(rate, _alsa_id(n)))
                self.alsa_name = next(working, None)
                is_open = self.alsa_name is not None
            if not is_open:
                raise NoSoundDevice(_NO_DEVICE)
            self.rate: int = self._device.sampleRate
            self.latency = self._backend_latency()
            stack.callback(self.latency.close)
            stack.callback(lib.ma_device_uninit, self._device)
            stack.callback(lib.ma_device_stop, self._device)
            self._cleanup = stack.pop_all()

    @property
    def started(self) -> bool:
        return self._last_pull is not None

    @property
    def gone(self) -> bool:
        if self._last_pull is None:
            return False
        # miniaudio doesn't always report an unplugged device. It just stops asking for sound.
        if time.monotonic() - (last := self._last_pull) > _STALLED_SECONDS:
            time.sleep(2 * LONG_SECONDS)  # it may be we who were stopped, as by Ctrl-Z
            if self._last_pull == last:
                return True
        return not lib.ma_device_is_started(self._device)

    def start(self) -> None:
        self._last_pull = time.monotonic()
        self.latency.shorten(_START_SECONDS)
        lib.ma_device_start(self._device)  # a failure shows as `gone`

    def close(self) -> None:
        # A backend can wait for ever on a device that has vanished. The player must not.
        closer = threading.Thread(target=self._cleanup.close, daemon=True)
        closer.start()
        closer.join(_STALLED_SECONDS)

    def _fill(self, device: Any, buffer: Any, recorded: Any, frames: int) -> None:
        self._last_pull = time.monotonic()
        size = frames * _FRAME_BYTES
        if len(self._mixed) < size:
            missing = frames - len(self._mixed) // _FRAME_BYTES
            samples = self._pull(max(round(self.latency.wait_for_room() * self.rate), missing))
            self._mixed = memoryview(b"".join([self._mixed, samples.data]))
        ffi.memmove(buffer, self._mixed, min(size, len(self._mixed)))
        self._mixed = self._mixed[size:]

    def _backend_latency(self) -> Latency:
        if ffi.sizeof("void *") != 8:  # the handles lie elsewhere
            return Latency()
        handles = ffi.cast("uintptr_t *", ffi.cast("char *", self._device) + _HANDLES)
        if self._context.backend == lib.ma_backend_alsa:
            return AlsaLatency(pcm=handles[0], rate=self.rate)
        if self._context.backend == lib.ma_backend_pulseaudio:
            return PulseLatency(mainloop=handles[0], stream=handles[2])
        return Latency()

    def _open_context(self, backends: list[int]) -> None:
        config = lib.ma_context_config_init()
        config.pulse.pApplicationName = _APPLICATION
        _check(lib.ma_context_init(backends, len(backends), ffi.addressof(config), self._context))

    def _open(self, rate: int, device_id: Any) -> bool:
        config = lib.ma_device_config_init(lib.ma_device_type_playback)
        config.sampleRate = rate
        config.periodSizeInMilliseconds = round(1000 * PERIOD_SECONDS)
        config.periods = round(LONG_SECONDS / PERIOD_SECONDS)
        # One call for each of the server's requests, which are longer than ALSA's.
        config.noFixedSizedCallback = self._context.backend == lib.ma_backend_pulseaudio
        config.dataCallback = self._callback
        config.playback.format = lib.ma_format_f32
        config.playback.channels = 2
        config.playback.pDeviceID = device_id
        if rate and self._context.backend == lib.ma_backend_alsa:
            # miniaudio would resample linearly, which adds loud false tones. With a custom
            # resampler that isn't there, it fails instead. The cffi module hides this field.
            ffi.cast("uint32_t *", ffi.addressof(config, "resampling"))[_ALGORITHM] = _CUSTOM
        if lib.ma_device_init(self._context, ffi.addressof(config), self._device) == lib.MA_SUCCESS:
            return True
        return bool(rate) and self._open(0, device_id)

    def _device_id(self, name: str) -> Any:
        found, count = ffi.new("ma_device_info **"), ffi.new("ma_uint32 *")
        _check(lib.ma_context_get_devices(self._context, found, count, ffi.NULL, ffi.NULL))
        names = [ffi.string(found[0][n].name).decode(errors="replace") for n in range(count[0])]
        for number, candidate in enumerate(names):
            if name.casefold() in candidate.casefold():
                return ffi.addressof(found[0][number], "id")
        listed = "; ".join(names) or "none"
        raise NoSoundDevice(f"No sound device is called '{name}'. Found: {listed}.")


def _alsa_id(name: str) -> Any:
    if name == DEFAULT:
        return ffi.NULL
    device_id = ffi.new("ma_device_id *")
    ffi.memmove(device_id, name.encode(), len(name.encode()))
    return device_id


def _check(result: int) -> None:
    if result != lib.MA_SUCCESS:
        raise NoSoundDevice(_NO_DEVICE)


@contextmanager
def _stderr_silenced() -> Iterator[None]:
    """Hide the line that ALSA prints to standard error for each device that it tries."""
    saved = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), _STDERR)
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)
