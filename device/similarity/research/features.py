"""Features of single frames (Pohle 2.3.1, 2.6.1), and fluctuation patterns (2.3.2, 2.5)."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tonewheel.device.similarity import spectral
from tonewheel.device.similarity.spectral import cosine_transform, mel_bank
from tonewheel.native.features import log, peak_ratio, spectrogram, weigh
from tonewheel.native.kernels import Floats, floats

RATE = 22_050
HOP = 512
WINDOWS = (1, 30.0)
"""The central 30 s. The thesis reads two minutes, and reports on 30 s as well (its Table 4)."""

_SHORTEST = 4 * RATE
_RMS = 2**16 / 10  # puts a power of 1 about 76 dB below the music
_DECIBELS = 10 / math.log(10)
_CONTRAST_FRAME, _CONTRAST_BANDS = 1024, 64

SPEEDS = 30
_BLOCK = 128
_HERTZ = np.arange(1, SPEEDS + 1) * RATE / HOP / _BLOCK
# The thesis says only that the higher bands are merged more. Each of twelve starts at one of these.
_TWELVE_BANDS = [0, 1, 2, 4, 6, 8, 10, 12, 14, 18, 23, 29]


def levelled(windows: Sequence[Floats]) -> Floats:
    """Join the windows at a fixed level, looped if too short for a fluctuation pattern.

    The thesis leaves the level alone, which would part two masterings of one recording.
    """
    samples = np.concatenate(windows).astype(np.float64)
    samples = np.resize(samples, max(len(samples), _SHORTEST))
    return floats(samples * (_RMS / max(float(samples.std()), 1e-5)))


def mel_decibels(samples: Floats) -> Floats:
    """The levels of 36 mel bands in frames that don't overlap. 0 dB is silence."""
    return _decibels(weigh(_mel_bank(36, HOP), spectrogram(samples, HOP, HOP)))


def cepstrum(bands: Floats, first: int, count: int) -> Floats:
    """MFCCs, if the bands are mel bands in decibels."""
    return weigh(cosine_transform(first + count, len(bands))[first:], bands)


def enriched_frames(samples: Floats) -> Floats:
    """G1Cmod2's 37 features: MFCCs 0 to 24, spectral contrast 0 to 9, Harmonicness, Attackness.

    All are 0 on silence. The thesis finds ten contrast coefficients as good as 25 (2.6.4.1).
    """
    power = spectrogram(samples, _CONTRAST_FRAME, HOP)
    bank = _mel_bank(_CONTRAST_BANDS, _CONTRAST_FRAME)
    contrast = np.array([peak_ratio(power[np.flatnonzero(band)], 1) for band in bank])
    centres = np.arange(power.shape[1]) * HOP + _CONTRAST_FRAME / 2
    loudness = spectral.cent_loudness(samples)
    lines = [find(loudness).sum(axis=0) for find in (spectral.harmonicness, spectral.attackness)]
    line_centres = (np.arange(len(lines[0])) + 2) * spectral.HOP + spectral.SIZE / 2
    features = [
        *cepstrum(_decibels(weigh(bank, power)), 0, 25),
        *cepstrum(_decibels(contrast - 1), 0, 10),
        *(np.interp(centres, line_centres, line) for line in lines),
    ]
    return floats(features)


def _decibels(power: Floats) -> Floats:
    return log(power, 1) * np.float32(_DECIBELS)


@cache
def _mel_bank(bands: int, size: int) -> Floats:
    return mel_bank(bands, size, RATE, 20, RATE / 2)


def fluctuation_pattern(bands: Floats) -> Floats:
    """The pattern of bands in decibels: (bands, 30 speeds from 0.34 to 10.1 Hz). 0 on silence.

    The thesis leaves the post-processing open. Speeds are weighted by how strongly we hear them,
    which peaks at 4 Hz, and blurred over neighbouring bands and speeds.
    """
    blocks = sliding_window_view(bands, _BLOCK, axis=1)[:, :: _BLOCK // 2]
    angles = 2 * np.pi / _BLOCK * np.outer(np.arange(1, SPEEDS + 1), np.arange(_BLOCK))
    columns = floats(blocks.reshape(-1, _BLOCK).T)
    amplitudes = np.hypot(weigh(np.cos(angles), columns), weigh(np.sin(angles), columns))
    heard = weigh(_blur(SPEEDS) / (_HERTZ / 4 + 4 / _HERTZ), amplitudes)
    blurred = weigh(_blur(len(bands)), heard.T.reshape(len(bands), -1))
    return floats(np.median(blurred.reshape(len(bands), -1, SPEEDS), axis=1))


def twelve_bands(mel: Floats) -> Floats:
    return floats(np.add.reduceat(mel, _TWELVE_BANDS))


def twenty_bands(pattern: Floats) -> Floats:
    """Reduce a pattern to twenty bands by linear interpolation (2.5.2)."""
    offsets = np.linspace(0, len(pattern) - 1, 20)[:, None] - np.arange(len(pattern))
    return weigh(np.maximum(0, 1 - np.abs(offsets)), pattern)


def rhythm(pattern: Floats) -> Floats:
    """Each speed's share of all fluctuation (2.5.3). The shares are equal on silence."""
    strengths = pattern.sum(axis=0) + 1e-3
    return floats(strengths / strengths.sum())


def gravity(pattern: Floats) -> float:
    """The mean speed, in hertz."""
    return float(rhythm(pattern) @ _HERTZ)


def bass(pattern: Floats) -> float:
    """The fluctuation of the two lowest bands, from 1 Hz up."""
    return float(pattern[:2, _HERTZ >= 1].sum())


def _blur(size: int) -> Floats:
    offsets = np.arange(size)[:, None] - np.arange(size)
    weights = np.interp(np.abs(offsets), range(6), [1, 0.5, 0.25, 0.1, 0.05, 0])
    return floats(weights / weights.sum(axis=1, keepdims=True))
