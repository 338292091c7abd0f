"""Write the history and the resume point in a thread, since a card can take seconds to answer."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from queue import Queue, SimpleQueue

from tonewheel.device.errors import TonewheelError, explain
from tonewheel.device.history.log import Event, EventKind, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback.events import Logged, Notice, PlayerEvent
from tonewheel.device.playback.state import Resume, save_resume

_MAX_UNDOABLE = 200
_MAX_UNSAVED = 10_000


class HistoryWriter:
    """A failed write gives one notice, and its event is tried again with the next event."""

    def __init__(self, home: Home, wake: Callable[[], None], *, resumes: bool = True) -> None:
        """`wake` is called when there is something in `reports`.

        Unless it `resumes`, it leaves the home's resume point alone.
        """
        self._home, self._resumes = home, resumes
        self._wake = wake
        self._history: History | None = None
        self._last_resume: Resume | None = None
        self._has_failed = False
        self._unsaved: deque[tuple[int, Callable[[], None]]] = deque(maxlen=_MAX_UNSAVED)
        self._recorded: deque[Event] = deque(maxlen=_MAX_UNDOABLE)
        self._jobs: Queue[Callable[[], object] | None] = Queue()
        self._reports: SimpleQueue[PlayerEvent] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)
        self._thread.start()

    def record(self, track: Track, kind: EventKind, heard: float | None = None) -> None:
        seconds = None if heard is None else round(heard, 2)

        def write() -> None:
            self._recorded.appendleft(self._open_history().record(track.id, kind, seconds))
            self._report(Logged(kind, track.id, str(track.path), seconds or 0.0))

        self._queue(track, write)

    def undo(self, track: Track, kind: EventKind) -> None:
        """Undo this run's latest event of this kind for the track."""

        def write() -> None:
            events = (e for e in self._recorded if e.track == track.id and e.kind == kind)
            if event := next(events, None):
                self._open_history().undo(event)
                self._recorded.remove(event)

        self._queue(track, write)

    def undo_likes(self, track: Track) -> None:
        """Undo every like of the track, whichever run or player gave it."""

        def write() -> None:
            history = self._open_history()
            for event in history.likes_of(track.id):
                history.undo(event)
            if track.id in history.banned():  # one of them had lifted an older ban
                history.record(track.id, "unban")

        self._queue(track, write)

    def save_resume(self, resume: Resume) -> None:
        if self._resumes and resume != self._last_resume:
            self._last_resume = resume
            self._jobs.put(lambda: self._save_if_latest(resume))

    def unsaved_tracks(self) -> set[int]:
        """Return the IDs of tracks with an event that has not been written yet."""
        return {track for track, _ in self._unsaved.copy()}

    def flush(self) -> None:
        self._jobs.join()

    def reports(self) -> Iterator[PlayerEvent]:
        while not self._reports.empty():
            yield self._reports.get()

    def close(self) -> None:
        self._jobs.put(self._save_events)
        self._jobs.put(None)
        self._thread.join()

    def _save_if_latest(self, resume: Resume) -> None:
        """Of a burst, as when an app queues an album song by song, only the last is written."""
        if resume is self._last_resume:
            save_resume(self._home, resume)

    def _queue(self, track: Track, write: Callable[[], None]) -> None:
        self._unsaved.append((track.id, write))
        self._jobs.put(self._save_events)

    def _save_events(self) -> None:
        while self._unsaved:
            self._unsaved[0][1]()
            self._unsaved.popleft()

    def _open_history(self) -> History:
        if not self._history:
            self._history = History(self._home, write=True)
            self._history.use_small_cache()
        return self._history

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except (TonewheelError, OSError) as error:
                if not self._has_failed:
                    cause = explain(error)
                    self._report(Notice(f"Playing on without saving what is heard. {cause}"))
                self._has_failed = True
            finally:
                self._jobs.task_done()
        if self._history:
            self._history.close()

    def _report(self, event: PlayerEvent) -> None:
        self._reports.put(event)
        self._wake()
