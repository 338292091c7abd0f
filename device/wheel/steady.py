"""Keep a wheel as the listener learnt it while tracks come and go."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.layout import LEAF, Arrangement, leaders
from tonewheel.device.wheel.model import NO_CUT, Cuts
from tonewheel.device.wheel.tree import (
    arc_numbers,
    closed_up,
    depth_of,
    mirrored,
    without_only_children,
)
from tonewheel.native.kernels import Floats

_MOST_BALANCED = 1000
"""On a larger wheel, the chance pushes of new tracks cancel out by themselves."""
_SLACK = 3
"""A host may lie at this many times the cosine distance of the nearest one."""
_STIFFNESS = 15_000
"""The cosine that a new track gives up for less variance in the pushes, which are in turns."""
_ROUNDS = 3

_SMALLEST_NEW_REGION = 8


def hosts_for(layout: Arrangement, new: Ints, turns: NDArray[np.float64]) -> Ints:
    """A position for each new row. `turns` tells where each position was, from 0 to 1."""
    hosts = _best_fitting(layout, new)
    small = len(turns) + len(new) <= _MOST_BALANCED
    return _balanced(layout, new, hosts, turns) if small else hosts


def _best_fitting(layout: Arrangement, new: Ints) -> Ints:
    """They join one at a time, the best fit first, and may join through one another.

    That is Prim's algorithm. So a new album or style stays in one piece.
    """
    vectors = layout.vectors
    hosts = leaders(vectors, new, vectors[layout.order], arc_numbers(layout.cuts, 0))
    newcomers = vectors[new]
    fits = np.einsum("ij,ij->i", newcomers, vectors[layout.order[hosts]])
    waiting = np.ones(len(new), bool)
    for _ in new:
        joined = fits.argmax()
        waiting[joined], fits[joined] = False, -np.inf
        through = newcomers @ newcomers[joined]
        better = waiting & (through > fits)
        fits[better], hosts[better] = through[better], hosts[joined]
    return hosts


def _balanced(layout: Arrangement, new: Ints, hosts: Ints, turns: NDArray[np.float64]) -> Ints:
    """Hosts that fit nearly as well, and push the old tracks less far from where they were.

    New tracks that share a host move as a group, so that no album or style is torn apart.
    """
    old, count = len(turns), len(turns) + len(new)
    places, group_of, sizes = np.unique(hosts, return_inverse=True, return_counts=True)
    misfits = np.full((len(places), old), np.inf, np.float32)
    distances = 1 - layout.vectors[new] @ layout.vectors[layout.order].T
    np.minimum.at(misfits, group_of, distances.clip(0))
    misfits[misfits > _SLACK * misfits.min(axis=1, keepdims=True)] = np.inf

    positions = np.arange(old)
    pushes = (positions + np.sort(hosts).searchsorted(positions)) / count - turns
    share_after = positions[::-1] / old
    for group in list(range(len(places))) * _ROUNDS:
        width = sizes[group] / count
        pushes[places[group] + 1 :] -= width
        # What the group adds to the pushes' variance at each place. Their mean is turned away.
        covariance = -np.cumsum(pushes - pushes.mean()) / old
        strain = width**2 * share_after * (1 - share_after) + 2 * width * covariance
        places[group] = (misfits[group] + _STIFFNESS * strain / sizes[group]).argmin()
        pushes[places[group] + 1 :] += width
    return places[group_of]


def carry_over(vectors: Floats, was: Ints, old_cuts: Cuts) -> Arrangement:
    """The old order with its gaps closed and the new tracks slotted in.

    `was` holds each row's old position, or -1 for a new track. At least one must be old.
    """
    origin = int(old_cuts.argmin())
    old, new = np.flatnonzero(was >= 0), np.flatnonzero(was < 0)
    kept = (was[old] - origin) % len(old_cuts)
    order = old[kept.argsort()]
    cuts = closed_up(np.roll(old_cuts, -origin), np.sort(kept))
    layout = Arrangement(vectors, order, cuts)
    if len(new):
        _slot_in(layout, new, hosts_for(layout, new, np.sort(kept) / len(old_cuts)))
    return layout


def turned_to_match(layout: Arrangement, was: Ints, old_length: int) -> tuple[Ints, Cuts]:
    """The order and cuts, mirrored and turned so that the old tracks move least."""
    count = len(layout.order)
    here = np.flatnonzero(was[layout.order] >= 0)
    if not len(here):
        return layout.order, layout.cuts
    old = was[layout.order[here]] / old_length
    straight, reverse = (
        np.exp(2j * np.pi * (old - places / count)).mean() for places in (here, count - 1 - here)
    )
    order, cuts, pull = layout.order, layout.cuts, straight
    if abs(reverse) > abs(straight) + 1e-9:
        order, cuts, pull = order[::-1], mirrored(cuts), reverse
    shift = round(float(np.angle(pull)) / (2 * np.pi) * count)
    return np.roll(order, shift), np.roll(cuts, shift)


def _slot_in(layout: Arrangement, new: Ints, beside: Ints) -> None:
    vectors, order, cuts = layout.vectors, layout.order, layout.cuts
    new, beside = new[beside.argsort(kind="stable")], np.sort(beside)
    bounds = [*np.flatnonzero(np.diff(beside, prepend=-1)).tolist(), len(new)]
    starts = [np.flatnonzero(cuts <= level) for level in range(depth_of(cuts))]

    # Old tracks sort at 4 x their position. A group goes 1 before or after its host, which keeps it
    # in the host's region, or as a region of its own 2 before the position where another starts.
    keys = np.empty(len(new), np.int64)
    new_cuts = np.full(len(new), NO_CUT, np.int8)
    groups = []
    for first, last in pairwise(bounds):
        host, level = int(beside[first]), _level_for(last - first, starts, len(order))
        if level is None:
            before, after = vectors[order.take([host - 1, host + 1], mode="wrap")] @ (
                vectors[new[first]] - vectors[order[host]]
            )
            keys[first:last] = 4 * host + (1 if after >= before else -1)
            if after < before:
                new_cuts[first], cuts[host] = cuts[host], NO_CUT
        else:
            border = int(starts[level][np.abs(starts[level] - host).argmin()])
            keys[first:last], new_cuts[first] = 4 * border - 2, level
        groups.append((first, (last - first, level)))

    merged = np.r_[4 * np.arange(len(order)), keys].argsort(kind="stable")
    layout.order, layout.cuts = np.r_[order, new][merged], np.r_[cuts, new_cuts][merged]
    now_at = merged.argsort()[len(order) :].tolist()
    for start, size, level in sorted(((now_at[i], *group) for i, group in groups), reverse=True):
        if level is None:
            layout.tour(start, start + size)
            continue
        # It is the first child of the region that it stands before, or that one's sibling.
        after = start + size
        layout.cuts[start], layout.cuts[after] = min(level, layout.cuts[after]), level
        layout.arrange(start, after, level + 1)
    layout.cuts = without_only_children(layout.cuts)
    _divide_overgrown_leaves(layout)


def _level_for(size: int, starts: list[Ints], length: int) -> int | None:
    """The outermost level at which a group is large enough to be a region of its own."""
    if size < _SMALLEST_NEW_REGION:
        return None
    fitting = (level for level, at in enumerate(starts) if 2 * size * len(at) >= length)
    return next(fitting, len(starts) - 1 if size > LEAF else None)


def _divide_overgrown_leaves(layout: Arrangement) -> None:
    cuts = layout.cuts
    bounds = np.r_[np.flatnonzero(cuts != NO_CUT), len(cuts)]
    for leaf in np.flatnonzero(np.diff(bounds) > 2 * LEAF):
        start, stop = int(bounds[leaf]), int(bounds[leaf + 1])
        layout.subdivide(start, stop, int(max(cuts[start], cuts[stop % len(cuts)])) + 1)
