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
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.listing import load_listing
from tonewheel.device.library.output_file import output_file
from tonewheel.device.library.playlist import is_playlist
from tonewheel.device.playback.commands import Command, Inbox, List, Quit, Send, Shutdown
from tonewheel.device.playback.events import Ended, Listener, Notice, PlayerEvent, Refused
from tonewheel.device.playback.history_writer import HistoryWriter
from tonewheel.device.playback.inputs.socket import serving
from tonewheel.device.playback.inputs.stdin import STDIN, keys_input, start_script
from tonewheel.device.playback.loop import LOOK_SECONDS, Loop
from tonewheel.device.playback.memory import return_freed_memory
from tonewheel.device.playback.outputs.deck import Deck, OutputLost
from tonewheel.device.playback.outputs.local import LocalDeck
from tonewheel.device.playback.outputs.mixer import RecordingFull, Sink, WavFile
from tonewheel.device.playback.play_order import PlayOrder
from tonewheel.device.playback.player import NothingPlayable, Player, Reporter
from tonewheel.device.playback.scans import Scans
from tonewheel.device.playback.scrubbing import Announcer
from tonewheel.device.playback.state import Listen, PlaySettings, Resume, State, load_resume
from tonewheel.device.playback.unattended import NO_MUSIC, CrashGuard, Troubles
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.settings import read_settings
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.files import file_stamp
from tonewheel.device.wheel.model import load_wheel, wheel_file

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
    mpd_address: tuple[str, int] | None = None,
) -> None:
    """Play until told to quit, scanning `folder` if one is given. A playlist there plays first.

    `input` is keys, encoder, stdin, or "none" for only the control socket.
    `mpd_address` is a host and port at which MPD's clients can steer as well.
    With the encoder, it waits for music and a sound device, and passes over invalid settings.
    `first_commands` run in order as a script's would, and may include `wait` and `quit`.
    """
    unattended = input == "encoder"
    home = replace(home, mistakes=set() if unattended else None)
    settings = read_settings(home, "play", PlaySettings)
    return_freed_memory()
    if folder and is_playlist(folder):
        first_commands, folder = [List(os.path.abspath(folder)), *first_commands], None
    if folder and not folder.is_dir() and (folder.exists() or not unattended):
        raise TonewheelError(f"{folder} is not a folder or an M3U playlist.")
    Library(home).close()  # a newer format is refused before anything is written
    writable = not home.path.exists() or os.access(home.path, os.W_OK)
    inbox = Inbox()
    switch_off = False
    with suppress(_QuitBeforePlaying), ExitStack() as stack:
        if writable:
            stack.enter_context(home.lock("player"))
        # Before any scan, so that a port in use or a missing sound device is reported at once.
        listener = stack.enter_context(_serving_mpd(home, mpd_address, settings, inbox, listener))
        deck = stack.enter_context(_open_deck(output, settings, home, folder, unattended))
        troubles = Troubles(home, Announcer(settings, deck.announce)) if unattended else None
        sources = (folder, settings.drives_folder(home)) if writable else (None, None)
        scans = stack.enter_context(closing(Scans(home, *sources, inbox)))
        scanning = writable and (scans.may_have_changed() or _has_no_wheel(home))
        if scanning and input == "stdin":
            _scan_before_playing(home, scans.folders, progress, listener)
        stack.enter_context(_quitting_on_signals(inbox.send))
        if scanning and input != "stdin":
            scans.start()
            if not unattended:
                _await_first_track(home, folder, scans, progress, inbox)
        if inbox.closing:
            raise _QuitBeforePlaying
        publish = stack.enter_context(serving(home, inbox.send))

        def emit(event: PlayerEvent) -> None:
            listener(event)
            publish(event)

        run = _Run(home, folder, deck, settings, inbox, scans, emit, first_commands)
        if not writable:
            emit(Notice(f"{home.path} is read-only, so nothing is scanned or saved."))
        last = run.unattended(troubles, stack) if troubles else run.attended(input, stack)
        switch_off = isinstance(last, Shutdown)
        if switch_off and not settings.shutdown_command:
            emit(Notice("Only quitting. To switch off too, set shutdown_command under [play]."))
    if switch_off and settings.shutdown_command:
        _switch_off(settings.shutdown_command)


