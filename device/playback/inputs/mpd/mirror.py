"""What the player's events have told, in MPD's terms: a state, a numbered queue and changes.

MPD's queue is the current track and then the player's queue. While that is empty, the track that
the player would choose stands in its place.
"""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import Literal, NamedTuple

from tonewheel.device.home import Home
from tonewheel.device.playback import commands
from tonewheel.device.playback.commands import BadCommand, Command, Inbox
from tonewheel.device.playback.events import (
    Controls,
    Layout,
    Logged,
    Notice,
    PlayerEvent,
    Playing,
    Upcoming,
)
from tonewheel.device.playback.inputs.mpd.protocol import Ack, Code
from tonewheel.device.playback.play_order import MAX_QUEUED
from tonewheel.device.playback.unattended import NO_MUSIC
from tonewheel.device.storage.files import file_stamp
from tonewheel.device.wheel.model import wheel_file

_ANSWER_SECONDS = 10


class Entry(NamedTuple):
    id: int
    """MPD's song ID, which stays the same while the entry moves."""
    track: int


class _Latest(NamedTuple):
    """The latest events. Only the player's thread replaces this."""

    playing: Playing | None = None
    since: float = 0
    """When `playing` came."""
    controls: Controls = Controls(paused=True, volume=0, zoom=0, mode="wheel", sleep=None)
    queue: tuple[int, ...] = ()
    chosen: int | None = None
    """The track that the player would play after the queue."""
    controlled_at: float = 0
    played: float = 0
    """The seconds of play before `controlled_at`."""
    resumptions: int = 0
    """How often play has gone on after a pause."""
    verdicts: int = 0
    """How often a like or a ban has changed."""

    @property
    def playtime(self) -> float:
        return self.played + (0 if self.controls.paused else time.monotonic() - self.controlled_at)


class View(NamedTuple):
    """What clients see at one moment."""

    latest: _Latest = _Latest()
    state: Literal["play", "pause", "stop"] = "stop"
    current: Entry | None = None
    """None after `clear`, which hides the paused track."""
    queued: Sequence[Entry] = ()
    entries: Sequence[Entry] = ()
    version: int = 1
    changed_in: Sequence[int] = ()
    """The version in which each position last changed."""
    wheel_stamp: object = None

    @property
    def first_queued(self) -> int:
        return int(self.current is not None)

    @property
    def shows_choice(self) -> bool:
        """Whether the last entry is only the player's choice, which any queued track displaces."""
        return len(self.entries) > self.first_queued + len(self.queued)

    @property
    def is_random(self) -> bool:
        return self.latest.controls.mode == "shuffle"

    @property
    def elapsed(self) -> float:
        if not (playing := self.latest.playing):
            return 0
        passed = time.monotonic() - self.latest.since if self.state == "play" else 0
        return min(playing.seconds + passed, playing.length)


