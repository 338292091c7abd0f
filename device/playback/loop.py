"""The one thread that owns the playback state: it takes commands and lets time pass."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from tonewheel.device.errors import TonewheelError
from tonewheel.device.playback.commands import (
    Command,
    Inbox,
    Message,
    Quit,
    Reload,
    Shutdown,
    Status,
    Wait,
)
from tonewheel.device.playback.controller import Controller
from tonewheel.device.playback.events import Notice, Refused
from tonewheel.device.playback.outputs.deck import DeviceLost, OutputLost
from tonewheel.device.playback.player import EPSILON_SECONDS, NothingPlayable, Player
from tonewheel.device.playback.state import Transport

_MIN_TIMEOUT = 0.01
"""An output's clock moves in steps, so asking it more often only spins."""
_LOOP_COMMANDS = (Wait, Quit, Shutdown)
LOOK_SECONDS = 2.0


class Loop:
    """Drives an output that has no clock by the wall clock, or in a script by `wait`."""

    def __init__(
        self,
        player: Player,
        inbox: Inbox,
        *,
        scripted: bool,
        look_around: Callable[[bool], None] | None = None,
    ) -> None:
        """`look_around` is called every LOOK_SECONDS, and told whether the listener is asleep."""
        self._look_around = look_around
        self._look_at = 0.0 if look_around else math.inf
        self._player, self._inbox = player, inbox
        self._controller = Controller(player)
        self._simulated = scripted and not player.deck.live
        self._script_done: threading.Event | None = None
        """A script is blocked on this until its command is over."""
        self._wait_left = 0.0
        self._last_pass = time.monotonic()

    def begin(self, first_commands: Sequence[Command]) -> Sequence[Command]:
        """Start the sound. Raises TonewheelError if one of the commands fails.

        Returns the commands from the first `wait` or `quit` on, which need the loop to run.
        """
        player = self._player
        player.report.layout()
        player.set_volume(player.state.volume)
        immediate = list(takewhile(lambda c: not isinstance(c, _LOOP_COMMANDS), first_commands))
        try:
            for command in immediate:
                self._controller.handle(command)
            if player.state.transport is Transport.STOPPED:
                player.play_order.track_started(player.state.listen.track, in_order=False)
                player.pause(False)
            player.advance(0)
        except DeviceLost as error:
            player.lose_output(error)
        self._report()
        return first_commands[len(immediate) :]

    def run(self) -> Command:
        """Handle messages until a command quits, and return that command."""
        while True:
            message = self._inbox.receive(self._timeout())
            try:
                self._pass_time()
            except OutputLost as error:
                self._player.lose_output(error)
            if isinstance(message.content, Quit | Shutdown):
                return message.content
            with self._reporting_errors():
                self._check_for_new_wheel()
            with self._reporting_errors(message) as refusals:
                self._handle(message)
            with self._reporting_errors():
                self._player.retry_output()
            if self._look_around and time.monotonic() >= self._look_at:
                self._look_around(self._player.state.asleep)
                self._look_at = time.monotonic() + LOOK_SECONDS
            self._report()
            if message.reply:
                message.reply.put("".join(refusals))

    def _timeout(self) -> float:
        wait = self._wait_left if self._script_done else math.inf
        due = min(self._controller.scrubber.timeout, self._look_at - time.monotonic())
        if self._simulated:
            return 0 if self._script_done else due
        timeout = min(self._player.timeout, wait)
        return min(timeout and max(timeout, _MIN_TIMEOUT), due)

    def _pass_time(self) -> None:
        now = time.monotonic()
        passed, self._last_pass = now - self._last_pass, now
        if self._simulated:
            passed = self._wait_left
        playing = self._player.state.transport is Transport.PLAYING
        heard = self._player.advance(passed)
        # With nothing to hear, `wait` goes by the clock, or it would never end.
        self._wait_left = max(self._wait_left - (heard if playing else passed), 0.0)

    def _check_for_new_wheel(self) -> None:
        player = self._player
        # The wheel is never replaced while the knob turns.
        if not player.state.target and player.play_order.reload_wheel():
            player.play_order.library.folders.reload()
            player.play_order.reload_verdicts(player.writer.unsaved_tracks())
            player.state.zoom = min(player.state.zoom, player.play_order.wheel.depth)
            player.drop_upcoming()
            player.report.everything()

    def _handle(self, message: Message) -> None:
        if message.done:
            self._script_done = message.done
        match message.content:
            case Wait(seconds) if message.done:
                self._wait_left = seconds
            case Command() as command:
                if not isinstance(command, Status | Reload):
                    self._player.state.asleep = False
                    self._player.deck.expect_commands()
                self._controller.handle(command)
            case Notice() as notice:
                self._player.report.emit(notice)
        if message.done or self._controller.scrubber.poll():
            self._controller.rest_knob()

    def _report(self) -> None:
        player = self._player
        if self._simulated:
            # So that a script gives the same events and the same audio every time.
            player.writer.flush()
            self._controller.scrubber.announcer.flush()
        for event in player.writer.reports():
            player.report.emit(event)
        player.look_ahead(at_once=self._simulated)
        player.report.controls(if_changed=True)
        if self._script_done and self._wait_left < EPSILON_SECONDS:
            self._script_done.set()
            self._script_done, self._wait_left = None, 0.0

    @contextmanager
    def _reporting_errors(self, message: Message | None = None) -> Iterator[list[str]]:
        refusals: list[str] = []
        try:
            yield refusals
        except OutputLost as error:
            self._player.lose_output(error)
        except NothingPlayable as error:
            if message and message.reply:
                message.reply.put(str(error))
            raise
        except TonewheelError as error:
            refusals.append(str(error))
            self._player.report.emit(Refused(str(error)))
