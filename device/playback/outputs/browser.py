"""The deck whose sound comes from a browser tab, which plays its cues and reports how far it got.

A report holds totals, so one that is lost, late or repeated changes nothing in the end. A tab
that is cut off plays on, so its reports count even for cues that have since been taken back.
"""

import math
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from tonewheel.device.audio.container import Samples
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.playback.outputs.deck import Cue, Step
from tonewheel.device.playback.state import Exit, Listen

_SILENT_SECONDS = 12.0
"""A tab reports every few seconds. One that hasn't for so long counts as paused until it does."""
_MAX_WITHDRAWN = 2000


@dataclass(frozen=True)
class CueReport:
    cue: str
    seconds: float
    heard: float
    """All that the tab has played of this cue."""
    end: Literal["finished", "failed"] | None = None
    problem: str = ""
    left: bool = False
    """Whether the tab has stopped playing it, because it is no longer among the orders."""


@dataclass
class _Slot:
    cue: Cue
    seconds: float
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    report: CueReport | None = None
    counted: float = 0.0

    def take(self, new: CueReport) -> None:
        """Keep a report, unless it is older than the last or can't be true."""
        old = self.report
        is_stale = old and (old.end or old.heard > new.heard)
        if not is_stale and min(new.seconds, new.heard) >= 0:
            self.report, self.seconds = new, min(new.seconds, self.cue.track.seconds)

    def count(self) -> float:
        """Return the seconds heard since the last call."""
        before = self.counted
        self.counted = min(self.report.heard if self.report else 0, self.cue.track.seconds)
        return self.counted - before


class BrowserDeck:
    """Any thread may call `orders`, `give_to` and `report`."""

    live = True

    def __init__(self, changed: Callable[[], None]) -> None:
        """`changed` is called whenever there are new orders."""
        self._changed = changed
        self._lock = threading.Lock()
        self._slots: list[_Slot] = []
        """The track that is heard, and the one to follow."""
        self._withdrawn: dict[str, _Slot] = {}
        """The cues that were taken back, and that a tab may still have been playing."""
        self._paused = self._is_silent = False
        self._reported_at = time.monotonic()
        self.tab = ""
        """The one tab that sounds."""
        self.volume = 100.0

    def orders(self) -> dict[str, Any]:
        """Return what the tab should do: play the first of the cues that it hasn't ended."""
        with self._lock:
            cues = [
                {"id": s.id, "track": s.cue.track.id, "seconds": s.seconds, "gain": s.cue.gain}
                for s in self._slots
            ]
            return {"tab": self.tab, "paused": self._paused, "volume": self.volume, "cues": cues}

    def give_to(self, tab: str) -> None:
        """Move the sound to a tab, which goes on where the last one was."""
        with self._lock:
            if tab != self.tab:
                self.tab, self._reported_at = tab, time.monotonic()
                # What was shown as paused stays so, and doesn't burst out of the new tab.
                self._paused, self._is_silent = self._paused or self._is_silent, False
                first = [_Slot(slot.cue, slot.seconds) for slot in self._slots[:1]]
                self._replace(first + [_after(first[0], slot.cue) for slot in self._slots[1:]])
        self._changed()

    def report(self, tab: str, reports: Iterable[CueReport]) -> None:
        with self._lock:
            slots = dict(self._withdrawn)
            if tab == self.tab:
                self._reported_at = time.monotonic()
                slots.update((slot.id, slot) for slot in self._slots)
            for report in reports:
                if slot := slots.get(report.cue):
                    slot.take(report)

    @property
    def seconds(self) -> float:
        return self._slots[0].seconds if self._slots else 0.0

    @property
    def wants_next(self) -> bool:
        # Always cued, so that a locked phone goes on without waiting for the network.
        return len(self._slots) == 1

    @property
    def timeout(self) -> float:
        if self._slots and (report := self._slots[0].report) and report.end:
            return 0
        if self._paused or self._is_silent:
            return math.inf
        return max(self._reported_at + _SILENT_SECONDS - time.monotonic(), 0)

    def expect_commands(self) -> None:
        """The tab has its own buffer."""

    def prepare(self, cue: Cue) -> None:
        """The tab fetches a track only when it plays it."""

    def play(self, cue: Cue) -> None:
        _check_readable(cue)
        with self._lock:
            self._replace([_Slot(cue, cue.seconds)])
        self.pause(False)

    def follow(self, cue: Cue | None) -> None:
        if cue:
            _check_readable(cue)
        with self._lock:
            first = self._slots[:1]
            self._replace([*first, _after(first[0], cue)] if cue and first else first)
        self._changed()

    def advance(self, seconds: float) -> Step:
        with self._lock:
            was_silent = self._is_silent
            is_overdue = time.monotonic() >= self._reported_at + _SILENT_SECONDS
            self._is_silent = is_overdue and not self._paused
            paused = None if self._is_silent == was_silent else self._is_silent
            late = self._late_listens()
            if not self._slots or not (report := (slot := self._slots[0]).report):
                return Step(0.0, paused=paused, late=late)
            if report.end:
                del self._slots[0]
                if self._paused and self._slots:  # the tab learnt of the pause too late
                    paused = True
            return Step(slot.count(), report.end, report.problem, paused, late)

    def pause(self, paused: bool) -> None:
        with self._lock:
            self._paused, self._is_silent, self._reported_at = paused, False, time.monotonic()
        self._changed()

    def set_volume(self, percent: float) -> None:
        self.volume = percent
        self._changed()

    def announce(self, sound: Samples) -> None:
        """The page shows the names."""

    def close(self) -> None:
        with self._lock:
            self._slots, self.tab = [], ""
        self._changed()

    def _replace(self, slots: list[_Slot]) -> None:
        self._withdrawn.update((slot.id, slot) for slot in self._slots)
        self._slots = [self._withdrawn.pop(slot.id, slot) for slot in slots]
        while len(self._withdrawn) > _MAX_WITHDRAWN:
            del self._withdrawn[next(iter(self._withdrawn))]

    def _late_listens(self) -> list[tuple[Listen, Exit]]:
        late: list[tuple[Listen, Exit]] = []
        for slot in list(self._withdrawn.values()):
            if (report := slot.report) and (report.end or report.left):
                del self._withdrawn[slot.id]
                heard = slot.count()
                # It goes on from what was logged, and as with a preview, a moment is no listen.
                resumed_at = max(slot.seconds - heard, 0)
                listen = Listen(slot.cue.track, slot.seconds, True, resumed_at, heard)
                late.append((listen, "ran out" if report.end == "finished" else "other"))
        return late


def _after(first: _Slot, cue: Cue) -> _Slot:
    """A track that is cued again keeps its ID, since a tab that is cut off may be playing it."""
    return _Slot(cue, cue.seconds, f"{zlib.crc32(first.id.encode()):x}-{cue.track.id}")


def _check_readable(cue: Cue) -> None:
    try:
        cue.track.path.open("rb").close()
    except OSError as error:
        raise UnreadableAudio(error.strerror or str(error)) from None
