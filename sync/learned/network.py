"""Run a network on a track. This is the only module that imports onnxruntime."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.similarity.learned import LEARNED, NetworkOutput, pack
from tonewheel.device.similarity.measures import analyse
from tonewheel.device.similarity.store import Analysis, Descriptor
from tonewheel.native.features import spectrogram, weigh
from tonewheel.native.kernels import Floats, floats
from tonewheel.sync.learned.model import Description, Model, load_model

# Slaney's mel scale is linear up to 1,000 Hz, which is 15 mels, and logarithmic above.
_KNEE_HZ, _KNEE_MELS, _STEP = 1000, 15, np.log(6.4) / 27

_WIDEST, _LARGEST_VALUE = 8192, 1e12


def log_mel(samples: Floats, description: Description) -> Floats:
    """`log10(1 + 10000 power)`, as (len(samples) // hop, bands). Frames centre on their hop."""
    frame, hop = description.mel_frame, description.mel_hop
    bank = _bank(description.rate, description.mel_bands, frame)
    power = spectrogram(np.pad(samples, frame // 2), frame, hop)[:, : len(samples) // hop]
    # Our window sums to 1, where a plain Hann window sums to half the frame.
    gain = 10_000 * (frame / 2) ** 2
    return floats(np.log10(1 + gain * weigh(bank, power)).T)


@cache
def _bank(rate: int, bands: int, frame: int) -> Floats:
    """Triangles of unit area, from 0 Hz to half the rate."""
    mels = np.linspace(0, _KNEE_MELS + np.log(rate / 2 / _KNEE_HZ) / _STEP, bands + 2)
    corners = _KNEE_HZ * np.where(
        mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp(_STEP * (mels - _KNEE_MELS))
    )
    hertz = np.fft.rfftfreq(frame, 1 / rate)
    threes = np.lib.stride_tricks.sliding_window_view(corners, 3)
    return floats([np.interp(hertz, three, [0, 2 / (three[2] - three[0]), 0]) for three in threes])


class Network:
    """Raises TonewheelError if the graph and its description don't agree."""

    def __init__(self, model: Model) -> None:
        # Its official builds report to Microsoft, unless this is set before they load.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self.id = model.id
        self.description = description = model.description
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # there is a process for each core
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                model.graph.tobytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors have no class in common
            raise TonewheelError(f"{model.name} can't be loaded: {one_line(error)}") from None
        if len(inputs := self._session.get_inputs()) != 1:
            raise TonewheelError(f"{model.name} has {len(inputs)} inputs, and must have one.")
        self._input = inputs[0].name
        self._outputs = [description.embedding] + [description.scores] * bool(description.tags)
        offered = [output.name for output in self._session.get_outputs()]
        for name in set(self._outputs).difference(offered):
            raise TonewheelError(f"{model.name} has no output '{name}', but {', '.join(offered)}.")

    def describe(self, path: Path, start: float = 0.0, stop: float | None = None) -> bytes:
        plan = ExcerptPlan(
            self.description.patches, self.description.seconds, self.description.rate
        )
        return pack(self.hear(read_excerpts(path, start, stop, plan).windows))

    def hear(self, patches: Sequence[Floats]) -> NetworkOutput:
        """With a score for each of the description's words."""
        # One patch at a time is as fast as a batch, and suits graphs with a fixed batch size.
        outputs = np.stack([self._run(patch) for patch in patches])
        if not (np.abs(outputs) < _LARGEST_VALUE).all():
            raise TonewheelError("the network gave values that are huge or not numbers")
        tags = self.description.tags
        embeddings, scores = np.hsplit(outputs, [outputs.shape[1] - len(tags)])
        merged = dict.fromkeys(self.description.words, 0.0)
        for tag, score in zip(tags, scores.mean(axis=0).tolist(), strict=True):
            if tag:
                merged[tag] = max(merged[tag], score)
        early, late = embeddings[: (len(patches) + 1) // 2], embeddings[len(patches) // 2 :]
        change = (early.mean(axis=0) - late.mean(axis=0)) / 2
        return NetworkOutput(embeddings.mean(axis=0), change, floats(list(merged.values())))

    def _run(self, patch: Floats) -> Floats:
        """The embedding, followed by the scores."""
        given = np.resize(patch, self.description.samples)  # a short one repeats
        if self.description.mel_bands:
            given = log_mel(given, self.description)
        try:
            outputs = self._session.run(self._outputs, {self._input: given[None]})
            embedding, *scores = (floats(o).reshape(-1, o.shape[-1]).mean(axis=0) for o in outputs)
        except Exception as error:
            shape = (1, *given.shape)
            raise TonewheelError(f"the network fails on {shape}: {one_line(error)}") from None
        if not 2 <= len(embedding) <= _WIDEST:
            raise TonewheelError(f"the embedding has {len(embedding)} values, not 2 to {_WIDEST}")
        if scores and len(scores[0]) != (tags := len(self.description.tags)):
            raise TonewheelError(f"there are {tags} tags for {len(scores[0])} scores")
        return floats(np.concatenate([embedding, *scores]))


def analyse_in_worker(
    home: Home, path: Path, start: float, stop: float | None, with_compact: bool
) -> Analysis:
    network = _installed(home)
    learned = {LEARNED.name: Descriptor(network.id, network.describe(path, start, stop))}
    return Analysis(
        {**analyse(path, start, stop).descriptors, **learned} if with_compact else learned
    )


@cache
def _installed(home: Home) -> Network:
    if not (model := load_model(home)):
        raise TonewheelError("the model was removed")
    return Network(model)


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())
