"""A finished wheel with its tree of regions, and its file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.storage.arrays import Ints, load_arrays, save_arrays
from tonewheel.device.text import fold
from tonewheel.native.kernels import Floats

Cuts = NDArray[np.int8]
"""The tree of regions: at each position, the outermost level at which a region starts."""
NO_CUT = 127

_FORMAT = 1
_KEYS = {"method": "basis", "built_from": "stamp"}
"""The fields of a wheel that are stored under another name."""

_SMALLEST_SHARE = 1 / 40
_LEAST_GAIN = 0.015
"""A further cut must explain this share of what the cuts before it explain."""
_NO_DIFFERENCE = 1e-5
_LEAST_ZOOM = 1.5
"""The innermost level has at least this many times the regions of the one outside it."""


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
    """Each level's arc names, by start. An arc that is all of its parent has an empty name."""
    method: str = ""
    """The `Source.method` that it was laid out under."""
    drift: int = 0
    """How many tracks have come or gone since the last full rebuild."""
    built_from: str = ""
    """The revisions of the library, the space and the artist data that it reflects."""
    provisional: bool = False
    """Whether it was made during a scan, so that the next wheel need not keep its places."""
    estimated: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The tracks that were placed by an estimate of their vector."""
    given: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The level and start of each region that the listener named, by a key of that naming."""

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, track_id: int) -> bool:
        return bool(self.positions([track_id])[0] >= 0)

    @property
    def depth(self) -> int:
        """The number of zoom levels."""
        return len(self.names)

    def position(self, track_id: int) -> int:
        """The track's position. Raises KeyError for a track that isn't on the wheel."""
        if (position := int(self.positions([track_id])[0])) < 0:
            raise KeyError(track_id)
        return position

    def positions(self, track_ids: ArrayLike) -> Ints:
        """The tracks' positions, with -1 for each that isn't on the wheel."""
        wanted = np.asarray(track_ids, np.int64)
        if not len(self):
            return np.full(len(wanted), -1)
        found = self.by_id[np.searchsorted(self.ids, wanted, sorter=self.by_id) % len(self)]
        return np.where(self.ids[found] == wanted, found, -1)

    def span(self, region: Region | None = None) -> Ints:
        """The positions in a region, or on the whole wheel, clockwise."""
        return np.arange(region.start, region.stop) % len(self) if region else np.arange(len(self))

    def regions_at(self, position: int) -> list[Region]:
        """The regions that hold a position, outermost first, so that an index is a level."""
        regions = (self._arc(level, position) for level in range(self.depth))
        return [region for region in regions if region.name]

    def regions(self, level: int = 0) -> list[Region]:
        """A level's regions by start. Where the tree ends above `level`, its last region serves."""
        regions = [self._arc(0, start) for start in self._starts[0].tolist()] if self.depth else []
        for _ in range(min(level, self.depth)):
            regions = [part for region in regions for part in self.children(region) or [region]]
        return sorted(regions, key=lambda region: region.start)

    def children(self, region: Region | None = None) -> list[Region]:
        """The regions that fill `region`, clockwise, if it is divided. None is the whole wheel."""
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
        """Yield every region below this one, depth first."""
        for child in self.children(region):
            yield child
            yield from self.walk(child)

    def address(self, region: Region) -> str:
        """The names from the outermost region down to this one, which `find_region` reads."""
        return " > ".join(r.name for r in self.regions_at(region.start)[: region.level + 1])

    def find_region(self, text: str) -> Region:
        """Find a region by its name, a part of it, or several of those joined by '>'.

        Each is looked for inside the one before. A whole name goes before a part of one, and a
        larger region before a smaller one.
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
    """Load the home's wheel, or None before the first scan. An empty wheel is falsy too."""
    return read_wheel(wheel_file(home))


def require_wheel(home: Home) -> Wheel:
    if (wheel := load_wheel(home)) is None:
        raise TonewheelError(f"{home.path} has no wheel yet. Run 'tonewheel scan FOLDER'.")
    return wheel


