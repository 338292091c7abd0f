"""The tracks that the planner can choose from, the form of their copies, and their cost.

A track of a CUE sheet is cut out as a file of its own, so that it comes and goes by itself.
"""

import hashlib
import math
import os
from array import array
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, fields
from pathlib import PurePath
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from tonewheel.device.delivery.manifest import Asked, TrackTransfer
from tonewheel.device.library.catalogue import Library, Tags, Track
from tonewheel.device.library.listing import load_listing
from tonewheel.device.library.names import artist_key, main_artist
from tonewheel.device.playable import held_back, playable
from tonewheel.device.similarity.duplicates import load_duplicates
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space
from tonewheel.device.storage.arrays import Ints, Mask, is_among
from tonewheel.device.taste import SimilarityKernel
from tonewheel.device.text import printable
from tonewheel.device.wheel.model import arc_numbers, require_wheel

_BITRATES = {"opus": 96, "mp3": 192}
"""The default bit rates, in kbit/s."""
_EDITION_TAGS = [field.name for field in fields(Tags)[:16]]
"""The tags that 0.1.0 knew. Adding one would have every copy sent again."""
_TAGS_AND_COVER = 30_000
_CUT_BYTES_A_SECOND = 140_000  # FLAC from a CD, on the safe side
_WORTH_ENCODING = 1.25

OVERHEAD = 40_000
"""Bytes that a track takes beyond its size: half a cluster, its analysis and part of a cover."""
_LONGEST_ALBUM = 100
"""An album with more tracks than this is treated as a folder of loose music."""
_MOST_MISFITS = 200


def _format_for(size: int, seconds: float, cut: bool, path: bytes, options: Asked) -> str | None:
    """Return the format to encode a track in, or None if its file is copied as it is."""
    if not (wanted := options.transcode):
        return "flac" if cut else None
    is_in_format = not cut and path.lower().endswith(f".{wanted}".encode())
    is_small = size <= _WORTH_ENCODING * _encoded_size(seconds, options)
    return None if is_in_format and is_small else wanted


def _copy_size(size: int, seconds: float, cut: bool, path: bytes, options: Asked) -> int:
    return (
        _encoded_size(seconds, options) if _format_for(size, seconds, cut, path, options) else size
    )


def format_of(track: Track, options: Asked) -> str | None:
    return _format_for(track.size, track.seconds, track.is_cut, bytes(track.path), options)


def bitrate(options: Asked) -> int:
    return (options.bitrate or _BITRATES[options.transcode]) if options.transcode else 0


def transfer_for(library: Library, track: Track, options: Asked, why: str) -> TrackTransfer:
    """Describe a track's copy. It keeps its path, which may be all that names its artist."""
    place = library.folders.locate(track.path)
    name = PurePath(os.fsdecode(place[1]) if place else track.path.name)
    stem, encoding = name.stem, format_of(track, options)
    if track.is_cut:
        stem = f"{track.tags.number:02} {track.tags.title}".replace("/", "_")
    return TrackTransfer(
        track=track.id,
        edition=edition_of(track, options),
        name=printable(name.parent / (stem + (f".{encoding}" if encoding else name.suffix))),
        size=_encoded_size(track.seconds, options) if encoding else track.size,
        seconds=track.seconds,
        tags=track.tags,
        why=why,
    )


def edition_of(track: Track, options: Asked) -> str:
    # The track's ID already identifies the audio. A stamp would change when a drive moves.
    encoding = format_of(track, options)
    form = (encoding, bitrate(options)) if encoding else track.size
    tags = _tags_of_edition(track.tags, is_encoded=bool(encoding))
    return hashlib.blake2b(ascii((form, tags)).encode(), digest_size=8).hexdigest()


def _tags_of_edition(tags: Tags, *, is_encoded: bool) -> tuple[object, ...]:
    """Return the tags whose change is worth sending a file again.

    The others, and all that follows from the rest of the library, reach a player without the file.
    """
    own = {name: getattr(tags, name) for name in _EDITION_TAGS}
    own["main_artist"], own["artist_key"] = main_artist(tags.artist), artist_key(tags.artist)
    own["album_key"] = tags.own_album_key or tags.album_key
    if tags.side and not is_encoded:
        own["number"] = int(tags.side.lstrip(ascii_uppercase) or 0)
    has_album_gain = is_encoded and tags.album_gain_db is not None
    return (*own.values(), *[tags.album_gain_db] * has_album_gain)


def _encoded_size(seconds: float, options: Asked) -> int:
    rate = 1.04 * 125 * bitrate(options) or _CUT_BYTES_A_SECOND
    return round(rate * seconds) + _TAGS_AND_COVER


@dataclass(frozen=True)
class Candidates:
    """The tracks that can be sent, by ascending ID. Every array has one row for each."""

    ids: Ints
    sizes: Ints
    """The bytes of each track's copy."""
    albums: Ints
    """A number shared by the tracks of an album that is to stay whole, and otherwise 0."""
    recordings: Ints
    """A number shared by duplicates."""
    positions: Ints
    regions: Ints
    """Each track's top region on the home computer's wheel."""
    excluded: Mask
    held_back: Mask
    kernel: SimilarityKernel

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, tracks: Iterable[int]) -> Ints:
        """Return the rows of those of `tracks` that are candidates, in the order given."""
        wanted = np.fromiter(tracks, np.int64)
        return self.ids.searchsorted(wanted[is_among(wanted, self.ids)])

    def row_of(self, tracks: Iterable[int]) -> dict[int, int]:
        """Map those of `tracks` that are candidates to their rows."""
        rows = self.rows(tracks)
        return dict(zip(self.ids[rows].tolist(), rows.tolist(), strict=True))

    def mask(self, tracks: Iterable[int]) -> Mask:
        return is_among(self.ids, np.sort(np.fromiter(tracks, np.int64)))

    def with_duplicates(self, chosen: Mask) -> Mask:
        return is_among(self.recordings, np.sort(self.recordings[chosen]))


