"""Lay tracks around a circle from the top down: order them coarsely, cut, and repeat in each part.

The shortest tour scatters a style around the circle (Pohle 7.2.2). This instead blurs the tracks
along their present order into a curve, sorts them by their nearest point on it, and repeats with
less and less blur. Every point of the curve stands for equally many tracks.

Each step looks closely at a sample of bounded size, so the work grows with n log n.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity.model import unit
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.model import NO_CUT, Cuts, divisions
from tonewheel.native.kernels import Floats, floats
from tonewheel.native.tour import shorten

_BLOCK = 2_000_000
"""How many similarities are held at once."""
_VOTERS = 5
_MOST_LINKS = 15
_DIFFUSION_STEPS = 3

_POINTS = 96
_WIDEST, _NARROWEST = 0.12, 0.035
"""The blur's standard deviation, as a share of the curve's length."""
_JUDGED_AT = 0.03
_RING_ROUNDS, _ARC_ROUNDS = 20, 6

LEAF = 30
"""A region with more tracks than this is divided."""
_CHILDREN = 6
_SMALLEST = 6
_SAMPLE = 1500
_KICKS_PER_TRACK = 2
_REACH, _LEAST_REACH = 1 / 20, 8
"""The longest stretch that a tour may reverse: as a share of its tracks, and as their number."""

_TOP_REGIONS = 10
_FRESH_STARTS = 8
_OLD_PLACE_WEIGHT = 0.9
"""The length of the two dimensions that append a track's old place to its unit vector."""
_LEAST_KNOWN = 0.3
"""The share of the tracks that must have been on the old wheel for it to guide the new one."""


@dataclass(frozen=True)
class PreviousLayout:
    """Where each row was on the old wheel."""

    turns: Floats
    """Its place from 0 to 1 around the circle, or NaN for a new track."""
    regions: Ints
    """The number of its outermost region, and -1 for a new track."""
    trust: float
    """The old wheel's size over the new one's, up to 1. A part says little about the whole."""


