"""Networks to test with: musicnn's archive, fetched once, and tiny ones made here."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import platformdirs
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from tests.support.needs import lacking
from tonewheel.device.similarity.musicnn.release import ARCHIVE

_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
tiny (float[1, {samples}] sound) => (float[1, {width}] embedding, float[1, 3] scores)
<int64[1] channel = {{1}}, float floor = {{0.0001}}>
{{
    image = Unsqueeze(sound, channel)
    bands = Conv <strides = [32]> (image, filters)
    sizes = Abs(bands)
    means = ReduceMean <axes = [2], keepdims = 0> (sizes)
    lifted = Add(means, floor)
    embedding = Log(lifted)
    logits = MatMul(embedding, tilts)
    scores = Sigmoid(logits)
}}
"""


def musicnn_archive():
    """It is a wheel, so pip runs none of its code."""
    folder = Path(platformdirs.user_cache_dir("tonewheel"))
    if not (folder / ARCHIVE).exists():
        options = ["--no-deps", "--only-binary", ":all:", "--retries", "1", "--dest", folder]
        command = [sys.executable, "-m", "pip", "download", *options, "musicnn==0.1.0"]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            lacking("needs 'pip download musicnn==0.1.0' to work")
    return folder / ARCHIVE


def plain_convolution(filters, image):
    """(count, height, length) over (bands, frames), term by term, padded in time alone."""
    length = filters.shape[2]
    padded = np.pad(np.float64(image), ((0, 0), ((length - 1) // 2, length // 2)))
    return np.tensordot(filters, sliding_window_view(padded, filters.shape[1:]), ((1, 2), (2, 3)))


def write_tiny_model(folder, width=16, **description):
    """It gives the levels of `width` bands, and tags a sound by which end is louder."""
    time = np.arange(128)
    pitches = np.geomspace(0.01, 0.45, width)[:, None, None]
    filters = np.hanning(128) * np.sin(2 * np.pi * pitches * time)
    tilt = np.linspace(-8, 8, width) / width
    model = onnx.parser.parse_model(_GRAPH.format(samples=8000, width=width))
    for name, array in {"filters": filters, "tilts": np.c_[tilt, -tilt, 0 * tilt]}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(array), name))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    told = {"rate": 8000, "seconds": 1, "patches": 2, "tags": ["hissy", "boomy", ""]} | description
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in told.items())
    (folder / "tonewheel.toml").write_text("".join(lines))
    return folder
