"""Combine several distances into one (Pohle 2.3.3, 2.4 and 2.7), and find vectors that imitate it.

Each part's distances are z-normalised, weighted and summed. The means and deviations come from a
normalisation sample: the whole library while that is small, so that a track costs the same in a
large one (2.7.4).
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonewheel.device.similarity.model import Measure, Space
from tonewheel.device.similarity.research.features import WINDOWS
from tonewheel.device.storage.arrays import Arrays, Ints
from tonewheel.native.divergence import Divergence, divergences, packed_gaussian, width
from tonewheel.native.features import moments
from tonewheel.native.kernels import Floats, floats

_DIMENSIONS = 63
_SHORTLIST = 500


@dataclass(frozen=True)
class Part:
    divergence: Divergence
    size: int
    weight: float
    squash: Callable[[Floats], Floats] | None = None
    """Compresses a divergence whose outliers would drown the other parts."""

    def gaussian(self, frames: Floats) -> Floats:
        """Compute this part's segment of a profile, from features with a column for each frame."""
        mean, covariance = moments(frames)
        # Silence and pure tones have no spread, and float32 can't factorise what has almost none.
        ridge = np.diag(0.01 + 1e-4 * covariance.diagonal())
        return packed_gaussian(self.divergence, mean, covariance + ridge)


def part_distances(
    parts: Sequence[Part], own: Floats, profiles: Floats, rows: NDArray[Any]
) -> Floats:
    """The distances from one profile to `profiles[rows]`, as (rows, parts)."""
    distances = np.empty((len(parts), len(rows)), np.float32)
    start = 0
    for number, part in enumerate(parts):
        found = divergences(part.divergence, part.size, own, profiles, rows, start)
        distances[number] = part.squash(found) if part.squash else found
        start += width(part.divergence, part.size)
    return distances.T


class CombinedSpace(Space):
    parts: ClassVar[Sequence[Part]]

    def distances(self, row: int) -> Floats:
        distances = self._distances(row, np.arange(len(self)))
        distances[row] = 0
        return distances

    def nearest(self, rows: ArrayLike, k: int) -> tuple[Ints, Floats]:
        """Shortlist by the vectors, and then rank by the measure's own distance."""
        queries = np.array(rows, np.int64).reshape(-1)
        k = max(0, min(k, len(self) - 1))
        found = np.empty((len(queries), k), np.int64)
        distances = np.empty((len(queries), k), np.float32)
        for place, row in enumerate(queries.tolist()):
            (shortlist,), _ = super().nearest([row], _SHORTLIST + 2 * k)
            exact = self._distances(row, shortlist)
            best = np.lexsort((shortlist, exact))[:k]
            found[place], distances[place] = shortlist[best], exact[best]
        return found, distances

    def _distances(self, row: int, others: NDArray[Any]) -> Floats:
        profiles, factors = self.tracks["profiles"], self.tracks["factors"]
        apart = part_distances(self.parts, profiles[row], profiles, others)
        return _combined(apart, factors[row], factors.take(others, axis=0))


class CombinedMeasure(Measure):
    windows = WINDOWS
    sample_limit = 500
    parts: ClassVar[Sequence[Part]]
    normalises_per_track: ClassVar[bool] = True

    def __init__(self) -> None:
        self.space_type = type(
            f"{type(self).__name__}Space", (CombinedSpace,), {"parts": self.parts}
        )

    @abstractmethod
    def profiles(self, model: Arrays, descriptors: Sequence[bytes]) -> Floats:
        """Compute a row for each track, with a segment for each of the parts."""

    def learn(self, descriptors: Sequence[bytes]) -> Arrays:
        """Learn whatever `profiles` needs to know about the library."""
        return {}

    def fit(self, descriptors: Sequence[bytes], artists: Sequence[str]) -> Arrays:
        model = self.learn(descriptors)
        model["sample"] = self.profiles(model, descriptors)
        apart = self._to_sample(model, model["sample"])
        pairs = _without_nearest(apart).reshape(-1, len(self.parts))
        model["mean"], model["deviation"] = pairs.mean(axis=0), pairs.std(axis=0)
        model["factors"] = factors = self._factors(model, apart)
        return model | _landmarks(_combined(apart, factors[:, None], factors))

    def place(self, model: Arrays, descriptors: Sequence[bytes]) -> Arrays:
        profiles = self.profiles(model, descriptors)
        apart = self._to_sample(model, profiles)
        factors = self._factors(model, apart)
        distances = _combined(apart, factors[:, None], model["factors"])
        # The constant gives a direction even to a library's only track.
        places = (model["centre"] - distances) @ model["axes"]
        vectors = floats(np.pad(places, [(0, 0), (0, 1)], constant_values=1e-3))
        return {"vectors": vectors, "profiles": profiles, "factors": factors}

    def _to_sample(self, model: Arrays, profiles: Floats) -> Floats:
        """The distances to the normalisation sample, as (tracks, sample, parts)."""
        sample, rows = model["sample"], np.arange(len(model["sample"]))
        return floats([part_distances(self.parts, own, sample, rows) for own in profiles])

    def _factors(self, model: Arrays, apart: Floats) -> Floats:
        """Each track's normalisation: a scale for each part, then the offset of their sum."""
        others = _without_nearest(apart)
        means, deviations = others.mean(axis=1), others.std(axis=1)
        if not self.normalises_per_track:
            means[:], deviations[:] = model["mean"], model["deviation"]
        # An outlier is equally far from everything, and its tiny deviation would magnify noise.
        least = 0.05 * model["deviation"] + 1e-3 * model["mean"] + 1e-3
        scales = np.array([part.weight for part in self.parts]) / np.maximum(deviations, least)
        return floats(np.column_stack([scales, (scales * means).sum(axis=1)]))


def _without_nearest(apart: Floats) -> Floats:
    """Drop each track's smallest distance, which for a track in the sample is to itself."""
    return np.partition(apart, 0, axis=1)[:, 1:] if apart.shape[1] > 1 else apart


def _combined(apart: Floats, own_factors: Floats, other_factors: Floats) -> Floats:
    """Normalise the distances from both sides, sum them, and map them in order to 0 to 2.

    The thesis adds a constant instead, which holds only until the next track arrives.
    """
    factors = own_factors + other_factors
    scores = np.einsum("...i,...i->...", apart, factors[..., :-1]) - factors[..., -1]
    return floats(1 + scores / (4 + np.abs(scores)))


def _landmarks(distances: Floats) -> Arrays:
    """Landmark MDS (de Silva and Tenenbaum): vectors from the distances to the sample."""
    centre = distances.mean(axis=0)
    strengths, axes = np.linalg.eigh(centre + centre[:, None] - centre.mean() - distances)
    strengths, axes = strengths[::-1][:_DIMENSIONS], axes[:, ::-1][:, :_DIMENSIONS]
    weights = np.where(strengths > 1e-3, np.maximum(strengths, 1e-3) ** -0.5, 0)
    return {"centre": centre, "axes": floats(axes * weights)}