def read_wheel(path: Path) -> Wheel | None:
    if not (stored := load_arrays(path, _FORMAT)):
        return None
    renamed = {name: stored.facts.pop(key) for name, key in _KEYS.items()}
    return Wheel(**{**stored.arrays, **stored.facts, **renamed})


def write_wheel(path: Path, wheel: Wheel) -> None:
    values = {_KEYS.get(each.name, each.name): getattr(wheel, each.name) for each in fields(wheel)}
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    facts = {key: value for key, value in values.items() if key not in arrays}
    save_arrays(path, _FORMAT, arrays, **facts)


def divisions(ordered: Floats, most: int, smallest: int) -> list[int]:
    """The starts of up to `most` stretches, cut one by one where Ward's criterion gains most."""
    count = len(ordered)
    smallest = max(smallest, round(count * _SMALLEST_SHARE))
    sums = np.zeros((count + 1, ordered.shape[1]), np.float32)
    np.cumsum(ordered - ordered.mean(axis=0), axis=0, out=sums[1:])

    def best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        size = stop - start
        left = np.arange(smallest, size - smallest + 1)
        if not len(left):
            return 0.0, start, start, stop
        excess = sums[start + left] - sums[start] - np.outer(left / size, sums[stop] - sums[start])
        gains = np.einsum("ij,ij->i", excess, excess) * size / (left * (size - left))
        return float(gains.max()), start, start + int(left[gains.argmax()]), stop

    stretches = [best_cut(0, count)]
    explained = 0.0
    while len(stretches) < most:
        gain, start, cut, stop = best = max(stretches)
        if gain < max(_LEAST_GAIN * explained, _NO_DIFFERENCE * count):
            break
        explained += gain
        stretches.remove(best)
        stretches += [best_cut(start, cut), best_cut(cut, stop)]
    return sorted(start for _, start, _, _ in stretches)


def point_on_circle(turn: float, radius: float) -> complex:
    """The point `turn` turns clockwise from the top, as x + yj with y downward."""
    return complex(radius * math.sin(math.tau * turn), -radius * math.cos(math.tau * turn))


def arc_numbers(cuts: Cuts, level: int) -> Ints:
    """The number of the arc of `level` that each position lies in, counted by start."""
    numbers = np.cumsum(cuts <= level)
    return np.where(numbers, numbers, numbers[-1:]) - 1


def depth_of(cuts: Cuts) -> int:
    return int(cuts[cuts != NO_CUT].max(initial=-1)) + 1


def mirrored(cuts: Cuts) -> Cuts:
    """The cuts of the reversed order."""
    return np.roll(cuts[::-1], 1)


def closed_up(cuts: Cuts, kept: Ints) -> Cuts:
    """The tree over only the `kept` positions, which ascend. A region must start at 0."""
    return without_only_children(np.minimum.reduceat(cuts[: kept[-1] + 1], np.r_[0, kept[:-1] + 1]))


def without_only_children(cuts: Cuts) -> Cuts:
    """Replace each only child by its own children. A region must start at position 0."""
    for level in range(1, depth_of(cuts)):
        inner = np.where(cuts >= level, cuts, NO_CUT)
        outermost = np.minimum.reduceat(inner, np.flatnonzero(cuts < level))
        lift = outermost[arc_numbers(cuts, level - 1)] - level
        cuts = np.where(inner == NO_CUT, cuts, cuts - lift)
    return cuts


def without_thin_levels(cuts: Cuts) -> Cuts:
    """Merge a level that few branches reach into its parents, or it would waste a zoom step."""
    for level in range(depth_of(cuts) - 1, 1, -1):
        if (cuts <= level).sum() >= _LEAST_ZOOM * (cuts < level).sum():
            break
        cuts = np.where(cuts == level, level - 1, cuts)
    return cuts
