"""Build the next wheel from a source, keeping the places that the listener has learnt."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel import model
from tonewheel.device.wheel.layout import LEAF, Arrangement, PreviousLayout, lay_out, nearest_hosts
from tonewheel.device.wheel.naming import name_regions, with_given_names
from tonewheel.device.wheel.source import Source
from tonewheel.native.kernels import Floats

_MOST_DRIFT = 0.25
"""The share of the tracks that may come or go before the wheel is rebuilt."""
_MOST_DEGREES = 12
"""How far a rebuild after a swap may move the median track. Small wheels can exceed it."""
_MOST_SLOTTED = 20_000
"""Slotting in costs the square of the number of new tracks. Beyond this, a rebuild is cheaper."""

_MOST_BALANCED = 1000
"""On a larger wheel, the chance pushes of new tracks cancel out by themselves."""
_SLACK = 3
"""A host may lie at this many times the cosine distance of the nearest one."""
_STIFFNESS = 15_000
"""The cosine that a new track gives up for less variance in the pushes, which are in turns."""
_ROUNDS = 3
_SMALLEST_NEW_REGION = 8


def build_wheel(
    source: Source,
    previous: model.Wheel | None = None,
    *,
    rebuild: bool = False,
    progress: Progress = no_progress,
) -> model.Wheel:
    """Build the wheel that follows `previous`. The same arguments give the same wheel."""
    count = len(source.ids)
    if not count:
        return model.Wheel(source.ids, source.ids, np.zeros(0, np.int8), [], source.method)
    was = previous.positions(source.ids) if previous else np.full(count, -1)
    if previous:  # a track whose real vector has arrived is slotted in anew
        was[np.isin(source.ids, np.setdiff1d(previous.estimated, source.estimated))] = -1
    kept = int((was >= 0).sum())
    drift = previous.drift + max(count, len(previous)) - kept if previous else 0

    much_changed = drift > _MOST_DRIFT * count or count - kept > _MOST_SLOTTED
    if not previous or previous.provisional:
        layout, drift = lay_out(source.vectors, None, progress), 0
    elif rebuild or previous.method != source.method:
        layout, drift = lay_out(source.vectors, _previous_layout(previous, was), progress), 0
    elif much_changed:
        layout, drift = _renewed(source, previous, was, progress), 0
    else:
        layout = _carry_over(source.vectors, was, previous.cuts)
    layout.cuts = model.without_thin_levels(layout.cuts)
    order, cuts = _turned_to_match(layout, was, len(previous or ()))
    names = name_regions(order, cuts, source.words, previous, was[order])
    ids, estimated = source.ids[order], source.estimated
    wheel = model.Wheel(
        ids, order.argsort(), cuts, names, source.method, drift, estimated=estimated
    )
    return with_given_names(wheel, source.given_names, previous)


def _renewed(source: Source, previous: model.Wheel, was: Ints, progress: Progress) -> Arrangement:
    """Rebuild, unless tracks were only swapped and a rebuild would move the others too far."""

    def moved(layout: Arrangement) -> float:
        old = was[_turned_to_match(layout, was, len(previous))[0]]
        turns = (np.arange(len(old)) / len(old) - old / len(previous))[old >= 0]
        return 360 * float(np.median(np.abs((turns + 0.5) % 1 - 0.5)))

    layout = lay_out(source.vectors, _previous_layout(previous, was), progress)
    count, new = len(was), int((was < 0).sum())
    swapped = count < (1 + _MOST_DRIFT) * len(previous) and new < min(2 * count / 3, _MOST_SLOTTED)
    if swapped and moved(layout) > _MOST_DEGREES:
        return min(layout, _carry_over(source.vectors, was, previous.cuts), key=moved)
    return layout


def _previous_layout(previous: model.Wheel, was: Ints) -> PreviousLayout:
    turns = np.where(was >= 0, was / len(previous), np.nan).astype(np.float32)
    regions = np.where(was >= 0, model.arc_numbers(previous.cuts, 0)[was], -1)
    return PreviousLayout(turns, regions, trust=min(1, len(previous) / len(was)))


def _carry_over(vectors: Floats, was: Ints, old_cuts: model.Cuts) -> Arrangement:
    """Keep the old order, with its gaps closed and the new tracks slotted in.

    `was` holds each row's old position, or -1 for a new track. At least one must be old.
    """
    origin = int(old_cuts.argmin())
    old, new = np.flatnonzero(was >= 0), np.flatnonzero(was < 0)
    kept = (was[old] - origin) % len(old_cuts)
    order = old[kept.argsort()]
    cuts = model.closed_up(np.roll(old_cuts, -origin), np.sort(kept))
    layout = Arrangement(vectors, order, cuts)
    if len(new):
        hosts = _best_fitting(layout, new)
        if len(was) <= _MOST_BALANCED:
            hosts = _balanced(layout, new, hosts, np.sort(kept) / len(old_cuts))
        _slot_in(layout, new, hosts)
    return layout


def _turned_to_match(layout: Arrangement, was: Ints, old_length: int) -> tuple[Ints, model.Cuts]:
    """Mirror and turn the order and cuts so that the old tracks move least."""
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
        order, cuts, pull = order[::-1], model.mirrored(cuts), reverse
    shift = round(float(np.angle(pull)) / (2 * np.pi) * count)
    return np.roll(order, shift), np.roll(cuts, shift)


def _best_fitting(layout: Arrangement, new: Ints) -> Ints:
    """Choose a host for each new track. They join best fit first, also through one another.

    That is Prim's algorithm. So a new album or style stays in one piece.
    """
    vectors = layout.vectors
    hosts = nearest_hosts(vectors, new, vectors[layout.order], model.arc_numbers(layout.cuts, 0))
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
    """Choose hosts that fit nearly as well, and push the old tracks less far from their places.

    `turns` tells where each position was, from 0 to 1. New tracks that share a host move as a
    group, so that no album or style is torn apart.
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


