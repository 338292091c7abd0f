"""One run of `play`: scan if needed, put a player together, run it and shut it down."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.listing import load_listing
from tonewheel.device.library.output_file import output_file
from tonewheel.device.library.playlist import is_playlist
from tonewheel.device.playback.commands import Command, Inbox, List, Quit, Send, Shutdown
from tonewheel.device.playback.events import Ended, Listener, Notice, PlayerEvent
from tonewheel.device.playback.history_writer import HistoryWriter
from tonewheel.device.playback.inputs.socket import serving
from tonewheel.device.playback.inputs.stdin import STDIN, keys_input, start_script
from tonewheel.device.playback.loop import Loop
from tonewheel.device.playback.outputs.deck import Deck, OutputLost
from tonewheel.device.playback.outputs.local import LocalDeck
from tonewheel.device.playback.outputs.mixer import RecordingFull, Sink, WavFile
from tonewheel.device.playback.play_order import PlayOrder
from tonewheel.device.playback.player import Player, Reporter
from tonewheel.device.playback.state import Listen, PlaySettings, Resume, State, load_resume
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.settings import read_settings
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.wheel.model import load_wheel

ProgressDisplay = Callable[[], AbstractContextManager[Progress]]

_FALLBACKS = "null, a .wav file or mpd://HOST:PORT"
_SCAN_POLL_SECONDS = 0.05
_FOLDER_SAMPLE = 2000


class _QuitBeforePlaying(Exception):
    """Unwinds like an error, so that an empty recording doesn't replace an earlier one."""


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
    """Play until told to quit, scanning `folder` if one is given. A playlist there plays first.

    `input` is keys, encoder, stdin, or "none" for only the control socket.
    `first_commands` run in order as a script's would, and may include `wait` and `quit`.
    """
    settings = read_settings(home, "play", PlaySettings)
    if folder and is_playlist(folder):
        first_commands, folder = [List(os.path.abspath(folder)), *first_commands], None
    if folder and not folder.is_dir():
        raise TonewheelError(f"{folder} is not a folder or an M3U playlist.")
    writable = not home.path.exists() or os.access(home.path, os.W_OK)
    scanning = _needs_scan(home, folder) and writable
    inbox = Inbox()
    switch_off = False
    with suppress(_QuitBeforePlaying), ExitStack() as stack:
        if writable:
            stack.enter_context(home.lock("player"))
        # Before any scan, so that a missing sound device is reported at once.
        deck = stack.enter_context(_open_deck(output, settings, home, folder))
        if scanning and input == "stdin":
            _scan_before_playing(home, folder, progress, listener)
        stack.enter_context(_quitting_on_signals(inbox.send))
        if scanning and input != "stdin":
            stack.enter_context(_scan_while_playing(home, folder, progress, inbox))
        if inbox.closing:
            raise _QuitBeforePlaying
        publish = stack.enter_context(serving(home, inbox.send))

        def emit(event: PlayerEvent) -> None:
            listener(event)
            publish(event)

        player = stack.enter_context(_open_player(home, folder, deck, settings, inbox, emit))
        if not writable:
            emit(Notice(f"{home.path} is read-only, so nothing is scanned or saved."))
        loop = Loop(player, inbox, scripted=input == "stdin")
        later_commands = loop.begin(first_commands)
        start_script(inbox, later_commands, then_stdin=input == "stdin")
        _attach_input(input, home, inbox, stack, emit)
        switch_off = isinstance(loop.run(), Shutdown)
        if switch_off and not settings.shutdown_command:
            emit(Notice("Only quitting. To switch off too, set shutdown_command under [play]."))
    if switch_off and settings.shutdown_command:
        import subprocess

        if subprocess.run(settings.shutdown_command, check=False).returncode:
            raise TonewheelError(f"'{' '.join(settings.shutdown_command)}' failed.")


def _needs_scan(home: Home, folder: Path | None) -> bool:
    """Tell whether a folder was given, or there is music and no wheel to play it from."""
    with Library(home) as library:
        has_music = bool(library.folders.roots) or home.music.is_dir()
    return bool(folder) or (has_music and not _can_play(home, None))


def _scan_before_playing(
    home: Home, folder: Path | None, display: ProgressDisplay, emit: Listener
) -> None:
    from tonewheel.device.scan.run import scan

    with display() as progress:
        report = scan(home, folder, progress=progress)
    for line in report.problems():
        emit(Notice(line))


