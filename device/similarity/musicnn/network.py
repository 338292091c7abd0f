"""The pruned network: its file in a home, and running it on a track's excerpts."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tonewheel.device.home import Home
from tonewheel.device.similarity.learned import NetworkOutput, summarise
from tonewheel.device.similarity.spectral import log_mel
from tonewheel.device.storage.arrays import Arrays, is_intact, load_arrays
from tonewheel.native.convolution import PooledConvolution
from tonewheel.native.kernels import Floats, floats

NAME, FORMAT = "MSD_musicnn", 1
ID = 0x6D75_7369_0001
"""The version of its descriptors and spaces. It changes with anything that changes those."""
FIRST_LAYERS, MIDDLE_LAYERS = range(5), range(5, 8)
_RATE, _SAMPLES, _FRAME, _HOP = 16_000, 48_000, 512, 256
_BANDS, _FRAMES, _TAPS = 96, 187, 7
_EXCERPT_RATE = 22_050
_LOUDEST = 1e6
"""Far above full scale, and low enough that a float file's powers don't overflow."""

# In the order of the outputs. One twin is merged, and 'sexy' would make a poor name for a region.
_TAGS = (
    "rock,pop,alternative,indie,electronic,female vocalists,dance,00s,alternative rock,jazz,"
    "beautiful,metal,chillout,male vocalists,classic rock,soul,indie rock,mellow,electronica,80s,"
    "folk,90s,chill,instrumental,punk,oldies,blues,hard rock,ambient,acoustic,experimental,"
    "female vocalists,guitar,hip-hop,70s,party,country,easy listening,,catchy,funk,electro,"
    "heavy metal,progressive rock,60s,rnb,indie pop,sad,house,happy"
)
TAGS = tuple(_TAGS.split(","))
WORDS = list(dict.fromkeys(filter(None, TAGS)))


def network_id(home: Home) -> int:
    """The ID of the home's network, or 0 if its file is absent or damaged."""
    return ID if load_arrays(home.network_file, FORMAT) and is_intact(home.network_file) else 0


@cache
def load_network(path: Path) -> "Musicnn":
    if not (stored := load_arrays(path, FORMAT)):
        raise OSError(f"{path} was removed during the scan")
    return Musicnn(stored.arrays)


class Musicnn:
    """The weights are those of `release.prune`. Feature maps are (patches, frames, channels)."""

    def __init__(self, weights: Arrays) -> None:
        self._weights = weights
        filters = (weights[f"{layer}.kernel"] for layer in FIRST_LAYERS)
        self._first = [PooledConvolution(each, _BANDS, _FRAMES) for each in filters]

    def describe(self, excerpts: Sequence[Floats]) -> NetworkOutput:
        """Run the network on the scan's excerpts, each of which makes one patch."""
        import soxr

        bounded = (excerpt.clip(-_LOUDEST, _LOUDEST) for excerpt in excerpts)
        return self.embed([soxr.resample(each, _EXCERPT_RATE, _RATE) for each in bounded])

    def embed(self, patches: Sequence[Floats]) -> NetworkOutput:
        """Run it on three seconds at 16 kHz for each patch. A shorter one repeats."""
        weights = self._weights
        peaks = np.stack([self._peaks(patch).T for patch in patches])
        maps = [self._activated("first", peaks * weights["first.sign"])]
        for layer in MIDDLE_LAYERS:
            padded = np.pad(maps[-1], ((0, 0), (_TAPS // 2, _TAPS // 2), (0, 0)))
            windows = sliding_window_view(padded, _TAPS, axis=1).swapaxes(2, 3)
            sums = [each.reshape(_FRAMES, -1) @ weights[f"{layer}.kernel"] for each in windows]
            found = self._activated(str(layer), np.stack(sums))
            maps.append(found if layer == MIDDLE_LAYERS[0] else found + maps[-1])
        features = np.concatenate(maps, axis=2)
        pooled = np.stack([features.max(axis=1), features.mean(axis=1)], axis=2)
        hidden = pooled.reshape(len(patches), -1) @ weights["dense.kernel"]
        embeddings = self._activated("dense", hidden)
        logits = embeddings @ weights["scores.kernel"] + weights["scores.bias"]
        return summarise(embeddings, floats((1 + np.tanh(logits / 2)) / 2), TAGS)

    def _peaks(self, patch: Floats) -> Floats:
        """Each first filter's strongest response in each frame."""
        mel = log_mel(np.resize(patch, _SAMPLES), _RATE, _BANDS, _FRAME, _HOP)
        image = mel * self._weights["input.scale"] + self._weights["input.shift"]
        return np.vstack([convolve(image) for convolve in self._first])

    def _activated(self, layer: str, sums: Floats) -> Floats:
        """Add the bias, rectify and normalise, in place."""
        sums += self._weights[f"{layer}.bias"]
        np.maximum(sums, 0, out=sums)
        sums *= self._weights[f"{layer}.scale"]
        sums += self._weights[f"{layer}.shift"]
        return sums
