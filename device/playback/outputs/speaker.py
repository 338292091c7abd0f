"""The `speaker` output, on sound devices that may come and go."""

import time
from collections.abc import Sequence
from contextlib import suppress

from tonewheel.device.audio.cards import better_than, chosen_devices
from tonewheel.device.audio.container import Samples
from tonewheel.device.audio.latency import PERIOD_SECONDS, SHORT_SECONDS
from tonewheel.device.audio.miniaudio import NoSoundDevice, SoundDevice
from tonewheel.device.playback.outputs.deck import DeviceChanged, DeviceLost
from tonewheel.device.playback.outputs.mixer import Sink

_LOOK_SECONDS = 2.0
_STEERING_SECONDS = 10.0
"""How long after a command the next one is expected."""


class Speaker(Sink):
    """A sink whose device is open only while there is sound, so a paused player costs nothing.

    It takes the device's rate, so that nothing resamples after us.
    """

    live = True

    def __init__(self, rate: int, name: str = "", *, required: bool = True) -> None:
        """Raises DeviceLost if a device is `required` now, and there is none."""
        super().__init__(rate)
        self._wanted_rate, self._name = rate, name
        self._device: SoundDevice | None = None
        self._look_at = 0.0
        self._is_chosen = False
        if required:
            self.open()

    def open(self) -> None:
        if not self._device:
            self._use(self._open_device())

    def start(self) -> None:
        self.open()
        super().start()
        if self._device and not self._device.started:
            self._device.start()

    def expect_commands(self) -> None:
        if self._device:
            self._device.latency.shorten(_STEERING_SECONDS)

    def stop(self) -> None:
        self.expect_commands()
        super().stop()
        if self._device and self._device.started:
            time.sleep(self._device.latency.seconds + 2 * PERIOD_SECONDS)  # until the fade is heard
        self._release()

    def run(self, frames: int) -> None:
        if self._device and self._device.gone:
            super().stop()
            self._release()
            is_back = self._open_chosen if self._is_chosen else None
            raise DeviceLost("The sound device has gone.", is_back)
        if better := self._better_device():
            self.stop()
            self._use(better)
            raise DeviceChanged

    def _drain(self, frames: int) -> None:
        time.sleep(frames / self.rate + SHORT_SECONDS)

    def _open_chosen(self) -> bool:
        """Playing on into an empty jack would fill the history with tracks that nobody heard."""
        if not self._device:
            with suppress(DeviceLost):
                self._use(self._open_device(chosen_devices()))
        return bool(self._device)

    def _better_device(self) -> SoundDevice | None:
        device = self._device
        if device and device.started and device.alsa_name and time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_SECONDS
            names = better_than(device.alsa_name)
            if self._is_chosen:
                names = [name for name in names if name in chosen_devices()]
            if names:
                with suppress(DeviceLost):
                    return self._open_device(names)
        return None

    def _open_device(self, among: Sequence[str] = ()) -> SoundDevice:
        try:
            return SoundDevice(self._wanted_rate, self._name, self._pull, among)
        except NoSoundDevice as error:
            raise DeviceLost(str(error)) from None

    def _pull(self, frames: int) -> Samples:
        return self.mixer.pull(frames)  # `play_alone` swaps the mixer

    def _use(self, device: SoundDevice) -> None:
        self._device, self.rate = device, device.rate
        self._is_chosen = device.alsa_name in chosen_devices()
        self._look_at = time.monotonic() + _LOOK_SECONDS

    def _release(self) -> None:
        if self._device:
            self._device.close()
            self._device = None
