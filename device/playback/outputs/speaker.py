"""The `speaker` output, on a sound device that may come and go.

It calls miniaudio's C functions. Their wrapper loads an HTTP client and OpenSSL, which would
cost the player a tenth of its memory and of its time to start.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from _miniaudio import ffi, lib

from tonewheel.device.audio.container import Samples
from tonewheel.device.playback.outputs.deck import OutputLost
from tonewheel.device.playback.outputs.mixer import Sink

PERIOD_MS = 15
"""The longest that a preview waits for the device to ask for it."""
PERIODS = 6
_STALLED_SECONDS = 3.0
_STDERR = 2
_APPLICATION = ffi.new("char[]", b"Tonewheel")
# Left to choose, miniaudio falls back on a null backend, and plays to nobody without a word.
_BACKENDS = [lib.ma_backend_coreaudio, lib.ma_backend_pulseaudio, lib.ma_backend_alsa]


class SoundDevice:
    def __init__(self, rate: int, name: str, pull: Callable[[int], Samples]) -> None:
        """`pull` is called in the device's own thread. Raises OutputLost if there is no device."""
        self._pull = pull
        self._last_asked: float | None = None
        self._callback = ffi.callback("void(ma_device *, void *, void *, ma_uint32)", self._fill)
        self._context, self._device = ffi.new("ma_context *"), ffi.new("ma_device *")
        with ExitStack() as stack, _without_chatter():
            self._open_context()
            stack.callback(lib.ma_context_uninit, self._context)
            wanted = self._settings(rate, name)
            _check(lib.ma_device_init(self._context, ffi.addressof(wanted), self._device))
            stack.callback(lib.ma_device_uninit, self._device)
            stack.callback(lib.ma_device_stop, self._device)
            self._cleanup = stack.pop_all()

    @property
    def started(self) -> bool:
        return self._last_asked is not None

    @property
    def gone(self) -> bool:
        if self._last_asked is None:
            return False
        # miniaudio doesn't always report an unplugged device. It just stops asking for sound.
        stalled = time.monotonic() - self._last_asked > _STALLED_SECONDS
        return stalled or not lib.ma_device_is_started(self._device)

    def start(self) -> None:
        self._last_asked = time.monotonic()
        lib.ma_device_start(self._device)  # a failure shows as `gone`

    def close(self) -> None:
        # A backend can wait for ever on a device that has vanished. The player must not.
        closer = threading.Thread(target=self._cleanup.close, daemon=True)
        closer.start()
        closer.join(_STALLED_SECONDS)

    def _fill(self, device: Any, buffer: Any, recorded: Any, frames: int) -> None:
        self._last_asked = time.monotonic()
        samples = self._pull(frames)
        ffi.memmove(buffer, samples, samples.nbytes)

    def _open_context(self) -> None:
        settings = lib.ma_context_config_init()
        settings.pulse.pApplicationName = _APPLICATION
        _check(
            lib.ma_context_init(_BACKENDS, len(_BACKENDS), ffi.addressof(settings), self._context)
        )

    def _settings(self, rate: int, name: str) -> Any:
        settings = lib.ma_device_config_init(lib.ma_device_type_playback)
        settings.sampleRate = rate
        settings.periodSizeInMilliseconds = PERIOD_MS
        settings.periods = PERIODS
        settings.dataCallback = self._callback
        settings.playback.format = lib.ma_format_f32
        settings.playback.channels = 2
        if name:
            settings.playback.pDeviceID = self._find(name)
        return settings

    def _find(self, name: str) -> Any:
        found, count = ffi.new("ma_device_info **"), ffi.new("ma_uint32 *")
        _check(lib.ma_context_get_devices(self._context, found, count, ffi.NULL, ffi.NULL))
        names = [ffi.string(found[0][n].name).decode(errors="replace") for n in range(count[0])]
        for number, candidate in enumerate(names):
            if name.casefold() in candidate.casefold():
                return ffi.addressof(found[0][number], "id")
        listed = "; ".join(names) or "none"
        raise OutputLost(f"No sound device is called '{name}'. Found: {listed}.")


def _check(result: int) -> None:
    if result != lib.MA_SUCCESS:
        raise OutputLost("No sound device was found.")


@contextmanager
def _without_chatter() -> Iterator[None]:
    """ALSA prints a line for each device that it tries, straight to standard error."""
    kept = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(kept, _STDERR)
        os.close(kept)


class Speaker(Sink):
    """The device is open only while there is sound, so a paused player costs nothing."""

    live = True

    def __init__(self, rate: int, name: str = "") -> None:
        """Raises OutputLost if there is no such device."""
        super().__init__(rate)
        self._name = name
        self._device: SoundDevice | None = SoundDevice(rate, name, self.mixer.pull)

    def start(self) -> None:
        super().start()
        self._device = self._device or SoundDevice(self.rate, self._name, self.mixer.pull)
        if not self._device.started:
            self._device.start()

    def stop(self) -> None:
        super().stop()
        if self._device and self._device.started:
            time.sleep((PERIODS + 1) * PERIOD_MS / 1000)  # until the fade has been heard
        self._release()

    def run(self, frames: int) -> None:
        if self._device and self._device.gone:
            self._release()
            raise OutputLost("The sound device has gone.")

    def _release(self) -> None:
        if self._device:
            self._device.close()
            self._device = None
