"""The better of the thesis's two variants: NMF on patches of a cent spectrogram (Pohle 4.5.2).

A track is the Gaussian of how strongly each block is active in it. The blocks change with the
library, so the descriptor has to be the spectrogram itself, at a byte a value.
"""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tonewheel.device.similarity.research.combination import CombinedMeasure, Part
from tonewheel.device.similarity.research.features import levelled
from tonewheel.device.similarity.spectral import cent_loudness, triangles
from tonewheel.device.storage.arrays import Arrays
from tonewheel.native.features import weigh
from tonewheel.native.kernels import Floats, floats

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_BANDS = 86  # a semitone each
_HEIGHT, _LENGTH = 74, 4
_BLOCKS = 25
_TRAINING_PATCHES = 8000
_STEPS_PER_UNIT = 20  # a lone sine, levelled, reaches about 12 units


class Patches(CombinedMeasure):
    name = "patches"
    version = 1
    parts = (Part("kullback_leibler", _BLOCKS, 1, np.log1p),)

    def check_installed(self) -> None:
        import_module("sklearn")

    def describe(self, excerpts: "Excerpts") -> bytes:
        fine = cent_loudness(levelled(excerpts.windows))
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
    """(lowest band, first frame, bands, frames)"""
    loudness = floats(np.frombuffer(descriptor, np.uint8).reshape(_BANDS, -1))
    return sliding_window_view(loudness, (_HEIGHT, _LENGTH))


PATCHES = Patches()
