"""What a player with no screen needs: it speaks its troubles, and remembers what crashed it."""

import fcntl
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from tonewheel.device.audio.container import Samples
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.home import STAGING, Home
from tonewheel.device.library.catalogue import Track
from tonewheel.device.playback.events import Listener, Notice
from tonewheel.device.playback.outputs.deck import ANNOUNCEMENT_RATE, OutputLost
from tonewheel.device.playback.scrubbing import Announcer
from tonewheel.device.storage.files import file_stamp, notices, warn
from tonewheel.device.wheel.model import load_wheel, wheel_file

NO_MUSIC = "There is no music."
_MISTAKE = "The settings have a mistake."
_NEARLY_FULL = "The card is nearly full."
_RESTORED = "The history was restored."
_HISTORY_LOST = "The history was lost."
_SYNCED = "The sync has finished."
_INTERRUPTED = "The sync was interrupted."

# Less than a sync leaves free, so that a card which it has filled doesn't complain.
_LEAST_FREE_BYTES, _LEAST_FREE_SHARE = 40_000_000, 0.004
_PAUSE = np.zeros((ANNOUNCEMENT_RATE // 4, 2), np.float32)

_MEMORY = Path("/dev/shm")
_ID = struct.Struct("q")
_MAX_CRASHES = 10_000


class Troubles:
    """Tells each trouble once, as a notice and aloud. Looking for them writes nothing."""

    def __init__(self, home: Home, announcer: Announcer) -> None:
        """Make this before the history is opened, since opening restores it."""
        self._home, self._announcer = home, announcer
        self._told: set[str] = set()
        self._unspoken: dict[str, Samples] = {}
        self._history_notice = home.kept / "history.db.notice"
        self._last_sync = home.kept / "last-sync.json"
        self._wheel = wheel_file(home)
        watched = self._history_notice, self._last_sync, self._wheel
        self._stamps = {path: file_stamp(path) for path in watched}
        self._music = self._identify_music()
        self._is_syncing = self._sync_is_running()

    def tell(self, text: str, emit: Listener) -> None:
        """Give a notice once, and keep its sound for `speak`."""
        if text not in self._told:
            self._told.add(text)
            emit(Notice(text))
            if len(sound := self._announcer.sound_of(text)):
                self._unspoken[text] = sound

    def mended(self, text: str) -> None:
        self._told.discard(text)
        self._unspoken.pop(text, None)

    def look(self, emit: Listener) -> None:
        for mistake in sorted(self._home.mistakes or ()):
            warn(mistake)
            self.tell(_MISTAKE, emit)
        with suppress(OSError):
            disk = shutil.disk_usage(self._home.path)
            if disk.free < min(_LEAST_FREE_BYTES, _LEAST_FREE_SHARE * disk.total):
                self.tell(_NEARLY_FULL, emit)
        if self._has_changed(self._history_notice) and (
            notice := notices(self._home).get("history.db")
        ):
            self.tell(_RESTORED if "restored" in notice else _HISTORY_LOST, emit)
        self._is_syncing |= self._has_changed(self._last_sync)
        if self._is_syncing and not self._sync_is_running():
            before, self._music, self._is_syncing = self._music, self._identify_music(), False
            if self._music != before:  # a timer syncs often, and mostly brings nothing
                outcome = _INTERRUPTED if (self._home.music / STAGING).exists() else _SYNCED
                self.mended(outcome)
                self.tell(outcome, emit)
        elif not self._is_syncing and self._has_changed(self._wheel):
            self._music = self._identify_music()  # a scan's doing

    def speak(self, play: Callable[[Samples], None]) -> None:
        if self._unspoken:
            with suppress(OutputLost):  # they wait until there is a sound device
                play(np.concatenate([p for s in self._unspoken.values() for p in (s, _PAUSE)]))
                self._unspoken.clear()

    def _has_changed(self, path: Path) -> bool:
        before, self._stamps[path] = self._stamps[path], file_stamp(path)
        return self._stamps[path] != before

    def _identify_music(self) -> tuple[int, int]:
        wheel = load_wheel(self._home)
        return (len(wheel), int(wheel.ids.sum())) if wheel else (0, 0)

    def _sync_is_running(self) -> bool:
        try:
            with open(self._home.derived / "sync.lock", "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


class CrashGuard:
    """Refuses a track if an earlier run died while decoding it.

    The track being decoded is noted in a file in memory. That outlasts the process but not the
    power, so a pulled plug blames no track, and the card is never written.
    """

    def __init__(self, home: Home) -> None:
        """Raises OSError if there is no such place. Hold the home's player lock."""
        self._path = _MEMORY / f"tonewheel-{os.getuid()}-{zlib.crc32(os.fsencode(home.path)):08x}"
        self._file = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        if os.fstat(self._file).st_uid != os.getuid():
            os.close(self._file)
            raise PermissionError(f"{self._path} is another user's.")
        noted = os.read(self._file, _MAX_CRASHES * _ID.size)
        ids = _ID.iter_unpack(noted[: len(noted) // _ID.size * _ID.size])
        self._crashed = [track for (track,) in ids if track]
        self._is_blaming = False

    @contextmanager
    def decoding(self, track: Track) -> Iterator[None]:
        if track.id in self._crashed:
            raise UnreadableAudio("it crashed the decoder")
        self._note(track.id)
        try:
            yield
        except UnreadableAudio:
            self._note(0)
            raise
        self._note(0)  # not after any other exception, since that ends the player too

    def close(self) -> None:
        os.close(self._file)
        if not self._crashed and not self._is_blaming:
            self._path.unlink(missing_ok=True)

    def _note(self, track: int) -> None:
        self._is_blaming = bool(track)
        with suppress(OSError):  # memory is full, which must not stop the music
            os.pwrite(self._file, _ID.pack(track), len(self._crashed) * _ID.size)