def _slot_in(layout: Arrangement, new: Ints, beside: Ints) -> None:
    vectors, order, cuts = layout.vectors, layout.order, layout.cuts
    new, beside = new[beside.argsort(kind="stable")], np.sort(beside)
    bounds = [*np.flatnonzero(np.diff(beside, prepend=-1)).tolist(), len(new)]
    starts = [np.flatnonzero(cuts <= level) for level in range(model.depth_of(cuts))]

    # Old tracks sort at 4 x their position. A group goes 1 before or after its host, which keeps it
    # in the host's region, or as a region of its own 2 before the position where another starts.
    keys = np.empty(len(new), np.int64)
    new_cuts = np.full(len(new), model.NO_CUT, np.int8)
    groups = []
    for first, last in pairwise(bounds):
        host, level = int(beside[first]), _level_for(last - first, starts, len(order))
        if level is None:
            before, after = vectors[order.take([host - 1, host + 1], mode="wrap")] @ (
                vectors[new[first]] - vectors[order[host]]
            )
            keys[first:last] = 4 * host + (1 if after >= before else -1)
            if after < before:
                new_cuts[first], cuts[host] = cuts[host], model.NO_CUT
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
    layout.cuts = model.without_only_children(layout.cuts)
    _divide_overgrown_leaves(layout)


def _level_for(size: int, starts: list[Ints], length: int) -> int | None:
    """The outermost level at which a group is large enough to be a region of its own."""
    if size < _SMALLEST_NEW_REGION:
        return None
    fitting = (level for level, at in enumerate(starts) if 2 * size * len(at) >= length)
    return next(fitting, len(starts) - 1 if size > LEAF else None)


def _divide_overgrown_leaves(layout: Arrangement) -> None:
    cuts = layout.cuts
    bounds = np.r_[np.flatnonzero(cuts != model.NO_CUT), len(cuts)]
    for leaf in np.flatnonzero(np.diff(bounds) > 2 * LEAF):
        start, stop = int(bounds[leaf]), int(bounds[leaf + 1])
        layout.subdivide(start, stop, int(max(cuts[start], cuts[stop % len(cuts)])) + 1)
