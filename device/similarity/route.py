"""A smooth path from one track to another."""

from itertools import pairwise

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Track
from tonewheel.device.similarity.similar import Neighbour, Search, searching
from tonewheel.device.similarity.variety import SONGS_REMEMBERED, Variety
from tonewheel.device.storage.arrays import Ints, Mask
from tonewheel.native.kernels import Floats, floats

_LONGEST = SONGS_REMEMBERED - 2
_BANDS, _TRACKS_A_BAND = 25, 20
_POWER = 6
"""Steps are raised to this power before they are summed, so the longest one counts most."""
_PRICE_OF_VARIETY = 1.1
"""Variety may lengthen the longest step by this factor. Beyond it, artists may repeat."""
_MOST_TRIES = 100


def route(home: Home, first: int, last: int, n: int = 10, raw: bool = False) -> list[Neighbour]:
    """Return both ends and up to `n` tracks between, each with its distance from the one before.

    Tracks are ordered by how much nearer they are to the last than to the first. Dynamic
    programming then finds the path through that order whose longest steps are shortest.
    """
    if n > _LONGEST:
        raise TonewheelError(f"A path has at most {_LONGEST} tracks between its ends.")
    with searching(home, raw) as search:
        tracks = _between(search, first, last, n)
        part = search.space.subset([track.id for track in tracks])
        rows = part.ids.searchsorted([track.id for track in tracks])
        steps = floats([part.distances(row)[rows] for row in rows.tolist()])
        path = _best_path(steps, n, np.ones(len(tracks), bool))
        if not raw:
            path = _varied(search, tracks, steps, path)
    lengths = [0.0, *(float(steps[pair]) for pair in pairwise(path))]
    return [Neighbour(tracks[node], length) for node, length in zip(path, lengths, strict=True)]


def _between(search: Search, first: int, last: int, n: int) -> list[Track]:
    """Return both ends, with candidates between them in the order of their progress.

    The way is cut into bands, and each band gives the tracks that make the smallest detour.
    """
    start, end = search.distances(first), search.distances(last)
    rows = np.flatnonzero(search.is_fit & ~np.isin(search.space.ids, [first, last]))
    progress, detour = (start - end)[rows], (start + end)[rows]
    edges = np.linspace(progress.min(initial=0), progress.max(initial=0), _BANDS + 1)[1:-1]
    bands, kept = edges.searchsorted(progress), list[Ints]()
    for band in range(_BANDS):
        inside = np.flatnonzero(bands == band)
        kept.append(inside[detour[inside].argsort(kind="stable")[: _TRACKS_A_BAND + n // 4]])
    chosen = np.concatenate(kept)
    ids = search.space.ids[rows[chosen[progress[chosen].argsort(kind="stable")]]]
    inner = (track for track in search.library.tracks(ids) if not track.missing)
    return [search.library.track(first), *inner, search.library.track(last)]


def _best_path(steps: Floats, n: int, allowed: Mask) -> list[int]:
    """The nodes of the best path that only goes forward, with up to `n` between its ends."""
    forward = np.triu(np.ones(steps.shape, bool), 1) & allowed
    costs = np.where(forward, (steps - steps[forward].min()).astype(float) ** _POWER, np.inf)
    totals, origins = costs[0], []
    for _ in range(min(n, int(allowed.sum()) - 2)):
        options = totals[:, None] + costs
        origins.append(options.argmin(axis=0))
        totals = options.min(axis=0)
    path = [len(steps) - 1]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return [0, *reversed(path)]


def _varied(search: Search, tracks: list[Track], steps: Floats, path: list[int]) -> list[int]:
    """Search again without the tracks that spoil the variety, unless a step grows too long."""

    def longest(nodes: list[int]) -> float:
        return float(steps[nodes[:-1], nodes[1:]].max())

    n, limit = len(path) - 2, _PRICE_OF_VARIETY * longest(path)
    allowed, needed = np.ones(len(tracks), bool), set[int]()
    for _ in range(_MOST_TRIES * 10 // max(n, 10) + 5):
        repeating, crowding = _offenders(search, tracks, path)
        if repeating:
            allowed[repeating] = False
            path = _best_path(steps, n, allowed)
        elif crowding := [node for node in crowding if node not in needed][: 1 + n // 10]:
            allowed[crowding] = False
            other = _best_path(steps, n, allowed)
            if len(other) == len(path) and longest(other) <= limit:
                path = other
            else:
                allowed[crowding] = True
                needed.update(crowding)
        else:
            return path
    repeating, _ = _offenders(search, tracks, path)
    return [node for node in path if node not in repeating]


def _offenders(search: Search, tracks: list[Track], path: list[int]) -> tuple[list[int], list[int]]:
    """The inner nodes that repeat a song, and those whose artist or album crowds the path."""
    variety, goal = (Variety(search.recording, [tracks[end]]) for end in (0, -1))
    repeating, crowding = [], []
    for node in path[1:-1]:
        if variety.repeats(tracks[node]) or goal.repeats(tracks[node]):
            repeating.append(node)
        elif variety.crowds(tracks[node]):
            crowding.append(node)
        variety.add(tracks[node])
    return repeating, crowding
