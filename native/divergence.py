"""Distances from one track's model to others'. Equation numbers are those of Pohle's thesis."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tonewheel.native.kernels import Floats, ffi, floats, lib, pointer

Divergence = Literal[
    "kullback_leibler",  # between Gaussians, symmetrised (38)
    "jensen_shannon",  # the root of (39), with the two Gaussians merged into one (40)
    "bhattacharyya",  # between Gaussians (46)
    "euclidean",
    "cosine",  # one minus (7), and 1 if a pattern is all zeros
    "jaccard",  # (11)
    "jensen_shannon_bins",  # the root of (21)
]

_GAUSSIAN_LIMIT = 40
_TRIANGLES = {"kullback_leibler": 2, "jensen_shannon": 1, "bhattacharyya": 1}


def width(divergence: Divergence, size: int) -> int:
    """How many values a model of `size` dimensions takes."""
    if divergence not in _TRIANGLES:
        return size
    if size > _GAUSSIAN_LIMIT:
        raise ValueError(f"A Gaussian has at most {_GAUSSIAN_LIMIT} dimensions.")
    return size + 1 + _TRIANGLES[divergence] * size * (size + 1) // 2


def packed_gaussian(divergence: Divergence, mean: NDArray[Any], covariance: NDArray[Any]) -> Floats:
    """Pack a Gaussian as that divergence reads it. The covariance must be positive definite."""
    lower = np.tri(len(mean), dtype=bool)
    covariance = covariance.astype(np.float64)
    values = [mean, covariance[lower], [np.linalg.slogdet(covariance).logabsdet]]
    if divergence == "kullback_leibler":
        values.append((np.linalg.inv(covariance) * (2 - np.eye(len(mean))))[lower])
    return floats(np.concatenate(values))


def divergences(
    divergence: Divergence, size: int, own: Floats, models: Floats, rows: NDArray[Any], start: int
) -> Floats:
    """The distances from `own` to each of `models[rows]`, over the values from column `start`."""
    rows = np.ascontiguousarray(rows, np.int64)
    if len(own) != models.shape[1] or not 0 <= start <= len(own) - width(divergence, size):
        raise ValueError("The models are not of this shape.")
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(models):
        raise IndexError("There is no such row.")
    distances = np.empty(len(rows), np.float32)
    values, chosen = pointer(models), pointer(rows)
    others = ffi.new("tw_models *", [values + start, models.shape[1], chosen, len(rows)])
    getattr(lib, divergence)(pointer(own[start:]), others, size, pointer(distances))
    return distances
