"""The one thread that owns the playback state: it takes commands and lets time pass."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.commands import Command, Quit, Shutdown, Wait
from tonewheel.device.playback.controller import Controller
from tonewheel.device.playback.events import Notice, Refused
from tonewheel.device.playback.inbox import Inbox, Message
from tonewheel.device.playback.outputs.deck import OutputLost
from tonewheel.device.playback.player import MOMENT, NothingPlays, Player
from tonewheel.device.playback.state import Motion

_SHORTEST_NAP = 0.01
"""An output's clock moves in steps, so asking it more often only spins."""
_NEED_THE_LOOP = (Wait, Quit, Shutdown)


@dataclass
class _Line:
    """A script's command that is not over yet."""

    done: threading.Event
    seconds: float = 0.0
    """Still to wait."""


class Loop:
    """An output with no clock of its own goes by the wall clock, or in a script by `wait`."""

    def __init__(self, player: Player, inbox: Inbox, *, scripted: bool) -> None:
        self._player, self._inbox = player, inbox
        self.controller = Controller(player)
        self._simulated = scripted and not player.deck.live
        self._script: _Line | None = None
        self._last_pass = time.monotonic()

    def begin(self, first_commands: Sequence[Command]) -> Sequence[Command]:
        """Start the sound. Raises TonewheelError if one of the commands can't be followed.

        Returns those from the first `wait` or `quit` on, which need the loop to run.
        """
        player = self._player
        player.report.layout()
        player.set_volume(player.state.volume)
        at_once = list(takewhile(lambda c: not isinstance(c, _NEED_THE_LOOP), first_commands))
        for command in at_once:
            self.controller.handle(command)
        if player.state.motion is Motion.STOPPED:
            player.play_order.began(player.state.listen.track, onward=False)
            player.pause(False)
        player.advance(0)
        self._report()
        return first_commands[len(at_once) :]

    def run(self) -> Command:
        """Returns the command that ended it."""
        while True:
            letter = self._inbox.receive(self._timeout())
            try:
                self._pass_time()
            except OutputLost as error:
                self._player.lose_output(error)
            if isinstance(letter.content, Quit | Shutdown):
                return letter.content
            with self._carrying_on():
                self._look_around()
            with self._carrying_on():
                self._act(letter)
            self._report()

    def _timeout(self) -> float:
        player = self._player
        wait = self._script.seconds if self._script else math.inf
        knob = self.controller.scrubber.timeout
        if self._simulated:
            return 0 if self._script else knob
        timeout = min(player.timeout, wait)
        return min(timeout and max(timeout, _SHORTEST_NAP), knob)

    def _pass_time(self) -> None:
        player, script = self._player, self._script
        now = time.monotonic()
        passed, self._last_pass = now - self._last_pass, now
        if self._simulated:
            passed = script.seconds if script else 0.0
        playing = player.state.motion is Motion.PLAYING
        heard = player.advance(passed)
        if script:
            # With nothing to hear, `wait` goes by the clock. Else it would never end.
            script.seconds -= heard if playing else passed

    def _look_around(self) -> None:
        player = self._player
        # A wheel doesn't change under a turning knob.
        if not player.state.aim and player.play_order.take_newer_wheel():
            player.play_order.reload_verdicts(player.writer.unsaved_tracks())
            player.state.zoom = min(player.state.zoom, player.play_order.wheel.depth)
            player.report.everything()

    def _act(self, letter: Message) -> None:
        if letter.done:
            self._script = _Line(letter.done)
        match letter.content:
            case Wait(seconds) if letter.done:
                self._script = _Line(letter.done, seconds)
            case Command() as command:
                self.controller.handle(command)
            case Notice() as notice:
                self._player.report.emit(notice)
        if letter.done or self.controller.scrubber.watch():
            self.controller.rest_knob()

    def _report(self) -> None:
        player = self._player
        if self._simulated:
            # So that a script gives the same events and the same audio every time.
            player.writer.flush()
            self.controller.scrubber.announcer.flush()
        for event in player.writer.reports():
            player.report.emit(event)
        player.report.controls(if_changed=True)
        if self._script and self._script.seconds < MOMENT:
            self._script.done.set()
            self._script = None

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        try:
            yield
        except OutputLost as error:
            self._player.lose_output(error)
        except NothingPlays:
            raise
        except TonewheelError as error:
            self._player.report.emit(Refused(str(error)))
