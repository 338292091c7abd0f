"""A home's ONNX network: its stored model, and running it. Only this module imports onnxruntime."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.settings import Range, convert_table
from tonewheel.device.similarity.learned import LEARNED, NetworkOutput, pack, summarise
from tonewheel.device.similarity.space import analyse
from tonewheel.device.similarity.spectral import log_mel
from tonewheel.device.similarity.store import Analysis, Descriptor
from tonewheel.device.storage.arrays import load_arrays, save_arrays
from tonewheel.native.kernels import Floats, floats

_FORMAT = 1
_MEL_FRAMES = [2**power for power in range(6, 15)]
_MOST_TAGS, _LONGEST_TAG = 1000, 100
_WIDEST, _LARGEST_VALUE = 8192, 1e12


@dataclass(frozen=True)
class Description:
    """A graph's parameters. Its input is (1, samples), or with `mel_bands` (1, frames, bands)."""

    file: str = "model.onnx"
    rate: Annotated[int, Range(ge=4_000, le=96_000)] = 16_000
    seconds: Annotated[float, Range(ge=0.25, le=60)] = 3.0
    """The length of one patch."""
    patches: Annotated[int, Range(ge=1, le=64)] = 10
    """How many patches are taken from a track."""
    mel_bands: Annotated[int, Range(ge=0, le=512)] = 0
    mel_frame: int = 512
    mel_hop: Annotated[int, Range(ge=16, le=16_384)] = 256
    embedding: str = "embedding"
    """The output whose last axis is the embedding. It is averaged over the other axes."""
    scores: str = "scores"
    """The output with a probability for each of `tags`, if there are any."""
    tags: tuple[str, ...] = ()
    """The scores' names. An empty one is left out, and of equal ones the best score counts."""

    def __post_init__(self) -> None:
        if self.mel_frame not in _MEL_FRAMES:
            raise ValueError("'mel_frame' must be a power of two from 64 to 16,384.")
        if self.mel_bands and self.samples < self.mel_hop:
            raise ValueError("'mel_hop' is longer than a patch.")
        if len(self.tags) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG for tag in self.tags):
            raise ValueError(f"The limit is {_MOST_TAGS:,} tags of {_LONGEST_TAG} characters.")

    @property
    def samples(self) -> int:
        return round(self.rate * self.seconds)

    @property
    def words(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.tags)))


@dataclass(frozen=True)
class Model:
    name: str
    id: int
    """A hash of all that decides its embeddings."""
    description: Description
    graph: NDArray[np.uint8]
    """The serialised ONNX graph. It is empty for musicnn, which a scan runs by itself."""


def save_model(home: Home, model: Model) -> None:
    facts = {"name": model.name, "id": model.id, "description": asdict(model.description)}
    save_arrays(home.model_file, _FORMAT, {"graph": model.graph}, **facts)


def load_model(home: Home) -> Model | None:
    if not (path := home.model_file).exists():
        return None
    if not (stored := load_arrays(path, _FORMAT)):
        raise TonewheelError(f"{path} is damaged. Run 'tonewheel-sync model install' again.")
    description = convert_table(Description, stored.facts["description"], "key")
    return Model(stored.facts["name"], stored.facts["id"], description, stored.arrays["graph"])


class Network:
    """A loaded model. Raises TonewheelError if the graph and its description don't agree."""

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
        wanted = self.description
        plan = ExcerptPlan(wanted.patches, wanted.seconds, wanted.rate)
        return pack(self.embed(read_excerpts(path, start, stop, plan).windows))

    def embed(self, patches: Sequence[Floats]) -> NetworkOutput:
        """Run the network on a track's patches. Each of `Description.words` gets a score."""
        # One patch at a time is as fast as a batch, and suits graphs with a fixed batch size.
        outputs = np.stack([self._run(patch) for patch in patches])
        if not (np.abs(outputs) < _LARGEST_VALUE).all():
            raise TonewheelError("the network gave values that are huge or not numbers")
        tags = self.description.tags
        embeddings, scores = np.hsplit(outputs, [outputs.shape[1] - len(tags)])
        return summarise(embeddings, scores, tags)

    def _run(self, patch: Floats) -> Floats:
        """Return one patch's embedding, followed by its scores."""
        told = self.description
        given = np.resize(patch, told.samples)  # a short one repeats
        if told.mel_bands:
            given = floats(
                log_mel(given, told.rate, told.mel_bands, told.mel_frame, told.mel_hop).T
            )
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
    compact = analyse(path, start, stop).descriptors if with_compact else {}
    return Analysis({**compact, **learned})


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())


@cache
def _installed(home: Home) -> Network:
    if not (model := load_model(home)):
        raise TonewheelError("the model was removed")
    return Network(model)
