"""A home's stored spaces: where each track lies under a measure."""

from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.measures import measure_named
from tonewheel.device.similarity.model import Space
from tonewheel.device.storage.arrays import Arrays, load_arrays, save_arrays

_FORMAT = 1
_FACTS = {"version": "descriptor_version", "model_revision": "fit", "built_from": "inputs"}
"""The keys under which these fields of a space are stored."""


def space_file(home: Home, measure: str) -> Path:
    return home.derived / f"space-{measure}.arrays"


def save_space(home: Home, space: Space) -> None:
    parts = {"model": space.model, "tracks": space.tracks}
    arrays = {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}
    facts = {key: getattr(space, field) for field, key in _FACTS.items()}
    save_arrays(space_file(home, space.measure), _FORMAT, arrays, **facts)


def load_space(home: Home, measure: str | None = None) -> Space | None:
    """Load the space of `measure`, by default the library's own. None before the first scan."""
    if measure is None:
        with Library(home) as library:
            measure = library.measure
    if not (stored := load_arrays(space_file(home, measure), _FORMAT)):
        return None
    model, tracks = _part(stored.arrays, "model."), _part(stored.arrays, "tracks.")
    facts = {field: stored.facts[key] for field, key in _FACTS.items()}
    return measure_named(measure).space_type(measure, model=model, tracks=tracks, **facts)


def require_space(home: Home, measure: str | None = None) -> Space:
    if not (space := load_space(home, measure)):
        raise TonewheelError("Nothing is analysed yet. Run 'tonewheel scan FOLDER'.")
    return space


def _part(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
