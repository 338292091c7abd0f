"""G1C (Pohle 2.3), G1Cmod (2.4) and G1Cmod2 (2.7)."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tonewheel.device.similarity.research import features
from tonewheel.device.similarity.research import features as fp
from tonewheel.device.similarity.research.combination import CombinedMeasure, Part
from tonewheel.device.storage.arrays import Arrays
from tonewheel.native.kernels import Floats

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_STORED = np.dtype("<f4")


class _GaussianMeasure(CombinedMeasure):
    """Its descriptor is the profile itself."""

    version = 1

    @abstractmethod
    def stretches(self, samples: Floats) -> Sequence[ArrayLike]:
        """One for each of the parts."""

    def describe(self, excerpts: "Excerpts") -> bytes:
        stretches = self.stretches(features.levelled(excerpts.windows))
        return np.concatenate(stretches, axis=None).astype(_STORED).tobytes()

    def profiles(self, model: Arrays, descriptors: Sequence[bytes]) -> Floats:
        return np.frombuffer(b"".join(descriptors), _STORED).reshape(len(descriptors), -1)


class G1C(_GaussianMeasure):
    name = "g1c"
    normalises_per_track = False
    parts = (
        Part("kullback_leibler", 19, 0.7, lambda distances: -np.expm1(distances / -450)),
        Part("euclidean", 12 * fp.SPEEDS, 0.1),
        Part("euclidean", 1, 0.1),
        Part("euclidean", 1, 0.1),
    )

    def stretches(self, samples: Floats) -> Sequence[ArrayLike]:
        mel, timbre = features.mel_decibels(samples), self.parts[0]
        pattern = fp.fluctuation_pattern(fp.twelve_bands(mel))
        gaussian = timbre.gaussian(features.cepstrum(mel, 1, timbre.size))
        return gaussian, pattern, fp.gravity(pattern), fp.bass(pattern)


class G1Cmod(G1C):
    name = "g1cmod"
    normalises_per_track = True
    parts = (Part("bhattacharyya", 25, 0.7), Part("cosine", 12 * fp.SPEEDS, 0.1), *G1C.parts[2:])


class G1Cmod2(_GaussianMeasure):
    name = "g1cmod2"
    parts = (
        Part("jensen_shannon", 37, 0.7),
        Part("jaccard", 20 * fp.SPEEDS, 0.1),
        Part("jaccard", 36, 0.1),
        Part("jensen_shannon_bins", fp.SPEEDS, 0.1),
    )

    def stretches(self, samples: Floats) -> Sequence[ArrayLike]:
        gaussian = self.parts[0].gaussian(features.enriched_frames(samples))
        pattern = fp.fluctuation_pattern(features.mel_decibels(samples))
        coarse = fp.twenty_bands(pattern)
        return gaussian, coarse, pattern.sum(axis=1), fp.rhythm(coarse)


MEASURES = (G1C(), G1Cmod(), G1Cmod2())
