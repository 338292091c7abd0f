"""The players' histories on the home computer: collect them, and read each player's part."""

import heapq
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from tonewheel.device.delivery.handover import Handover, Receipt
from tonewheel.device.history.log import OUTCOMES, Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.listing import load_listing
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.taste import TrackHistory
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore

_IN_MEMORY = Home.at(os.devnull)
"""A home with no files, whose databases live in memory."""
_UNBAN_OFFSET = 1 << 40
"""Added to a like's sequence number to make the unban that other players get in its place."""
_WEEK = 7 * 24 * 3600
_A_MONDAY = 4 * 24 * 3600


@dataclass(frozen=True)
class PlayerHistory:
    listening: TrackHistory
    """The player's events and the home computer's own, with the ratings in the tags."""
    liked: set[int]
    banned: set[int]
    """The tracks banned on any player, since a ban holds for all."""
    verdicts: list[Event]
    """The events that the player needs in order to agree on `liked` and `banned`."""


def receipts_for(home: Home, player_id: str) -> list[Receipt]:
    """Return the receipts for the parts of the player's log that have been collected.

    Collecting writes to two stores, and either may be restored alone. So both must have a receipt.
    """
    with PlayerStore(home) as players, History(home) as history:
        return _receipts(players, history, player_id)


def _receipts(players: PlayerStore, history: History, player_id: str) -> list[Receipt]:
    collected = history.collected()
    return [receipt for receipt in players.receipts(player_id) if receipt.digest in collected]


def collect_history(home: Home, player_id: str, handovers: Iterable[Handover]) -> None:
    """Merge stretches of a player's log into the history, and keep their receipts."""
    with PlayerStore(home, write=True) as players, History(home, write=True) as history:
        for receipt, events in handovers:
            _collect(players, history, player_id, events)
            # The player left out the stretch's start on the strength of a receipt. If a damaged
            # store has been replaced since, that is gone, and the start must be sent again.
            last_left_out = receipt.last - len(events)
            if last_left_out < receipt.first or any(
                old.first <= last_left_out <= old.last
                for old in _receipts(players, history, player_id)
            ):
                players.add_receipt(player_id, receipt)
                history.mark_collected(receipt.digest, players.receipt_digests())


def collect_events(home: Home, player_id: str, events: Iterable[Event]) -> None:
    """Merge events from a player of another version, which asks for no receipts."""
    with PlayerStore(home, write=True) as players, History(home, write=True) as history:
        _collect(players, history, player_id, events)


def _collect(
    players: PlayerStore, history: History, player_id: str, events: Iterable[Event]
) -> None:
    events = [event for event in events if event.sequence < _UNBAN_OFFSET]
    listened = {event.run for event in events if event.kind in OUTCOMES}
    # A player's log also holds the verdicts that the home computer sent it.
    judged = {event.run for event in events} - listened
    players.claim_runs(player_id, listened | {r for r in judged if not history.has_verdicts(r)})
    history.merge(events)


def read_player_history(
    home: Home, ids: Ints, other_runs: Container[int], uncollected: Home | None = None
) -> PlayerHistory:
    """Read a player's history on the tracks `ids`, with the events in `uncollected` added."""
    listing = load_listing(home)
    with History(home) as history, History(uncollected or _IN_MEMORY) as pending:
        merged = {event[:2]: event for event in history.verdicts()}
        for event in pending.verdicts():
            if event.sequence < _UNBAN_OFFSET and (event.undone or event[:2] not in merged):
                merged[event[:2]] = event
        verdicts = list(_verdicts_for_player(merged.values(), other_runs))
        with History(_IN_MEMORY) as scratch:
            scratch.merge(verdicts)
            liked, banned = scratch.liked(), scratch.banned()
        events = _newest_first(history, pending) if pending.count() else history.newest_first()
        own = (row for row in events if row[0] not in other_runs) if other_runs else events
        listening = TrackHistory.of_log(own, listing, ids, liked, banned)
    return PlayerHistory(listening.rated(listing, ids, liked, banned), liked, banned, verdicts)


def _newest_first(history: History, pending: History) -> Iterator[Event]:
    """Yield the events in the order that they will have once the `pending` ones are collected."""

    def new(*, dated: bool) -> Iterator[Event]:
        events = (e for e in map(Event._make, pending.newest_first()) if bool(e.time) == dated)
        return (event for event in events if not history.has(event.run, event.sequence))

    undone = {event[:2] for event in pending.everything() if event.undone}
    known = (Event._make(row) for row in history.newest_first() if row[:2] not in undone)
    merged = heapq.merge(
        known, new(dated=True), key=lambda e: (e.time or e.rank / 1000, e.rank), reverse=True
    )
    return chain(new(dated=False), merged)  # a sync dates those after all others


def _verdicts_for_player(verdicts: Iterable[Event], other_runs: Container[int]) -> Iterator[Event]:
    """Yield all verdicts but other players' likes. One that may lift a ban becomes an unban."""
    once_banned = set()
    for event in sorted(verdicts, key=Event.order):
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
    counts: Counter[tuple[float, str]] = Counter()
    with PlayerStore(home) as players, History(home) as history:
        runs = players.runs(player.id)
        for run, start, kind, count in history.listens_by_period(_A_MONDAY, _WEEK):
            if run in runs:
                counts[start, kind] += count
    return [
        Week(start, counts[start, "finished"] + counts[start, "skipped"], counts[start, "skipped"])
        for start in sorted({start for start, _ in counts})
    ]


def ban(home: Home, track: int, banned: bool = True) -> None:
    """Ban or unban a track for every player, from its next sync on."""
    with History(home, write=True) as history:
        history.record(track, "ban" if banned else "unban")
