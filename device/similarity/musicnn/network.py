"""The pruned networks: their file in a home, and running them on a track's excerpts.

MSD_musicnn gives the embedding and most tags. It has no word for classical music, and calls it
jazz. MTT_musicnn has, but costs three times as much, so it hears under a second of each track.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tonewheel.device.home import Home
from tonewheel.device.similarity.learned import NetworkOutput, summarise
from tonewheel.device.similarity.spectral import log_mel, to_16_khz
from tonewheel.device.storage.arrays import Arrays, is_intact, load_arrays
from tonewheel.native.convolution import PooledConvolution, activate, pool
from tonewheel.native.kernels import Floats, floats

NAME, FORMAT = "MSD_musicnn", 1
ID = 0x6D75_7369_0001
"""The version of its descriptors and spaces. It changes with anything that changes those."""
FIRST_LAYERS, MIDDLE_LAYERS = range(5), range(5, 8)
_RATE, _FRAME, _HOP = 16_000, 512, 256
_BANDS, _FRAMES, _MTT_FRAMES, _TAPS = 96, 187, 48, 7
_SAMPLES = 3 * 22_050
_LOUDEST = 1e6
"""Far above full scale, and low enough that a float file's powers don't overflow."""

# Each network's tags in the order of its outputs, with twins merged. An empty one is not used:
# the other network or the traits tell it better, or it would make a poor name for a region.
_MSD_TAGS = (
    "rock,pop,alternative,indie,electronic,female vocalists,dance,00s,alternative rock,jazz,"
    "beautiful,metal,chillout,male vocalists,classic rock,soul,indie rock,mellow,electronica,80s,"
    "folk,90s,chill,instrumental,punk,oldies,blues,hard rock,ambient,acoustic,experimental,"
    "female vocalists,guitar,hip-hop,70s,party,country,easy listening,,catchy,funk,electro,"
    "heavy metal,progressive rock,60s,rnb,indie pop,sad,house,happy"
)
_MTT_TAGS = (
    "guitar,classical,,techno,strings,,,,,piano,,,violin,vocals,,,,opera,,vocals,vocals,,"
    "harpsichord,,,flute,,vocals,,,,sitar,,,,choir,,new age,,,vocals,,harp,cello,,,,,,choir"
)
TAGS = (*_MSD_TAGS.split(","), *_MTT_TAGS.split(","))
WORDS = list(dict.fromkeys(filter(None, TAGS)))

_MOOD_GAINS = {"mellow": 3, "chill": 3, "party": 6, "sad": 6, "happy": 12}
_MSD_GAINS = floats([_MOOD_GAINS.get(tag, 1.3) for tag in _MSD_TAGS.split(",")])
_MTT_GAIN = 0.65
"""With these gains, one threshold suits all tags. Few of MSD's tracks were tagged with a mood."""
_CLASSICAL = _MTT_TAGS.split(",").index("classical")
_KNOWS_CLASSICAL = np.array([tag == "instrumental" for tag in _MSD_TAGS.split(",")])
_SURELY_CLASSICAL = 0.5


def network_id(home: Home) -> int:
    """The ID of the home's network, or 0 if its file is absent or damaged."""
    return ID if load_arrays(home.network_file, FORMAT) and is_intact(home.network_file) else 0


@cache
def load_networks(path: Path) -> tuple["Musicnn", "Musicnn"]:
    """Load MSD_musicnn and MTT_musicnn."""
    if not (stored := load_arrays(path, FORMAT)):
        raise OSError(f"{path} was removed during the scan")
    return Musicnn(stored.arrays, "MSD", _FRAMES), Musicnn(stored.arrays, "MTT", _MTT_FRAMES)


def hear(path: Path, excerpts: Sequence[Floats]) -> NetworkOutput:
    """Run the networks in `path` on the scan's excerpts, each of which makes one patch."""
    msd, mtt = load_networks(path)
    mels = list(map(_mel, excerpts))
    embeddings, scores = msd(mels)
    _, second = mtt([mels[len(mels) // 2][:, -_MTT_FRAMES:]])
    trust = max(0, 1 - float(second[0, _CLASSICAL]) / _SURELY_CLASSICAL)
    scores *= _MSD_GAINS * np.where(_KNOWS_CLASSICAL, 1, trust)
    both = np.hstack([scores, _MTT_GAIN * second.repeat(len(scores), axis=0)])
    return summarise(embeddings, both, TAGS)


def _mel(excerpt: Floats) -> Floats:
    """The input for three seconds. A shorter excerpt repeats."""
    patch = excerpt[:_SAMPLES] if len(excerpt) >= _SAMPLES else np.resize(excerpt, _SAMPLES)
    return log_mel(to_16_khz(patch.clip(-_LOUDEST, _LOUDEST)), _RATE, _BANDS, _FRAME, _HOP)


class Musicnn:
    """One network, with the weights of `release.prune`. Feature maps are (channels, frames)."""

    def __init__(self, arrays: Arrays, name: str, frames: int) -> None:
        self._weights = {
            key[len(name) + 1 :]: arrays[key] for key in arrays if key.startswith(name)
        }
        filters = (self._weights[f"{layer}.kernel"] for layer in FIRST_LAYERS)
        self._first = [PooledConvolution(each, _BANDS, frames) for each in filters]

    def __call__(self, mels: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Each patch's embedding, and its probability for each tag."""
        pooled = np.stack(list(map(self._pooled, mels)), axis=1)
        embeddings = self._activated("dense", self._weights["dense.kernel"] @ pooled).T
        logits = embeddings @ self._weights["scores.kernel"] + self._weights["scores.bias"]
        return embeddings, floats((1 + np.tanh(logits / 2)) / 2)

    def _pooled(self, mel: Floats) -> Floats:
        """Each channel's maximum over time, and then each one's mean."""
        weights = self._weights
        image = mel * weights["input.scale"] + weights["input.shift"]
        peaks = np.vstack([*(convolve(image) for convolve in self._first), np.zeros_like(mel[:1])])
        first = self._activated("first", peaks * weights["first.sign"])
        narrow = self._convolved("5", first)
        wide = floats(self._convolved("6", narrow) + weights["5.expansion"] @ narrow)
        features = (first, narrow, wide, self._convolved("7", wide) + wide)
        return np.hstack(list(map(pool, features))).reshape(-1)

    def _convolved(self, layer: str, inputs: Floats) -> Floats:
        channels, frames = inputs.shape
        padded = np.zeros((channels, frames + _TAPS - 1), np.float32)
        padded[:, _TAPS // 2 : frames + _TAPS // 2] = inputs
        windows = np.concatenate([padded[:, tap : tap + frames] for tap in range(_TAPS)])
        return self._activated(layer, self._weights[f"{layer}.kernel"] @ windows)

    def _activated(self, layer: str, sums: Floats) -> Floats:
        return activate(sums, self._weights[f"{layer}.activation"])
