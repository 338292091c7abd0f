"""What the web pages read and write in the players' history: skip rates and bans."""

from collections import Counter
from typing import NamedTuple

from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore

_WEEK = 7 * 24 * 3600
_A_MONDAY = 4 * 24 * 3600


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
