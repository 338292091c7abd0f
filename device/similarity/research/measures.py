"""G1C (Pohle 2.3), G1Cmod (2.4), G1Cmod2 (2.7) and sound building blocks (4)."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from tonewheel.device.similarity.research import features
from tonewheel.device.similarity.research.combination import CombinedMeasure, Part
from tonewheel.device.similarity.research.features import SPEEDS
from tonewheel.device.similarity.spectral import cent_loudness, triangles
from tonewheel.device.storage.arrays import Arrays
from tonewheel.native.features import weigh
from tonewheel.native.kernels import Floats, floats

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_STORED = np.dtype("<f4")

_BANDS = 86  # a semitone each
_HEIGHT, _LENGTH = 74, 4
_BLOCKS = 25
_TRAINING_PATCHES = 8000
_STEPS_PER_UNIT = 20  # a lone sine, levelled, reaches about 12 units


class _GaussianMeasure(CombinedMeasure):
    """A measure whose descriptor is the profile itself."""

    version = 1

    @abstractmethod
    def segments(self, samples: Floats) -> Sequence[ArrayLike]:
        """Compute the profile's segment for each of the parts."""

    def describe(self, excerpts: "Excerpts") -> bytes:
        segments = self.segments(features.levelled(excerpts.windows))
        return np.concatenate(segments, axis=None).astype(_STORED).tobytes()

    def profiles(self, model: Arrays, descriptors: Sequence[bytes]) -> Floats:
        return np.frombuffer(b"".join(descriptors), _STORED).reshape(len(descriptors), -1)


class G1C(_GaussianMeasure):
    name = "g1c"
    normalises_per_track = False
    parts = (
        Part("kullback_leibler", 19, 0.7, lambda distances: -np.expm1(distances / -450)),
        Part("euclidean", 12 * SPEEDS, 0.1),
        Part("euclidean", 1, 0.1),
        Part("euclidean", 1, 0.1),
    )

    def segments(self, samples: Floats) -> Sequence[ArrayLike]:
        mel, timbre = features.mel_decibels(samples), self.parts[0]
        pattern = features.fluctuation_pattern(features.twelve_bands(mel))
        gaussian = timbre.gaussian(features.cepstrum(mel, 1, timbre.size))
        return gaussian, pattern, features.gravity(pattern), features.bass(pattern)


class G1Cmod(G1C):
    name = "g1cmod"
    normalises_per_track = True
    parts = (Part("bhattacharyya", 25, 0.7), Part("cosine", 12 * SPEEDS, 0.1), *G1C.parts[2:])


class G1Cmod2(_GaussianMeasure):
    name = "g1cmod2"
    parts = (
        Part("jensen_shannon", 37, 0.7),
        Part("jaccard", 20 * SPEEDS, 0.1),
        Part("jaccard", 36, 0.1),
        Part("jensen_shannon_bins", SPEEDS, 0.1),
    )

    def segments(self, samples: Floats) -> Sequence[ArrayLike]:
        gaussian = self.parts[0].gaussian(features.enriched_frames(samples))
        pattern = features.fluctuation_pattern(features.mel_decibels(samples))
        coarse = features.twenty_bands(pattern)
        return gaussian, coarse, pattern.sum(axis=1), features.rhythm(coarse)


class Patches(CombinedMeasure):
    """NMF on patches of a cent spectrogram, the better of the thesis's two variants (4.5.2).

    A track is the Gaussian of how strongly each block is active in it. The blocks change with the
    library, so the descriptor has to be the spectrogram itself, at a byte a value.
    """

    name = "patches"
    version = 1
    parts = (Part("kullback_leibler", _BLOCKS, 1, np.log1p),)

    def check_installed(self) -> None:
        import_module("sklearn")

    def describe(self, excerpts: "Excerpts") -> bytes:
        fine = cent_loudness(features.levelled(excerpts.windows))
        semitones = triangles(np.linspace(-1, len(fine), _BANDS + 2), np.arange(len(fine)))
        loudness = np.sqrt(weigh(semitones, fine))  # on the scale of equation 35 as it is printed
        return bytes(np.rint(loudness * _STEPS_PER_UNIT).clip(0, 255).astype(np.uint8))

    def learn(self, descriptors: Sequence[bytes]) -> Arrays:
        from sklearn.decomposition import NMF
        from sklearn.exceptions import ConvergenceWarning

        random = np.random.default_rng(0)
        each = -(-_TRAINING_PATCHES // len(descriptors))
        chosen = []
        for patches in map(_patches, descriptors):
            # From anywhere within an octave, so that the blocks depend less on the key.
            pitches, times = random.integers(patches.shape[:2], size=(each, 2)).T
            chosen.append(patches[pitches, times].reshape(each, -1))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # The 1 keeps a silent library from being all zeros.
            blocks = NMF(_BLOCKS, random_state=0).fit(np.concatenate(chosen) + 1.0).components_
        blocks /= np.maximum(np.linalg.norm(blocks, axis=1, keepdims=True), 1e-9)
        return {"unmixing": floats(np.linalg.pinv(blocks, rtol=1e-3).T)}

    def profiles(self, model: Arrays, descriptors: Sequence[bytes]) -> Floats:
        """Activations are the least-squares fit of the blocks to the middle 74 bands."""
        profiles = []
        for patches in map(_patches, descriptors):
            middle = patches[len(patches) // 2]
            activations = weigh(model["unmixing"], middle.reshape(len(middle), -1).T)
            profiles.append(self.parts[0].gaussian(activations))
        return floats(profiles)


def _patches(descriptor: bytes) -> Floats:
    """All patches of a descriptor, as (lowest band, first frame, bands, frames)."""
    loudness = floats(np.frombuffer(descriptor, np.uint8).reshape(_BANDS, -1))
    return sliding_window_view(loudness, (_HEIGHT, _LENGTH))


RESEARCH_MEASURES = (G1C(), G1Cmod(), G1Cmod2(), Patches())