def read_candidates(library: Library, options: Asked, absent: Container[int] = ()) -> Candidates:
    """Read the tracks on the wheel, except those in the music folders whose IDs are `absent`."""
    home = library.home
    wheel, listing = require_wheel(home), load_listing(home)
    space = load_space(home, library.measure) or Space.empty(library.measure)
    ids, sizes, albums = _copies(library, options, absent)
    is_placed = is_among(ids, space.ids[wheel.positions(space.ids) >= 0])
    ids, sizes, albums = ids[is_placed], sizes[is_placed], albums[is_placed]
    positions = wheel.positions(ids)
    reasons = held_back(home, listing)
    duplicates = load_duplicates(home)
    recordings = ids.copy()
    _, here, there = np.intersect1d(ids, duplicates.ids, assume_unique=True, return_indices=True)
    recordings[here] = duplicates.recordings[there]
    return Candidates(
        ids=ids,
        sizes=sizes,
        albums=albums,
        recordings=recordings,
        positions=positions,
        regions=arc_numbers(wheel.cuts, 0)[positions] if len(ids) else positions,
        excluded=listing.at(ids, reasons["excluded"]),
        held_back=listing.at(ids, ~playable(reasons)),
        kernel=SimilarityKernel.of(home, space, listing, ids),
    )


def _copies(library: Library, options: Asked, absent: Container[int]) -> tuple[Ints, Ints, Ints]:
    """Return the present tracks' IDs, the sizes of their copies, and their albums' numbers."""
    numbers, values = {"": 0}, array("q")
    for track, size, seconds, start, stop, root, path, key in library.columns(
        "id", "size", "seconds", "start", "stop", "root", "path", "album_key"
    ):
        if root not in absent:
            is_cut = start > 0 or stop is not None
            is_as_it_is = not is_cut and not options.transcode
            copied = size if is_as_it_is else _copy_size(size, seconds, is_cut, path, options)
            number = numbers.setdefault(key, len(numbers)) if options.albums else 0
            values.extend((track, copied, number))
    ids, sizes, albums = np.array(values, np.int64).reshape(-1, 3).T
    return ids, sizes, albums


class Footprint(NamedTuple):
    """A budget or its used part: a number of tracks, their bytes, and their bytes on the card."""

    tracks: float = 0
    size: float = 0
    room: float = 0

    @classmethod
    def of(cls, sizes: Iterable[int]) -> "Footprint":
        listed = list(sizes)
        return cls(len(listed), sum(listed), sum(listed) + OVERHEAD * len(listed))

    def plus(self, other: "Footprint", times: float = 1) -> "Footprint":
        return Footprint(*(a + times * b for a, b in zip(self, other, strict=True)))

    def within(self, limit: "Footprint") -> bool:
        return self.tracks <= limit.tracks and self.size <= limit.size and self.room <= limit.room


UNLIMITED = Footprint(math.inf, math.inf, math.inf)


class TrackSelection:
    def __init__(
        self, candidates: Candidates, budget: Footprint, used: Footprint, allowed: Mask
    ) -> None:
        self.budget, self.used = budget, used
        self.chosen: dict[int, str] = {}
        """The chosen rows with their reasons, the most wanted first."""
        self._sizes, self._allowed = candidates.sizes.tolist(), allowed.tolist()
        self._smallest = Footprint.of([min(self._sizes, default=0)])
        self._album_of = candidates.albums.tolist()
        self._albums: dict[int, list[int]] = defaultdict(list)
        for row in np.flatnonzero(allowed & (candidates.albums > 0)).tolist():
            self._albums[self._album_of[row]].append(row)

    def rows(self) -> Ints:
        return np.fromiter(self.chosen, np.int64)

    def share(self, part: float) -> Footprint:
        """Return a limit for `take`: what is used now plus this part of the budget."""
        return self.used.plus(self.budget, part)

    def take(self, offers: Iterable[tuple[int, str]], limit: Footprint = UNLIMITED) -> None:
        """Choose each offered row that fits, with its album if albums are kept whole."""
        if not self.used.plus(self._smallest).within(self.budget):
            return  # before the offers are worked out, which costs more than all else
        misfits = 0
        for row, why in offers:
            if row in self.chosen or not self._allowed[row]:
                continue
            album = self._albums.get(self._album_of[row], [row])
            rows = album if len(album) <= _LONGEST_ALBUM else [row]
            used = self.used.plus(Footprint.of(self._sizes[each] for each in rows))
            if used.within(self.budget) and used.within(limit):
                self.used, misfits = used, 0
                self.chosen |= dict.fromkeys(rows, why)
            elif (misfits := misfits + 1) > _MOST_MISFITS:
                return
