"""The deck that lets MPD decode. It adds two songs to MPD's queue and leaves the rest alone."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mpd

from tonewheel.device.audio.container import Samples
from tonewheel.device.errors import TonewheelError, UnreadableAudio
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.outputs.deck import Cue, OutputLost, Step

_MODES = ("random", "repeat", "single", "consume")
_TIMEOUT_SECONDS = 5
_POLL_SECONDS = 0.5
_PAUSED_POLL_SECONDS = 2.0
"""To see another client resume."""
_RECONNECT_SECONDS = 20
"""MPD drops a client that is silent for a minute."""
_END_SLACK_SECONDS = 1.0


class MpdDeck:
    live = True

    def __init__(self, address: str, home: Home) -> None:
        """`address` is mpd://[PASSWORD@]HOST[:PORT]."""
        try:
            url = urlsplit(address)
            self._server = (url.hostname or "localhost", url.port or 6600)
        except ValueError:
            raise TonewheelError("MPD's address must look like mpd://HOST:PORT.") from None
        self._name = "MPD at {}:{}".format(*self._server)
        self._password = unquote(url.password or url.username or "")
        self._home = home
        self._client = mpd.MPDClient()
        self._client.timeout = _TIMEOUT_SECONDS
        self._last_used = -math.inf
        self._songs: list[tuple[str, Cue]] = []
        """MPD's IDs for the track that is heard and the one to follow."""
        self._prefix = ""
        """What MPD puts before a path within our music folder, once a search has shown it."""
        self._paused = False
        self._polled = time.monotonic()
        self.seconds = 0.0
        with self._connected():
            status = self._client.status()
        self._modes = {mode: status[mode] for mode in _MODES}
        self.volume = 100.0
        self._read_volume(status)

    @property
    def wants_next(self) -> bool:
        # Always queued, so that the next button of any other MPD client works too.
        return len(self._songs) == 1

    @property
    def timeout(self) -> float:
        return _PAUSED_POLL_SECONDS if self._paused else _POLL_SECONDS

    def expect_commands(self) -> None:
        """MPD has its own buffer."""

    def prepare(self, cue: Cue) -> None:
        """MPD opens a song only when it plays it."""

    def play(self, cue: Cue) -> None:
        with self._connected():
            song = self._add(cue)
            for mode in _MODES:
                getattr(self._client, mode)(0)
            try:
                self._start(song, cue.seconds, paused=False)
            except mpd.CommandError as error:
                self._delete([(song, cue)])
                self._client.clearerror()
                if self._songs:  # the attempt has stopped what was playing
                    with suppress(mpd.CommandError):
                        self._start(self._songs[0][0], self.seconds, self._paused)
                raise UnreadableAudio(f"MPD says: {error.msg}") from None
            self._delete(self._songs)
            self._songs = [(song, cue)]
            self.seconds, self._polled = cue.seconds, time.monotonic()
            self._paused = False

    def follow(self, cue: Cue | None) -> None:
        with self._connected():
            added = [(self._add(cue), cue)] if cue else []
            self._delete(self._songs[1:])
            self._songs[1:] = added

    def advance(self, seconds: float) -> Step:
        if not self._songs:
            return Step(0.0)
        with self._connected():
            status = self._client.status()
            passed, self._polled = time.monotonic() - self._polled, time.monotonic()
            self._read_volume(status)
            song = status.get("songid") if status["state"] != "stop" else None
            if song == self._songs[0][0]:
                return self._same_song_step(status, passed)
            return self._song_ended_step(status, song, 0.0 if self._paused else passed)

    def pause(self, paused: bool) -> None:
        with self._connected():
            if self._songs and self._client.status().get("songid") == self._songs[0][0]:
                self._client.pause(int(paused))
            self._paused = paused

    def set_volume(self, percent: float) -> None:
        # An output without a mixer refuses. Its volume is then set elsewhere, at the amplifier.
        with self._connected(), suppress(mpd.CommandError):
            self._client.setvol(round(percent))
        self.volume = percent

    def announce(self, sound: Samples) -> None:
        """MPD can't play one sound over another."""

    def close(self) -> None:
        with suppress(OutputLost), self._connected():
            self._delete(self._songs[::-1])
            for mode, value in self._modes.items():
                getattr(self._client, mode)(value)
        self._client.disconnect()

    def _start(self, song: str, seconds: float, paused: bool) -> None:
        # Unlike playid, a seek waits for the decoder, and so reports a bad file at once.
        self._client.seekid(song, seconds)
        self._client.pause(int(paused))

    def _same_song_step(self, status: dict[str, str], passed: float) -> Step:
        elapsed = float(status.get("elapsed", self.seconds))
        # A jump far beyond the time that passed is another client's seek.
        heard = min(max(elapsed - self.seconds, 0), passed + _END_SLACK_SECONDS)
        self.seconds = elapsed
        if (paused := status["state"] == "pause") == self._paused:
            return Step(heard)
        self._paused = paused
        if "error" in status:
            self._client.clearerror()
            raise OutputLost(f"{self._name}: {status['error']}.")
        return Step(heard, paused=paused)

    def _song_ended_step(self, status: dict[str, str], song: str | None, passed: float) -> Step:
        """Judge why a song ended from how much of it was left, since MPD doesn't say."""
        (_, cue), *following = self._songs
        remaining = max(cue.track.seconds - self.seconds, 0)
        went_on = bool(following) and song == following[0][0]
        ran_out = remaining <= passed + _END_SLACK_SECONDS
        # With the end in sight, an error is about the song that follows.
        if "error" in status and not (ran_out and self.seconds):
            step = Step(0.0, "failed", f"MPD says: {status['error']}")
        elif ran_out:
            step = Step(remaining, "finished")
        elif went_on:
            step = Step(0.0, "skipped")
        else:
            self._delete(self._songs)
            self._songs = []
            raise OutputLost(f"Another client has taken over {self._name}.")
        self._client.clearerror()
        if following and not went_on:
            with suppress(mpd.CommandError):  # if it fails too, the next status says so
                self._client.playid(following[0][0])
        self._delete(self._songs[:1])
        self._songs, self.seconds = following, 0.0
        return step

    def _read_volume(self, status: dict[str, str]) -> None:
        if (volume := float(status.get("volume", -1))) >= 0:
            self.volume = volume

    def _add(self, cue: Cue) -> str:
        track = cue.track
        for uri in self._uris_for(track.path):
            with suppress(mpd.CommandError):
                song = str(self._client.addid(uri))
                break
        else:
            raise UnreadableAudio("it is not in MPD's database")
        if track.is_cut:
            stop = "" if track.stop is None else f"{track.stop:.3f}"
            self._client.rangeid(song, f"{track.start:.3f}:{stop}")
        return song

    def _uris_for(self, path: Path) -> Iterator[str]:
        """Yield guesses at the path within MPD's music folder, which MPD hides from TCP clients."""
        if not _sendable(path):
            raise UnreadableAudio("MPD's protocol can't carry its name")
        with Library(self._home) as library:
            place = library.folders.locate(path)
        within = os.fsdecode(place[1]) if place else path.name
        if self._prefix:
            yield self._prefix + within
        yield from ("/".join(path.parts[first:]) for first in range(1, len(path.parts)))
        # By folder or stem, since a search doesn't show a file that lies behind a CUE sheet.
        search_text = "/" + (os.path.dirname(within) or path.stem)
        for found in self._client.search("file", search_text, "window", "0:100"):
            above, matched, _ = found["file"].rpartition(search_text)
            if matched:
                self._prefix = above + "/"
                yield self._prefix + within

    def _delete(self, songs: list[tuple[str, Cue]]) -> None:
        for song, _ in songs:
            with suppress(mpd.CommandError):  # another client was first
                self._client.deleteid(song)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if time.monotonic() - self._last_used > _RECONNECT_SECONDS:
                self._client.disconnect()
                self._client.connect(*self._server)
                if self._password:
                    self._client.password(self._password)
            self._last_used = time.monotonic()
            yield
        except (OSError, UnicodeError, mpd.MPDError) as error:
            self._client.disconnect()
            self._last_used = -math.inf
            # A restarted MPD gives our IDs to other songs.
            self._songs = []
            reason = getattr(error, "strerror", None) or getattr(error, "msg", None) or error
            raise OutputLost(f"Can't use {self._name}: {reason}.") from None


def _sendable(path: Path) -> bool:
    """Tell whether the path fits in a command, which is one line of UTF-8."""
    return not any(char in "\r\n" or "\ud800" <= char <= "\udfff" for char in str(path))