def _serving_mpd(
    home: Home,
    address: tuple[str, int] | None,
    settings: PlaySettings,
    inbox: Inbox,
    listener: Listener,
) -> AbstractContextManager[Listener]:
    if not address:
        return nullcontext(listener)
    from tonewheel.device.playback.inputs.mpd.server import mpd_input

    return mpd_input(home, address, settings, inbox, listener)


def play_as_guest(home: Home, deck: Deck, inbox: Inbox, listener: Listener) -> None:
    """Play on the caller's deck until `inbox` quits, whether or not the home's own player runs.

    It shares the history, and leaves the lock, the socket and the resume point to that player.
    """
    settings = replace(read_settings(home, "play", PlaySettings), announce="off")
    run = _Run(home, None, deck, settings, inbox, Scans(home, None, None, inbox), listener, ())
    with ExitStack() as stack:
        replace(run, is_guest=True).attended("none", stack)


def _switch_off(command: Sequence[str]) -> None:
    import subprocess

    if subprocess.run(command, check=False).returncode:
        raise TonewheelError(f"'{' '.join(command)}' failed.")


@dataclass
class _Run:
    """The parts of a run that outlast a player. Both ways to run return the command that quit."""

    home: Home
    folder: Path | None
    deck: Deck
    settings: PlaySettings
    inbox: Inbox
    scans: Scans
    emit: Listener
    first_commands: Sequence[Command]
    is_guest: bool = False

    def attended(self, input: str, stack: ExitStack) -> Command:
        ending = stack.enter_context(ExitStack())
        player = stack.enter_context(self._open_player())
        ending.callback(self.emit, Ended())
        look = (lambda asleep: self.scans.follow_drives()) if self.scans.drives else None
        loop = self._begin(player, look, scripted=input == "stdin")
        if input == "keys" and os.isatty(STDIN):
            stack.enter_context(keys_input(self.inbox.send))
        elif input == "keys":
            self.emit(Notice("No terminal, so no keys. Use 'tonewheel control', or --input stdin."))
        return loop.run()

    def unattended(self, troubles: Troubles, stack: ExitStack) -> Command:
        """Play whenever there is music, and wait whenever there is none."""
        home, scans = self.home, self.scans
        stack.callback(self.emit, Ended())
        if self.folder and not self.folder.exists():
            self.emit(Notice(f"{self.folder} is not there. It is scanned once it appears."))
        speak = self.deck.announce
        if isinstance(self.deck, LocalDeck):
            speak = self.deck.interrupt
            with suppress(OSError):
                self.deck.guard = stack.enter_context(closing(CrashGuard(home))).decoding
        self.deck.set_volume(self._start_volume(load_resume(home)))

        def look_around(asleep: bool) -> None:
            scans.follow_drives()
            troubles.look(self.emit)
            if not asleep:
                troubles.speak(speak)

        @cache
        def attach_knob() -> None:
            """Only once the music has started, if there is any, since evdev is slow to load."""
            from tonewheel.device.playback.inputs.encoder import encoder_input

            stack.enter_context(encoder_input(home, self.inbox.send))

        tried = None
        while True:
            # Opening a database writes beside it, so only look again after a change.
            if tried != (news := (file_stamp(wheel_file(home)), scans.ended)):
                tried = news
                if _can_play(home, self.folder if scans.running and not scans.drives else None):
                    with suppress(NothingPlayable), self._open_player() as player:
                        loop = self._begin(player, look_around)
                        troubles.mended(NO_MUSIC)
                        attach_knob()
                        return loop.run()
                continue
            attach_knob()
            scans.follow_drives()
            if not scans.running and tried == (file_stamp(wheel_file(home)), scans.ended):
                troubles.tell(NO_MUSIC, self.emit)
            look_around(False)
            if last := self._wait(_SCAN_POLL_SECONDS if scans.running else LOOK_SECONDS):
                return last

    def _wait(self, seconds: float) -> Command | None:
        """Answer a message while there is no music. Returns a command that quits."""
        message = self.inbox.receive(seconds)
        if message.done:
            message.done.set()
        if message.reply:
            message.reply.put(NO_MUSIC)
        match message.content:
            case Quit() | Shutdown() as command:
                return command
            case Command():
                self.emit(Refused(f"{NO_MUSIC} Play starts once a sync or a drive brings some."))
            case Notice() as notice:
                self.emit(notice)
        return None

    def _begin(
        self, player: Player, look: Callable[[bool], None] | None, *, scripted: bool = False
    ) -> Loop:
        loop = Loop(player, self.inbox, scripted=scripted, look_around=look)
        commands, self.first_commands = self.first_commands, ()
        start_script(self.inbox, loop.begin(commands), then_stdin=scripted)
        return loop

    def _start_volume(self, resume: Resume | None) -> float:
        if self.is_guest:
            return self.deck.volume
        return min(self.settings.start_volume, self.deck.volume, resume.volume if resume else 100)

    @contextmanager
    def _open_player(self) -> Iterator[Player]:
        home, settings, inbox = self.home, self.settings, self.inbox
        with Library(home) as library, Analyses(home) as analyses:
            for database in (library, analyses):
                database.use_small_cache()
            play_order = PlayOrder(home, library, learn=settings.learn)
            resume = load_resume(home)
            listen = _first_listen(play_order, resume, self.folder, self.scans.drives)
            state = State(listen, self._start_volume(resume))
            report = Reporter(state, play_order, self.emit)
            writer = HistoryWriter(home, inbox.wake, resumes=not self.is_guest)
            player = Player(state, play_order, self.deck, writer, report, analyses, settings, inbox)
            try:
                yield player
            finally:
                player.log_listen("other")
                player.save()
                writer.close()
                for event in writer.reports():
                    self.emit(event)


