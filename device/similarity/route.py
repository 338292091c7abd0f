"""A smooth path from one track to another."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Track
from tonewheel.device.similarity.similar import Neighbour, Search, searching
from tonewheel.device.similarity.variety import SONGS_REMEMBERED, Variety

_LONGEST = SONGS_REMEMBERED - 2


def route(home: Home, first: int, last: int, n: int = 10, raw: bool = False) -> list[Neighbour]:
    """Return both ends and up to `n` tracks between, each with its distance from the one before.

    Tracks go in one by one, each where it adds least to the sum of the squared steps. Squares make
    two short steps cheaper than one long one.
    """
    if n > _LONGEST:
        raise TonewheelError(f"A path has at most {_LONGEST} tracks between its ends.")
    with searching(home, raw) as search:
        path = _Path(search, first, last)
        while len(path.tracks) < n + 2 and path.grow():
            pass
        steps = [0.0, *(path.step(one, other) for one, other in pairwise(path.tracks))]
        return list(map(Neighbour, path.tracks, steps))


class _Insertion(NamedTuple):
    cost: float
    track: Track


class _Path:
    def __init__(self, search: Search, first: int, last: int) -> None:
        self._search = search
        self._distances = lru_cache(8)(search.distances)
        self._distances(last)  # refuses an end that isn't analysed
        self.tracks = [search.library.track(first), search.library.track(last)]
        self._insertions = [self._best_insertion(0)]
        """The best insertion for each gap between two tracks."""

    def step(self, one: Track, other: Track) -> float:
        return float(self._distances(one.id)[self._search.space.row(other.id)])

    def grow(self) -> bool:
        """Make the cheapest insertion. Returns False if no track is left."""
        while costs := [(each.cost, gap) for gap, each in enumerate(self._insertions) if each]:
            _, gap = min(costs)
            insertion = self._best_insertion(gap)  # tracks added since may rule the old one out
            if insertion and insertion == self._insertions[gap]:
                self.tracks.insert(gap + 1, insertion.track)
                self._insertions[gap : gap + 1] = map(self._best_insertion, (gap, gap + 1))
                return True
            self._insertions[gap] = insertion
        return False

    def _best_insertion(self, gap: int) -> _Insertion | None:
        left, right = self.tracks[gap : gap + 2]
        costs = self._distances(left.id) ** 2 + self._distances(right.id) ** 2
        taken = {track.id for track in self.tracks}
        free = (track for track in self._search.ranked(costs, len(taken)) if track.id not in taken)
        if self._search.raw:
            track = next(free, None)
        else:
            # Crowding is judged by the tracks added last, so add those around the gap last.
            inwards = sorted(range(len(self.tracks)), key=lambda place: -abs(place - gap - 0.5))
            variety = Variety(self._search.recording, [self.tracks[place] for place in inwards])
            track = variety.choose(each for each in free if not variety.repeats(each))
        if not track:
            return None
        cost = float(costs[self._search.space.row(track.id)]) - self.step(left, right) ** 2
        return _Insertion(cost, track)
