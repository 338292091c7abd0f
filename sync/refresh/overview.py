"""A player as home knows it, while its card is away."""

from collections import Counter
from typing import NamedTuple

from tonewheel.device.delivery.manifest import Choice
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.sync.refresh.plan import Plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore

_WEEK = 7 * 24 * 3600
_A_MONDAY = 4 * 24 * 3600


class Week(NamedTuple):
    start: float
    """Unix time."""
    listens: int
    skips: int


def holdings(home: Home, player: KnownPlayer) -> list[Choice]:
    """The copies that have reached it."""
    with PlayerStore(home) as players:
        reasons = {track: stay.why for track, stay in players.stays(player.id).items()}
        return [Choice(track, reasons.get(track, "room")) for track in players.copies(player.id)]


def next_sync(home: Home, player: KnownPlayer) -> Plan:
    """What a sync would change if the player brought no new history."""
    return make_plan(home, player)


def skip_rates(home: Home, player: KnownPlayer) -> list[Week]:
    """For each week in which it finished or skipped anything, oldest first."""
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
    """For every player, from its next sync."""
    with History(home, write=True) as history:
        history.record(track, "ban" if banned else "unban")
