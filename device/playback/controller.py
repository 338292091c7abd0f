"""What each command does."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tonewheel.device.history.log import EventKind, Verdict
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback import commands
from tonewheel.device.playback.commands import BadCommand, Command
from tonewheel.device.playback.events import Found, Helping
from tonewheel.device.playback.play_order import ListMode, ShuffleMode
from tonewheel.device.playback.player import Player, listed
from tonewheel.device.playback.scrubbing import Scrubber, region_at, sweep_zoom
from tonewheel.device.playback.state import Listen, Transport
from tonewheel.device.playback.steering import Station

_MAX_UNDO_ENTRIES = 50
_WHILE_TURNING = (
    *(commands.Turn, commands.Sweep, commands.Zoom),
    *(commands.Volume, commands.Status, commands.Reload),
)
_MAX_FOUND = 10


@dataclass(frozen=True)
class UndoEntry:
    """What `undo` needs to take a command back."""

    track: Track
    logged: EventKind | None = None
    left_at: float | None = None
    """The second at which the track was left, if it was."""
    rating: tuple[bool, bool] | None = None
    """Whether it was liked and banned before, if that changed."""
    was_previous: bool = False
    """Taking back `previous` goes forward, so the queue gives its track again."""


class Controller:
    def __init__(self, player: Player) -> None:
        self._player, self._state, self._play_order = player, player.state, player.play_order
        self._undo_stack: deque[UndoEntry] = deque(maxlen=_MAX_UNDO_ENTRIES)
        self.scrubber = Scrubber(player)
        self._actions: dict[type[Command], Callable[[Any], object]] = {
            commands.Turn: lambda turn: self.scrubber.turn(turn.detents, self._state.zoom),
            commands.Sweep: self._sweep,
            commands.Zoom: self._zoom,
            commands.Goto: self._goto,
            commands.Point: self._point,
            commands.Next: self._next,
            commands.Previous: self._previous,
            commands.Pause: self._pause,
            commands.Seek: self._seek,
            commands.Volume: self._volume,
            commands.Sleep: self._sleep,
            commands.Album: self._album,
            commands.Shuffle: self._shuffle,
            commands.Radio: self._radio,
            commands.Queue: self._queue,
            commands.Requeue: self._requeue,
            commands.List: self._list,
            commands.Search: self._search,
            commands.Help: lambda _: player.report.emit(Helping(tuple(commands.COMMAND_WORDS))),
            commands.Like: self._like,
            commands.Ban: self._ban,
            commands.Unban: self._unban,
            commands.Rate: self._rate_any,
            commands.Undo: self._undo,
            commands.Reload: self._reload,
            commands.Status: lambda _: player.report.everything(),
        }

    def handle(self, command: Command) -> None:
        """Carry out a command, or raise a TonewheelError that says why not."""
        if not isinstance(command, _WHILE_TURNING):
            self.rest_knob()
        if not (action := self._actions.get(type(command))):
            word = type(command).__name__.lower()
            raise BadCommand(f"'{word}' is for scripts on standard input.")
        mode = self._play_order.mode
        try:
            action(command)
        except BadCommand:
            self._play_order.mode = mode  # a jump enters its mode before it tries a track
            raise

    def rest_knob(self) -> None:
        left = self._state.listen
        if self.scrubber.rest():
            self._note_move(left)

    def _note_move(self, left: Listen) -> None:
        self._undo_stack.append(UndoEntry(left.track, left_at=left.seconds))

    def _sweep(self, sweep: commands.Sweep) -> None:
        zoom = sweep_zoom(self._play_order.wheel, sweep.pace)
        self.scrubber.turn(sweep.detents, max(zoom, self._state.zoom))

    def _zoom(self, zoom: commands.Zoom) -> None:
        depth = self._play_order.wheel.depth
        if zoom.level is None:
            self._state.zoom = (self._state.zoom + 1) % (depth + 1)
        else:
            level = zoom.level + (self._state.zoom if zoom.relative else 0)
            self._state.zoom = min(max(level, 0), depth)

    def _goto(self, goto: commands.Goto) -> None:
        track = self._play_order.find(goto.place)
        self._play_order.mode = None
        self._jump_to([track], f"{track.path} will not play.")
        self._play_order.stay_at(track)

    def _point(self, point: commands.Point) -> None:
        order, size = self._play_order, len(self._play_order.wheel)
        gap = order.position(order.find(point.place)) - order.position(self._state.listen.track)
        self.scrubber.turn((gap + size // 2) % size - size // 2, 0)
        self.rest_knob()
        if self._state.transport is not Transport.PLAYING:
            self._player.pause(False)

    def _jump_to(self, tracks: Iterable[Track], problem: str) -> None:
        left = self._state.listen
        if not self._player.start(map(Listen, tracks), "other"):
            raise BadCommand(problem)
        self._note_move(left)

    def _next(self, _: commands.Next) -> None:
        left = self._state.listen
        logged: EventKind | None = "skipped" if left.outcome("next") == "skipped" else None
        self._player.play_next("next")
        self._undo_stack.append(UndoEntry(left.track, logged, left.seconds))

    def _previous(self, _: commands.Previous) -> None:
        left, play_order = self._state.listen, self._play_order
        behind = play_order.lap_from(play_order.position(left.track) - 1, -1)
        if self._go_back(map(Listen, chain(play_order.previous_tracks(), behind))):
            self._undo_stack.append(UndoEntry(left.track, left_at=left.seconds, was_previous=True))

    def _go_back(self, listens: Iterable[Listen]) -> bool:
        left, was_queued = self._state.listen.track, self._play_order.is_from_queue
        if has_moved := self._player.start(listens, "other"):
            self._play_order.went_back_from(left, was_queued=was_queued)
            if was_queued:
                self._player.report.upcoming()
            self._player.save()
        return has_moved

    def _pause(self, pause: commands.Pause) -> None:
        playing = self._state.transport is Transport.PLAYING
        self._player.pause(playing if pause.paused is None else pause.paused)

    def _seek(self, seek: commands.Seek) -> None:
        listen = self._state.listen
        seconds = max(seek.seconds + (listen.seconds if seek.relative else 0), 0)
        if seconds < listen.track.seconds:
            self._player.seek(seconds)
        else:
            listen.seconds = listen.track.seconds
            self._player.play_next("other")

    def _volume(self, volume: commands.Volume) -> None:
        self._player.set_volume(volume.percent + (self._state.volume if volume.relative else 0))
        self._player.report.controls()

    def _sleep(self, sleep: commands.Sleep) -> None:
        default = 0 if self._state.sleep else self._player.settings.sleep_minutes
        minutes = default if sleep.minutes is None else sleep.minutes
        self._player.set_sleep(60 * minutes or None)

    def _album(self, _: commands.Album) -> None:
        left, play_order = self._state.listen, self._play_order
        if play_order.mode_name == "album":
            play_order.mode = None
        elif (album := play_order.enter_album(left.track)).ids[0] == left.track.id:
            album.reached = 0
            self._player.seek(0)
        else:
            self._jump_to(play_order.after_queue(left.track, None), "The album will not play.")
        self._player.drop_upcoming()

    def _shuffle(self, shuffle: commands.Shuffle) -> None:
        play_order, text = self._play_order, shuffle.region
        if text is None and not isinstance(play_order.mode, ShuffleMode):
            position = play_order.position(self._state.listen.track)
            region = region_at(play_order.wheel, position, self._state.zoom)
            play_order.enter_shuffle(region, shuffle.track_filter)
        elif text is None or text.lower() == "off":
            play_order.mode = None
        else:
            region = None if text.lower() in ("", "all") else play_order.wheel.find_region(text)
            play_order.enter_shuffle(region, shuffle.track_filter)
            self._player.play_next("other")
        self._player.drop_upcoming()
        self._player.save()

    def _radio(self, radio: commands.Radio) -> None:
        play_order, place = self._play_order, radio.place
        is_on = isinstance(play_order.mode, Station)
        if place is None and not is_on:
            play_order.enter_radio([self._state.listen.track.id])
        elif place is None or place.lower() == "off":
            play_order.mode = None if is_on else play_order.mode
        else:
            from tonewheel.device.playback.lists import radio_seeds

            seeds = radio_seeds(play_order, place)
            play_order.enter_radio([seed.id for seed in seeds])
            first = (seed for seed in seeds if seed.id not in play_order.banned)
            self._jump_to(
                chain(first, play_order.after_queue(seeds[0], None)), "Nothing will play."
            )
        self.scrubber.announcer.say("Radio" if play_order.mode_name == "radio" else "Radio off")
        self._player.drop_upcoming()
        self._player.save()

    def _queue(self, queue: commands.Queue) -> None:
        from tonewheel.device.playback.lists import to_queue

        if queue.place and queue.place.lower() == "clear":
            self._play_order.queue.clear()
        elif queue.place:
            self._play_order.enqueue(
                to_queue(self._play_order, queue.place, self._player.report.emit)
            )
        self._player.drop_upcoming()
        self._player.report.upcoming()
        self._player.save()

    def _requeue(self, requeue: commands.Requeue) -> None:
        player, left = self._player, self._state.listen
        self._play_order.requeue(requeue.seen, requeue.ids)
        player.drop_upcoming()
        if requeue.play:
            player.play_next("other")
            self._note_move(left)
        else:
            player.report.upcoming()
            player.save()

    def _list(self, command: commands.List) -> None:
        from tonewheel.device.playback.lists import chosen_list

        play_order, current = self._play_order, self._state.listen.track
        name, ids = chosen_list(play_order, command, self._player.report.emit)
        if name:
            self._jump_to(play_order.enter_list(name, ids, current), f"'{name}' will not play.")
        elif isinstance(mode := play_order.mode, ListMode):
            play_order.mode = None
            self._jump_to(play_order.after_queue(mode.left_at, None), "Nothing will play.")
        self.scrubber.announcer.tick()
        self.scrubber.announcer.say(name or "Wheel")

    def _search(self, search: commands.Search) -> None:
        from tonewheel.device.library.lookup import search_tracks

        text = (search.text or "").strip()
        tracks = search_tracks(self._play_order.library, text, _MAX_FOUND) if text else []
        choice = search.choice % max(len(tracks), 1)
        shown = None if search.then else search.text
        self._player.report.emit(Found(shown, tuple(map(listed, tracks)), choice))
        if search.then and tracks:
            action = commands.Goto if search.then == "goto" else commands.Queue
            self.handle(action(f"#{tracks[choice].id}"))

    def _like(self, _: commands.Like) -> None:
        if not self._play_order.is_liked(track := self._state.listen.track):
            self._rate(track, "like")

    def _ban(self, _: commands.Ban) -> None:
        left = self._state.listen
        if left.track.id not in self._play_order.banned:
            self._rate(left.track, "ban", left.seconds)
        self._player.play_next("other")

    def _unban(self, unban: commands.Unban) -> None:
        play_order = self._play_order
        track = play_order.find(unban.place) if unban.place else self._state.listen.track
        if not unban.place and track.id not in play_order.banned:
            self._player.writer.flush()
            track = play_order.last_banned() or track
        if track.id not in play_order.banned:
            raise BadCommand(f"{track.label} is not banned.")
        self._rate(track, "unban")

    def _rate_any(self, rate: commands.Rate) -> None:
        play_order = self._play_order
        track = play_order.find(f"#{rate.track}")
        is_banned = track.id in play_order.banned
        if rate.verdict == "like" and not play_order.is_liked(track):
            self._rate(track, "like")
        elif rate.verdict == "ban" and track.id == self._state.listen.track.id:
            self._ban(commands.Ban())
        elif rate.verdict == "ban" and not is_banned:
            self._rate(track, "ban")
        elif rate.verdict is None:
            if is_banned:
                self._player.record(track, "unban")
            self._player.writer.undo_likes(track)
            play_order.undo(track, "like")
            self._set_rating(track, liked=False, banned=False)

    def _rate(self, track: Track, verdict: Verdict, left_at: float | None = None) -> None:
        self._player.record(track, verdict)
        before = (track.id in self._play_order.likes, track.id in self._play_order.banned)
        self._undo_stack.append(UndoEntry(track, verdict, left_at, before))
        self._set_rating(track, liked=before[0] or verdict == "like", banned=verdict == "ban")

    def _set_rating(self, track: Track, liked: bool, banned: bool) -> None:
        for tracks, wanted in ((self._play_order.likes, liked), (self._play_order.banned, banned)):
            (tracks.add if wanted else tracks.discard)(track.id)
        self._player.drop_upcoming()
        self._player.report.playing()

    def _reload(self, _: commands.Reload) -> None:
        player, order, track = self._player, self._play_order, self._state.listen.track
        likes, banned = set(order.likes), set(order.banned)
        order.reload_verdicts(player.writer.unsaved_tracks())
        if (likes, banned) == (order.likes, order.banned):
            return
        newly_banned = order.banned - banned
        order.requeue(order.queue, [each for each in order.queue if each not in newly_banned])
        player.drop_upcoming()
        if track.id in newly_banned:
            was_playing = self._state.transport is Transport.PLAYING
            player.play_next("other")
            if not was_playing:
                player.pause(True)
        else:
            player.report.playing()

    def _undo(self, _: commands.Undo) -> None:
        if not self._undo_stack:
            raise BadCommand("There is nothing to undo.")
        entry = self._undo_stack.pop()
        if entry.logged:
            self._player.writer.undo(entry.track, entry.logged)
            self._play_order.undo(entry.track, entry.logged)
        if entry.rating:
            self._set_rating(entry.track, *entry.rating)
        if entry.left_at is not None:
            listens = [Listen(entry.track, entry.left_at, resumed_at=entry.left_at)]
            if entry.was_previous:
                self._player.start(
                    listens, "other", in_order=entry.track.id in self._play_order.queue
                )
            else:
                self._go_back(listens)
