"""The transport: it starts and leaves tracks, lets time pass, and reports its state."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tonewheel.device.errors import TonewheelError, UnreadableAudio
from tonewheel.device.history.log import EventKind
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback.commands import Inbox
from tonewheel.device.playback.events import (
    Controls,
    Layout,
    ListedTrack,
    Listener,
    Notice,
    Playing,
    Pointing,
    Upcoming,
)
from tonewheel.device.playback.history_writer import HistoryWriter
from tonewheel.device.playback.memory import trim_heap
from tonewheel.device.playback.outputs.deck import Cue, Deck, DeviceChanged, DeviceLost, End
from tonewheel.device.playback.outputs.mixer import even_gain
from tonewheel.device.playback.play_order import ListMode, PlayOrder
from tonewheel.device.playback.state import (
    BROWSING_SECONDS,
    Exit,
    Listen,
    PlaySettings,
    State,
    Transport,
)
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.taste import Lesson

EPSILON_SECONDS = 1e-4
"""Less than this may be no frame at all, and counts as no time."""
_SAVE_SECONDS = 60.0
_RETRY_SECONDS = 2.0
_SLEEP_FADE_SECONDS = 10.0
_SLEEP_FADE_STEP = 0.25
_MAX_FAILURE_NOTICES = 10
_MAX_SHOWN = 10
_LOOK_AHEAD_AFTER = 0.05
"""Seconds of a track that sound before the next is chosen, so that choosing delays no start."""
_EXITS: dict[End, Exit] = {"finished": "ran out", "skipped": "next", "failed": "other"}


class Reporter:
    """Turns the playback state into events for the listeners."""

    def __init__(self, state: State, play_order: PlayOrder, emit: Listener) -> None:
        self.emit = emit
        self._state, self._play_order = state, play_order
        self._controls: Controls | None = None
        self._upcoming: Upcoming | None = None
        self.is_upcoming_due = True

    def everything(self) -> None:
        self.layout()
        self.playing()
        self.upcoming()
        self.controls()

    def layout(self) -> None:
        wheel = self._play_order.wheel
        self.emit(Layout(len(wheel), tuple((r.name, r.start, r.stop) for r in wheel.regions())))

    def playing(self) -> None:
        listen = self._state.listen
        seconds, queue = round(listen.seconds, 2), tuple(self._play_order.queue)
        self.emit(Playing(**self._track_fields(listen.track), seconds=seconds, queue=queue))

    def upcoming(self, *, if_changed: bool = False) -> None:
        order, track = self._play_order, self._state.listen.track
        queued = list(order.library.tracks(islice(order.queue, _MAX_SHOWN)))
        following = islice(order.after_queue(track, Lesson(track.id, "finished", 1)), 1)
        tracks = [*queued, *following] if len(queued) < _MAX_SHOWN else queued
        upcoming = Upcoming(tuple(map(listed, tracks)), len(order.queue), tuple(order.queue))
        self.is_upcoming_due = False
        if not if_changed or upcoming != self._upcoming:
            self._upcoming = upcoming
            self.emit(upcoming)

    def pointing(self, track: Track) -> None:
        self.emit(Pointing(**self._track_fields(track)))

    def controls(self, *, if_changed: bool = False) -> None:
        state = self._state
        controls = Controls(
            paused=state.transport is not Transport.PLAYING,
            volume=state.volume,
            zoom=state.zoom,
            mode=self._play_order.mode_name,
            sleep=None if state.sleep is None else math.ceil(state.sleep / 60),
            name=self._play_order.mode_subject,
        )
        if not if_changed or controls != self._controls:
            self._controls = controls
            self.emit(controls)

    def _track_fields(self, track: Track) -> dict[str, Any]:
        play_order = self._play_order
        position = play_order.position(track)
        return {
            "track": track.id,
            "path": str(track.path),
            "artist": track.tags.artist,
            "title": track.tags.title,
            "album": track.tags.album,
            "length": track.seconds,
            "position": position,
            "regions": tuple(region.name for region in play_order.wheel.regions_at(position)),
            "liked": play_order.is_liked(track),
            "banned": track.id in play_order.banned,
        }


def listed(track: Track) -> ListedTrack:
    tags = track.tags
    return ListedTrack(track=track.id, path=str(track.path), artist=tags.artist, title=tags.title)


class NothingPlayable(TonewheelError):
    """A whole lap of the wheel was tried, and no track could be played."""


@dataclass(eq=False)
class Player:
    """Keeps the deck, the state and the history in step. Only the loop's thread calls it."""

    state: State
    play_order: PlayOrder
    deck: Deck
    writer: HistoryWriter
    report: Reporter
    analyses: Analyses
    settings: PlaySettings
    inbox: Inbox
    _save_in: float = _SAVE_SECONDS
    _is_output_back: Callable[[], bool] | None = None

    @property
    def timeout(self) -> float:
        """The seconds that may pass before `advance` is needed."""
        if self.state.transport is Transport.STOPPED:
            return max(self.state.retry_at - time.monotonic(), 0)
        is_waiting = self.report.is_upcoming_due and self.state.transport is Transport.PLAYING
        look_ahead = _LOOK_AHEAD_AFTER if is_waiting and not self.state.target else math.inf
        return min(self.deck.timeout, self._until_sleep_step(), look_ahead)

    def look_ahead(self, *, at_once: bool) -> None:
        """Tell what is up next if that is due, and have a choice ready for a skip too."""
        state = self.state
        is_sounding = state.listen.heard >= _LOOK_AHEAD_AFTER
        is_time = at_once or is_sounding or state.transport is not Transport.PLAYING
        if self.report.is_upcoming_due and is_time and not state.target:
            trim_heap()
            self.report.upcoming(if_changed=True)
            if not at_once:
                self.play_order.prepare(
                    state.listen.track, Lesson(state.listen.track.id, "skipped", 1)
                )

    def start(self, listens: Iterable[Listen], exit: Exit, *, in_order: bool = False) -> bool:
        """Change to the first listen that will play, and tell whether there was one."""
        if listen := self._first_playable(listens, self.deck.play):
            self._change_to(listen, exit, in_order)
        return listen is not None

    def play_next(self, exit: Exit) -> None:
        """Change to the next track in the play order, or stop if there is none."""
        state = self.state
        next_tracks = map(Listen, self._next_tracks(exit))
        if self.start(next_tracks, exit, in_order=True):
            return
        self.deck.pause(True)
        self.log_listen(exit)
        state.retry_at = math.inf
        state.listen, state.transport = Listen(state.listen.track), Transport.STOPPED
        if self.inbox.closing:
            return
        if self.play_order.unplayable:
            raise NothingPlayable("None of the tracks will play. Is the music's drive mounted?")
        self.report.emit(Notice("Stopped, since every track is banned or held back."))

    def seek(self, seconds: float) -> None:
        """Move within the current track. A paused player stays silent."""
        state = self.state
        state.listen.seconds = seconds
        if state.transport is Transport.PLAYING:
            self._load_current()
        else:
            state.transport = Transport.STOPPED
            self.report.playing()

    def pause(self, paused: bool) -> None:
        if self.state.transport is not Transport.STOPPED:
            self.deck.pause(paused)
            self._set_paused(paused)
        elif paused:
            self.state.retry_at = math.inf
        else:
            self._load_current()

    def set_volume(self, percent: float) -> None:
        self.state.volume = min(max(percent, 0), 100)
        sleep = self.state.sleep
        fade = 1 if sleep is None else min(sleep / _SLEEP_FADE_SECONDS, 1)
        self.deck.set_volume(self.state.volume * fade)

    def set_sleep(self, seconds: float | None) -> None:
        self.state.sleep = seconds
        self.set_volume(self.state.volume)

    def drop_upcoming(self) -> None:
        self.state.upcoming, self.report.is_upcoming_due = None, True
        if self.state.transport is not Transport.STOPPED:
            self.deck.follow(None)

    def advance(self, seconds: float) -> float:
        """Let up to `seconds` pass, or on a live deck catch up. Returns the seconds heard."""
        state = self.state
        if state.transport is Transport.STOPPED:
            return 0.0
        playing = state.transport is Transport.PLAYING
        step = self.deck.advance(min(seconds, self._until_sleep_step()) if playing else 0)
        state.listen.heard += step.heard
        self._save_in -= step.heard
        if step.end:
            self._track_ended(step.end, step.problem)
        else:
            state.listen.seconds = self.deck.seconds
        for listen, exit in step.late:
            self.log_listen(exit, listen)
        if step.paused is not None:
            self._set_paused(step.paused)
        if self._save_in <= 0:
            self.save()
        self._count_down_sleep(step.heard)
        if self.deck.wants_next and state.upcoming is None:
            self._cue_next()
        return step.heard

    def log_listen(self, exit: Exit, listen: Listen | None = None) -> None:
        listen = listen or self.state.listen
        if outcome := listen.outcome(exit):
            self.record(listen.track, outcome, listen.heard)

    def record(self, track: Track, kind: EventKind, heard: float | None = None) -> None:
        self.writer.record(track, kind, heard)
        self.play_order.record(track, kind, heard)

    def lose_output(self, error: TonewheelError) -> None:
        self.state.transport, self.state.upcoming = Transport.STOPPED, None
        self._is_output_back = error.is_back if isinstance(error, DeviceLost) else None
        if isinstance(error, DeviceChanged):
            self.state.retry_at = 0
            return
        if isinstance(error, DeviceLost):
            self.state.retry_at = time.monotonic() + _RETRY_SECONDS
            self.report.emit(Notice(f"{error} Play goes on once there is one."))
        else:
            self.report.emit(Notice(f"{error} Paused until you play again."))
        self.report.playing()
        self.save()

    def retry_output(self) -> None:
        """Go on where the sound device was lost, if it is time to try and there is one."""
        if time.monotonic() >= self.state.retry_at:
            self.state.retry_at = time.monotonic() + _RETRY_SECONDS
            if not self._is_output_back or self._is_output_back():
                with suppress(DeviceLost):
                    self._load_current()

    def save(self) -> None:
        listen, volume = self.state.listen, self.state.volume
        self.writer.save_resume(self.play_order.resume_point(listen.track, listen.seconds, volume))
        self._save_in = _SAVE_SECONDS

    def cue(self, listen: Listen) -> Cue:
        return Cue(listen.track, listen.seconds, self._gain(listen.track))

    def _next_tracks(self, exit: Exit) -> Iterator[Track]:
        listen = self.state.listen
        # Unless this is a skip, go to the track that was announced as up next.
        kind: EventKind = "skipped" if listen.outcome(exit) == "skipped" else "finished"
        is_banned = listen.track.id in self.play_order.banned
        lesson = None if is_banned else Lesson(listen.track.id, kind, 1)
        return self.play_order.next_tracks(listen.track, lesson)

    def _load_current(self) -> None:
        state = self.state
        if self._first_playable([state.listen], self.deck.play):
            state.transport, state.upcoming, state.retry_at = Transport.PLAYING, None, math.inf
            self.report.playing()
        else:
            self.play_next("other")

    def _first_playable(
        self, listens: Iterable[Listen], load: Callable[[Cue], None]
    ) -> Listen | None:
        for listen in listens:
            try:
                load(self.cue(listen))
            except UnreadableAudio as error:
                self._mark_unplayable(listen.track, str(error))
                if self.inbox.closing:
                    return None
            else:
                return listen
        return None

    def _gain(self, track: Track) -> float:
        if not self.settings.even_loudness:
            return 1.0
        # An album keeps the loud and quiet tracks that it was made with.
        if isinstance(mode := self.play_order.mode, ListMode) and track in mode.album:
            return even_gain(mode.album, self.analyses)
        return even_gain([track], self.analyses)

    def _mark_unplayable(self, track: Track, reason: str) -> None:
        self.play_order.unplayable.add(track.id)
        if len(self.play_order.unplayable) <= _MAX_FAILURE_NOTICES:
            self.report.emit(Notice(f"Passing over {track.path}: {reason}"))

    def _cue_next(self) -> None:
        next_tracks = map(Listen, self._next_tracks("ran out"))
        listen = self._first_playable(next_tracks, self.deck.follow)
        self.state.upcoming = [listen.track] if listen else []

    def _track_ended(self, end: End, problem: str) -> None:
        state = self.state
        if end == "failed":
            self._mark_unplayable(state.listen.track, problem)
        elif end == "finished" and state.upcoming:
            self.play_order.unplayable.clear()  # they get another chance when their turn comes
        if state.upcoming:
            self._change_to(Listen(state.upcoming[0]), _EXITS[end], in_order=True)
        else:
            self.play_next(_EXITS[end])

    def _change_to(self, listen: Listen, exit: Exit, in_order: bool) -> None:
        self.log_listen(exit)
        state = self.state
        state.listen, state.transport, state.upcoming = listen, Transport.PLAYING, None
        state.retry_at = math.inf
        self.play_order.track_started(listen.track, in_order=in_order)
        self.report.is_upcoming_due = True
        self.report.playing()
        # A preview is saved only once it has been heard for a while, so browsing writes nothing.
        self._save_in = BROWSING_SECONDS if listen.previewed else 0

    def _set_paused(self, paused: bool) -> None:
        self.state.transport = Transport.PAUSED if paused else Transport.PLAYING
        self.report.playing()
        if paused:
            self.save()

    def _until_sleep_step(self) -> float:
        sleep = self.state.sleep
        if sleep is None or self.state.transport is not Transport.PLAYING:
            return math.inf
        return min(max(sleep - _SLEEP_FADE_SECONDS, _SLEEP_FADE_STEP), sleep)

    def _count_down_sleep(self, heard: float) -> None:
        sleep = self.state.sleep
        left = math.inf if sleep is None else sleep - heard
        if left >= _SLEEP_FADE_SECONDS:
            self.state.sleep = sleep and left
            self.state.volume = self.deck.volume  # another of MPD's clients may have changed it
        elif left > EPSILON_SECONDS:
            self.set_sleep(left)
        else:
            self.pause(True)
            self.set_sleep(None)
            self.state.asleep = True
