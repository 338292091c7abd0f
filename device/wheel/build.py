"""From a source and the previous wheel to the next wheel. It reads and writes nothing."""

import numpy as np

from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.layout import Arrangement, PreviousLayout, lay_out
from tonewheel.device.wheel.model import Wheel
from tonewheel.device.wheel.naming import name_regions
from tonewheel.device.wheel.source import Source
from tonewheel.device.wheel.steady import carry_over, turned_to_match
from tonewheel.device.wheel.tree import arc_numbers, without_thin_levels

_MOST_DRIFT = 0.25
"""The share of the tracks that may come or go before the wheel is rebuilt."""
_MOST_DEGREES = 12
"""How far a rebuild after a swap may move the median track. Small wheels can exceed it."""
_MOST_SLOTTED = 20_000
"""Slotting in costs the square of the number of new tracks. Beyond this, a rebuild is cheaper."""


def build_wheel(
    source: Source,
    previous: Wheel | None = None,
    *,
    rebuild: bool = False,
    progress: Progress = no_progress,
) -> Wheel:
    """The same arguments give the same wheel."""
    count = len(source.ids)
    if not count:
        return Wheel(source.ids, source.ids, np.zeros(0, np.int8), [], source.basis)
    was = previous.positions(source.ids) if previous else np.full(count, -1)
    if previous:  # a track whose real vector has arrived is slotted in anew
        was[np.isin(source.ids, np.setdiff1d(previous.estimated, source.estimated))] = -1
    kept = int((was >= 0).sum())
    drift = previous.drift + max(count, len(previous)) - kept if previous else 0

    much_changed = drift > _MOST_DRIFT * count or count - kept > _MOST_SLOTTED
    if not previous or previous.provisional:
        layout, drift = lay_out(source.vectors, None, progress), 0
    elif rebuild or previous.basis != source.basis:
        layout, drift = lay_out(source.vectors, _habit(previous, was), progress), 0
    elif much_changed:
        layout, drift = _renewed(source, previous, was, progress), 0
    else:
        layout = carry_over(source.vectors, was, previous.cuts)
    layout.cuts = without_thin_levels(layout.cuts)
    order, cuts = turned_to_match(layout, was, len(previous or ()))
    names = name_regions(order, cuts, source.words, previous, was[order])
    ids, estimated = source.ids[order], source.estimated
    return Wheel(ids, order.argsort(), cuts, names, source.basis, drift, estimated=estimated)


def _renewed(source: Source, previous: Wheel, was: Ints, progress: Progress) -> Arrangement:
    """A rebuild, unless tracks were only swapped and it would move the others too far."""

    def moved(layout: Arrangement) -> float:
        old = was[turned_to_match(layout, was, len(previous))[0]]
        turns = (np.arange(len(old)) / len(old) - old / len(previous))[old >= 0]
        return 360 * float(np.median(np.abs((turns + 0.5) % 1 - 0.5)))

    layout = lay_out(source.vectors, _habit(previous, was), progress)
    count, new = len(was), int((was < 0).sum())
    swapped = count < (1 + _MOST_DRIFT) * len(previous) and new < min(2 * count / 3, _MOST_SLOTTED)
    if swapped and moved(layout) > _MOST_DEGREES:
        return min(layout, carry_over(source.vectors, was, previous.cuts), key=moved)
    return layout


def _habit(previous: Wheel, was: Ints) -> PreviousLayout:
    turns = np.where(was >= 0, was / len(previous), np.nan).astype(np.float32)
    return PreviousLayout(
        turns,
        np.where(was >= 0, arc_numbers(previous.cuts, 0)[was], -1),
        min(1, len(previous) / len(was)),
    )
