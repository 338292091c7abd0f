"""MPD's commands for the transport, the queue and stickers, as commands to the player."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import eq, gt, lt
from typing import Literal

from tonewheel.device.history.log import History
from tonewheel.device.library import query
from tonewheel.device.playback import commands
from tonewheel.device.playback.inputs.mpd import protocol
from tonewheel.device.playback.inputs.mpd.mirror import Entry, Mirror, View
from tonewheel.device.playback.inputs.mpd.protocol import Ack, Answer, Code, integer, lines
from tonewheel.device.playback.inputs.mpd.songs import Songs

Verdict = Literal["like", "ban"] | None

_STICKERS: dict[str, Sequence[Verdict]] = {
    "like": ("ban", None, "like"),
    "rating": (None, "ban", "ban", *[None] * 5, "like", "like", "like"),
}
"""What each value from 0 up means. `like` is myMPD's sticker, and `rating` counts half stars."""
_VALUES = {"like": {"like": "2", "ban": "0"}, "rating": {"like": "10", "ban": "2"}}
_SAVE_SECONDS = 5


class StatusCommands:
    """The commands that only look at the player."""

    def __init__(self, mirror: Mirror, songs: Callable[[], Songs]) -> None:
        self._view, self._songs = mirror.view(), songs

    def do_status(self) -> Answer:
        view = self._view
        yield from self.do_getvol()
        yield from lines(repeat=0, random=int(view.is_random), single=0, consume=1)
        yield from lines(partition="default", playlist=view.version)
        yield from lines(playlistlength=len(view.entries), state=view.state)
        if view.current and (playing := view.latest.playing):
            yield from lines(song=0, songid=view.current.id)
            if view.state != "stop":
                elapsed, length = view.elapsed, playing.length
                yield from lines(time=f"{round(elapsed)}:{round(length)}")
                yield from lines(elapsed=f"{elapsed:.3f}", duration=f"{length:.3f}")
            if len(view.entries) > 1:
                yield from lines(nextsong=1, nextsongid=view.entries[1].id)

    def do_getvol(self) -> Answer:
        return lines(volume=round(self._view.latest.controls.volume))

    def do_currentsong(self) -> Answer:
        return self._entries(range(self._view.first_queued))

    def do_playlistinfo(self, span: str = "-1") -> Answer:
        return self._entries(_positions(self._view, span))

    def do_playlistid(self, song: str | None = None) -> Answer:
        return self._entries([_position_of(self._view, song)]) if song else self.do_playlistinfo()

    def do_plchanges(self, version: str, span: str = "-1") -> Answer:
        return self._entries(self._changed(version, span))

    def do_plchangesposid(self, version: str, span: str = "-1") -> Answer:
        entries = self._view.entries
        return (f"cpos: {at}\nId: {entries[at].id}\n" for at in self._changed(version, span))

    def do_playlistfind(self, first: str, *rest: str) -> Answer:
        return self._matching([first, *rest], searching=False)

    def do_playlistsearch(self, first: str, *rest: str) -> Answer:
        return self._matching([first, *rest], searching=True)

    def _matching(self, arguments: list[str], searching: bool) -> Answer:
        songs, tracks = self._songs(), [entry.track for entry in self._view.entries]
        condition = query.joined("AND", [query.among(tracks), songs.filter(arguments, searching)])
        found = set(query.find(songs.library, condition))
        return self._entries([at for at, track in enumerate(tracks) if track in found])

    def _changed(self, text: str, span: str) -> list[int]:
        view, version = self._view, integer(text, -1)
        since = version if version <= view.version else 0  # from before a restart
        positions = range(len(view.entries))[protocol.span(span)]
        return [at for at in positions if view.changed_in[at] > since]

    def _entries(self, positions: Sequence[int]) -> Answer:
        entries = self._view.entries
        described = self._songs().described([entries[at].track for at in positions])
        known = next(described, None)
        for at in positions:
            if known and known[0] == entries[at].track:
                yield known[1]
                known = next(described, None)
            else:  # a sync has removed it, and clients count on every position
                yield "file: (removed)\n"
            yield from lines(Pos=at, Id=entries[at].id)


