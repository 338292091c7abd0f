"""The `speaker` output, on a sound device that may come and go."""

import time

from tonewheel.device.audio.miniaudio import PERIOD_MS, PERIODS, NoSoundDevice, SoundDevice
from tonewheel.device.playback.outputs.deck import OutputLost
from tonewheel.device.playback.outputs.mixer import Sink


class Speaker(Sink):
    """A sink whose device is open only while there is sound, so a paused player costs nothing."""

    live = True

    def __init__(self, rate: int, name: str = "") -> None:
        """Raises OutputLost if there is no such device."""
        super().__init__(rate)
        self._name = name
        self._device: SoundDevice | None = self._open()

    def start(self) -> None:
        super().start()
        self._device = self._device or self._open()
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

    def _open(self) -> SoundDevice:
        try:
            return SoundDevice(self.rate, self._name, self.mixer.pull)
        except NoSoundDevice as error:
            raise OutputLost(str(error)) from None

    def _release(self) -> None:
        if self._device:
            self._device.close()
            self._device = None