class Mirror:
    """The player's thread only calls `listen`. All other work is done on the clients' threads."""

    def __init__(self, home: Home, inbox: Inbox, wake: Callable[[], None]) -> None:
        """`wake` is called after each change, and must not block."""
        self._home, self._inbox, self._wake = home, inbox, wake
        self.steering = threading.Lock()
        """Held from reading the view until the commands that follow from it are done."""
        self.has_begun = threading.Event()
        self._lock = threading.Lock()
        self._latest, self._view = _Latest(), View()
        self._changes: Counter[str] = Counter()
        self._ids = count(1)
        self._proposed: Sequence[Entry] = ()
        """The queue that a client has asked for, until the player has taken it."""
        self._stopped_at = self._cleared_at = -1
        """MPD's `stop` and `clear` are pauses, which hold while `resumptions` has this value."""

    def listen(self, event: PlayerEvent) -> None:
        latest = self._latest
        match event:
            case Playing():
                rated = latest.playing and (latest.playing.track, latest.playing.liked)
                latest = latest._replace(
                    playing=event,
                    since=time.monotonic(),
                    queue=event.queue,
                    chosen=None if latest.chosen == event.track else latest.chosen,
                    verdicts=latest.verdicts + (rated == (event.track, not event.liked)),
                )
            case Upcoming(tracks, queued):
                chosen = tracks[queued]["track"] if queued < len(tracks) else None
                latest = latest._replace(queue=event.queue, chosen=chosen)
            case Controls():
                resumed = latest.controls.paused and not event.paused
                latest = latest._replace(played=latest.playtime, controlled_at=time.monotonic())
                latest = latest._replace(controls=event, resumptions=latest.resumptions + resumed)
            case Layout():
                latest = latest._replace()  # the next view looks whether the wheel is new
            case Logged("like" | "ban" | "unban"):
                latest = latest._replace(verdicts=latest.verdicts + 1)
            case Notice(message) if message == NO_MUSIC:
                paused = replace(latest.controls, paused=True)
                latest = latest._replace(playing=None, controls=paused, played=latest.playtime)
                latest = latest._replace(queue=())
            case _:
                return
        self._latest = latest
        if isinstance(event, Controls | Notice):
            self.has_begun.set()
        self._wake()

    def view(self) -> View:
        with self._lock:
            if self._view.latest is not self._latest:
                self._refresh()
            return self._view

    def changes(self) -> Counter[str]:
        """Return how often each of MPD's subsystems has changed."""
        self.view()
        with self._lock:
            return self._changes.copy()

    def announce(self, *subsystems: str) -> None:
        with self._lock:
            self._changes.update(subsystems)
        self._wake()

    def send(self, command: Command) -> None:
        """Have the player carry out a command. The view shows its result when this returns."""
        if not self._latest.playing:
            raise Ack("The player has no music yet", Code.SYSTEM)
        self._inbox.ask(command, _ANSWER_SECONDS)

    def stop(self, *, clear: bool = False) -> None:
        if not self._latest.controls.paused:
            self.send(commands.Pause(True))
        with self._lock:
            self._stopped_at = self._latest.resumptions
            self._cleared_at = self._stopped_at if clear else self._cleared_at
            self._refresh()
        self._wake()

    def new_entries(self, tracks: Sequence[int], waiting: int) -> list[Entry]:
        if len(self.view().queued) + waiting + len(tracks) > MAX_QUEUED:
            raise Ack(f"The queue holds at most {MAX_QUEUED:,} songs", Code.QUEUE_FULL)
        return [Entry(next(self._ids), track) for track in tracks]

    def requeue(self, seen: View, queued: Sequence[Entry], *, play: bool = False) -> None:
        """Make these the queued entries. With `play`, the first of them starts."""
        ids = tuple(entry.track for entry in queued)
        with self._lock:
            self._proposed = queued
        try:
            self.send(commands.Requeue(seen.latest.queue, ids, play))
        except BadCommand:
            self._proposed = ()
            raise
        with self._lock:
            self._refresh(started=play)
            self._proposed = ()
        self._wake()

    def _refresh(self, *, started: bool = False) -> None:
        old, latest = self._view, self._latest
        paused, resumptions = latest.controls.paused, latest.resumptions
        is_shown = latest.playing and not (paused and self._cleared_at == resumptions)
        tracks = [latest.playing.track] if latest.playing and is_shown else []
        first = len(tracks)
        chosen = [latest.chosen] if is_shown and latest.chosen is not None else []
        entries = self._numbered(tracks, latest.queue or chosen, started)
        new = old._replace(latest=latest, current=entries[0] if first else None)
        new = new._replace(queued=entries[first:] if latest.queue else ())
        new = new._replace(wheel_stamp=file_stamp(wheel_file(self._home)))
        if not is_shown or (paused and self._stopped_at == resumptions):
            new = new._replace(state="stop")
        else:
            new = new._replace(state="pause" if paused else "play")
        if entries != list(old.entries):
            version, same = old.version + 1, len(old.entries)
            changed_in = [
                old.changed_in[at] if at < same and old.entries[at] == entry else version
                for at, entry in enumerate(entries)
            ]
            new = new._replace(entries=entries, version=version, changed_in=changed_in)
        before, now = _subsystems(old), _subsystems(new)
        self._changes.update(name for name in now if now[name] != before[name])
        self._view = new

    def _numbered(self, current: list[int], rest: Sequence[int], started: bool) -> list[Entry]:
        """Give each track the ID that it had, or that a client has just been promised for it."""
        old, proposed = self._view, self._proposed
        offered = [entry.track for entry in proposed]
        if started or (offered and offered != list(rest) and offered == [*current, *rest]):
            known = [*proposed]
        elif offered and offered == list(rest):
            known = [*old.entries[: old.first_queued * len(current)], *proposed]
        elif old.latest.queue and old.latest.queue == (*current, *self._latest.queue):
            known = [*old.queued]  # the first has started, though it may be the same track again
        else:
            known = [*old.entries]
        tracks = [*current, *rest]
        if tracks == [entry.track for entry in known]:
            return known
        free: defaultdict[int, deque[Entry]] = defaultdict(deque)
        for entry in known:
            free[entry.track].append(entry)
        return [free[t].popleft() if free.get(t) else Entry(next(self._ids), t) for t in tracks]


def _subsystems(view: View) -> dict[str, object]:
    """For each subsystem, a value that differs after a change."""
    latest = view.latest
    return {
        "database": view.wheel_stamp,
        "stored_playlist": (view.wheel_stamp, latest.verdicts),
        "playlist": view.version,
        "player": (view.state, view.current, latest.since),
        "mixer": round(latest.controls.volume),
        "options": view.is_random,
        "sticker": latest.verdicts,
    }