class ControlCommands:
    """The commands that change something. Hold the mirror's `steering` lock."""

    def __init__(self, mirror: Mirror, songs: Callable[[], Songs], added: list[Entry]) -> None:
        """Songs for the end of the queue wait in `added`, until `enqueue_added` is called."""
        self._mirror, self._songs, self._added = mirror, songs, added
        self._send = mirror.send

    @cached_property
    def _view(self) -> View:
        """Taken as late as possible, so that a track is unlikely to end in between."""
        return self._mirror.view()

    def do_play(self, position: str = "-1") -> None:
        view = self._view
        if position != "-1":
            self._start(_position(view, position))
        elif view.current or not view.queued:
            self._send(commands.Pause(False))
        else:
            self._start(random.randrange(len(view.queued)) if view.is_random else 0)

    def do_playid(self, song: str = "-1") -> None:
        self.do_play(song if song == "-1" else str(_position_of(self._view, song)))

    def _start(self, position: int) -> None:
        """Play an entry and those after it. The ones before it follow those, so none is lost."""
        view = self._view
        if position < view.first_queued:
            self._send(commands.Seek(0, relative=False))
            self._send(commands.Pause(False))
            return
        rest = [*view.entries[position + 1 :], *view.entries[view.first_queued : position]]
        if view.is_random and not view.current:
            random.shuffle(rest)
        self._mirror.requeue(view, [view.entries[position], *rest], play=True)

    def do_pause(self, paused: str | None = None) -> None:
        wanted = self._view.state == "play" if paused is None else protocol.boolean(paused)
        if not wanted:
            self.do_play()
        elif self._view.state != "stop":
            self._send(commands.Pause(True))

    def do_stop(self) -> None:
        self._mirror.stop()

    def do_next(self) -> None:
        if self._view.current:
            self._send(commands.Next())
        else:
            self.do_play()

    def do_previous(self) -> None:
        self._send(commands.Previous())

    def do_seekcur(self, seconds: str) -> None:
        if not self._view.current:
            raise Ack("Not playing")
        self._send(
            commands.Seek(protocol.seconds(seconds), relative=seconds.startswith(("+", "-")))
        )

    def do_seek(self, position: str, seconds: str) -> None:
        at, offset = _position(self._view, position), protocol.seconds(seconds)
        if at >= self._view.first_queued:
            self._start(at)
        self._send(commands.Seek(offset, relative=False))

    def do_seekid(self, song: str, seconds: str) -> None:
        self.do_seek(str(_position_of(self._view, song)), seconds)

    def do_setvol(self, percent: str) -> None:
        self._send(commands.Volume(integer(percent, 0, 100), relative=False))

    def do_volume(self, change: str) -> None:
        self._send(commands.Volume(integer(change, -100, 100)))

    def do_random(self, state: str) -> None:
        if (wanted := protocol.boolean(state)) != self._view.is_random:
            self._send(commands.Shuffle(None if wanted else "off"))
            if wanted and self._view.current:
                self.do_shuffle()

    def do_repeat(self, state: str) -> None:
        _require(state, "0", "The wheel plays on for ever, and repeats nothing")

    def do_single(self, state: str) -> None:
        _require(state, "0", "The wheel plays on after each song")

    def do_consume(self, state: str) -> None:
        _require(state, "1", "A song always leaves the queue once it has played")

    def do_crossfade(self, seconds: str) -> None:
        _require(seconds, "0", "Songs follow each other without a fade")

    def do_clear(self) -> None:
        self._mirror.stop(clear=True)
        if self._view.queued:
            self._mirror.requeue(self._view, [])

    def do_add(self, uri: str, position: str = "") -> None:
        songs = self._songs()
        self._insert(songs.in_file(uri) or self._unbanned(songs.under(uri)), position)

    def do_addid(self, uri: str, position: str = "") -> Answer:
        return lines(Id=self._insert([self._songs().one(uri)], position)[0].id)

    def do_findadd(self, first: str, *rest: str) -> None:
        self._add_matching([first, *rest], searching=False)

    def do_searchadd(self, first: str, *rest: str) -> None:
        self._add_matching([first, *rest], searching=True)

    def do_load(self, name: str, span: str = "0:", position: str = "") -> None:
        self._insert(self._unbanned(self._songs().playlist(name)[protocol.span(span)]), position)

    def _add_matching(self, arguments: list[str], searching: bool) -> None:
        position = protocol.take_option(arguments, "position")
        self._insert(self._unbanned(self._songs().matching(arguments, searching)), position)

    def _unbanned(self, tracks: Iterable[int]) -> list[int]:
        with History(self._songs().library.home) as history:
            banned = history.banned()
        return [track for track in tracks if track not in banned]

    def _insert(self, tracks: Sequence[int], position: str) -> list[Entry]:
        entries = self._mirror.new_entries(tracks, waiting=len(self._added))
        if position:
            self.enqueue_added()
            self._enqueue(entries, position)
        else:
            self._added += entries
        return entries

    def enqueue_added(self) -> None:
        entries, self._added[:] = list(self._added), ()
        if entries:
            self._enqueue(entries, "")

    def _enqueue(self, entries: Sequence[Entry], position: str) -> None:
        self._view = view = self._mirror.view()
        queued = list(view.queued)
        at = self._place(position, len(view.entries)) if position else len(queued)
        queued[at:at] = entries
        try:
            self._mirror.requeue(view, queued)
        except commands.BadCommand:
            if self._mirror.view().latest.queue == view.latest.queue:
                raise
            self._enqueue(entries, position)  # a track has just ended

    def _place(self, position: str, last: int) -> int:
        """Return the index in the player's queue. Nothing can go before the current track."""
        number, first = integer(position, -(2**31)), self._view.first_queued
        at = first + number if position.startswith(("+", "-")) else number
        if at > last:
            raise Ack("Bad song index")
        return max(at - first, 0)

    def do_delete(self, span: str) -> None:
        view = self._view
        gone = _positions(view, span)
        kept = [entry for at, entry in enumerate(view.queued, view.first_queued) if at not in gone]
        if len(kept) < len(view.queued):
            self._mirror.requeue(view, kept)
        if view.current and 0 in gone:
            if view.state == "play" and len(gone) < len(view.entries):
                self._send(commands.Next())
            else:
                self._mirror.stop(clear=True)

    def do_deleteid(self, song: str) -> None:
        self.do_delete(str(_position_of(self._view, song)))

    def do_move(self, span: str, to: str) -> None:
        view = self._view
        moved = _positions(view, span)
        at, queued = self._place(to, len(view.entries) - len(moved)), list(view.queued)
        part = self._in_queue(moved)
        entries, queued[part] = queued[part], []
        queued[at:at] = entries
        self._mirror.requeue(view, queued)

    def do_moveid(self, song: str, to: str) -> None:
        self.do_move(str(_position_of(self._view, song)), to)

    def do_swap(self, one: str, other: str) -> None:
        view, queued = self._view, list(self._view.queued)
        positions = (_position(view, text) for text in (one, other))
        first, second = (self._in_queue(range(at, at + 1)) for at in positions)
        queued[first], queued[second] = queued[second], queued[first]
        self._mirror.requeue(view, queued)

    def do_swapid(self, one: str, other: str) -> None:
        self.do_swap(*(str(_position_of(self._view, song)) for song in (one, other)))

    def do_shuffle(self, span: str = "-1") -> None:
        view, queued = self._view, list(self._view.queued)
        positions, first = _positions(view, span), view.first_queued
        part = slice(max(positions.start - first, 0), max(positions.stop - first, 0))
        queued[part] = random.sample(queued[part], len(queued[part]))
        self._mirror.requeue(view, queued)

    def _in_queue(self, positions: range) -> slice:
        if positions.start < (first := self._view.first_queued):
            raise Ack("The current song always stays first")
        return slice(positions.start - first, positions.stop - first)


