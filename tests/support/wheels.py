"""Made-up collections for the wheel, and the figures by which a wheel is judged."""

import numpy as np

from tonewheel.device.similarity.model import unit
from tonewheel.device.wheel.build import build_wheel
from tonewheel.device.wheel.source import Source


def clustered(count, styles=6, seed=0, width=32, spread=0.8):
    """Unit vectors, and the style of each."""
    random = np.random.default_rng(seed)
    labels = random.integers(styles, size=count)
    vectors = random.standard_normal((count, width), np.float32)
    vectors *= spread
    vectors += random.standard_normal((styles, width), np.float32)[labels]
    return unit(vectors), labels


def wheel_of(vectors, rows=None, previous=None, **options):
    """Over some rows, which serve as the track IDs."""
    rows = np.arange(len(vectors)) if rows is None else np.sort(rows)
    return build_wheel(Source(rows, vectors[rows]), previous, **options)


def degrees_moved(before, after):
    """For each track that is on both wheels."""
    was = before.positions(after.ids)
    turns = (np.arange(len(after)) / len(after) - was / len(before))[was >= 0]
    return 360 * np.abs((turns + 0.5) % 1 - 0.5)


def smoothness(labels):
    """The share of neighbours on the circle with the same label."""
    return float(np.mean(labels == np.roll(labels, 1)))


def mixing(labels):
    """The mean entropy of the labels in a twelfth of the circle, in bits."""
    marks, window = labels[:, None] == np.unique(labels), len(labels) // 12
    shares = sum(np.roll(marks, shift, axis=0) / window for shift in range(window))
    return float(-(shares * np.log2(np.maximum(shares, 1e-12))).sum(axis=1).mean())
