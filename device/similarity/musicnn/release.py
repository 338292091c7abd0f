"""Install the network from its author's release: fetch it, read its weights and prune them.

Weight decay left nine in ten of MSD_musicnn's first filters at zero, and two thirds of the next
layer's. Each of those gives a constant, so one channel of ones stands for all of them.
"""

import hashlib
import http.client
import io
import math
import urllib.request
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity.musicnn.network import FIRST_LAYERS, FORMAT, MIDDLE_LAYERS
from tonewheel.device.storage.arrays import Arrays, save_arrays
from tonewheel.device.text import read_bytes
from tonewheel.native.kernels import Floats, floats

ARCHIVE = "musicnn-0.1.0-py3-none-any.whl"
DOWNLOAD = "pip download --no-deps musicnn==0.1.0"
_URL = (
    "https://files.pythonhosted.org/packages/"
    f"1b/6f/38229e7d99c438e11114bbfa39c8c39185458c398011d0b6d7d7c7401617/{ARCHIVE}"
)
_BYTES, _BLOCK, _TIMEOUT = 29_292_476, 1 << 18, 30
_SHA256 = "f38a4890c648c1ddbb141c5d96d2b0a8cfcd36746002d896989f7b88beb65cfa"
_CHECKPOINT = "musicnn/{}_musicnn/.data-00000-of-00001"

_KERNELS: dict[str, list[tuple[int, ...]]] = {
    "conv2d": [
        *[(7, bands, 1, 204) for bands in (38, 67)],
        *[(frames, 1, 1, 51) for frames in (128, 64, 32)],
        *[(7, channels, 1, 64) for channels in (561, 64, 64)],
    ],
    "dense": [(1506, 200), (200, 50)],
}
_NORMALISED = (1, 204, 204, 51, 51, 51, 64, 64, 64, 1506, 200)

Weights = dict[tuple[str, int, str], Floats]
"""Arrays by the kind of layer, its number among that kind, and the variable's name."""

_DEAD = 0.2
"""The sum of a filter's absolute weights, below which it is left out."""


def install_network(
    home: Home, source: Path | None = None, progress: Progress = no_progress
) -> None:
    """Store the network in place of any other. The next scan puts it to use.

    `source` is the release's archive or its folder. Without one, the archive is downloaded.
    """
    if source and source.is_dir():
        source /= ARCHIVE
    archive = read_bytes(source, limit_mb=100) if source else _download(progress)
    if hashlib.sha256(archive).hexdigest() != _SHA256:
        raise TonewheelError(
            f"{source or _URL} is not musicnn's release 0.1.0, or is damaged: its SHA-256 differs. "
            f"Fetch it with '{DOWNLOAD}'."
        )
    pruned = {
        f"{name}.{key}": array
        for name in ("MSD", "MTT")
        for key, array in prune(read_weights(archive, name)).items()
    }
    progress("Waiting for a scan", 0, 0)
    with home.lock("embedding"), home.lock("scan", wait=True), Library(home, write=True) as library:
        save_arrays(home.network_file, FORMAT, pruned)
        library.want_measure("learned")
        home.model_file.unlink(missing_ok=True)


