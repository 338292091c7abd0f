"""Find the events that the other end of a sync lacks, so that only those travel.

A player hands its log over in stretches, and the home computer keeps a receipt for each. A receipt
names the stretch's content, so it no longer fits once an event in it is undone or dated, or on a
cloned or restored card that has gone another way. Whatever has no fitting receipt is sent. The
last stretch grows from sync to sync, and its new receipt takes the place of the earlier ones.

Only verdicts travel back. They are compared in groups, by a checksum of each group.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tonewheel.device.history.clock import LEAP
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home

_LONGEST_STRETCH = 10_000
_GROUPS = 1021


class Receipt(NamedTuple):
    """The events from `first` to `last` to arrive in a player's log, counted from 1."""

    first: int
    last: int
    digest: str


class Handover(NamedTuple):
    receipt: Receipt
    events: list[Event]
    """Those of the stretch that no earlier receipt covers."""


def handovers(player: Home, receipts: Iterable[Receipt] = ()) -> Iterator[Handover]:
    """Yield each stretch of the log that has no receipt, with the events that home lacks."""
    known = sorted(receipts, key=lambda receipt: (receipt.first, -receipt.last))
    with History(player) as history:
        count = history.count()
        for first in range(1, count + 1, _LONGEST_STRETCH):
            last = min(first + _LONGEST_STRETCH - 1, count)
            # The digest first, so that it never stands for a change that the events lack.
            if (receipt := Receipt(first, last, history.digest(first, last))) in known:
                continue
            start = first
            for old in known:
                is_next = old.first <= start <= min(old.last, last)
                if is_next and history.digest(old.first, old.last) == old.digest:
                    start = old.last + 1
            yield Handover(receipt, history.stretch(start, last))


def known_verdicts(player: Home) -> dict[int, int]:
    """Return a checksum of each group of the player's verdicts."""
    with History(player) as history:
        return _checksums(history.verdicts())


def missing_verdicts(verdicts: Sequence[Event], known: Mapping[int, int]) -> list[Event]:
    """Return the `verdicts` in the groups whose checksums differ from the player's."""
    checksums = _checksums(verdicts)
    differing = {group for group, checksum in checksums.items() if known.get(group) != checksum}
    return [event for event in verdicts if event.track % _GROUPS in differing]


def _checksums(verdicts: Iterable[Event]) -> dict[int, int]:
    checksums: dict[int, int] = {}
    for event in verdicts:
        # A merge replaces a date only by a far earlier one, so two logs may differ by less.
        era = -1 if event.time is None else event.time // LEAP
        state = b"%d %d %d %d %d" % (event.run, event.sequence, event.rank, era, event.undone)
        checksum = int.from_bytes(hashlib.blake2s(state, digest_size=6).digest())
        group = event.track % _GROUPS
        checksums[group] = checksums.get(group, 0) ^ checksum
    return checksums
