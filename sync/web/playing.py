"""The two players that the pages show and steer: the home's own, and the one for browsers.

Both are the same engine, and each is known only by its events.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from tonewheel.device.controls.remote import NoPlayer, events, is_playing, send_command, tell
from tonewheel.device.errors import TonewheelError, explain
from tonewheel.device.playback import commands
from tonewheel.device.playback.commands import BadCommand, Command, Inbox, parse_command
from tonewheel.device.playback.events import Notice, PlayerEvent
from tonewheel.device.playback.outputs.browser import BrowserDeck, CueReport
from tonewheel.device.text import printable
from tonewheel.sync.web.collection import HomeCache, Record

_CATCH_UP_SECONDS = 2
_ANSWER_SECONDS = 15


class FollowedPlayer:
    """A player's state, gathered from its latest event of each kind."""

    def __init__(self, collection: HomeCache, changed: Callable[[], None]) -> None:
        self._collection, self._home, self._changed = collection, collection.home, changed
        self._latest: dict[str, Record] = {}
        self._notice: Record | None = None
        self._commanding = threading.Lock()

    def state(self) -> Record:
        latest = self._latest.copy()
        playing, controls = latest.get("playing"), latest.get("controls")
        if not playing or not controls:
            return {"running": False, "notice": self._notice}
        elapsed = 0 if controls["paused"] else time.monotonic() - playing["at"]
        upcoming = latest.get("upcoming", {"tracks": (), "queued": 0})
        return {
            "running": True,
            "track": next(iter(self._collection.records_by_id([playing["track"]])), None),
            "seconds": round(min(playing["seconds"] + elapsed, playing["length"]), 2),
            **{name: playing[name] for name in ("liked", "banned")},
            **{name: controls[name] for name in ("paused", "volume", "mode", "name")},
            "upcoming": self._collection.records_by_id(t["track"] for t in upcoming["tracks"]),
            "queued": upcoming["queued"],
            "notice": self._notice,
        }

    def _is_past(self, track: int | None) -> bool:
        """Whether the player has left the track that a command was meant for."""
        return track is not None and track != self._latest.get("playing", {}).get("track")

    def _note(self, record: Record) -> None:
        if record["event"] == "notice":
            self._notice = {"id": os.urandom(8).hex(), "message": printable(record["message"])}
        elif record["event"] in ("playing", "controls", "upcoming"):
            self._latest[record["event"]] = record | {"at": time.monotonic()}
        elif record["event"] == "ended":
            self._latest = {}
        else:
            return
        self._changed()


class HomePlayer(FollowedPlayer):
    """`tonewheel play`, reached through its socket. It may start and end at any time."""

    def __init__(self, collection: HomeCache, changed: Callable[[], None]) -> None:
        super().__init__(collection, changed)
        self._following = threading.Lock()
        self._answered = threading.Event()

    def connect(self) -> None:
        if not self._following.locked() and is_playing(self._home):
            with self._commanding:
                if self._following.acquire(blocking=False):
                    self._answered.clear()
                    threading.Thread(target=self._follow, daemon=True).start()
                    self._answered.wait(_CATCH_UP_SECONDS)

    def send(self, line: str, track: int | None = None) -> None:
        """Carry out a command, and return once the state shows it."""
        _allowed(line)
        self.connect()
        with self._commanding:
            if not self._is_past(track):
                self._answered.clear()
                send_command(self._home, line)
                self._answered.wait(_CATCH_UP_SECONDS)

    def reload(self) -> None:
        tell(self._home, "reload")

    def _follow(self) -> None:
        is_answering = False  # the answer to `status` runs from a layout to the controls
        try:
            with suppress(NoPlayer):
                for record in events(self._home):
                    self._note(record)
                    is_answering |= record["event"] == "layout"
                    if is_answering and record["event"] == "controls":
                        is_answering = False
                        self._answered.set()
        finally:
            self._note({"event": "ended"})
            self._answered.set()
            self._following.release()


class BrowserPlayer(FollowedPlayer):
    """Runs in a thread from its first command on, so a mere remote pays no memory for it."""

    def __init__(self, collection: HomeCache, changed: Callable[[], None]) -> None:
        super().__init__(collection, changed)
        self._deck = BrowserDeck(changed)
        self._inbox = Inbox()
        self._thread: threading.Thread | None = None

    def state(self) -> Record:
        return super().state() | {"deck": self._deck.orders()}

    def send(self, line: str, tab: str, track: int | None = None) -> None:
        """Carry out a command from a tab. The sound moves there unless another tab is playing."""
        command = _allowed(line)
        with self._commanding:
            if not (self._thread and self._thread.is_alive()):
                self._start()
            if self._latest.get("controls", {}).get("paused") and command != commands.Pause(True):
                self._deck.give_to(tab)
            if not self._is_past(track):
                self._inbox.ask(command, _ANSWER_SECONDS)

    def move_to(self, tab: str) -> None:
        self._deck.give_to(tab)

    def report(self, tab: str, reports: Sequence[CueReport]) -> None:
        self._deck.report(tab, reports)
        if self._latest:
            self._inbox.wake()

    def reload(self) -> None:
        if self._latest:
            self._inbox.send(commands.Reload())

    def close(self) -> None:
        if self._thread:
            self._inbox.send(commands.Quit())
            self._thread.join()

    def _start(self) -> None:
        self._collection.require_wheel()
        self._inbox = Inbox()
        self._thread = threading.Thread(target=self._run, args=[self._inbox], daemon=True)
        self._thread.start()
        self._inbox.ask(commands.Pause(True), _ANSWER_SECONDS)

    def _run(self, inbox: Inbox) -> None:
        from tonewheel.device.playback.session import play_as_guest

        reason = "The player has stopped."
        try:
            with closing(self._deck):
                play_as_guest(self._home, self._deck, inbox, self._hear)
        except (TonewheelError, OSError) as error:
            self._hear(Notice(reason := explain(error)))
        except Exception:
            logging.exception("The browser's player failed.")
        finally:
            self._note({"event": "ended"})
            inbox.refuse(reason)

    def _hear(self, event: PlayerEvent) -> None:
        self._note(event.record())


def _allowed(line: str) -> Command:
    command = parse_command(line)
    if isinstance(command, commands.Quit | commands.Shutdown | commands.Wait):
        raise BadCommand("The pages can't end or hold up the player.")
    return command