def _download(progress: Progress) -> bytes:
    archive = bytearray()
    try:
        with urllib.request.urlopen(_URL, timeout=_TIMEOUT) as response:
            while len(archive) <= _BYTES and (block := response.read(_BLOCK)):
                archive += block
                progress("Downloading the network", len(archive), _BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise TonewheelError(
            f"The network can't be downloaded: {getattr(error, 'reason', error)}. Connect and try "
            f"again, or fetch it elsewhere with '{DOWNLOAD}' and give that file's path."
        ) from None
    return bytes(archive)


def prune(weights: Weights) -> Arrays:
    """Make the arrays that `Musicnn` runs on."""
    pruned: Arrays = {}
    pruned["input.scale"], pruned["input.shift"] = _normalisation(weights, 0)
    for layer in FIRST_LAYERS:
        # Under a negative scale, the weakest response gives the maximum. So that filter is negated
        # here, and its peaks are negated again by "first.sign".
        kernel = weights["conv2d", layer, "kernel"][:, :, 0] * _signs(_activation(weights, layer))
        pruned[f"{layer}.kernel"] = kernel[..., _live(weights, layer)].T
    first, from_first = _without_dead(weights, FIRST_LAYERS)
    narrow, from_narrow = _without_dead(weights, [5])
    fifth, sixth, seventh = (weights["conv2d", layer, "kernel"][:, :, 0] for layer in MIDDLE_LAYERS)
    fifth = np.pad(fifth[..., _live(weights, 5)], ((0, 0), (0, 0), (0, 1)))
    kernels = {5: from_first.T @ fifth, 6: from_narrow.T @ sixth, 7: seventh}
    pruned |= {
        f"{n}.kernel": kernel.reshape(-1, kernel.shape[2]).T for n, kernel in kernels.items()
    }

    # The normalisation of the pooled channels is folded into the dense layer.
    scale, shift = _normalisation(weights, 9)
    dense = weights["dense", 0, "kernel"]
    bias = weights["dense", 0, "bias"] + shift @ dense
    by_pooling = (scale[:, None] * dense).reshape(-1, 2, len(bias)).swapaxes(0, 1)
    of_first, of_narrow, rest = np.split(by_pooling, np.cumsum([len(from_first), 64]), axis=1)
    dense = np.hstack([from_first.T @ of_first, from_narrow.T @ of_narrow, rest])
    activations = {
        "first": first,
        "5": narrow,
        **{str(layer): _activation(weights, layer) for layer in (6, 7)},
        "dense": np.stack([bias, *_normalisation(weights, 10)]),
    }
    pruned |= {f"{name}.activation": rows[..., None] for name, rows in activations.items()}
    pruned |= {f"scores.{name}": weights["dense", 1, name] for name in ("kernel", "bias")}
    pruned["dense.kernel"] = dense.reshape(-1, len(bias)).T
    pruned["first.sign"], pruned["5.expansion"] = _signs(first)[:, None], from_narrow
    # Subnormal numbers, which weight decay leaves behind, make a processor many times slower.
    return {name: floats(np.where(np.abs(a) < 1e-12, 0, a)) for name, a in pruned.items()}


def read_weights(archive: bytes, name: str) -> Weights:
    """Read the checkpoint's data, which is its variables end to end, sorted by name.

    The hash fixes their names and shapes, so the checkpoint's index needn't be parsed.
    """
    values = np.frombuffer(
        zipfile.ZipFile(io.BytesIO(archive)).read(_CHECKPOINT.format(name)), "<f4"
    )
    shapes = _shapes()
    weights, offset = {}, 0
    for key in sorted(shapes, key=_variable_name):
        size = math.prod(shapes[key])
        weights[key] = values[offset : offset + size].reshape(shapes[key])
        # The optimiser's two running moments follow each variable that it trained.
        offset += size * (3 if key[2] in ("kernel", "bias", "gamma", "beta") else 1)
    return weights


def _shapes() -> dict[tuple[str, int, str], tuple[int, ...]]:
    shapes: dict[tuple[str, int, str], tuple[int, ...]] = {}
    shapes["beta1_power", 0, ""] = shapes["beta2_power", 0, ""] = ()
    for kind, kernels in _KERNELS.items():
        for number, shape in enumerate(kernels):
            shapes[kind, number, "kernel"], shapes[kind, number, "bias"] = shape, shape[-1:]
    for number, channels in enumerate(_NORMALISED):
        for name in ("gamma", "beta", "moving_mean", "moving_variance"):
            shapes["batch_normalization", number, name] = (channels,)
    return shapes


def _variable_name(key: tuple[str, int, str]) -> str:
    kind, number, name = key
    return f"{kind}_{number}/{name}" if number else f"{kind}/{name}"


def _without_dead(weights: Weights, layers: Sequence[int]) -> tuple[Floats, Floats]:
    """The activation of the live channels and one of ones, and the matrix from those to all."""
    live = np.concatenate([_live(weights, layer) for layer in layers])
    bias, scale, shift = rows = np.hstack([_activation(weights, layer) for layer in layers])
    constants = np.where(live, 0, np.maximum(bias, 0) * scale + shift)
    return floats(np.c_[rows[:, live], [1, 1, 0]]), floats(
        np.c_[np.eye(len(live))[:, live], constants]
    )


def _activation(weights: Weights, number: int) -> Floats:
    """A convolution's bias, and the scale and shift that follow its rectifier, as rows."""
    return np.stack([weights["conv2d", number, "bias"], *_normalisation(weights, number + 1)])


def _signs(activation: Floats) -> Floats:
    return floats(np.where(activation[1] < 0, -1, 1))


def _live(weights: Weights, number: int) -> NDArray[np.bool_]:
    return np.asarray(np.abs(weights["conv2d", number, "kernel"]).sum(axis=(0, 1, 2)) > _DEAD)


def _normalisation(weights: Weights, number: int) -> tuple[Floats, Floats]:
    """A batch normalisation as a scale and a shift."""
    gamma, beta, mean, variance = (
        weights["batch_normalization", number, name]
        for name in ("gamma", "beta", "moving_mean", "moving_variance")
    )
    scale = floats(gamma / np.sqrt(variance + 1e-3))
    return scale, beta - mean * scale
