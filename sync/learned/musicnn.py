"""MSD_musicnn (Pons and Serra, 2019): read its author's release, and build an ONNX graph from it.

Weight decay left all but 64 of its 561 first filters at zero. Those give a constant, so the graph
leaves them out, and with them nine tenths of the arithmetic.
"""

import hashlib
import io
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from tonewheel.device.errors import TonewheelError
from tonewheel.device.text import read_bytes
from tonewheel.native.kernels import Floats, floats
from tonewheel.sync.learned.network import Description

ARCHIVE = "musicnn-0.1.0-py3-none-any.whl"
DOWNLOAD = "pip download --no-deps musicnn==0.1.0"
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

# In the order of the outputs. One twin is merged, and 'sexy' would make a poor name for a region.
_TAGS = (
    "rock,pop,alternative,indie,electronic,female vocalists,dance,00s,alternative rock,jazz,"
    "beautiful,metal,chillout,male vocalists,classic rock,soul,indie rock,mellow,electronica,80s,"
    "folk,90s,chill,instrumental,punk,oldies,blues,hard rock,ambient,acoustic,experimental,"
    "female vocalists,guitar,hip-hop,70s,party,country,easy listening,,catchy,funk,electro,"
    "heavy metal,progressive rock,60s,rnb,indie pop,sad,house,happy"
)
DESCRIPTION = Description(mel_bands=96, tags=tuple(_TAGS.split(",")))
_FRAMES, _BANDS = 187, 96
_FIRST_LAYERS, _MIDDLE_LAYERS = range(5), range(5, 8)
_DEAD = 1e-3
"""The sum of a filter's absolute weights, below which it is left out."""


class _GraphBuilder:
    """Collects ONNX nodes. Feature maps are (patches, channels, frames, bands)."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def add(
        self, operator: str, *inputs: str | NDArray[Any], output: str = "", **attributes: Any
    ) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def convolved(self, source: str, kernel: Floats, bias: Floats) -> str:
        """Add a convolution and a rectifier. Padding keeps the number of frames."""
        frames = kernel.shape[2]
        pads = [(frames - 1) // 2, 0, frames // 2, 0]
        return self.add("Relu", self.add("Conv", source, kernel, bias, pads=pads))

    def affine(self, source: str, scale: Floats, shift: Floats) -> str:
        mean, variance = np.zeros_like(scale), np.ones_like(scale)
        return self.add("BatchNormalization", source, scale, shift, mean, variance, epsilon=0.0)

    def serialised(self) -> bytes:
        shapes = {"mel": [_FRAMES, _BANDS], "embedding": [200], "scores": [50]}
        mel, *outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["patches", *shape])
            for name, shape in shapes.items()
        )
        graph = helper.make_graph(self._nodes, "MSD_musicnn", [mel], outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _constant(self, values: NDArray[Any]) -> str:
        # Subnormal numbers, which weight decay leaves behind, make a processor many times slower.
        flushed = np.where(np.abs(values) < 1e-12, 0, values)
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(flushed, name))
        return name


def build_graph(archive: Path) -> bytes:
    weights, graph = _read_weights(archive), _GraphBuilder()
    image = graph.add("Unsqueeze", "mel", np.array([1]))
    image = graph.affine(image, *_normalisation(weights, 0))
    first = graph.add("Concat", *(_first(graph, weights, n, image) for n in _FIRST_LAYERS), axis=1)
    live = np.concatenate([_live(weights, number) for number in _FIRST_LAYERS])

    maps = [first, _middle(graph, weights, _MIDDLE_LAYERS[0], first, live)]
    for number in _MIDDLE_LAYERS[1:]:
        maps.append(graph.add("Add", maps[-1], _middle(graph, weights, number, maps[-1])))
    features = graph.add("Concat", *maps, axis=1)
    pools = [graph.add(pool, features) for pool in ("GlobalMaxPool", "GlobalAveragePool")]
    pooled = graph.add("Flatten", graph.add("Concat", *pools, axis=2))

    hidden = graph.add("Relu", graph.add("Gemm", pooled, *_dense_without_dead(weights, live)))
    scale, shift = _normalisation(weights, 10)
    graph.add("Add", graph.add("Mul", hidden, scale), shift, output="embedding")
    last = weights["dense", 1, "kernel"], weights["dense", 1, "bias"]
    graph.add("Sigmoid", graph.add("Gemm", "embedding", *last), output="scores")
    return graph.serialised()


def _read_weights(archive: Path) -> Weights:
    """Read the checkpoint's data, which is its variables end to end, sorted by name.

    The hash fixes their names and shapes, so the checkpoint's index needn't be parsed.
    """
    data = read_bytes(archive, limit_mb=100)
    if hashlib.sha256(data).hexdigest() != _SHA256:
        raise TonewheelError(
            f"{archive} is not musicnn's release 0.1.0, or is damaged: its SHA-256 differs. "
            f"Fetch it with '{DOWNLOAD}'."
        )
    values = np.frombuffer(zipfile.ZipFile(io.BytesIO(data)).read(_CHECKPOINT), "<f4")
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


def _first(graph: _GraphBuilder, weights: Weights, number: int, image: str) -> str:
    """Convolve, rectify, normalise, and take the maximum over frequency."""
    live = _live(weights, number)
    kernel = weights["conv2d", number, "kernel"][..., live].transpose(3, 2, 0, 1)
    responses = graph.convolved(image, kernel, weights["conv2d", number, "bias"][live])
    scale, shift = _normalisation(weights, number + 1)
    normalised = graph.affine(responses, scale[live], shift[live])
    return graph.add("MaxPool", normalised, kernel_shape=[1, _BANDS - kernel.shape[3] + 1])


def _middle(
    graph: _GraphBuilder, weights: Weights, number: int, source: str, channels: Any = slice(None)
) -> str:
    kernel = weights["conv2d", number, "kernel"][:, channels].transpose(3, 1, 0, 2)
    responses = graph.convolved(source, kernel, weights["conv2d", number, "bias"])
    return graph.affine(responses, *_normalisation(weights, number + 1))


def _dense_without_dead(weights: Weights, live: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The first dense layer, with the dead filters and the normalisation before it folded in."""
    scale, shift = _normalisation(weights, 9)
    kernel = weights["dense", 0, "kernel"]
    bias = weights["dense", 0, "bias"] + shift @ kernel
    kernel = scale[:, None] * kernel
    constants = np.concatenate([_without_input(weights, number) for number in _FIRST_LAYERS])
    dead = np.flatnonzero(np.repeat(~live, 2))  # each channel has a maximum and a mean
    bias += constants[dead // 2] @ kernel[dead]
    return np.delete(kernel, dead, axis=0), bias


def _without_input(weights: Weights, number: int) -> Floats:
    scale, shift = _normalisation(weights, number + 1)
    return floats(np.maximum(weights["conv2d", number, "bias"], 0) * scale + shift)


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
