"""The compact measure: timbre and modulation features, projected to 64 dimensions."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from tonewheel.device.similarity.compact.descriptor import BLOCKS, SIZES, STARTS, is_silent, unpack
from tonewheel.device.similarity.model import Measure, unit
from tonewheel.device.storage.arrays import Arrays
from tonewheel.native.kernels import Floats, floats

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_WEIGHTS = {"means": 0.35, "spreads": 0.4, "correlations": 1.0, "partials": 0.9, "formants": 0.6}
_CANDIDATE_AXES = 128
_TRACK_EVIDENCE, _ARTIST_EVIDENCE = 2.0, 0.75

_DIMENSIONS = 63
"""A vector has one more dimension, which marks silence."""
_SILENCE_PENALTY = 2.0
"""Enough to put a silent track last among anybody's neighbours."""
_NEIGHBOURS, _PULL = 16, 1.5


class Compact(Measure):
    name = "compact"
    version = 2
    windows = (6, 3.02)
    learns_from_artists = True

    def describe(self, excerpts: "Excerpts") -> bytes:
        from tonewheel.device.similarity.compact.features import describe

        return describe(excerpts)[0]

    def fit(self, descriptors: Sequence[bytes], artists: Sequence[str]) -> Arrays:
        halves, silent = unpack(descriptors)
        if silent.any() and not silent.all():
            halves, artists = halves[~silent], list(compress(artists, ~silent))
        centre, projection = fit_projection(halves, artists, _DIMENSIONS)
        anchors = unit((halves.mean(axis=1) - centre) @ projection)
        return {"centre": centre, "projection": projection, "anchors": anchors}

    def place(self, model: Arrays, descriptors: Sequence[bytes]) -> Arrays:
        halves, silent = unpack(descriptors)
        directions = unit((halves.mean(axis=1) - model["centre"]) @ model["projection"])
        music = _drawn_to_neighbours(directions, model["anchors"])
        # Silence is unlike all music. The trace leaves a direction to a library's only track.
        vectors = floats(np.column_stack([music * ~silent[:, None], np.where(silent, 1, -1e-4)]))
        return {"vectors": vectors, "penalties": silence_penalties(descriptors)}


COMPACT = Compact()


def silence_penalties(descriptors: Sequence[bytes]) -> Floats:
    return floats([_SILENCE_PENALTY * is_silent(descriptor) for descriptor in descriptors])


def fit_projection(
    halves: Floats, artists: Sequence[str], dimensions: int
) -> tuple[Floats, Floats]:
    """The centre of (tracks, 2, features), and a matrix that takes offsets from it to vectors.

    Whatever also differs within a track or within an artist is played down. A small library
    gets fewer dimensions, and less of this correction.
    """
    tracks = halves.mean(axis=1)
    centre = tracks.mean(axis=0)
    tracks -= centre
    changes = (halves[:, 0] - halves[:, 1]) / 2
    variances = np.square(tracks).mean(axis=0) + np.square(changes).mean(axis=0)
    scales = _block_scales(floats(variances))
    tracks *= scales
    changes *= scales

    # A test tone or a snippet lies far out, and must not get an axis of its own.
    lengths = np.linalg.norm(tracks, axis=1, keepdims=True) + 1e-9
    influence = np.minimum(1, 1.5 * np.median(lengths) / lengths)
    tracks *= influence
    changes *= influence

    axes = _principal_axes(tracks, _CANDIDATE_AXES)
    points = tracks @ axes
    nuisance = np.eye(axes.shape[1])
    nuisance += _TRACK_EVIDENCE * scatter(changes @ axes)
    nuisance += _ARTIST_EVIDENCE * scatter(_within_artists(points, artists))
    whitening = floats(np.linalg.inv(np.linalg.cholesky(nuisance)).T)
    kept = _principal_axes(points @ whitening, dimensions)
    return centre, floats(scales[:, None] * (axes @ (whitening @ kept)))


def _block_scales(variances: Floats) -> Floats:
    """Scales that half standardise each feature, and make each block's spread its weight."""
    scales = (variances + 1e-6) ** -0.25
    spreads = np.sqrt(np.add.reduceat(variances * scales**2, STARTS) + 1e-6)
    return floats(scales * np.repeat([_WEIGHTS[name] for name in BLOCKS] / spreads, SIZES))


def _principal_axes(rows: Floats, count: int) -> Floats:
    """Up to `count` principal axes as columns, and only those along which the rows vary.

    Subspace iteration (Halko, Martinsson and Tropp 2011) spares a Pi the full decomposition.
    """
    width = count + 32
    if min(rows.shape) > width:
        basis = rows[:: len(rows) // width][:width].T
        for _ in range(3):
            basis = rows.T @ np.linalg.qr(rows @ basis).Q
        rows = basis.T
    _, spreads, axes = np.linalg.svd(rows, full_matrices=False)
    return floats(axes[spreads > 1e-4][:count].T)


def scatter(differences: Floats) -> Floats:
    """The differences' covariance, scaled to a mean variance that nears 1 as they become many."""
    count, width = differences.shape
    sums = differences.T @ differences
    return floats(sums * (width / (np.trace(sums) + 1e-9) * count / (count + _CANDIDATE_AXES)))


def _within_artists(points: Floats, artists: Sequence[str]) -> Floats:
    """How each track differs from its artist's mean. Unknown artists are left out."""
    names = np.array(artists)
    several = [name for name, count in Counter(artists).items() if name and count > 1]
    groups = [points[names == name] for name in several]
    return np.vstack([points[:0], *(group - group.mean(axis=0) for group in groups)])


def _drawn_to_neighbours(directions: Floats, anchors: Floats) -> Floats:
    """Pull each vector to its nearest anchors, since what they share is style and not chance."""
    count = min(_NEIGHBOURS, len(anchors) // 10)
    if not count:
        return directions
    nearest = np.argpartition(directions @ anchors.T, -count, axis=1)[:, -count:]
    return floats(directions + _PULL * anchors[nearest].mean(axis=1))
