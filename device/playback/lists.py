"""The lists that the knob steps through, and what a place in `queue` or `radio` stands for."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Track
from tonewheel.device.library.lookup import find_album, find_track_or_artist
from tonewheel.device.library.playlist import PINNED, is_playlist, playlist_tracks
from tonewheel.device.playback.commands import BadCommand, List
from tonewheel.device.playback.events import Listener, Notice
from tonewheel.device.playback.play_order import ListMode, PlayOrder
from tonewheel.device.similarity.similar import typical_tracks
from tonewheel.device.text import first_few, fold, printable

ReadList = Callable[[PlayOrder], list[int]]

_MOST_NAMED = 10


def chosen_list(order: PlayOrder, command: List, emit: Listener) -> tuple[str, Sequence[int]]:
    """Return the name and the tracks of the list that a command asks for. No name is the wheel."""
    if command.ids:
        return command.name, _known(order, command.ids, emit)
    if command.name.lower() == "off":
        return "", []
    if is_playlist(path := Path(command.name)):
        return printable(path.stem), read_playlist(order, path, emit)
    lists = named_lists(order.home, emit)
    if command.name:
        wanted = fold(command.name)
        for name in sorted(lists, key=lambda name: fold(name) != wanted):
            if wanted in fold(name):
                return name, lists[name](order)
        raise BadCommand(f"No list is called '{command.name}'. There are: {', '.join(lists)}.")
    names = ["", *lists]
    playing = order.mode.name if isinstance(order.mode, ListMode) and not order.mode.album else ""
    at = (names.index(playing) if playing in names else 0) + command.steps
    while name := names[at % len(names)]:
        with suppress(TonewheelError):
            if ids := lists[name](order):
                return name, ids
        at += -1 if command.steps < 0 else 1
    return "", []


def named_lists(home: Home, emit: Listener) -> dict[str, ReadList]:
    """Each list's name, and a function that reads its tracks' IDs. Some may turn out empty."""
    lists: dict[str, ReadList] = {
        "Liked": _liked,
        "New": lambda order: _playable(order, order.library.new_arrivals()),
    }
    files = filter(is_playlist, (home.path / "playlists").glob("[!.]*"))
    for path in sorted(files, key=lambda path: (not path.name.startswith(PINNED), path)):
        if not re.fullmatch(r"Wheel( \d\d .*)?|Favourites", path.stem):  # the knob has those
            names = map(printable, (path.stem.removeprefix(PINNED), path.stem))
            name = next((name for name in names if name not in lists), printable(path.name))
            lists[name] = partial(read_playlist, path=path, emit=emit)
    return lists


def read_playlist(order: PlayOrder, path: Path, emit: Listener) -> list[int]:
    """Return a playlist's tracks, and name the entries that the library lacks."""
    try:
        ids, unknown = playlist_tracks(order.library, path)
    except OSError as error:
        raise BadCommand(f"{path} can't be read: {error.strerror}.") from None
    if unknown and not ids:
        raise BadCommand(
            f"No entry of {path} is in the library, such as {unknown[0]}. "
            "Add its folder with 'tonewheel scan'."
        )
    for entry in unknown[:_MOST_NAMED]:
        emit(Notice(f"Passing over {entry}: it is not in the library."))
    if len(unknown) > _MOST_NAMED:
        emit(Notice(f"{len(unknown) - _MOST_NAMED:,} more entries are not in the library."))
    return ids


def to_queue(order: PlayOrder, place: str, emit: Listener) -> list[int]:
    """Return the tracks of a playlist, one track, or else an album's."""
    if is_playlist(Path(place)):
        return [i for i in read_playlist(order, Path(place), emit) if i not in order.banned]
    try:
        return [order.find(place).id]
    except TonewheelError:
        if not (album := find_album(order.library, place)):
            raise
    return [track.id for track in album if track.id not in order.banned]


def radio_seeds(order: PlayOrder, place: str) -> list[Track]:
    """Return one track, or the typical ones of an artist."""
    if re.fullmatch("[@#][0-9]+", place):
        return [order.find(place)]
    return typical_tracks(order.home, find_track_or_artist(order.library, place))


def _known(order: PlayOrder, ids: Sequence[int], emit: Listener) -> list[int]:
    """Return the IDs that the library has, and name the others."""
    known = [track for (track,) in order.library.columns("id", ids=ids)]
    if unknown := [f"#{each}" for each in sorted(set(ids) - set(known))]:
        problem = f"There is no track {first_few(unknown, _MOST_NAMED, ', ')}."
        if not known:
            raise BadCommand(problem)
        emit(Notice(problem))
    return known


def _liked(order: PlayOrder) -> list[int]:
    """In the wheel's order, starting from where play is."""
    positions = np.sort(order.wheel.positions(sorted(order.likes - order.banned)))
    positions = positions[positions >= 0]
    start = int(positions.searchsorted(order.last_position, "right"))
    return _playable(order, order.wheel.ids[np.roll(positions, -start)].tolist())


def _playable(order: PlayOrder, ids: list[int]) -> list[int]:
    pairs = zip(ids, order.wheel.positions(ids).tolist(), strict=True)
    return [i for i, at in pairs if at >= 0 and order.rules.allowed[at] and i not in order.banned]
