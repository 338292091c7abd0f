"""Read a home's counts, its problems and where playback stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.folders import ProblemFile
from tonewheel.device.playable import held_back_counts
from tonewheel.device.playback.state import load_resume

NetworkState = Literal["in use", "waiting", "unused", "absent", "damaged"]


@dataclass(frozen=True)
class HomeStatus:
    folders: list[Path]
    measure: str
    tracks: int
    missing: int
    failures: list[ProblemFile]
    held_back: dict[str, int]
    """Tracks kept out of automatic play, by reason."""
    track: Track | None
    seconds: float
    """How far into `track` playback stands."""
    network: NetworkState
    """A network that is waiting is put to use by the next scan."""


def _network(library: Library) -> NetworkState:
    home, is_in_use = library.home, library.measure == "learned"
    if home.network_file.exists():
        from tonewheel.device.similarity.space import load_space, scanned_network

        if not (network := scanned_network(home, "learned")):
            return "damaged"
        space = load_space(home, "learned")
        is_in_use &= space is not None and space.version == network
    elif not is_in_use and not home.model_file.exists():
        return "absent"
    if is_in_use:
        return "in use"
    return "waiting" if library.wanted_measure == "learned" else "unused"


def read_status(home: Home) -> HomeStatus:
    with Library(home) as library:
        resume = load_resume(home)
        track = next(library.tracks([resume.track]), None) if resume else None
        return HomeStatus(
            folders=list(library.folders.roots.values()),
            measure=library.measure,
            tracks=library.count(),
            missing=library.count(missing=True),
            failures=library.files.failures(),
            held_back=held_back_counts(home),
            track=track,
            seconds=resume.seconds if resume and track else 0.0,
            network=_network(library),
        )
