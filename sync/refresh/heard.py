"""The home's history gathers every player's. Each player's taste comes from its own part."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tonewheel.device.history.log import OUTCOMES, VERDICTS, Event, History
from tonewheel.device.home import Home
from tonewheel.sync.refresh.players import PlayerStore

_IN_MEMORY = Home.at(os.devnull)
"""A home with no files, whose databases live in memory."""
_STAND_IN = 1 << 40
"""Added to a like's sequence number, for the unban that stands for it on other players."""


@dataclass(frozen=True)
class PlayerHistory:
    events: list[Event]
    """The player's and the home computer's own, oldest first."""
    liked: set[int]
    banned: set[int]
    """Anywhere: a ban holds for every player."""
    verdicts: list[Event]
    """What the player needs in order to agree on both."""


def collect_history(home: Home, player_id: str, events: Sequence[Event]) -> None:
    """Idempotent: events already stored are ignored."""
    events = [event for event in events if event.sequence < _STAND_IN]
    with PlayerStore(home, write=True) as players, History(home, write=True) as history:
        # A player's log also holds the verdicts that home sent it.
        sent = {event.run for event in history.everything() if event.kind in VERDICTS}
        runs = {event.run for event in events if event.kind in OUTCOMES or event.run not in sent}
        players.claim_runs(player_id, runs)
        history.merge(events)


def read_player_history(
    home: Home, other_runs: set[int], uncollected: Sequence[Event] = ()
) -> PlayerHistory:
    with History(home) as history:
        merged = {event[:2]: event for event in history.everything()}
    uncollected = [event for event in uncollected if event.sequence < _STAND_IN]
    new = {event[:2]: event for event in uncollected if event.undone or event[:2] not in merged}

    def when(event: Event) -> tuple[float, int]:
        """By time, since a player with no clock ranks its events below all of the home's."""
        return event.time or (math.inf if event[:2] in new else event.rank / 1000), event.rank

    events = sorted((merged | new).values(), key=when)
    verdicts = list(_verdicts_for_player(events, other_runs))
    with History(_IN_MEMORY) as judge:
        judge.merge(verdicts)
        liked, banned = judge.liked(), judge.banned()
    counted = [event for event in events if not event.undone and event.run not in other_runs]
    return PlayerHistory(counted, liked, banned, verdicts)


def _verdicts_for_player(events: Sequence[Event], other_runs: set[int]) -> Iterator[Event]:
    """Another player's like stays its own. If it may have lifted a ban, it goes as an unban."""
    verdicts = (event for event in events if event.kind in VERDICTS)
    once_banned = set()
    for event in sorted(verdicts, key=lambda event: (event.rank, event.run, event.sequence)):
        if event.kind == "ban":
            once_banned.add(event.track)
        if event.kind != "like" or event.run not in other_runs:
            yield event
        elif event.track in once_banned:
            yield event._replace(sequence=event.sequence + _STAND_IN, kind="unban")
