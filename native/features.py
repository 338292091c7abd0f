"""Audio features in C. Every matrix has a row for each feature and a column for each frame."""

from functools import cache
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from tonewheel.native.kernels import Floats, floats, lib, pointer


def spectrogram(samples: ArrayLike, size: int, hop: int) -> Floats:
    """Power under a Hann window, (size / 2 + 1, whole frames). A full sine peaks at 0.25."""
    return _transform(floats(samples).reshape(-1), _hann(size), hop)


def modulation(series: ArrayLike, size: int) -> Floats:
    """How each series along the last axis fluctuates: (size / 2 + 1, *the other axes).

    The first row is the squared mean. The others are the power spectrum of what is left, under a
    sine window and padded to `size`, which must be no less than the series' length.
    """
    values = floats(series)
    length = values.shape[-1]
    means = values.mean(axis=-1, keepdims=True)
    padded = np.zeros((*values.shape[:-1], size), np.float32)
    np.subtract(values, means, out=padded[..., :length])
    window = np.zeros(size, np.float32)
    window[:length] = np.sin(np.pi * (np.arange(length) + 0.5) / length)
    power = _transform(padded.reshape(-1), window / window.sum(), size)
    power[0] = np.square(means).reshape(-1)
    return power.reshape(len(power), *values.shape[:-1])


class FilterBank:
    """A filter in each row of `weights`. The zeros around each one cost nothing."""

    def __init__(self, weights: ArrayLike) -> None:
        self._weights = floats(weights)
        is_used = self._weights != 0
        ends = np.where(is_used, np.arange(is_used.shape[1]) + 1, 0).max(axis=1, initial=0)
        firsts = np.minimum((~np.logical_or.accumulate(is_used, axis=1)).sum(axis=1), ends)
        self._arrays = pointer(self._weights), pointer(np.stack([firsts, ends], 1, dtype=np.int64))

    def __call__(self, rows: ArrayLike) -> Floats:
        """Return the weighted sums along the first axis."""
        (outputs, inputs), values = self._weights.shape, floats(rows)
        if inputs != len(values):
            raise ValueError(f"{inputs} weights don't fit {len(values)} rows.")
        out = np.empty((outputs, *values.shape[1:]), np.float32)
        frames = prod(values.shape[1:])
        lib.weigh(*self._arrays, outputs, inputs, pointer(values), frames, pointer(out))
        return out


def weigh(weights: ArrayLike, rows: ArrayLike) -> Floats:
    """Apply a bank of filters just once."""
    return FilterBank(weights)(rows)


def halve(samples: ArrayLike) -> Floats:
    """Halve the sample rate. From 44.1 kHz it is flat to 9.5 kHz, with aliases there at -60 dB."""
    signal, taps = floats(samples).reshape(-1), _half_band()
    out = np.empty((len(signal) + 1) // 2, np.float32)
    scratch = np.empty(len(out) + len(taps), np.float32)
    lib.halve(
        pointer(taps), len(taps), pointer(signal), len(signal), pointer(scratch), pointer(out)
    )
    return out


def log(values: ArrayLike, floor: float) -> Floats:
    """`ln(values + floor)`, for values from 0 up and a floor of at least 1e-37."""
    given = floats(values)
    out = np.empty_like(given)
    lib.log(pointer(given), given.size, floor, pointer(out))
    return out


def moments(rows: ArrayLike) -> tuple[Floats, Floats]:
    """The rows' means and covariance (divided by the number of frames). Zeros without frames."""
    centred = np.array(rows, np.float32, order="C")
    count, frames = centred.shape
    mean, covariance = np.zeros(count, np.float32), np.zeros((count, count), np.float32)
    if frames:
        lib.moments(pointer(centred), count, frames, pointer(mean), pointer(covariance))
    return mean, covariance


def detect(kernel: ArrayLike, rows: ArrayLike) -> Floats:
    """How well each whole 5 x 5 patch matches the kernel, half-wave rectified. Shorter by 4."""
    weights, values = floats(kernel).reshape(5, 5), floats(rows)
    out = np.empty([max(0, length - 4) for length in values.shape], np.float32)
    if out.size:
        lib.detect(pointer(weights), pointer(values), *values.shape, pointer(out))
    return out


def peak_ratio(rows: ArrayLike, floor: float) -> Floats:
    """For each frame, `(max + floor) / (min + floor)` of the rows."""
    values = floats(rows)
    ratios = np.ones(values.shape[1], np.float32)
    if len(values):
        lib.peak_ratio(pointer(values), *values.shape, floor, pointer(ratios))
    return ratios


@cache
def fft_turns(size: int) -> Floats:
    """The twiddle factors of a real transform of `size` samples."""
    return floats(np.exp(-2j * np.pi * np.arange(size // 2) / size).view(float))


@cache
def _hann(size: int) -> Floats:
    return floats((1 - np.cos(2 * np.pi * np.arange(size) / size)) / size)


def _transform(signal: Floats, window: Floats, hop: int) -> Floats:
    size = len(window)
    if size < 4 or size & (size - 1):
        raise ValueError(f"A frame of {size} samples is no power of two from 4 up.")
    frames = len(range(0, len(signal) - size + 1, hop))
    power = np.empty((size // 2 + 1, frames), np.float32)
    tables = pointer(window), pointer(fft_turns(size))
    if lib.spectrogram(pointer(signal), frames, size, hop, *tables, pointer(power)):
        raise MemoryError
    return power


@cache
def _half_band() -> Floats:
    """The odd weights of a windowed sinc with 63 taps. Its even ones are 0, but for 0.5 mid-way."""
    taps = (np.sinc(np.arange(-31, 32) / 2) * np.kaiser(63, 6))[::2]
    return floats(taps / (2 * taps.sum()))
