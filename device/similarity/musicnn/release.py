"""Install the network from its author's release: fetch it, read its weights and prune them.

Weight decay left all but 64 of its 561 first filters at zero. Those give a constant, so they are
left out, and with them nine tenths of the arithmetic.
"""

import hashlib
import http.client
import io
import math
import urllib.request
import zipfile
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
_CHECKPOINT = "musicnn/MSD_musicnn/.data-00000-of-00001"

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

_DEAD = 1e-3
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
    pruned = prune(read_weights(archive))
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
    live = np.concatenate([_live(weights, layer) for layer in FIRST_LAYERS])
    first = np.hstack([_activation(weights, layer) for layer in FIRST_LAYERS])[:, live]
    for layer in FIRST_LAYERS:
        # Under a negative scale, the weakest response gives the maximum. So that filter is negated
        # here, and its peaks are negated again by "first.sign".
        kernel = weights["conv2d", layer, "kernel"][:, :, 0] * _signs(_activation(weights, layer))
        pruned[f"{layer}.kernel"] = kernel[..., _live(weights, layer)].T
    for layer in MIDDLE_LAYERS:
        channels = live if layer == MIDDLE_LAYERS[0] else slice(None)
        kernel = weights["conv2d", layer, "kernel"][:, channels]
        pruned[f"{layer}.kernel"] = kernel.reshape(-1, kernel.shape[-1])
    pruned["dense.kernel"], bias = _dense_without_dead(weights, live)
    activations = {str(layer): _activation(weights, layer) for layer in MIDDLE_LAYERS}
    activations |= {"first": first, "dense": np.stack([bias, *_normalisation(weights, 10)])}
    for name, rows in activations.items():
        pruned[f"{name}.bias"], pruned[f"{name}.scale"], pruned[f"{name}.shift"] = rows
    pruned["first.sign"] = _signs(first)
    pruned |= {f"scores.{name}": weights["dense", 1, name] for name in ("kernel", "bias")}
    # Subnormal numbers, which weight decay leaves behind, make a processor many times slower.
    return {name: floats(np.where(np.abs(a) < 1e-12, 0, a)) for name, a in pruned.items()}


def read_weights(archive: bytes) -> Weights:
    """Read the checkpoint's data, which is its variables end to end, sorted by name.

    The hash fixes their names and shapes, so the checkpoint's index needn't be parsed.
    """
    values = np.frombuffer(zipfile.ZipFile(io.BytesIO(archive)).read(_CHECKPOINT), "<f4")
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


def _dense_without_dead(weights: Weights, live: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The first dense layer, with the dead filters and the normalisation before it folded in."""
    scale, shift = _normalisation(weights, 9)
    kernel = weights["dense", 0, "kernel"]
    bias = weights["dense", 0, "bias"] + shift @ kernel
    kernel = scale[:, None] * kernel
    constants = np.concatenate([_without_input(weights, number) for number in FIRST_LAYERS])
    dead = np.flatnonzero(np.repeat(~live, 2))  # each channel has a maximum and a mean
    bias += constants[dead // 2] @ kernel[dead]
    return np.delete(kernel, dead, axis=0), bias


def _without_input(weights: Weights, number: int) -> Floats:
    bias, scale, shift = _activation(weights, number)
    return floats(np.maximum(bias, 0) * scale + shift)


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
