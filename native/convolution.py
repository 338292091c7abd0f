"""A network's layers in C. A long filter costs far less by FFT than term by term."""

import numpy as np
from numpy.typing import ArrayLike

from tonewheel.native.features import fft_turns
from tonewheel.native.kernels import Floats, floats, lib, pointer


class PooledConvolution:
    """Correlates images with filters, and keeps each frame's maximum over frequency.

    Zeros pad an image in time, but not in frequency, as in TensorFlow's "same" and "valid".
    """

    def __init__(self, filters: ArrayLike, bands: int, frames: int) -> None:
        """`filters` is (count, height, length). One higher than a band must have an odd length."""
        weights = np.asarray(filters, float)
        count, self._height, self._length = weights.shape
        if not frames or not 1 <= self._height <= bands or not self._length:
            raise ValueError(f"Filters of {weights.shape} don't fit {bands} by {frames}.")
        weights = np.pad(weights, ((0, count % 2), (0, 0), (0, 0)))  # the kernels take pairs
        if self._height > 1:
            if not self._length % 2:
                raise ValueError("A filter of several bands must have an odd length.")
            self._size = _fft_size(bands)
            spectra = np.fft.fft(weights, self._size, axis=1)
        else:
            self._size = _fft_size(max(frames + self._length // 2, self._length))
            padded = np.pad(weights[:, 0], ((0, 0), (0, self._size - self._length)))
            spectra = np.fft.fft(np.roll(padded, -((self._length - 1) // 2), axis=1))
        pairs = np.stack([spectra[::2], spectra[1::2]], axis=-1) / self._size
        self._spectra = np.ascontiguousarray(pairs, np.complex64).view(np.float32)
        self._count, self._shape = count, (bands, frames)

    def __call__(self, image: ArrayLike) -> Floats:
        """Turn (bands, frames) into (count, frames)."""
        values = floats(image).reshape(self._shape)
        out = np.empty((2 * len(self._spectra), self._shape[1]), np.float32)
        filters = pointer(self._spectra), len(out), self._size
        rest = pointer(fft_turns(2 * self._size)), pointer(values), *self._shape, pointer(out)
        if self._height > 1:
            failed = lib.timbral(*filters, self._length, self._height, *rest)
        else:
            failed = lib.temporal(*filters, *rest)
        if failed:
            raise MemoryError
        return out[: self._count]


def activate(sums: ArrayLike, factors: ArrayLike) -> Floats:
    """Add a bias to each row, rectify it, then scale and shift it, in place if it is float32.

    `factors` holds the biases, the scales and the shifts.
    """
    rows = floats(sums)
    lib.activate(pointer(rows), *rows.shape, pointer(floats(factors).reshape(3, len(rows))))
    return rows


def pool(rows: ArrayLike) -> Floats:
    """Return the rows' maxima and their means, as (2, rows)."""
    values = floats(rows)
    if not values.shape[1]:
        raise ValueError("There are no frames to pool.")
    out = np.empty((2, len(values)), np.float32)
    lib.pool(pointer(values), *values.shape, pointer(out))
    return out


def _fft_size(least: int) -> int:
    """The smallest size from `least` up that the kernels can transform."""
    power = max(4, 1 << (least - 1).bit_length())
    return 3 * power // 4 if power.bit_length() % 2 == 0 and 4 * least <= 3 * power else power
