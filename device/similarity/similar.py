"""Tracks like one or several others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.playable import unfit_ids
from tonewheel.device.similarity.duplicates import load_duplicates
from tonewheel.device.similarity.related import WebBlend
from tonewheel.device.similarity.space import require_space
from tonewheel.device.similarity.variety import Recording, varied
from tonewheel.native.kernels import Floats

# How far beyond the length of a list we look for other artists. Past that, nearness matters more.
_LOOK_AHEAD = 1000
_TRACKS_CACHED = 20_000
_SEEDS_AN_ARTIST = 8


class Neighbour(NamedTuple):
    track: Track
    distance: float


def similar(home: Home, seeds: Sequence[int], n: int = 10, raw: bool = False) -> list[Neighbour]:
    """The `n` tracks nearest to the seeds, nearest first. `raw` is by sound, without variety."""
    with searching(home, raw) as search:
        return search.around(seeds, n)


def typical_tracks(home: Home, tracks: Sequence[Track]) -> list[Track]:
    """The few that stand for an artist's tracks, the one nearest to their mean first.

    Those that stay out of lists count only if the artist has no others.
    """
    if len(tracks) == 1:
        return list(tracks)
    space, is_unfit = require_space(home), np.isin([each.id for each in tracks], unfit_ids(home))
    tracks = list(compress(tracks, ~is_unfit)) or tracks
    if not (placed := [track for track in tracks if track.id in space]):
        raise TonewheelError(f"{tracks[0].path} is not analysed yet. Run 'tonewheel scan'.")
    vectors = space.vectors([space.row(track.id) for track in placed])
    return [placed[at] for at in np.argsort(vectors @ -vectors.mean(axis=0))[:_SEEDS_AN_ARTIST]]


def similar_to_each(
    home: Home, n: int = 10, raw: bool = False
) -> Iterator[tuple[Track, list[Neighbour]]]:
    """Every analysed track, with what `similar` gives for it."""
    with searching(home, raw) as search:
        for track in search.library.tracks(search.space.ids):
            if not track.missing:
                yield track, search.around([track.id], n)


@contextmanager
def searching(home: Home, raw: bool = False) -> Iterator["Search"]:
    with Library(home) as library:
        yield Search(library, raw)


class Search:
    """Answers any number of similarity queries on one open home."""

    def __init__(self, library: Library, raw: bool) -> None:
        space = require_space(library.home, library.measure)
        self.library, self.space, self.raw = library, space, raw
        self.is_fit = ~np.isin(space.ids, unfit_ids(library.home, by_kind=not raw))
        """For each row of the space, whether it may be listed."""
        self._blend = None if raw else WebBlend.load(library, space)
        self._offered = lru_cache(_TRACKS_CACHED)(self._track_to_offer)

    @cached_property
    def recording(self) -> Recording:
        return load_duplicates(self.library.home).recording

    def distances(self, track_id: int) -> Floats:
        """The distance to each row of the space. Every list and path is ranked by these."""
        if track_id not in self.space:
            path = self.library.track(track_id).path
            raise TonewheelError(f"{path} is missing or not analysed yet. Run 'tonewheel scan'.")
        row = self.space.row(track_id)
        by_sound = self.space.distances(row)
        return self._blend.distances(row, by_sound) if self._blend else by_sound

    def around(self, seeds: Sequence[int], n: int) -> list[Neighbour]:
        # The geometric mean, since between unlike seeds a plain mean favours what is like none.
        distances = reduce(np.multiply, (self.distances(s) ** (1 / len(seeds)) for s in seeds))
        candidates = (track for track in self.ranked(distances, n) if track.id not in seeds)
        if self.raw:
            chosen = [track for _, track in zip(range(n), candidates, strict=False)]
        else:
            chosen = varied(candidates, n, self.recording, self.library.tracks(seeds))
        rows = self.space.ids.searchsorted([track.id for track in chosen])
        return list(map(Neighbour, chosen, distances[rows].tolist()))

    def ranked(self, distances: Floats, wanted: int) -> Iterator[Track]:
        """Yield more than `wanted` tracks, nearest first. They are sorted and read as needed."""
        given, distances = 0, np.where(self.is_fit, distances, np.inf)
        for count in (2 * wanted + 20, 2 * wanted + _LOOK_AHEAD):
            last = min(count, len(distances)) - 1
            rows = np.flatnonzero(self.is_fit & (distances <= np.partition(distances, last)[last]))
            rows = rows[np.argsort(distances[rows], kind="stable")][given:count]
            yield from filter(None, map(self._offered, self.space.ids[rows].tolist()))
            given = count

    def _track_to_offer(self, track_id: int) -> Track | None:
        return next((each for each in self.library.tracks([track_id]) if not each.missing), None)