def _has_no_wheel(home: Home) -> bool:
    """Tell whether there is music, and no wheel to play it from."""
    with Library(home) as library:
        has_music = bool(library.folders.roots) or home.music.is_dir()
    return has_music and not _can_play(home, None)


def _scan_before_playing(
    home: Home, folders: Sequence[Path | None], display: ProgressDisplay, emit: Listener
) -> None:
    from tonewheel.device.scan.run import scan

    with display() as progress:
        reports = [scan(home, folder, progress=progress) for folder in folders or [None]]
    for line in reports[-1].problems():
        emit(Notice(line))


def _await_first_track(
    home: Home, folder: Path | None, scans: Scans, display: ProgressDisplay, inbox: Inbox
) -> None:
    if not _can_play(home, folder):
        with display() as progress:
            progress("Listening to the first tracks", 0, 0)
            while scans.running and not inbox.closing and not _can_play(home, folder):
                scans.wait(_SCAN_POLL_SECONDS)
        if scans.failure and not inbox.closing:
            raise TonewheelError(scans.failure)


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
    output: str, settings: PlaySettings, home: Home, folder: Path | None, unattended: bool
) -> Iterator[Deck]:
    """Open the output. A recording appears only on success, and never replaces `folder`'s music."""
    if output.startswith("mpd://") or not output.lower().endswith(".wav"):
        with closing(_deck_for(output, settings, home, unattended)) as deck:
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


def _deck_for(output: str, settings: PlaySettings, home: Home, unattended: bool) -> Deck:
    if output.startswith("mpd://"):
        from tonewheel.device.playback.outputs.mpd import MpdDeck

        return MpdDeck(output, home)
    if output == "speaker":
        from tonewheel.device.playback.outputs.speaker import Speaker

        try:
            return LocalDeck(Speaker(settings.rate, settings.device, required=not unattended))
        except OutputLost as error:
            raise TonewheelError(f"{error} Connect one, or give --output {_FALLBACKS}.") from None
    if output == "null":
        return LocalDeck(Sink(settings.rate))
    raise TonewheelError(f"The output is speaker, {_FALLBACKS}, not '{output}'.")


def _first_listen(
    play_order: PlayOrder, resume: Resume | None, folder: Path | None, drives: Path | None
) -> Listen:
    """Return where the last run stopped, unless that lies outside `folder` and the drives."""
    track = None
    if resume and resume.track in play_order.wheel and resume.track not in play_order.banned:
        track = play_order.track_at(play_order.wheel.position(resume.track))
    places = [place.resolve() for place in (folder, drives) if place]
    if resume and track and (not folder or any(map(track.path.is_relative_to, places))):
        play_order.resume(resume, track)
        seconds = resume.seconds if 0 <= resume.seconds < track.seconds else 0.0
        return Listen(track, seconds, resumed_at=seconds)
    first = _first_track_in(play_order.home, folder) if folder else None
    track = play_order.first_track(play_order.position(first) if first else 0)
    if first and resume:  # the listener has asked for other music than last time
        play_order.stay_at(track)
    return Listen(track)


@contextmanager
def _quitting_on_signals(send: Send) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    before = signal.signal(number, lambda *_: send(Quit()))
                    stack.callback(signal.signal, number, before)
        yield
