"""The player's state, put as events."""

import math
from typing import Any

from tonewheel.device.library.track import Track
from tonewheel.device.playback.course import Course
from tonewheel.device.playback.events import Controls, Layout, Listener, Playing, Pointing
from tonewheel.device.playback.state import Motion, State


class Report:
    def __init__(self, state: State, course: Course, emit: Listener) -> None:
        self.emit = emit
        self._state, self._course = state, course
        self._controls: Controls | None = None

    def everything(self) -> None:
        self.layout()
        self.playing()
        self.controls()

    def layout(self) -> None:
        wheel = self._course.wheel
        self.emit(Layout(len(wheel), tuple((r.name, r.start, r.stop) for r in wheel.regions())))

    def playing(self) -> None:
        listen = self._state.listen
        self.emit(Playing(**self._place(listen.track), seconds=round(listen.seconds, 2)))

    def pointing(self, track: Track) -> None:
        self.emit(Pointing(**self._place(track)))

    def controls(self, *, if_changed: bool = False) -> None:
        state = self._state
        controls = Controls(
            paused=state.motion is not Motion.PLAYING,
            volume=state.volume,
            zoom=state.zoom,
            mode=self._course.mode_name,
            sleep=None if state.sleep is None else math.ceil(state.sleep / 60),
        )
        if not if_changed or controls != self._controls:
            self._controls = controls
            self.emit(controls)

    def _place(self, track: Track) -> dict[str, Any]:
        course = self._course
        position = course.position(track)
        return {
            "track": track.id,
            "path": str(track.path),
            "artist": track.tags.artist,
            "title": track.tags.title,
            "album": track.tags.album,
            "length": track.seconds,
            "position": position,
            "regions": tuple(region.name for region in course.wheel.regions_at(position)),
            "liked": course.is_liked(track),
            "banned": track.id in course.banned,
        }