@contextmanager
def _scan_while_playing(
    home: Home, folder: Path | None, display: ProgressDisplay, inbox: Inbox
) -> Iterator[None]:
    """Scan in the background, and enter once a track can play. The next run finishes the scan."""
    from tonewheel.device.scan.background import scan_in_background

    scan = scan_in_background(home, folder)
    reason = ""

    def watch() -> None:
        nonlocal reason
        errors = scan.communicate()[1].decode(errors="replace").splitlines()
        if scan.returncode:
            reason = errors[-1] if errors else "It was killed."
            inbox.send(Notice(f"The scan has stopped. {reason}"))
            return
        with Library(home) as library:
            if count := len(library.files.failures()):
                inbox.send(Notice(f"Files with problems: {count}. 'tonewheel status' names them."))

    watcher = threading.Thread(target=watch, name="scan", daemon=True)
    watcher.start()
    try:
        if not _can_play(home, folder):
            with display() as progress:
                progress("Listening to the first tracks", 0, 0)
                while watcher.is_alive() and not inbox.closing and not _can_play(home, folder):
                    watcher.join(_SCAN_POLL_SECONDS)
            if reason and not inbox.closing:
                raise TonewheelError(reason)
        yield
    finally:
        scan.terminate()
        watcher.join()


def _can_play(home: Home, folder: Path | None) -> bool:
    with Analyses(home) as analyses:
        if analyses.is_empty():  # as after damage
            return False
    if not load_wheel(home) or not len(load_listing(home)["id"]):
        return False
    return not folder or bool(_first_track_in(home, folder))


def _first_track_in(home: Home, folder: Path) -> Track | None:
    """Return the folder's earliest track on the wheel, among the first few by name."""
    if not (wheel := load_wheel(home)):
        return None
    with Library(home) as library:
        positions = wheel.positions(library.ids_under(folder.resolve(), _FOLDER_SAMPLE))
        ids = wheel.ids[sorted(positions[positions >= 0])].tolist()
        tracks = map(library.track, ids)
        return next((track for track in tracks if track.path.exists()), None)


@contextmanager
def _open_deck(
    output: str, settings: PlaySettings, home: Home, folder: Path | None
) -> Iterator[Deck]:
    """Open the output. A recording appears only on success, and never replaces `folder`'s music."""
    if output.startswith("mpd://") or not output.lower().endswith(".wav"):
        with closing(_deck_for(output, settings, home)) as deck:
            yield deck
        return
    path = Path(output).expanduser()
    if path.is_symlink() and (path.is_file() or not path.exists()):
        path = path.resolve()  # the link may lead to a disk with more room
    full = None
    with (
        output_file(path, home, folder) as file,
        closing(LocalDeck(WavFile(file, settings.rate))) as deck,
    ):
        try:
            yield deck
        except RecordingFull as error:
            full = error  # hours of recording are worth keeping
    if full:
        raise full


def _deck_for(output: str, settings: PlaySettings, home: Home) -> Deck:
    if output.startswith("mpd://"):
        from tonewheel.device.playback.outputs.mpd import MpdDeck

        return MpdDeck(output, home)
    if output == "speaker":
        from tonewheel.device.playback.outputs.speaker import Speaker

        try:
            return LocalDeck(Speaker(settings.rate, settings.device))
        except OutputLost as error:
            raise TonewheelError(f"{error} Connect one, or give --output {_FALLBACKS}.") from None
    if output == "null":
        return LocalDeck(Sink(settings.rate))
    raise TonewheelError(f"The output is speaker, {_FALLBACKS}, not '{output}'.")


@contextmanager
def _open_player(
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
        play_order = PlayOrder(home, library, learn=settings.learn)
        resume = load_resume(home)
        volume = min(settings.start_volume, deck.volume, resume.volume if resume else 100)
        state = State(_first_listen(play_order, resume, folder), volume)
        report = Reporter(state, play_order, emit)
        writer = HistoryWriter(home, inbox.wake)
        player = Player(state, play_order, deck, writer, report, analyses, settings, inbox)
        try:
            yield player
        finally:
            player.log_listen("other")
            player.save()
            writer.close()
            for event in (*writer.reports(), Ended()):
                emit(event)


def _first_listen(play_order: PlayOrder, resume: Resume | None, folder: Path | None) -> Listen:
    """Return where the last run stopped, unless that lies outside `folder`."""
    track = None
    if resume and resume.track in play_order.wheel and resume.track not in play_order.banned:
        track = play_order.track_at(play_order.wheel.position(resume.track))
    if resume and track and (not folder or track.path.is_relative_to(folder.resolve())):
        play_order.resume(resume, track)
        seconds = resume.seconds if 0 <= resume.seconds < track.seconds else 0.0
        return Listen(track, seconds, resumed_at=seconds)
    first = _first_track_in(play_order.home, folder) if folder else None
    track = play_order.first_track(play_order.position(first) if first else 0)
    if first and resume:  # the listener has asked for other music than last time
        play_order.stay_at(track)
    return Listen(track)


def _attach_input(name: str, home: Home, inbox: Inbox, stack: ExitStack, emit: Listener) -> None:
    if name == "encoder":
        from tonewheel.device.playback.inputs.encoder import encoder_input

        stack.enter_context(encoder_input(home, inbox.send))
    elif name == "keys" and os.isatty(STDIN):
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
