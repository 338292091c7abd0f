"""Filterbanks, and Harmonicness and Attackness (Pohle 2.6), which all measures build on.

The thesis shows its kernels only as pictures. These follow its description of them.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from tonewheel.native.features import FilterBank, detect, log, spectrogram
from tonewheel.native.kernels import Floats, floats

SIZE, HOP = 2048, 1024
"""The frame and hop, in samples at 22,050 Hz."""
_CENTS = 66.7

# Rows are bands and columns are frames. The positive weights of each kernel sum to 1.
# A partial is held, with little beside it.
_HARMONIC = floats(np.outer([-1, 0.25, 1.5, 0.25, -1], np.ones(5))) / 10
# Many bands rise at once, and what follows doesn't matter.
_ATTACK = floats(np.outer(np.ones(5), [-1, 0, 1, 0, 0])) / 5

# Slaney's mel scale is linear up to 1,000 Hz, which is 15 mels, and logarithmic above.
_KNEE_HZ, _KNEE_MELS, _STEP = 1000, 15, np.log(6.4) / 27
_REACH = 18
"""How many samples the resampling filter reads to each side."""


def triangles(corners: ArrayLike, positions: ArrayLike) -> Floats:
    """A filter for each three corners in a row, summing to 1 over evenly spaced `positions`.

    No slope is shorter than the spacing, so that a narrow filter interpolates and is never empty.
    """
    edges, at = np.asarray(corners, float)[:, None], np.asarray(positions, float)
    spacing, offsets = at[1] - at[0], at - edges[1:-1]
    slopes = np.maximum(np.diff(edges, axis=0), spacing)
    weights = np.maximum(0, 1 - np.abs(offsets) / np.where(offsets < 0, slopes[:-1], slopes[1:]))
    return floats(weights / weights.sum(axis=1, keepdims=True))


def mel_bank(bands: int, size: int, rate: float, low: float, high: float) -> Floats:
    """Mel filters from `low` to `high` Hz, for a spectrogram with frames of `size` samples."""
    corners = np.geomspace(700 + low, 700 + high, bands + 2) - 700
    return triangles(corners, np.arange(size // 2 + 1) * rate / size)


def cosine_transform(coefficients: int, bands: int) -> Floats:
    """The first rows of the orthonormal DCT-II, which turns log mel bands into MFCCs."""
    rows = np.cos(np.pi / bands * np.outer(np.arange(coefficients), np.arange(bands) + 0.5))
    return floats(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def averages(edges: ArrayLike, count: int) -> Floats:
    """Filters that each average the rows from one edge up to the next, out of `count` rows."""
    limits, rows = np.asarray(edges)[:, None], np.arange(count)
    inside = (rows >= limits[:-1]) & (rows < limits[1:])
    return floats(inside / inside.sum(axis=1, keepdims=True))


@cache
def _cent_bank() -> FilterBank:
    """Filters from 70 Hz to 95% of the Nyquist frequency."""
    corners = 2 ** np.arange(np.log2(70), np.log2(0.95 * 11025), _CENTS / 1200)
    return FilterBank(triangles(corners, np.arange(SIZE // 2 + 1) * 22050 / SIZE))


def cent_loudness(samples: Floats) -> Floats:
    """Loudness as (bands 66.7 cents apart, frames 46 ms apart). It doubles with every 10 dB."""
    power = spectrogram(samples, SIZE, HOP)
    amplitudes = _cent_bank()(np.sqrt(power, out=power))
    return floats(amplitudes ** np.float32(2 * np.log10(2)))


def harmonicness(loudness: Floats) -> Floats:
    """The strength of held partials in each band and frame, but the outer two on every side."""
    return detect(_HARMONIC, loudness)


def attackness(loudness: Floats) -> Floats:
    """The strength of onsets in each band and frame, but the outer two on every side."""
    return detect(_ATTACK, loudness)


def log_mel(samples: Floats, rate: int, bands: int, frame: int, hop: int) -> Floats:
    """A network's input, `log10(1 + 10000 power)`, as (bands, len(samples) // hop)."""
    padded = _padded(samples, frame // 2)[: frame + (len(samples) // hop - 1) * hop]
    power = _slaney_bank(rate, bands, frame)(spectrogram(padded, frame, hop))
    return log(power, 1) * np.float32(np.log10(np.e))


def to_16_khz(samples: Floats) -> Floats:
    """Resample whole blocks of 20 ms from 22,050 Hz, flat to 7 kHz. soxr takes three times as long.

    A block of 441 samples gives ten runs of 32, and each run is one small matrix product.
    """
    blocks, bank = len(samples) // 441, _polyphase_bank()
    windows = sliding_window_view(_padded(samples, _REACH), bank.shape[1])
    out = np.empty((blocks, 10, 32), np.float32)
    for run in range(10):
        np.matmul(windows[44 * run :: 441][:blocks], bank[run], out=out[:, run])
    return out.reshape(-1)


def _padded(samples: Floats, zeros: int) -> Floats:
    """As `np.pad`, whose own overhead is a fifth of the time for a mel spectrogram."""
    margin = np.zeros(zeros, np.float32)
    return np.concatenate([margin, samples, margin])


@cache
def _polyphase_bank() -> Floats:
    """Windowed sincs as (runs, inputs, outputs)."""
    times = np.arange(320).reshape(10, 1, 32) * 441 / 320 - 44 * np.arange(10)[:, None, None]
    offsets = np.arange(-_REACH, 45 + _REACH)[:, None] - times
    kaiser = np.i0(5 * np.sqrt(np.maximum(1 - (offsets / _REACH) ** 2, 0))) * (
        abs(offsets) < _REACH
    )
    sincs = np.sinc(offsets * 2 * 7600 / 22_050) * kaiser
    return floats(sincs / sincs.sum(axis=1, keepdims=True))


@cache
def _slaney_bank(rate: int, bands: int, frame: int) -> FilterBank:
    """Triangles of unit area, from 0 Hz to half the rate, times the factor of `log_mel`."""
    mels = np.linspace(0, _KNEE_MELS + np.log(rate / 2 / _KNEE_HZ) / _STEP, bands + 2)
    corners = _KNEE_HZ * np.where(
        mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp(_STEP * (mels - _KNEE_MELS))
    )
    hertz = np.fft.rfftfreq(frame, 1 / rate)
    threes = sliding_window_view(corners, 3)
    bank = floats([np.interp(hertz, three, [0, 2 / (three[2] - three[0]), 0]) for three in threes])
    # Our window sums to 1, where a plain Hann window sums to half the frame.
    return FilterBank(10_000 * (frame / 2) ** 2 * bank)
