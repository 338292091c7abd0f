"""A finished wheel, and its file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.storage.arrays import Ints, load_arrays, save_arrays
from tonewheel.device.text import fold

Cuts = NDArray[np.int8]
"""The whole tree: for each position, the outermost level at which a region starts there."""
NO_CUT = 127

_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Region:
    """An unbroken arc. One that runs over position 0 has a `stop` beyond the wheel's length."""

    name: str
    level: int
    """0 is outermost."""
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True, eq=False)
class Wheel:
    ids: Ints
    """Track IDs in circle order. A position is an index here, counted modulo the length."""
    by_id: Ints
    """The positions, in order of ascending ID."""
    cuts: Cuts
    names: Sequence[Sequence[str]]
    """For each level, the name of each arc by start. Empty for an arc that is all of its parent."""
    basis: str = ""
    """That of the source that it was laid out from."""
    drift: int = 0
    """How many tracks have come or gone since the last full rebuild."""
    built_from: str = ""
    """The revisions of the library, the space and the artist data that it reflects."""
    provisional: bool = False
    """Made to have something to play during a scan. The next wheel need not keep its places."""
    estimated: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The tracks that were placed by an estimate of their vector."""

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, track_id: int) -> bool:
        return bool(self.positions([track_id])[0] >= 0)

    @property
    def depth(self) -> int:
        """The number of zoom levels."""
        return len(self.names)

    def position(self, track_id: int) -> int:
        """Raises KeyError for a track that isn't on the wheel."""
        if (position := int(self.positions([track_id])[0])) < 0:
            raise KeyError(track_id)
        return position

    def positions(self, track_ids: ArrayLike) -> Ints:
        """-1 for each track that isn't on the wheel."""
        wanted = np.asarray(track_ids, np.int64)
        if not len(self):
            return np.full(len(wanted), -1)
        found = self.by_id[np.searchsorted(self.ids, wanted, sorter=self.by_id) % len(self)]
        return np.where(self.ids[found] == wanted, found, -1)

    def span(self, region: Region | None = None) -> Ints:
        """The positions in a region, or on the whole wheel, clockwise."""
        return np.arange(region.start, region.stop) % len(self) if region else np.arange(len(self))

    def regions_at(self, position: int) -> list[Region]:
        """Outermost first, so that a region's index is its level."""
        regions = (self._arc(level, position) for level in range(self.depth))
        return [region for region in regions if region.name]

    def regions(self, level: int = 0) -> list[Region]:
        """The whole circle by start. Where the tree ends above `level`, its last region serves."""
        regions = [self._arc(0, start) for start in self._starts[0].tolist()] if self.depth else []
        for _ in range(min(level, self.depth)):
            regions = [part for region in regions for part in self.children(region) or [region]]
        return sorted(regions, key=lambda region: region.start)

    def children(self, region: Region | None = None) -> list[Region]:
        """Clockwise. They fill the region, unless there are none. None is the whole wheel."""
        if region is None:
            return self.regions()
        level = region.level + 1
        children: list[Region] = []
        position = region.start
        while level < self.depth and position < region.stop:
            children.append(self._arc(level, position))
            position += children[-1].size
        return children if len(children) > 1 else []

    def walk(self, region: Region | None = None) -> Iterator[Region]:
        """Every region below this one, each followed by its own."""
        for child in self.children(region):
            yield child
            yield from self.walk(child)

    def address(self, region: Region) -> str:
        """The names from the outermost region down to this one, which `find_region` reads."""
        return " > ".join(r.name for r in self.regions_at(region.start)[: region.level + 1])

    def find_region(self, text: str) -> Region:
        """By name, part of a name, or several of those joined by '>', each inside the one before.

        A whole name goes before a part of one, and a larger region before a smaller one.
        """
        found = None
        for part in text.split(">"):
            if not (found := self._find(fold(part), found)):
                break
        if not found:
            raise TonewheelError(f"No region is called '{text}'. See 'tonewheel regions'.")
        return found

    def _find(self, key: str, within: Region | None) -> Region | None:
        partial = None
        regions = self.children(within) if key else []
        while regions:
            for region in sorted(regions, key=lambda region: -region.size):
                if (name := fold(region.name)) == key:
                    return region
                partial = partial or (region if key in name else None)
            regions = [child for region in regions for child in self.children(region)]
        return partial

    @cached_property
    def _starts(self) -> list[Ints]:
        return [np.flatnonzero(self.cuts <= level) for level in range(self.depth)]

    def _arc(self, level: int, position: int) -> Region:
        starts = self._starts[level]
        index = (int(starts.searchsorted(position % len(self), "right")) - 1) % len(starts)
        stop = starts[index + 1] if index + 1 < len(starts) else starts[0] + len(self)
        return Region(self.names[level][index], level, int(starts[index]), int(stop))


def wheel_file(home: Home) -> Path:
    return home.derived / "wheel.arrays"


def load_wheel(home: Home) -> Wheel | None:
    """None before the first scan. An empty wheel is falsy too."""
    return read_wheel(wheel_file(home))


def require_wheel(home: Home) -> Wheel:
    wheel = load_wheel(home)
    if wheel is None:
        raise TonewheelError(f"{home.path} has no wheel yet. Run 'tonewheel scan FOLDER'.")
    return wheel


def read_wheel(path: Path) -> Wheel | None:
    stored = load_arrays(path, _FORMAT)
    if not stored:
        return None
    stored.facts["built_from"] = stored.facts.pop("stamp")
    return Wheel(**{**stored.arrays, **stored.facts})


def write_wheel(path: Path, wheel: Wheel) -> None:
    values = {part.name: getattr(wheel, part.name) for part in fields(wheel)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    facts = {name: value for name, value in values.items() if name not in arrays}
    facts["stamp"] = facts.pop("built_from")
    save_arrays(path, _FORMAT, arrays, **facts)
