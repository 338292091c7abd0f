"""Searches in C: among unit vectors of one byte a dimension, and along two fingerprints."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonewheel.native.kernels import Floats, ffi, floats, lib, pointer

_CODE_BLOCK = 32


def quantise(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Codes, padded to the kernels' width, and for each row the scale that gives it unit length.

    A row of zeros has no direction, and stays zero.
    """
    count, width = vectors.shape
    peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-30)
    codes = np.zeros((count, width + -width % _CODE_BLOCK), np.int8)
    codes[:, :width] = np.rint(vectors * (127 / peaks))
    return codes, unit_scales(codes)


def unit_scales(codes: NDArray[np.int8]) -> Floats:
    squares = np.einsum("ij,ij->i", codes, codes, dtype=np.int32)
    return floats(1 / np.sqrt(np.maximum(squares, 1)))


class Points:
    """Quantised vectors. The distance of two is 1 - cosine, plus both their hub penalties."""

    def __init__(self, codes: NDArray[np.int8], scales: Floats, hub_penalties: Floats) -> None:
        self._count, width = codes.shape
        if width % _CODE_BLOCK or not self._count == len(scales) == len(hub_penalties):
            raise ValueError("These are not the codes, scales and penalties of the same points.")
        self._buffers = [pointer(codes), pointer(scales), pointer(hub_penalties)]
        self._points: Any = ffi.new("tw_points *", [*self._buffers, self._count, width])

    def distances(self, row: int) -> Floats:
        distances = np.empty(self._count, np.float32)
        lib.distances(self._points, range(self._count)[row], pointer(distances))
        return distances

    def nearest(self, rows: ArrayLike, k: int) -> tuple[NDArray[np.int64], Floats]:
        """Find each row's k nearest others, or all if there are fewer, nearest first."""
        queries = np.array(rows, np.int64).reshape(-1)
        if ((queries < 0) | (queries >= self._count)).any():
            raise IndexError("No such row.")
        k = max(0, min(k, self._count - 1))
        found = np.empty((len(queries), k), np.int64)
        distances = np.empty((len(queries), k), np.float32)
        if k:
            results = pointer(found), pointer(distances)
            lib.nearest(self._points, pointer(queries), len(queries), k, *results)
        return found, distances


def best_matches(a: ArrayLike, b: ArrayLike, overlap: int) -> tuple[Floats, NDArray[np.int32]]:
    """Slide each row of 32-bit words in `a` along that in `b`, while `overlap` words meet.

    Returns the least share of set bits that the other row lacks, and how far b is then behind.
    The share is about 0.5 by chance, and 1 where hardly a bit is set.
    """
    first, second = (np.ascontiguousarray(rows, np.uint32) for rows in (a, b))
    if first.shape != second.shape or overlap < 1:
        raise ValueError(f"Rows of {first.shape} and {second.shape} can't meet in {overlap} words.")
    errors, lags = np.empty(len(first), np.float32), np.empty(len(first), np.int32)
    rows = pointer(first), pointer(second), *first.shape
    lib.best_matches(*rows, overlap, pointer(errors), pointer(lags))
    return errors, lags