class StickerCommands:
    """Likes and bans, as the stickers `like` and `rating` of songs."""

    def __init__(self, mirror: Mirror, songs: Callable[[], Songs]) -> None:
        self._mirror, self._songs = mirror, songs()

    def do_sticker(self, action: str, kind: str, uri: str, *rest: str) -> Answer:
        if kind != "song":
            raise Ack("unknown sticker domain")
        match action, rest:
            case "get", [name]:
                return self._sticker(name, self._required(uri, name))
            case "list", []:
                verdict = self._verdicts().get(self._songs.one(uri))
                return [line for name in _VALUES for line in self._sticker(name, verdict)]
            case "set", [name, value] if name in _STICKERS:
                meanings = _STICKERS[name]
                return self._rate(uri, meanings[integer(value, 0, len(meanings) - 1)])
            case "set", [_, _]:
                raise Ack(f"The only stickers are {' and '.join(_STICKERS)}")
            case "delete", [] | [_]:
                self._required(uri, rest[0] if rest else "like")
                return self._rate(uri, None)
            case "find", [name] | [name, "=" | "<" | ">", _]:
                return self._find(uri, name, rest[1:])
        raise Ack("bad request")

    def _verdicts(self) -> dict[int, Verdict]:
        with History(self._songs.library.home) as history:
            verdicts: dict[int, Verdict] = dict.fromkeys(history.likes(), "like")
            return verdicts | dict.fromkeys(history.banned(), "ban")

    def _required(self, uri: str, name: str) -> Verdict:
        if not (verdict := self._verdicts().get(self._songs.one(uri))) or name not in _VALUES:
            raise Ack("no such sticker", Code.NO_EXIST)
        return verdict

    def _sticker(self, name: str, verdict: Verdict) -> list[str]:
        return lines(sticker=f"{name}={_VALUES[name][verdict]}") if verdict else []

    def _find(self, uri: str, name: str, test: Sequence[str]) -> Answer:
        verdicts = self._verdicts() if name in _VALUES else {}
        within = query.joined("AND", [query.among([*verdicts]), self._songs.filter(["base", uri])])
        for track, file in self._songs.uris(query.find(self._songs.library, within)):
            value = int(_VALUES[name][verdicts[track] or ""])
            if not test or {"=": eq, "<": lt, ">": gt}[test[0]](value, integer(test[1])):
                yield from (*lines(file=file), *self._sticker(name, verdicts[track]))

    def _rate(self, uri: str, verdict: Verdict) -> Answer:
        self._mirror.send(commands.Rate(track := self._songs.one(uri), verdict))
        # The player writes in the background, and the client may read the sticker back at once.
        deadline = time.monotonic() + _SAVE_SECONDS
        while self._verdicts().get(track) != verdict:
            if time.monotonic() > deadline:
                raise Ack("The player has not been able to save this", Code.SYSTEM)
            time.sleep(0.02)
        self._mirror.announce("sticker", "stored_playlist")
        return []


def corrected_position(position: str, counted: View, now: View) -> str:
    """Correct the position in `play`, which clients take from the queue's length before adding.

    If that length included the player's own choice, the added songs have replaced it, and so
    start one position earlier.
    """
    has_shifted = counted.shows_choice and now.queued and now.current == counted.current
    return str(integer(position) - 1) if has_shifted and integer(position, -1) > 1 else position


def _require(state: str, possible: str, reason: str) -> None:
    if state != possible:
        raise Ack(reason)


def _position(view: View, text: str) -> int:
    if (position := integer(text)) >= len(view.entries):
        raise Ack("Bad song index")
    return position


def _positions(view: View, text: str) -> range:
    """A range may start just past the last entry, but a single position must have one."""
    span = protocol.span(text)
    if span.start > len(view.entries) or (text.isdigit() and span.start == len(view.entries)):
        raise Ack("Bad song index")
    return range(len(view.entries))[span]


def _position_of(view: View, song: str) -> int:
    wanted = integer(song)
    for position, entry in enumerate(view.entries):
        if entry.id == wanted:
            return position
    raise Ack("No such song", Code.NO_EXIST)
