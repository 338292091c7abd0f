"""Turning the knob: it points at once, announces regions, and plays the track when it rests."""

import io
import math
import shutil
import threading
import time
import wave
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.audio.container import Samples
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback.outputs.deck import ANNOUNCEMENT_RATE
from tonewheel.device.playback.outputs.mixer import SILENCE
from tonewheel.device.playback.player import Player
from tonewheel.device.playback.state import KnobTarget, Listen, PlaySettings
from tonewheel.device.wheel.model import Region, Wheel

_PEAK = 0.35
_TICK_HERTZ = 1800
_TICK_SECONDS = 0.015
_MAX_NAME_LENGTH = 60


class Scrubber:
    def __init__(self, player: Player) -> None:
        self._player, self._state, self._play_order = player, player.state, player.play_order
        self.announcer = Announcer(player.settings, player.deck.announce)

    @property
    def timeout(self) -> float:
        """The seconds until `poll` is needed."""
        target = self._state.target
        return min(target.opens_at, target.rests_at) - time.monotonic() if target else math.inf

    def poll(self) -> bool:
        """Open the preview shortly before the knob rests, and tell whether it now does."""
        target, now = self._state.target, time.monotonic()
        if target and target.opens_at <= now < target.rests_at:
            self._state.target = replace(target, opens_at=math.inf)
            if track := self._play_order.track_at(target.position):
                self._player.deck.prepare(self._player.cue(self._preview(track)))
        return target is not None and target.rests_at <= now

    def turn(self, detents: int, zoom: int) -> None:
        wheel, target = self._play_order.wheel, self._state.target
        before = target.position if target else self._play_order.position(self._state.listen.track)
        position = turned(wheel, before, detents, zoom)
        if region_at(wheel, position, zoom) != region_at(wheel, before, zoom):
            self.announcer.tick()
        now, delay = time.monotonic(), self._player.settings.settle_ms / 1000
        direction = -1 if detents < 0 else 1
        self._state.target = KnobTarget(
            position, direction, zoom, now + delay, opens_at=now + delay / 2
        )
        if track := self._play_order.track_at(position):
            self._player.report.pointing(track)

    def rest(self) -> bool:
        """Play what the knob points at, if it has been turned. Returns whether that changed."""
        state, play_order = self._state, self._play_order
        target, state.target = state.target, None
        if not target:
            return False
        before = play_order.position(state.listen.track)
        if target.position == before:
            self._player.report.playing()
            return False
        play_order.mode = None
        previews = map(self._preview, play_order.lap_from(target.position, target.direction))
        if not self._player.start(previews, "other"):
            self._player.play_next("other")
        region = region_at(play_order.wheel, play_order.position(state.listen.track), target.zoom)
        play_order.stay_at(state.listen.track, region.level if region else 0)
        if region and region != region_at(play_order.wheel, before, target.zoom):
            self.announcer.say(region.name)
        return True

    def _preview(self, track: Track) -> Listen:
        traits = self._player.analyses.traits(track.id)
        return Listen(track, traits.preview if traits else 0.0, previewed=True)


def turned(wheel: Wheel, position: int, detents: int, zoom: int) -> int:
    """Return the position after a turn: by tracks at zoom 0, else to the middle of a region."""
    starts = np.flatnonzero(wheel.cuts <= _level(wheel, zoom)) if zoom and detents else None
    if starts is None or len(starts) < 2:
        return (position + detents) % len(wheel)
    index = (int(np.searchsorted(starts, position, "right")) - 1 + detents) % len(starts)
    start, stop = int(starts[index]), int(starts[(index + 1) % len(starts)])
    return (start + (stop - start) % len(wheel) // 2) % len(wheel)


def sweep_zoom(wheel: Wheel, pace: float) -> int:
    """Return the zoom of a sweep, from the smallest regions at pace 0 to the outermost at 1."""
    return 1 + round(pace * max(wheel.depth - 1, 0))


def region_at(wheel: Wheel, position: int, zoom: int) -> Region | None:
    """Return the region around a position at this zoom. At zoom 0 it is the outermost."""
    regions = wheel.regions_at(position)[: _level(wheel, zoom) + 1]
    return regions[-1] if regions else None


def _level(wheel: Wheel, zoom: int) -> int:
    return max(wheel.depth - zoom, 0) if zoom else 0


class Announcer:
    def __init__(self, settings: PlaySettings, sound: Callable[[Samples], None]) -> None:
        """`sound` plays samples over the music, and is also called from other threads."""
        self._settings = settings
        self._sound = sound
        self._speaking: threading.Thread | None = None

    def tick(self) -> None:
        self._speaking = None
        if self._settings.announce != "off":
            self._sound(_tick())

    def sound_of(self, text: str) -> Samples:
        """Return the text as speech, or else three ticks, or nothing if announcements are off."""
        if self._settings.announce == "off":
            return SILENCE
        if self._settings.announce == "speech" and len(voice := _voice(text)):
            return voice
        return np.tile(np.pad(_tick(), ((0, ANNOUNCEMENT_RATE // 8), (0, 0))), (3, 1))

    def say(self, name: str) -> None:
        """Speak a name in the background, so that the preview doesn't wait for it."""
        if self._settings.announce == "speech":
            self._speaking = threading.Thread(target=self._speak, args=[name], daemon=True)
            self._speaking.start()

    def flush(self) -> None:
        if self._speaking:
            self._speaking.join()

    def _speak(self, name: str) -> None:
        voice = _voice(name)  # without one, the tick has been heard, and will do
        if len(voice) and self._speaking is threading.current_thread():
            self._sound(voice)


def _tick() -> Samples:
    times = np.arange(0, _TICK_SECONDS, 1 / ANNOUNCEMENT_RATE)
    return _stereo(np.sin(2 * np.pi * _TICK_HERTZ * times) * np.exp(-5 * times / _TICK_SECONDS))


def _voice(text: str) -> Samples:
    """Return what espeak-ng makes of the text, or nothing if it is absent or fails."""
    if not (espeak := shutil.which("espeak-ng")):
        return SILENCE
    import subprocess

    import soxr

    try:
        spoken = subprocess.run(
            [espeak, "--stdout", "--stdin", "-z"],
            input=text[:_MAX_NAME_LENGTH].encode(errors="ignore"),
            capture_output=True,
            timeout=5,
            check=True,
        )
        with wave.open(io.BytesIO(spoken.stdout)) as file:
            rate, frames = file.getframerate(), file.readframes(len(spoken.stdout))
    except (subprocess.SubprocessError, wave.Error, EOFError, OSError):
        return SILENCE
    voice = np.frombuffer(frames, np.int16).astype(np.float32)
    return _stereo(soxr.resample(voice, rate, ANNOUNCEMENT_RATE)) if voice.any() else SILENCE


def _stereo(mono: NDArray[np.floating]) -> Samples:
    levelled = (mono * (_PEAK / np.abs(mono).max())).astype(np.float32)
    return np.column_stack([levelled, levelled])
