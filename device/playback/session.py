"""Put a player together, run it, and leave everything in order."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from tonewheel.device.controls.script import start_script
from tonewheel.device.controls.socket import serving
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.commands import Command, Quit, Send, Shutdown
from tonewheel.device.playback.course import Course
from tonewheel.device.playback.deck import Deck
from tonewheel.device.playback.events import Ended, Event, Listener, Notice
from tonewheel.device.playback.inbox import Inbox
from tonewheel.device.playback.journal import Journal
from tonewheel.device.playback.loop import Loop
from tonewheel.device.playback.opening import (
    ProgressDisplay,
    first_listen,
    needs_scan,
    scan_first,
    scanning_behind,
)
from tonewheel.device.playback.outputs import open_deck
from tonewheel.device.playback.player import Player
from tonewheel.device.playback.report import Report
from tonewheel.device.playback.resume import load_resume
from tonewheel.device.playback.settings import PlaySettings
from tonewheel.device.playback.state import State
from tonewheel.device.progress import no_progress
from tonewheel.device.settings import read_settings
from tonewheel.device.similarity.store import Analyses

_STDIN = 0


class _QuitBeforePlaying(Exception):
    """Leaves as a failure would, so that no empty recording replaces an earlier one."""


def play(
    home: Home,
    folder: Path | None = None,
    output: str = "speaker",
    input: str = "keys",
    first_commands: Sequence[Command] = (),
    *,
    listener: Listener = lambda event: None,
    progress: ProgressDisplay = lambda: nullcontext(no_progress),
) -> None:
    """Play until told to quit, scanning `folder` if one is given.

    `input` is keys, encoder, stdin, or "none" for only the control socket.
    `first_commands` run in order as a script's would, and may include `wait` and `quit`.
    """
    settings = read_settings(home, "play", PlaySettings)
    if folder and not folder.is_dir():
        raise TonewheelError(f"{folder} is not a folder.")
    writable = not home.path.exists() or os.access(home.path, os.W_OK)
    scanning = needs_scan(home, folder) and writable
    inbox = Inbox()
    last_command = None
    with suppress(_QuitBeforePlaying), ExitStack() as stack:
        if writable:
            stack.enter_context(home.lock("player"))
        # Before any scan, so that a missing sound device is reported at once.
        deck = stack.enter_context(open_deck(output, settings, home, folder))
        if scanning and input == "stdin":
            scan_first(home, folder, progress, listener)
        stack.enter_context(_quitting_on_signals(inbox.send))
        if scanning and input != "stdin":
            stack.enter_context(scanning_behind(home, folder, progress, inbox))
        if inbox.closing:
            raise _QuitBeforePlaying
        listeners = [listener, stack.enter_context(serving(home, inbox.send))]

        def emit(event: Event) -> None:
            for each in listeners:
                each(event)

        player = stack.enter_context(_assembled(home, folder, deck, settings, inbox, emit))
        if not writable:
            emit(Notice(f"{home.path} is read-only, so nothing is scanned or saved."))
        loop = Loop(player, inbox, scripted=input == "stdin")
        later_commands = loop.begin(first_commands)
        start_script(inbox, later_commands, then_stdin=input == "stdin")
        _attach_controls(input, home, inbox, stack, emit)
        last_command = loop.run()
        if isinstance(last_command, Shutdown) and not settings.shutdown_command:
            emit(Notice("Only quitting. To switch off too, set shutdown_command under [play]."))
    if isinstance(last_command, Shutdown) and settings.shutdown_command:
        import subprocess

        if subprocess.run(settings.shutdown_command, check=False).returncode:
            raise TonewheelError(f"'{' '.join(settings.shutdown_command)}' failed.")


@contextmanager
def _assembled(
    home: Home,
    folder: Path | None,
    deck: Deck,
    settings: PlaySettings,
    inbox: Inbox,
    emit: Listener,
) -> Iterator[Player]:
    with Library(home) as library, Analyses(home) as analyses:
        for database in (library, analyses):
            database.use_small_cache()
        course = Course(home, library)
        resume = load_resume(home)
        volume = min(settings.start_volume, deck.volume, resume.volume if resume else 100)
        state = State(first_listen(course, resume, folder), volume)
        report = Report(state, course, emit)
        journal = Journal(home, inbox.wake)
        player = Player(state, course, deck, journal, report, analyses, settings, inbox)
        try:
            yield player
        finally:
            player.leave("other")
            player.save()
            journal.close()
            for event in (*journal.reports(), Ended()):
                emit(event)


def _attach_controls(name: str, home: Home, inbox: Inbox, stack: ExitStack, emit: Listener) -> None:
    if name == "encoder":
        from tonewheel.device.controls.encoder import encoder_input

        stack.enter_context(encoder_input(home, inbox.send))
    elif name == "keys" and os.isatty(_STDIN):
        from tonewheel.device.controls.keys import keys_input

        stack.enter_context(keys_input(inbox.send))
    elif name == "keys":
        emit(Notice("No terminal, so no keys. Use 'tonewheel control', or --input stdin."))


@contextmanager
def _quitting_on_signals(send: Send) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    before = signal.signal(number, lambda *_: send(Quit()))
                    stack.callback(signal.signal, number, before)
        yield
