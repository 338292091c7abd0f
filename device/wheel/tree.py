"""Where to cut an order into regions, and how to keep the cuts a proper tree."""

import numpy as np

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.model import NO_CUT, Cuts
from tonewheel.native.kernels import Floats

_SMALLEST_SHARE = 1 / 40
_LEAST_GAIN = 0.015
"""A further cut must explain this share of what the cuts before it explain."""
_NO_DIFFERENCE = 1e-5
_LEAST_ZOOM = 1.5
"""The innermost level has at least this many times the regions of the one outside it."""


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
