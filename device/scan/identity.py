"""Which known track a file's audio is, or else which new ID it gets."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.track import Track
from tonewheel.device.tagging.journal import Journal

_ID_BITS = 52


def identify(library: Library, track: Track, audio_hash: int, taken: set[int]) -> int:
    """`taken` holds the tracks whose file is accounted for, so that identical files stay apart.

    A new ID comes from the audio alone, so every home gives one file the same ID,
    and a lost library finds its history again.
    """
    if free := _free(library, track, audio_hash, taken):
        return max(free, key=lambda known: _shared_ending(known, track)).id
    ids = (_derived_id(audio_hash, track, copy) for copy in itertools.count())
    return next(new for new in ids if new not in taken and not library.has(new))


def earlier_split(library: Library, whole: Track, audio_hash: int, taken: set[int]) -> list[Track]:
    """The tracks that a CUE sheet last made of this audio, at its present path. Else `whole`."""
    known = [track for track in library.with_audio(audio_hash) if track.id not in taken]
    known.sort(key=lambda track: (track.missing, track.path != whole.path, track.stop is None))
    by_start = {track.start: track for track in reversed(known)}
    tracks: list[Track] = []
    start: float | None = 0.0
    while start is not None and (track := by_start.get(start)):
        tracks.append(replace(track, path=whole.path, size=whole.size, missing=False))
        start = track.stop
    return tracks if start is None and len(tracks) > 1 else [whole]


def mark_gone(library: Library, gone: Collection[int]) -> None:
    """Mark tracks as missing. Where an identical file remains, the two may exchange IDs.

    So history follows a folder that was copied and scanned before its original was deleted.
    Events can't be merged under one ID, since other homes hold them too.
    """
    with library.transaction():
        library.mark_missing(gone)
        if not (exchanges := list(_successions(library, gone))):
            return
        with Journal(library.home, write=Journal.exists(library.home)) as journal:
            for lost, copy in exchanges:
                journal.share(lost, copy)
                journal.share(copy, lost)
                library.exchange_ids(lost, copy)


def _successions(library: Library, gone: Collection[int]) -> Iterator[tuple[int, int]]:
    """Each lost track with its heir: a copy with less history, or with none if it came later."""
    if not (copied := library.with_present_copy(gone)):
        return
    with History(library.home) as history:
        tallies = defaultdict[int, tuple[int, ...]](tuple, history.tallies())
    taken: set[int] = set()
    for lost_id, audio_hash in sorted(copied, key=lambda pair: tallies[pair[0]], reverse=True):
        lost = library.track(lost_id)
        is_original = lost_id == _derived_id(audio_hash, lost, 0)
        if not tallies[lost_id] and not is_original:
            continue
        copies = [known for known in _free(library, lost, audio_hash, taken) if not known.missing]
        heir = max(copies, key=lambda known: _shared_ending(known, lost), default=None)
        if heir and (not tallies[heir.id] or tallies[heir.id] < tallies[lost_id]):
            taken.add(heir.id)
            yield lost_id, heir.id


def _free(library: Library, track: Track, audio_hash: int, taken: set[int]) -> list[Track]:
    return [
        known
        for known in library.with_audio(audio_hash)
        if known.id not in taken and (known.start, known.stop) == (track.start, track.stop)
    ]


def _shared_ending(one: Track, other: Track) -> int:
    pairs = zip(reversed(str(one.path)), reversed(str(other.path)), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _derived_id(audio_hash: int, track: Track, copy: int) -> int:
    seed = f"{audio_hash} {track.start:.3f} {track.stop or 0:.3f} {copy}"
    return int.from_bytes(hashlib.blake2b(seed.encode()).digest()[:8]) >> (64 - _ID_BITS)
