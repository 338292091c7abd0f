"""The one state that is pushed to every page: the players, and marks that change with the home.

A page asks for what follows the version that it has, and the answer waits until there is news.
"""

import os
import threading
import time
import zlib
from contextlib import suppress

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.sync.web import players
from tonewheel.sync.web.collection import HomeCache, Record, store_version
from tonewheel.sync.web.jobs import Jobs
from tonewheel.sync.web.playing import BrowserPlayer, HomePlayer

_LOOK_SECONDS = 0.5
_WAIT_SECONDS = 15
_MOST_TABS = 100
_MOST_WAITING = 12
"""Each takes one of the server's threads. Further pages are answered at once, and ask again."""


class Live:
    def __init__(self, collection: HomeCache) -> None:
        self._collection, self._home = collection, collection.home
        self._news = threading.Condition()
        self._run, self._serial = os.urandom(4).hex(), 0
        self._waiting = threading.Semaphore(_MOST_WAITING)
        self._looking = threading.Lock()
        self._is_closed = False
        self._verdicts: object = None
        self._marks: dict[str, str] = {}
        self._numbers: dict[str, int] = {}
        self.jobs = Jobs()
        self.remote = HomePlayer(collection, self._changed)
        self.browser = BrowserPlayer(collection, self._changed)

    def state(self, after: str = "") -> Record:
        """Return the state, once its version is another than `after` or some seconds are over."""
        self.remote.connect()
        self.look()
        if after and self._waiting.acquire(blocking=False):
            try:
                self._wait(after)
            finally:
                self._waiting.release()
        return {
            "version": self._version,  # first, so that it is never newer than the rest
            "marks": self._marks,
            "remote": self.remote.state(),
            "browser": self.browser.state(),
        }

    def look(self) -> dict[str, str]:
        """Notice what other programs have changed, tell the players, and return the marks."""
        with self._looking:
            before = self._marks
            history = store_version(self._home, History)
            marks = {
                "wheel": self._collection.wheel_version,
                "history": history,
                "players": _digest(history, players.mark(self._collection), self.jobs.stages()),
                "jobs": _digest(self.jobs.all()),
            }
            if marks == before:
                return marks
            has_verdicts = history != before.get("history") and self._has_new_verdicts()
            if has_verdicts or marks["wheel"] != before["wheel"]:
                self.remote.reload()
                self.browser.reload()
            self._marks = marks
        self._changed()
        return marks

    def is_first_time(self, tab: str, number: int) -> bool:
        """Whether a tab's request is neither repeated nor overtaken by a later one."""
        with self._news:
            latest = self._numbers.pop(tab, -1)
            self._numbers[tab] = max(number, latest)
            if len(self._numbers) > _MOST_TABS:
                del self._numbers[next(iter(self._numbers))]
        return number > latest

    def close(self) -> None:
        self._is_closed = True
        self._changed()
        self.browser.close()

    @property
    def _version(self) -> str:
        return f"{self._run}-{self._serial}"

    def _changed(self) -> None:
        with self._news:
            self._serial += 1
            self._news.notify_all()

    def _wait(self, after: str) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline and not self._is_closed:
            with self._news:
                if self._news.wait_for(lambda: self._version != after, _LOOK_SECONDS):
                    return
            self.remote.connect()
            self.look()

    def _has_new_verdicts(self) -> bool:
        before, self._verdicts = self._verdicts, object()
        # A history that can't be read is reported by the pages that need it.
        with suppress(TonewheelError), History(self._home) as history:
            self._verdicts = history.likes(), history.banned()
        return self._verdicts != before


def _digest(*values: object) -> str:
    return f"{zlib.crc32(ascii(values).encode()):x}"
