"""The one network that a home has: its graph, and a description of what it takes and gives."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.settings import Range, convert_table
from tonewheel.device.storage.arrays import load_arrays, save_arrays

_MEL_FRAMES = [2**power for power in range(6, 15)]
_MOST_TAGS, _LONGEST_TAG = 1000, 100

_FORMAT = 1


@dataclass(frozen=True)
class Description:
    """The graph has one input: (1, samples), or with `mel_bands` (1, frames, bands)."""

    file: str = "model.onnx"
    rate: Annotated[int, Range(ge=4_000, le=96_000)] = 16_000
    seconds: Annotated[float, Range(ge=0.25, le=60)] = 3.0
    """Of one patch."""
    patches: Annotated[int, Range(ge=1, le=64)] = 10
    """How many are taken from a track."""
    mel_bands: Annotated[int, Range(ge=0, le=512)] = 0
    mel_frame: int = 512
    mel_hop: Annotated[int, Range(ge=16, le=16_384)] = 256
    embedding: str = "embedding"
    """The output whose last axis is the embedding. It is averaged over the other axes."""
    scores: str = "scores"
    """The output with a probability for each of `tags`, if there are any."""
    tags: tuple[str, ...] = ()
    """An empty one is left out. Of equal ones, the best score counts."""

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
    """ONNX."""


def model_file(home: Home) -> Path:
    return home.kept / "model.arrays"


def save_model(home: Home, model: Model) -> None:
    facts = {"name": model.name, "id": model.id, "description": asdict(model.description)}
    save_arrays(model_file(home), _FORMAT, {"graph": model.graph}, **facts)


def load_model(home: Home) -> Model | None:
    if not (path := model_file(home)).exists():
        return None
    if not (stored := load_arrays(path, _FORMAT)):
        raise TonewheelError(f"{path} is damaged. Run 'tonewheel-sync model install' again.")
    description = convert_table(Description, stored.facts["description"], "key")
    return Model(stored.facts["name"], stored.facts["id"], description, stored.arrays["graph"])
