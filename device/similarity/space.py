"""The similarity measures by name, a track's analysis under them, and their stored spaces."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.model import Measure, Space
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor
from tonewheel.device.storage.arrays import Arrays, load_arrays, save_arrays

MEASURES = ("compact", "g1c", "g1cmod", "g1cmod2", "patches", "learned")

_FORMAT = 1
_FACTS = {"version": "descriptor_version", "model_revision": "fit", "built_from": "inputs"}
"""The keys under which these fields of a space are stored."""


def measure_named(name: str) -> Measure:
    """Look a measure up. Those that a player seldom uses are imported only on demand."""
    if name not in MEASURES:
        raise TonewheelError(f"There is no measure '{name}'. Choose from {', '.join(MEASURES)}.")
    if name == COMPACT.name:
        return COMPACT
    if name == "learned":
        from tonewheel.device.similarity.learned import LEARNED

        return LEARNED
    from tonewheel.device.similarity.research.measures import RESEARCH_MEASURES

    return next(measure for measure in RESEARCH_MEASURES if measure.name == name)


def scanned_versions(measure: str, network: int = 0) -> dict[str, int]:
    """The versions of the descriptors that a scan makes, by measure. One is always compact.

    `network` is the ID of a network that the scan runs, or 0.
    """
    measures = map(measure_named, dict.fromkeys(["compact", measure]))
    versions = {each.name: each.version for each in measures if each.made_by_scan}
    return versions | {"learned": network} if network else versions


def scanned_network(home: Home, measure: str) -> int:
    """The ID of the network that a scan under `measure` runs in this home, or 0."""
    if measure != "learned":
        return 0
    from tonewheel.device.similarity.musicnn.network import network_id

    return network_id(home)


def analysed_tracks(analyses: Analyses, versions: Mapping[str, int]) -> set[int]:
    """The IDs of the tracks that have all of these descriptors."""
    return set.intersection(*(set(analyses.described(*each)) for each in versions.items()))


def analyse(
    path: Path,
    start: float,
    stop: float | None,
    measures: Sequence[str] = (),
    network_file: Path | None = None,
) -> Analysis:
    """Compute a span's compact descriptor, its traits, and descriptors for further `measures`.

    The network in `network_file` hears the compact measure's excerpts.
    Raises UnreadableAudio.
    """
    from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
    from tonewheel.device.similarity.compact.features import describe

    others = [measure_named(name) for name in measures if name not in ("compact", "learned")]
    wanted = {measure.windows for measure in (COMPACT, *others)}
    excerpts = {plan: read_excerpts(path, start, stop, ExcerptPlan(*plan)) for plan in wanted}
    data, traits = describe(excerpts[COMPACT.windows])
    descriptors = {m.name: Descriptor(m.version, m.describe(excerpts[m.windows])) for m in others}
    if network_file:
        from tonewheel.device.similarity.learned import pack
        from tonewheel.device.similarity.musicnn.network import ID, hear

        output = hear(network_file, excerpts[COMPACT.windows].windows)
        descriptors["learned"] = Descriptor(ID, pack(output))
    return Analysis({COMPACT.name: Descriptor(COMPACT.version, data), **descriptors}, traits)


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
