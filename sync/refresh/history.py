"""The players' histories on the home computer: collect them, and read each player's part."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tonewheel.device.history.log import OUTCOMES, VERDICTS, Event, History
from tonewheel.device.home import Home
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore

_IN_MEMORY = Home.at(os.devnull)
"""A home with no files, whose databases live in memory."""
_UNBAN_OFFSET = 1 << 40
"""Added to a like's sequence number to make the unban that other players get in its place."""
_WEEK = 7 * 24 * 3600
_A_MONDAY = 4 * 24 * 3600


@dataclass(frozen=True)
class PlayerHistory:
    events: list[Event]
    """The player's events and the home computer's own, oldest first."""
    liked: set[int]
    banned: set[int]
    """The tracks banned on any player, since a ban holds for all."""
    verdicts: list[Event]
    """The events that the player needs in order to agree on `liked` and `banned`."""


def collect_history(home: Home, player_id: str, events: Sequence[Event]) -> None:
    """Merge a player's events into the history. Idempotent: those already stored are ignored."""
    events = [event for event in events if event.sequence < _UNBAN_OFFSET]
    with PlayerStore(home, write=True) as players, History(home, write=True) as history:
        # A player's log also holds the verdicts that the home computer sent it.
        sent = {event.run for event in history.everything() if event.kind in VERDICTS}
        runs = {event.run for event in events if event.kind in OUTCOMES or event.run not in sent}
        players.claim_runs(player_id, runs)
        history.merge(events)


def read_player_history(
    home: Home, other_runs: set[int], uncollected: Sequence[Event] = ()
) -> PlayerHistory:
    with History(home) as history:
        merged = {event[:2]: event for event in history.everything()}
    uncollected = [event for event in uncollected if event.sequence < _UNBAN_OFFSET]
    new = {event[:2]: event for event in uncollected if event.undone or event[:2] not in merged}

    def order(event: Event) -> tuple[float, int]:
        """Sort by time, since a player with no clock ranks its events below all others."""
        return event.time or (math.inf if event[:2] in new else event.rank / 1000), event.rank

    events = sorted((merged | new).values(), key=order)
    verdicts = list(_verdicts_for_player(events, other_runs))
    with History(_IN_MEMORY) as scratch:
        scratch.merge(verdicts)
        liked, banned = scratch.liked(), scratch.banned()
    counted = [event for event in events if not event.undone and event.run not in other_runs]
    return PlayerHistory(counted, liked, banned, verdicts)


def _verdicts_for_player(events: Sequence[Event], other_runs: set[int]) -> Iterator[Event]:
    """Yield all verdicts but other players' likes. One that may lift a ban becomes an unban."""
    verdicts = (event for event in events if event.kind in VERDICTS)
    once_banned = set()
    for event in sorted(verdicts, key=lambda event: (event.rank, event.run, event.sequence)):
        if event.kind == "ban":
            once_banned.add(event.track)
        if event.kind != "like" or event.run not in other_runs:
            yield event
        elif event.track in once_banned:
            yield event._replace(sequence=event.sequence + _UNBAN_OFFSET, kind="unban")


class Week(NamedTuple):
    start: float
    """Unix time."""
    listens: int
    skips: int


def skip_rates(home: Home, player: KnownPlayer) -> list[Week]:
    """Count the player's listens and skips in each week that has any, oldest first."""
    with PlayerStore(home) as players, History(home) as history:
        runs = players.runs(player.id)
        counts = Counter(
            (event.time - (event.time - _A_MONDAY) % _WEEK, event.kind)
            for event in history.events()
            if event.run in runs and event.time and event.kind in ("finished", "skipped")
        )
    return [
        Week(start, counts[start, "finished"] + counts[start, "skipped"], counts[start, "skipped"])
        for start in sorted({start for start, _ in counts})
    ]


def ban(home: Home, track: int, banned: bool = True) -> None:
    """Ban or unban a track for every player, from its next sync on."""
    with History(home, write=True) as history:
        history.record(track, "ban" if banned else "unban")
