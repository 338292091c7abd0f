"""Combine similarity by sound and by the web (Pohle 6), for tracks and for artists."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key, has_words
from tonewheel.device.similarity.artists import (
    ArtistShare,
    artist_settings,
    did_you_mean,
    is_meant,
    load_share,
)
from tonewheel.device.similarity.model import Space, unit
from tonewheel.device.similarity.space import require_space
from tonewheel.device.storage.arrays import Ints
from tonewheel.native.kernels import Floats

_SHORTLIST = 1000
_UNREAD = -2
_TRACKS_SAMPLED = 16


def by_mean_rank(web: Floats, weight: float) -> Ints:
    """Reorder candidates that come sorted by sound, using their `web` scores (NaN if unknown).

    Those with web data trade places only among themselves. All others keep the very rank that
    their sound gave them, so lacking web data is neither a penalty nor an advantage.
    """
    order = np.arange(len(web))
    places = np.flatnonzero(~np.isnan(web))
    descending = np.sort(-web[places])
    first, last = (descending.searchsorted(-web[places], side) for side in ("left", "right"))
    by_sound, by_web = np.arange(1, len(places) + 1), (first + last + 1) / 2
    # Where few are covered, a trade of places spans many ranks of sound, so the web weighs less.
    web_weight = weight * np.sqrt(len(places) / max(len(web), 1))
    # Geometric, as the step from 1st to 5th is a large one and that from 101st to 105th is not.
    mean_rank = by_sound ** (1 - weight) * by_web**web_weight
    order[places] = places[np.argsort(mean_rank, kind="stable")]
    return order


class WebBlend:
    """Brings artist knowledge into the distances between a space's tracks."""

    def __init__(self, library: Library, space: Space, share: ArtistShare, weight: float) -> None:
        self._library, self._space, self._share, self._weight = library, space, share, weight
        self._artists = np.full(len(space), _UNREAD)

    @classmethod
    def load(cls, library: Library, space: Space) -> "WebBlend | None":
        """Load the blend, or None if there is no artist knowledge or its weight is 0."""
        if not (share := load_share(library.home)):
            return None
        weight = artist_settings(library.home).web_weight
        return cls(library, space, share, weight) if weight else None

    def distances(self, row: int, by_sound: Floats) -> Floats:
        """Redistribute the nearest tracks' distances according to their combined rank."""
        (seed,) = self._artists_of(np.array([row]))
        if seed < 0:
            return by_sound
        count = min(_SHORTLIST, len(by_sound))
        near = np.argpartition(by_sound, count - 1)[:count]
        near = near[np.lexsort((near, by_sound[near]))]
        artists = self._artists_of(near)
        # The seed's own artist would always score best, so it keeps its rank by sound.
        known = (artists >= 0) & (artists != seed)
        web = np.full(count, np.nan, np.float32)
        web[known] = self._share.similarity(seed, artists[known])
        blended = by_sound.copy()
        blended[near[by_mean_rank(web, self._weight)]] = by_sound[near]
        return blended

    def _artists_of(self, rows: Ints) -> Ints:
        """Look up the tracks' artists on demand, since a query needs only a few of them."""
        if len(unread := rows[self._artists[rows] == _UNREAD]):
            self._artists[unread] = self._share.rows(
                self._library.texts("artist_key", self._space.ids[unread].tolist())
            )
        return self._artists[rows]


class Related(NamedTuple):
    name: str
    key: str
    covered: bool
    """Whether the web knows the artist."""


class RelatedArtists:
    """Finds a library's similar artists. It holds nothing open, and threads may share it."""

    def __init__(self, home: Home) -> None:
        space = require_space(home)
        self._weight = artist_settings(home).web_weight
        self._share = load_share(home)
        with Library(home) as library:
            own = library.ids_by_artist()
            first = [int(ids.partition(",")[0]) for ids in own.values()]
            names = dict(zip(own, library.texts("main_artist", first), strict=True))
            tracks = defaultdict(list, {key: [ids] for key, ids in own.items()})
            for track, artists in library.shared_tracks():
                for name in artists.split("; ")[1:]:
                    names.setdefault(artist_key(name), name)
                    tracks[artist_key(name)].append(str(track))
        sampled = {key: _some_rows(space, ",".join(ids)) for key, ids in tracks.items()}
        sampled = {key: rows for key, rows in sampled.items() if len(rows)}
        self._names = [names[key] for key in sampled]
        self._has_own = np.array([key in own for key in sampled], bool)
        self.keys: list[str] = list(sampled)
        self._places = {key: place for place, key in enumerate(self.keys)}
        self._sounds = _mean_sounds(space, list(sampled.values()))
        self.rows = self._share.rows(self.keys) if self._share else np.full(len(sampled), -1)

    def __contains__(self, name: str) -> bool:
        return artist_key(name) in self._places

    def find(self, text: str) -> Related:
        """Find an artist by any spelling, whole words of the name, or a long name with a slip."""
        key = artist_key(text)
        if key not in self._places:
            import difflib

            named = zip(self.keys, self._names, strict=True)
            holding = [each for each, name in named if has_words(name, text[:200])]
            close = difflib.get_close_matches(key[:200], self.keys, 3, cutoff=0.7)
            close += [each for each in self.keys if key and key in each and each not in close][:3]
            names = [self._names[self._places[each]] for each in close]
            if not holding and not (close and is_meant(text, names[0])):
                unknown = f"No artist in the library has the name '{text}'."
                raise TonewheelError(unknown + did_you_mean(names))
            key = min(holding, key=len) if holding else close[0]
        return self._artist(self._places[key])

    def like(
        self, name: str, n: int = 10, weight: float | None = None, web: Floats | None = None
    ) -> list[Related]:
        """The `n` most similar artists. `web` may give other scores for the share's rows."""
        seed = self._places[self.find(name).key]
        weight = self._weight if weight is None else weight
        order = np.argsort(-(self._sounds @ self._sounds[seed]), kind="stable")
        # A mere guest sounds just like the host, which is no news.
        order = order[(order != seed) & self._has_own[order]]
        rows = self.rows[order]
        scores = np.full(len(order), np.nan, np.float32)
        if web is not None:
            scores[rows >= 0] = web[rows[rows >= 0]]
        elif self._share and self.rows[seed] >= 0:
            scores[rows >= 0] = self._share.similarity(self.rows[seed], rows[rows >= 0])
        return [self._artist(place) for place in order[by_mean_rank(scores, weight)][:n]]

    def _artist(self, place: int) -> Related:
        return Related(self._names[place], self.keys[place], bool(self.rows[place] >= 0))


def _some_rows(space: Space, listed_ids: str) -> Ints:
    """An even sample of the rows of those listed tracks that the space has."""
    ids = np.fromstring(listed_ids, np.int64, sep=",")
    rows = space.ids.searchsorted(space.among(ids))
    return np.asarray(rows[:: len(rows) // _TRACKS_SAMPLED + 1])


def _mean_sounds(space: Space, rows: list[Ints]) -> Floats:
    if not rows:
        return space.vectors([])
    starts = np.cumsum([0, *map(len, rows[:-1])])
    return unit(np.add.reduceat(space.vectors(np.concatenate(rows)), starts))
