"""The rules of every generated list: no song twice, and no artist or album that crowds it."""

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable

from tonewheel.device.library.catalogue import Track
from tonewheel.device.library.names import song_name

Recording = Callable[[int], int]
"""Maps a track's ID to a number that its duplicates share."""

# An artist or album may take two places in ten.
_PLACES = 2
_SPAN = 10
SONGS_REMEMBERED = 200


class _Recent:
    """How often each key occurs among the last `length` tracks."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._tracks: deque[list[Hashable]] = deque()
        self._counts: Counter[Hashable] = Counter()

    def add(self, keys: list[Hashable]) -> None:
        self._tracks.append(keys)
        self._counts.update(keys)
        if len(self._tracks) > self._length:
            for key in self._tracks.popleft():
                self._counts[key] -= 1
                if not self._counts[key]:
                    del self._counts[key]

    def most(self, keys: list[Hashable]) -> int:
        return max((self._counts[key] for key in keys), default=0)


class Variety:
    """Judges what may come next in an endless stream, such as a shuffle."""

    def __init__(self, recording: Recording, recent: Iterable[Track] = ()) -> None:
        """`recent` is what came before, oldest first."""
        self._recording = recording
        self._songs = _Recent(SONGS_REMEMBERED)
        self._sources = _Recent(_SPAN - 1)
        for track in recent:
            self.add(track)

    def add(self, track: Track) -> None:
        self._songs.add(_song_keys(track, self._recording))
        self._sources.add(_source_keys(track))

    def repeats(self, track: Track) -> bool:
        """Whether the track, a duplicate or another version of it was among the last 200."""
        return self._songs.most(_song_keys(track, self._recording)) > 0

    def crowds(self, track: Track) -> bool:
        """Whether its artist or album would have more than two places in the last ten."""
        return self._sources.most(_source_keys(track)) >= _PLACES

    def choose(self, candidates: Iterable[Track]) -> Track | None:
        """Return the first track that breaks no rule, else the least offending. It isn't added."""
        passed_over: list[tuple[bool, int, int, Track]] = []
        for track in candidates:
            repeats, crowding = self.repeats(track), self._sources.most(_source_keys(track))
            if not repeats and crowding < _PLACES:
                return track
            passed_over.append((repeats, crowding, len(passed_over), track))
        return min(passed_over)[-1] if passed_over else None


def varied(
    candidates: Iterable[Track], n: int, recording: Recording, seeds: Iterable[Track] = ()
) -> list[Track]:
    """The first `n` candidates that keep the rules and repeat no seed, in their given order.

    It reads no further than it must. Where there are too few artists to fill the list, they
    share the remaining places evenly. A song is never repeated to fill it.
    """
    songs = {key for seed in seeds for key in _song_keys(seed, recording)}
    taken: Counter[Hashable] = Counter()
    chosen: dict[int, Track] = {}
    waiting: Iterable[tuple[int, Track, list[Hashable]]]
    waiting = ((rank, track, _source_keys(track)) for rank, track in enumerate(candidates))
    places = max(_PLACES, math.ceil(n * _PLACES / _SPAN))
    while waiting and len(chosen) < n:
        crowding = []
        for rank, track, sources in waiting:
            if any(taken[key] >= places for key in sources):
                crowding.append((rank, track, sources))
            elif songs.isdisjoint(keys := _song_keys(track, recording)):
                songs.update(keys)
                taken.update(sources)
                chosen[rank] = track
                if len(chosen) == n:
                    break
        waiting, places = crowding, places + 1
    return [chosen[rank] for rank in sorted(chosen)]


def _song_keys(track: Track, recording: Recording) -> list[Hashable]:
    """Keys that identify a song: two tracks that share one are the same song."""
    name = song_name(track.tags.title)
    return [recording(track.id), *([(track.tags.artist_key, name)] if name else [])]


def _source_keys(track: Track) -> list[Hashable]:
    sources = [("album", track.tags.album_key), *(("artist", k) for k in track.tags.artist_keys)]
    return [source for source in sources if source[1]]