@dataclass
class Arrangement:
    """Rows of `vectors` in circle order, and their tree. A region starts at position 0."""

    vectors: Floats
    order: Ints
    cuts: Cuts
    progress: Progress = no_progress

    def arrange(self, start: int, stop: int, level: int) -> None:
        """Order the tracks of one arc, and give it regions from `level` down."""
        rows = self.order[start:stop]
        sample = _sample_of(rows)
        blended = _styles(self.vectors[sample])
        order = _fit_curve(blended, np.arange(len(sample)), ring=False)
        if len(sample) == len(rows):
            rows[:] = sample[order]
            self.tour(start, stop)
            self.subdivide(start, stop, level)
            self.progress("Laying out the wheel", stop, len(self.order))
        elif len(starts := divisions(blended[order], _CHILDREN, _SMALLEST)) > 1:
            self.distribute(start, stop, level, sample[order], starts)

    def distribute(
        self, start: int, stop: int, level: int, sample: Ints, starts: list[int]
    ) -> None:
        """Give an arc the order and the regions found for its sample, then arrange each region."""
        rows = self.order[start:stop]
        regions = np.searchsorted(starts, np.arange(len(sample)), "right")
        places = nearest_hosts(self.vectors, rows, self.vectors[sample], regions)
        rows[:] = rows[places.argsort(kind="stable")]
        bounds = sorted({*np.sort(places).searchsorted(starts).tolist(), len(rows)})
        if len(bounds) == 2 and level:
            return  # too alike to tell apart
        for first, last in pairwise(bounds):
            self.cuts[start + first] = min(self.cuts[start + first], level)
            self.arrange(start + first, start + last, level + 1)

    def subdivide(self, start: int, stop: int, level: int) -> None:
        """Give an arc regions from `level` down, leaving its order as it is."""
        if stop - start <= LEAF:
            return
        most = min(_CHILDREN, math.ceil((stop - start) / (LEAF / 2)))
        starts = divisions(self.vectors[self.order[start:stop]], most, _SMALLEST)
        if len(starts) > 1:
            self.cuts[start + np.array(starts[1:])] = level
            for first, last in pairwise([*starts, stop - start]):
                self.subdivide(start + first, start + last, level + 1)

    def tour(self, start: int, stop: int) -> None:
        """Smooth an arc's order, from the track before it to the nearest of the next few."""
        rows = self.order[start:stop]
        before = self.vectors[self.order[[start - 1]]]
        ahead = self.vectors[self.order.take(range(stop, stop + LEAF // 2), mode="wrap")]
        rows[:] = rows[_smoothed(self.vectors[rows], before, ahead)]


def lay_out(
    vectors: Floats, previous: PreviousLayout | None, progress: Progress = no_progress
) -> Arrangement:
    """Lay out one or more unit vectors, staying near the `previous` layout where that fits."""
    count = len(vectors)
    # Sorted by sound, in a way that neither the IDs nor the directions of the axes can change.
    typicality = np.einsum("ij,j->i", vectors, vectors.mean(axis=0, dtype=float).astype(np.float32))
    rows = typicality.argsort(kind="stable")
    sample = _sample_of(rows)
    order, to_tour, to_cut = _coarse_order(vectors, sample, previous)
    if len(sample) == count:
        first, rest = to_tour[order[:1]], order[1:]
        rest[:] = rest[_smoothed(to_tour[rest], first, first)]

    # A ring has no ends, so it is opened at its clearest boundary.
    order = np.roll(order, -divisions(to_cut[order], 2, 1)[-1])
    starts = divisions(to_cut[order], min(_TOP_REGIONS, math.isqrt(count)), 2)
    layout = Arrangement(vectors, rows, np.full(count, NO_CUT, np.int8), progress)
    if len(sample) < count:
        layout.distribute(0, count, 0, sample[order], starts)
        return layout
    layout.order, layout.cuts[starts] = sample[order], 0
    for start, stop in pairwise([*starts, count]):
        layout.subdivide(start, stop, 1)
    return layout


def nearest_hosts(
    vectors: Floats, rows: Ints, placed: Floats, regions: NDArray[np.integer]
) -> Ints:
    """Choose for each of `rows` which of the `placed` vectors it stands beside.

    It is the nearest one in the region that most of its few nearest are in.
    """
    chosen = np.empty(len(rows), np.int64)
    step = max(1, _BLOCK // len(placed))
    for start in range(0, len(rows), step):
        near = _best(vectors[rows[start : start + step]] @ placed.T, min(_VOTERS, len(placed)))
        votes = (regions[near][:, :, None] == regions[near][:, None, :]).sum(axis=2)
        chosen[start : start + step] = near[np.arange(len(near)), votes.argmax(axis=1)]
    return chosen


def _coarse_order(
    vectors: Floats, sample: Ints, previous: PreviousLayout | None
) -> tuple[Ints, Floats, Floats]:
    """Return the sample's order around the ring, and the vectors to smooth it and cut it by."""
    sounds = vectors[sample]
    blended = _styles(sounds)
    if not previous or (known := np.isfinite(previous.turns[sample])).mean() < _LEAST_KNOWN:
        random = np.random.default_rng(0)
        shuffles = (random.permutation(len(sample)) for _ in range(_FRESH_STARTS))
        orders = (_fit_curve(blended, rows, ring=True) for rows in shuffles)
        return max(orders, key=lambda order: _coherence(blended, order)), sounds, blended

    # A new track borrows the past of the nearest old one.
    past = sample.copy()
    past[~known] = sample[known][(sounds[~known] @ sounds[known].T).argmax(axis=1)]
    angles, pull = 2 * np.pi * previous.turns[past], _OLD_PLACE_WEIGHT * previous.trust
    places = pull * np.column_stack([np.cos(angles), np.sin(angles)])
    regions = pull * np.eye(previous.regions.max() + 1, dtype=np.float32)[previous.regions[past]]
    old_order = previous.turns[sample].argsort(kind="stable")[: known.sum()]
    order = _fit_curve(unit(np.hstack([blended, places])), old_order, ring=True)
    return order, unit(np.hstack([sounds, places])), unit(np.hstack([blended, regions]))


def _styles(vectors: Floats) -> Floats:
    """Blend each vector with its neighbours', so that a group's style outweighs single quirks.

    Takes up to a few thousand rows. Links are ranked after hubs are marked down, and go both ways.
    """
    count = len(vectors)
    links = min(count // 8, _MOST_LINKS)
    if not links:
        return vectors
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -np.inf)
    hubness = np.partition(similarities, -links, axis=1)[:, -links:].mean(axis=1)
    similarities -= hubness / 2
    weights = np.zeros_like(similarities)
    np.put_along_axis(weights, _best(similarities, links), np.arange(1, links + 1) ** -0.5, axis=1)
    weights += weights.T
    weights /= weights.sum(axis=1, keepdims=True)
    for _ in range(_DIFFUSION_STEPS):
        vectors = floats(vectors + weights @ vectors)
    return unit(vectors)


def _best(similarities: Floats, count: int) -> Ints:
    """Find and strike out each row's largest columns, best first. For few, this beats sorting."""
    rows = np.arange(len(similarities))
    best = np.empty((len(rows), count), np.int64)
    for rank in range(count):
        best[:, rank] = similarities.argmax(axis=1)
        similarities[rows, best[:, rank]] = -np.inf
    return best


def _fit_curve(styles: Floats, order: Ints, *, ring: bool) -> Ints:
    """Order all rows of `styles` along a curve, starting from some or all of them in `order`."""
    centred = styles - styles.mean(axis=0)
    rows = np.arange(len(styles))
    for blur in np.geomspace(_WIDEST, _NARROWEST, _RING_ROUNDS if ring else _ARC_ROUNDS).tolist():
        fits = centred @ unit(_curve(centred[order], blur, ring)).T
        nearest = fits.argmax(axis=1)
        beside = nearest + np.array([[1], [-1]])
        ahead, behind = fits[rows, beside % _POINTS if ring else beside.clip(0, _POINTS - 1)]
        order = np.lexsort((ahead - behind, nearest))
    return order


def _coherence(styles: Floats, order: Ints) -> float:
    """How alike the tracks within a short stretch of the ring are. More is better."""
    return float(np.square(_curve(styles[order] - styles.mean(axis=0), _JUDGED_AT, True)).sum())


def _curve(ordered: Floats, blur: float, ring: bool) -> Floats:
    # With fewer tracks than points, reduceat repeats a track, as it should.
    bounds = np.arange(_POINTS + 1) * len(ordered) // _POINTS
    sizes = np.maximum(np.diff(bounds), 1).astype(np.float32)
    means = np.add.reduceat(ordered, bounds[:-1]) / sizes[:, None]
    return floats(_gaussian(blur, ring) @ means)


@cache
def _gaussian(blur: float, ring: bool) -> Floats:
    places = np.arange(_POINTS) / _POINTS
    gaps = np.abs(places[:, None] - places)
    if ring:
        gaps = np.minimum(gaps, 1 - gaps)
    # Cut off, since the far tail would be denormal numbers, which are slow.
    weights = np.where(gaps < 5 * blur, np.exp(-0.5 * (gaps / blur) ** 2), 0)
    return floats(weights / weights.sum(axis=1, keepdims=True))


def _sample_of(rows: Ints) -> Ints:
    """An evenly spread sample, small enough to compare each row with each."""
    size = min(len(rows), _SAMPLE)
    return rows[np.arange(size) * len(rows) // size]


def _smoothed(vectors: Floats, before: Floats, after: Floats) -> Ints:
    """Find an order of short steps, from any row of `before` to any row of `after`.

    A few tracks may move any distance to join their like. Long stretches keep their place,
    or the tour would scatter the styles again.
    """
    count = len(vectors)
    cosines = np.zeros((count + 2, count + 2), np.float32)
    cosines[1:-1, 1:-1] = vectors @ vectors.T
    for end, others in ((0, before), (-1, after)):
        cosines[end, 1:-1] = cosines[1:-1, end] = (vectors @ others.T).max(axis=1)
    lengths = np.sqrt((1 - cosines).clip(0))  # Euclidean, which favours the really close pairs
    path = shorten(lengths, _KICKS_PER_TRACK * count, max(int(_REACH * count), _LEAST_REACH))
    return path[1:-1].astype(np.int64) - 1
