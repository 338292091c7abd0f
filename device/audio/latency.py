"""How much sound is queued in a device: little while someone steers, and more otherwise.

Waking to feed a device costs more than decoding, and a longer queue needs fewer wake-ups. The
device stays open and keeps all that it was given, so a change can't be heard. miniaudio has no
call for this, so we make it on the handle that miniaudio holds.
"""

import ctypes
import os
import time
from ctypes import byref, c_long, c_uint32, c_ulong, c_void_p

SHORT_SECONDS = 0.09
LONG_SECONDS = 0.24
"""This drains to the short queue in the 150 ms that the knob takes to rest, so no preview waits."""
PERIOD_SECONDS = 0.015
"""The least sound that is mixed at a time."""

_PULSE_SINK_SECONDS = 0.01
_PULSE_SHORT_SECONDS = 2 * (PERIOD_SECONDS + _PULSE_SINK_SECONDS)
_PULSE_READABLE = 1
_PULSE_DEFAULT = 2**32 - 1
_PulseCallback = ctypes.CFUNCTYPE(None, *[c_void_p] * 5)
_PulseWatch = ctypes.CFUNCTYPE(
    c_void_p, c_void_p, ctypes.c_int, ctypes.c_int, _PulseCallback, c_void_p
)


class Latency:
    """A queue that is always short, as Core Audio's is."""

    def __init__(self) -> None:
        self._short_until = 0.0
        self._long_until = 0.0
        """When the last of a long queue will have been heard."""

    @property
    def seconds(self) -> float:
        """The most that may be queued now."""
        return max(self._long_until - time.monotonic(), SHORT_SECONDS)

    def shorten(self, seconds: float) -> None:
        """Let the queue drain to the short one, and keep it there for at least this long."""
        was_long = self._is_long
        self._short_until = max(self._short_until, time.monotonic() + seconds)
        if was_long:
            self._wake()

    def wait_for_room(self) -> float:
        """In the device's thread, return the seconds of sound to mix next."""
        return PERIOD_SECONDS

    def close(self) -> None:
        """Called once the device is closed."""

    @property
    def _is_long(self) -> bool:
        return time.monotonic() >= self._short_until

    def _wake(self) -> None:
        """Have the device's thread notice that the queue is to be short."""


class AlsaLatency(Latency):
    """The buffer has room for the long queue. We fill it in bursts, and sleep between them."""

    def __init__(self, pcm: int, rate: int) -> None:
        super().__init__()
        self._alsa, self._pcm, self._rate = ctypes.CDLL("libasound.so.2"), c_void_p(pcm), rate
        self._alsa.snd_pcm_avail.restype = c_long
        size, period = c_ulong(), c_ulong()
        self._alsa.snd_pcm_get_params(self._pcm, byref(size), byref(period))
        self._size = size.value / rate
        # A device may insist on long periods, and may take a whole one at a time.
        self._low = max(SHORT_SECONDS - PERIOD_SECONDS, 3 * period.value / rate)

    @property
    def seconds(self) -> float:
        return max(super().seconds, min(self._low + PERIOD_SECONDS, self._size))

    def wait_for_room(self) -> float:
        time.sleep(max(self._queued() - self._low, 0))
        if not self._is_long:
            return PERIOD_SECONDS
        self._long_until = time.monotonic() + LONG_SECONDS
        return max(min(LONG_SECONDS, self._size) - self._low, PERIOD_SECONDS)

    def _queued(self) -> float:
        """Unlike snd_pcm_delay, this leaves out what a Bluetooth speaker holds."""
        free: int = self._alsa.snd_pcm_avail(self._pcm)
        return self._size - free / self._rate if free >= 0 else 0.0


class PulseLatency(Latency):
    """The server asks for sound as the stream's attributes say, and these may change."""

    def __init__(self, mainloop: int, stream: int) -> None:
        super().__init__()
        self._pulse, self._stream = ctypes.CDLL("libpulse.so.0"), c_void_p(stream)
        for name in ("mainloop_get_api", "stream_get_sample_spec", "stream_set_buffer_attr"):
            getattr(self._pulse, f"pa_{name}").restype = c_void_p
        spec = c_void_p(self._pulse.pa_stream_get_sample_spec(self._stream))
        self._bytes_a_second: int = self._pulse.pa_bytes_per_second(spec)
        self._asked = 0.0
        # Only the device's thread may call libpulse, so a pipe wakes its main loop.
        self._pipe = os.pipe()
        self._callback = _PulseCallback(self._on_pipe)
        api = self._pulse.pa_mainloop_get_api(c_void_p(mainloop))
        io_new = _PulseWatch((ctypes.c_size_t * 2).from_address(api)[1])
        io_new(api, self._pipe[0], _PULSE_READABLE, self._callback, None)

    def wait_for_room(self) -> float:
        if self._is_long:
            self._long_until = time.monotonic() + LONG_SECONDS
            self._ask_for(LONG_SECONDS)
        return PERIOD_SECONDS

    def close(self) -> None:
        for end in self._pipe:
            os.close(end)

    def _wake(self) -> None:
        os.write(self._pipe[1], b"\0")

    def _on_pipe(self, *_: object) -> None:
        os.read(self._pipe[0], 1)
        self._ask_for(_PULSE_SHORT_SECONDS)

    def _ask_for(self, seconds: float) -> None:
        """The sink gets half of what two requests leave. If that grew, it would run dry."""
        if seconds == self._asked:
            return
        self._asked = seconds
        request = seconds / 2 - _PULSE_SINK_SECONDS
        length, request = (round(part * self._bytes_a_second) for part in (seconds, request))
        # pa_buffer_attr: maxlength, tlength, prebuf, minreq, fragsize
        attributes = (c_uint32 * 5)(_PULSE_DEFAULT, length, request, request, _PULSE_DEFAULT)
        if operation := self._pulse.pa_stream_set_buffer_attr(self._stream, attributes, None, None):
            self._pulse.pa_operation_unref(c_void_p(operation))
