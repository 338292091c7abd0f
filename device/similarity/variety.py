"""The rules of every generated list: no song twice, and no artist or album that crowds it."""

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable

from tonewheel.device.library.names import song_name
from tonewheel.device.library.track import Track

Recording = Callable[[int], int]
"""From a track's ID to a number that its duplicates share."""

# An artist or album may take two places in ten.
_PLACES = 2
_SPAN = 10
SONGS_REMEMBERED = 200


class _Recent:
    """How often each mark occurs among the last `length` tracks."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._tracks: deque[list[Hashable]] = deque()
        self._counts: Counter[Hashable] = Counter()

    def add(self, marks: list[Hashable]) -> None:
        self._tracks.append(marks)
        self._counts.update(marks)
        if len(self._tracks) > self._length:
            self._counts -= Counter(self._tracks.popleft())

    def most(self, marks: list[Hashable]) -> int:
        return max((self._counts[mark] for mark in marks), default=0)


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
        self._songs.add(_song_marks(track, self._recording))
        self._sources.add(_source_marks(track))

    def repeats(self, track: Track) -> bool:
        """Whether it, a duplicate or another version of it was among the last 200."""
        return self._songs.most(_song_marks(track, self._recording)) > 0

    def crowds(self, track: Track) -> bool:
        """Whether its artist or album would have more than two places in the last ten."""
        return self._sources.most(_source_marks(track)) >= _PLACES

    def choose(self, candidates: Iterable[Track]) -> Track | None:
        """The first that breaks no rule, else the least offending. It is not yet added."""
        passed_over = []
        for track in candidates:
            if not self.repeats(track) and not self.crowds(track):
                return track
            passed_over.append(track)
        return min(passed_over, key=self._offence, default=None)

    def _offence(self, track: Track) -> tuple[bool, int]:
        return self.repeats(track), self._sources.most(_source_marks(track))


def varied(
    candidates: Iterable[Track], n: int, recording: Recording, seeds: Iterable[Track] = ()
) -> list[Track]:
    """The first `n` candidates that keep the rules and repeat no seed, in their given order.

    It reads no further than it must. Where there are too few artists to fill the list, they
    share the remaining places evenly. A song is never repeated to fill it.
    """
    songs = {mark for seed in seeds for mark in _song_marks(seed, recording)}
    taken: Counter[Hashable] = Counter()
    chosen: dict[int, Track] = {}
    waiting: Iterable[tuple[int, Track]] = enumerate(candidates)
    places = max(_PLACES, math.ceil(n * _PLACES / _SPAN))
    while waiting and len(chosen) < n:
        crowding = []
        for rank, track in waiting:
            sources = _source_marks(track)
            if any(taken[mark] >= places for mark in sources):
                crowding.append((rank, track))
            elif songs.isdisjoint(marks := _song_marks(track, recording)):
                songs.update(marks)
                taken.update(sources)
                chosen[rank] = track
                if len(chosen) == n:
                    break
        waiting, places = crowding, places + 1
    return [chosen[rank] for rank in sorted(chosen)]


def _song_marks(track: Track, recording: Recording) -> list[Hashable]:
    """Two tracks that share one of these are the same song."""
    name = song_name(track.tags.title)
    return [recording(track.id), *([(track.tags.artist_key, name)] if name else [])]


def _source_marks(track: Track) -> list[Hashable]:
    keys = {"artist": track.tags.artist_key, "album": track.tags.album_key}
    return [(kind, key) for kind, key in keys.items() if key]
