"""The two halves of every similarity measure: `Measure` makes vectors, and `Space` holds them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress, batched, no_progress
from tonewheel.device.similarity.store import Analyses, checksum
from tonewheel.device.storage.arrays import Arrays, Ints, is_among, release
from tonewheel.native.kernels import Floats, floats
from tonewheel.native.nearest import Points, quantise

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_REFIT_AFTER = 0.25
"""Tracks placed since the fit, as a share of the tracks that the library had then."""
_SWITCH_AT = 0.98
"""The share of an outdated space that is analysed again before the new one takes over."""
_DESCRIPTOR_BATCH = 256
_REFERENCE_TRACKS = 2000
_NEIGHBOURHOOD, _HUB_PENALTY = 3, 0.65
_VECTOR_BATCH, _PART = 1024, 8192
_PENALTIES = "handicaps"  # the stored name of the hub penalties


@dataclass(frozen=True, eq=False)
class Space:
    """The vectors of tracks, by ascending ID. A measure with its own distance subclasses this."""

    measure: str
    version: int
    """The version of the descriptors that it was made from."""
    model_revision: int
    """Changes when the model is fitted anew, which moves every track."""
    model: Arrays
    """What the measure learnt from the library. Enough to place further tracks."""
    tracks: Arrays
    """One row for each track: "ids", its descriptor's "checksums" (0 if it has none), the
    quantised vector, and whatever the measure adds."""
    built_from: str = ""
    """The revisions of the library and its analysis that it reflects, if any."""

    @classmethod
    def fitted(cls, measure: str, version: int, model: Arrays, sample: Floats) -> Self:
        """Make a space without tracks. `sample` holds vectors typical of those to come."""
        reference = sample[:: max(1, -(-len(sample) // _REFERENCE_TRACKS))]
        model = {**model, "reference": unit(reference)}
        empty = cls(measure, version, int.from_bytes(os.urandom(6)), model, {})
        return replace(empty, tracks=empty._rows([], {"vectors": sample[:0]}))

    @classmethod
    def from_vectors(cls, measure: str, ids: ArrayLike, vectors: ArrayLike) -> Self:
        """Make a space with no model behind it. The vectors need not have unit length."""
        known, points = np.asarray(ids, np.int64), floats(vectors)
        parts = (slice(at, at + _VECTOR_BATCH) for at in range(0, len(known), _VECTOR_BATCH))
        batches = ((known[part], {"vectors": points[part]}) for part in parts)
        return cls.fitted(measure, 0, {}, points).extended(batches)

    @classmethod
    def empty(cls, measure: str) -> Self:
        return cls.from_vectors(measure, [], np.zeros((0, 1)))

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, track_id: int) -> bool:
        row = int(self.ids.searchsorted(track_id))
        return row < len(self) and bool(self.ids[row] == track_id)

    @property
    def ids(self) -> Ints:
        return self.tracks["ids"]

    @property
    def method(self) -> str:
        """An opaque name for what made the vectors. Another name has the wheel laid out anew."""
        return self.measure

    @property
    def estimated_ids(self) -> Ints:
        """The tracks whose vector is only an estimate."""
        return self.ids[self.tracks.get("estimated", slice(0))]

    def tags(self, ids: Ints) -> tuple[list[str], NDArray[np.int16]]:
        """A network's words, and for each of `ids` a row of indices into them, padded with -1."""
        if not len(self) or "tags" not in self.tracks:
            return [], np.zeros((len(ids), 0), np.int16)
        rows = self.ids.searchsorted(ids).clip(max=len(self) - 1)
        codes = np.where((self.ids[rows] == ids)[:, None], self.tracks["tags"][rows], np.int16(-1))
        return self.model["words"].tolist(), codes

    def among(self, ids: Ints) -> Ints:
        """Those of `ids` that are here, in their given order."""
        return ids[is_among(ids, self.ids)]

    def row(self, track_id: int) -> int:
        """The track's row. Raises KeyError for a track that isn't here."""
        if track_id not in self:
            raise KeyError(track_id)
        return int(self.ids.searchsorted(track_id))

    def vectors(self, rows: ArrayLike | None = None) -> Floats:
        """Unit vectors, whose cosine is high between similar tracks."""
        chosen = slice(None) if rows is None else np.asarray(rows, np.int64)
        codes = self.tracks["codes"][chosen][..., : self.model["reference"].shape[1]]
        return floats(codes * self.tracks["scales"][chosen][..., None])

    def scattered_vectors(self, rows: Ints) -> Floats:
        """As `vectors` for ascending rows, but with only a part of the file in memory at a time."""
        parts = []
        for part in np.split(rows, np.flatnonzero(np.diff(rows // _PART)) + 1):
            parts.append(self.vectors(part))
            release(self.ids)
        return np.concatenate(parts)

    def in_batches(self) -> Iterator[tuple[slice, Floats]]:
        """Yield stretches of rows with their vectors, with only one in memory at a time."""
        for start in range(0, len(self), _VECTOR_BATCH):
            rows = np.arange(start, min(start + _VECTOR_BATCH, len(self)))
            yield slice(start, start + len(rows)), self.vectors(rows)
            release(self.ids)

    def distances(self, row: int) -> Floats:
        """The distances to every track: symmetric, 0 to itself, and corrected for hubs."""
        return self._points.distances(row)

    def nearest(self, rows: ArrayLike, k: int) -> tuple[Ints, Floats]:
        """Rows and distances, each (len(rows), min(k, len(self) - 1)), nearest first."""
        return self._points.nearest(rows, k)

    def subset(self, ids: ArrayLike) -> Self:
        """The space of only these tracks, with the same distances and the whole model."""
        kept = np.isin(self.ids, np.asarray(ids, np.int64))
        tracks = {name: array[kept] for name, array in self.tracks.items()}
        return replace(self, tracks=tracks, built_from="")

    def extended(self, batches: Iterable[tuple[ArrayLike, Arrays]]) -> Self:
        """Add tracks. Each batch holds their IDs, and arrays as `Measure.place` gives them."""
        parts = [self.tracks] if len(self) else []
        parts += [self._rows(ids, placed) for ids, placed in batches]
        if not parts:
            return self
        order = np.argsort(np.concatenate([part["ids"] for part in parts]))
        tracks = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
        return replace(self, tracks=tracks, built_from="")

    @cached_property
    def _points(self) -> Points:
        return Points(self.tracks["codes"], self.tracks["scales"], self.tracks[_PENALTIES])

    def _rows(self, ids: ArrayLike, placed: Arrays) -> Arrays:
        own = dict(placed)
        own.setdefault("checksums", np.zeros(len(own["vectors"]), np.int64))
        vectors = own.pop("vectors")
        codes, scales = quantise(vectors)
        units = codes[:, : vectors.shape[1]] * scales[:, None]
        penalties = floats(_hub_penalties(units, self.model) + own.pop("penalties", 0))
        ids = np.asarray(ids, np.int64)
        return {"ids": ids, "codes": codes, "scales": scales, _PENALTIES: penalties, **own}


def unit(vectors: Floats) -> Floats:
    """Scale each row to length 1, unless it is zero."""
    return floats(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20))


def _hub_penalties(units: Floats, model: Arrays) -> Floats:
    """A penalty for each track that is so close to many that it would be everyone's neighbour.

    This is cross-domain similarity local scaling (Conneau and others 2018) within one library.
    """
    reference, strength = model["reference"], model.get("hub_penalty", _HUB_PENALTY)
    neighbours = min(_NEIGHBOURHOOD, len(reference) // 10)
    if not neighbours:
        return np.zeros(len(units), np.float32)
    # The very nearest may be the track itself.
    cosines = np.sort(units @ reference.T, axis=1)[:, -neighbours - 1 : -1]
    return floats(strength * np.maximum(cosines.mean(axis=1), 0))


class Measure(ABC):
    name: str
    version: int
    """The version of its descriptors and model. Raising it has every track analysed again."""
    windows: tuple[int, float]
    """How many excerpts it reads from a track, and of how many seconds."""
    sample_limit: ClassVar[int] = 2000
    """The most tracks that `fit` is given."""
    learns_from_artists: ClassVar[bool] = False
    made_by_scan: ClassVar[bool] = True
    """False if its descriptors and its space need a network, which a home may lack."""
    space_type: type[Space] = Space

    @abstractmethod
    def describe(self, excerpts: "Excerpts") -> bytes:
        """Compute a track's descriptor, which must not depend on the library."""

    @abstractmethod
    def fit(self, descriptors: Sequence[bytes], artists: Sequence[str]) -> Arrays:
        """Learn a model from one track or more. An artist is a key, or empty if not known."""

    @abstractmethod
    def place(self, model: Arrays, descriptors: Sequence[bytes]) -> Arrays:
        """Compute arrays with a row for each track: "vectors", and whatever `space_type` needs.

        "penalties", if given, are added to all of a track's distances.
        """

    def empty_space(self, descriptors: Sequence[bytes], artists: Sequence[str]) -> Space:
        """Fit a space on these tracks, to be filled by `placed`."""
        model = self.fit(descriptors, artists)
        batches = batched(descriptors, _DESCRIPTOR_BATCH)
        vectors = [self.place(model, batch)["vectors"] for batch in batches]
        return self.space_type.fitted(self.name, self.version, model, np.concatenate(vectors))

    def placed(
        self,
        space: Space,
        ids: Sequence[int],
        descriptors: Iterable[bytes],
        progress: Progress = no_progress,
    ) -> Space:
        """Add or replace these tracks. Only one batch of descriptors is held at a time."""

        def batches() -> Iterator[tuple[Sequence[int], Arrays]]:
            for number, batch in enumerate(batched(descriptors, _DESCRIPTOR_BATCH)):
                done = number * _DESCRIPTOR_BATCH
                progress("Placing", done, len(ids))
                checksums = {"checksums": np.array(list(map(checksum, batch)), np.int64)}
                yield ids[done : done + len(batch)], self.place(space.model, batch) | checksums

        others = np.setdiff1d(space.ids, np.array(ids, np.int64), assume_unique=True)
        return space.subset(others).extended(batches())

    def space(self, descriptors: Sequence[bytes], artists: Sequence[str] = ()) -> Space:
        """Fit and fill a space in memory. A track's ID and row are its index in `descriptors`."""
        names = artists or [""] * len(descriptors)
        rows = self.sample(names)
        empty = self.empty_space([descriptors[i] for i in rows], [names[i] for i in rows])
        return self.placed(empty, range(len(descriptors)), descriptors)

    def updated(
        self, space: Space, library: Library, analyses: Analyses, progress: Progress
    ) -> Space:
        """Bring `space` to the tracks that are present and described, and refit it if due.

        A present track keeps its vector even without a descriptor, until the next fit. So outdated
        analysis goes on playing, and a player can use a space that it could not make.
        """
        present = np.array(library.present_ids(), np.int64)
        ids, checksums = analyses.checksums(self.name, self.version)
        is_present = np.isin(ids, present)
        ids, checksums = ids[is_present], checksums[is_present]
        space = space.subset(present)
        if space.version != self.version:
            if not len(ids) or len(ids) < _SWITCH_AT * len(space):
                return space
            space = self._fitted(library, analyses, ids, progress)
        new = ids[changed(ids, checksums, space.ids, space.tracks["checksums"])]
        seen = space.model.get("seen", ids[:0])
        if len(new) and np.isin(ids, seen, invert=True).sum() > _REFIT_AFTER * len(seen):
            space, new = self._fitted(library, analyses, ids, progress), ids
        descriptors = analyses.descriptors(self.name, self.version, new.tolist())
        return self.placed(space, new.tolist(), descriptors, progress)

    def check_installed(self) -> None:  # noqa: B027
        """Raises ModuleNotFoundError if fitting needs an extra that is absent."""

    def sample(self, artists: Sequence[str]) -> list[int]:
        """Choose the tracks to fit on: evenly spread runs of four that mostly share an artist."""
        order = sorted(range(len(artists)), key=artists.__getitem__)
        if len(order) <= self.sample_limit:
            return order
        runs = self.sample_limit // 4
        return [order[run * len(order) // runs + i] for run in range(runs) for i in range(4)]

    def sample_of(self, library: Library, ids: Ints) -> tuple[Ints, list[str]]:
        """The `sample` of these tracks of a library, and the artists that their tags name."""
        columns = library.columns("id", "artist_key", "tagged")
        tagged = {track: key for track, key, is_tagged in columns if is_tagged}
        artists = [tagged.get(track, "") for track in ids.tolist()]
        rows = self.sample(artists)
        return ids[rows], [artists[row] for row in rows]

    def _fitted(self, library: Library, analyses: Analyses, ids: Ints, progress: Progress) -> Space:
        progress("Learning from the library", 0, 0)
        sample, artists = self.sample_of(library, ids)
        descriptors = list(analyses.descriptors(self.name, self.version, sample.tolist()))
        space = self.empty_space(descriptors, artists)
        return replace(space, model={**space.model, "seen": ids})


def changed(ids: Ints, checksums: Ints, old_ids: Ints, old_checksums: Ints) -> NDArray[np.bool_]:
    """Which of `ids` are new, or have another descriptor than they had."""
    _, here, there = np.intersect1d(ids, old_ids, assume_unique=True, return_indices=True)
    differs = np.ones(len(ids), bool)
    differs[here] = checksums[here] != old_checksums[there]
    return differs
