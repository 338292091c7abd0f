"""Install a model from musicnn's archive, a folder or a Hugging Face name, or remove it."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx

from tonewheel.device.derived import update_derived
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.settings import convert_table, read_toml
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.learned import LEARNED
from tonewheel.device.similarity.musicnn import network as musicnn
from tonewheel.device.similarity.musicnn.release import ARCHIVE, DOWNLOAD, install_network
from tonewheel.device.similarity.space import space_file
from tonewheel.native.kernels import floats
from tonewheel.sync.learned.network import (
    Description,
    Model,
    Network,
    one_line,
    save_model,
)

_HUB_PREFIX = "hf:"
"""Marks a Hugging Face name, so that a mistyped path is never sent to anyone."""
_DESCRIPTION_FILE = "tonewheel.toml"
_LARGEST_MB = 1500


def install_model(home: Home, source: str | Path, description_file: Path | None = None) -> Model:
    """Replace the home's model after a trial run. `apply_model` puts it to use."""
    if str(source).startswith(_HUB_PREFIX):
        model = _from_hub(str(source).removeprefix(_HUB_PREFIX), description_file)
    elif _is_musicnn(path := Path(source), description_file):
        install_network(home, path)
        description = Description(patches=6, mel_bands=96, tags=musicnn.TAGS)
        return Model(musicnn.NAME, musicnn.ID, description, np.zeros(0, np.uint8))
    else:
        model = _from_disk(path, description_file)
    network = Network(model)
    noise = np.random.default_rng(0).normal(0, 0.1, model.description.samples)
    try:
        network.embed([floats(noise)])
    except TonewheelError as error:
        raise TonewheelError(f"{model.name} doesn't fit its description: {error}") from None
    with home.lock("embedding"), home.lock("scan", wait=True):
        save_model(home, model)
        home.network_file.unlink(missing_ok=True)
    return model


def remove_model(home: Home, progress: Progress = no_progress) -> None:
    """Delete the model. A home that used it goes back to the compact measure."""
    if not home.model_file.exists() and not home.network_file.exists():
        raise TonewheelError("No model is installed.")
    with home.lock("embedding"), home.lock("scan", wait=True):
        with Library(home, write=True) as library:
            library.settle_network()
            library.use_measure(
                COMPACT.name if library.measure == LEARNED.name else library.measure
            )
        update_derived(home, progress)
        space_file(home, LEARNED.name).unlink(missing_ok=True)
        home.model_file.unlink(missing_ok=True)
        home.network_file.unlink(missing_ok=True)


def _is_musicnn(path: Path, description_file: Path | None) -> bool:
    if not path.is_dir():
        return path.is_file() and path.suffix.lower() != ".onnx"
    is_described = (description_file or path / _DESCRIPTION_FILE).exists()
    return not is_described and (path / ARCHIVE).is_file()


def _from_disk(path: Path, description_file: Path | None) -> Model:
    if not path.exists():
        raise TonewheelError(
            f"{path} doesn't exist. Fetch musicnn with '{DOWNLOAD}', "
            f"or name a Hugging Face model as {_HUB_PREFIX}OWNER/NAME."
        )
    if not (path.is_dir() or path.is_file()):
        raise TonewheelError(f"{path} is neither a file nor a folder.")
    folder = path if path.is_dir() else path.parent
    description_file = description_file or folder / _DESCRIPTION_FILE
    if not description_file.exists():
        raise TonewheelError(
            f"{folder} has no {_DESCRIPTION_FILE} that describes a model, and no {ARCHIVE}."
            if path.is_dir()
            else f"{path} needs a description: {_DESCRIPTION_FILE} beside it, or --description."
        )
    description = _read_description(description_file)
    graph = _read_graph(folder / description.file if path.is_dir() else path)
    return _model(path.resolve().name, description, graph)


def _from_hub(name: str, description_file: Path | None) -> Model:
    description = _read_description(description_file or _download(name, _DESCRIPTION_FILE))
    return _model(name, description, _read_graph(_download(name, description.file)))


def _download(name: str, file: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return Path(huggingface_hub.hf_hub_download(name, file))
    except RemoteEntryNotFoundError:
        cure = " Write one, and give it as --description." if file == _DESCRIPTION_FILE else ""
        raise TonewheelError(f"{name} on Hugging Face has no {file}.{cure}") from None
    except Exception as error:  # its own, its HTTP client's and the disk's
        raise TonewheelError(f"{file} of {name} can't be fetched: {one_line(error)}") from None


def _read_description(path: Path) -> Description:
    try:
        return convert_table(Description, read_toml(path), "key")
    except ValueError as error:
        raise TonewheelError(f"{path}: {error}") from None


def _read_graph(path: Path) -> bytes:
    """Read an ONNX graph, with the weights that it keeps in files beside it."""
    if not path.is_file():
        raise TonewheelError(f"{path} is not a file.")
    if path.stat().st_size > _LARGEST_MB * 1_000_000:
        raise TonewheelError(f"{path} is larger than the limit of {_LARGEST_MB:,} MB.")
    try:
        return bytes(onnx.load(path, "protobuf").SerializeToString())
    except Exception as error:  # protobuf's and onnx's have no class in common
        raise TonewheelError(f"{path} is no ONNX model that can be read: {error}") from None


def _model(name: str, description: Description, graph: bytes) -> Model:
    digest = hashlib.sha256(graph)
    digest.update(json.dumps(asdict(description) | {"file": ""}, sort_keys=True).encode())
    return Model(name, int.from_bytes(digest.digest()[:6]), description, np.frombuffer(graph, "u1"))
