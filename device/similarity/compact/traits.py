"""Descriptions that people understand, estimated from a track's excerpts."""

import numpy as np
from numpy.typing import NDArray

from tonewheel.native.kernels import Floats, floats

SILENCE = -70.0
"""In LUFS: the absolute gate of ITU-R BS.1770."""
_TEMPI = np.geomspace(50, 200, 280)
_FAINTEST_ONSETS, _FAINTEST_BEAT = 0.005, 0.11


def h2a_ratio(harmonicness: Floats, attackness: Floats) -> float:
    """Pohle's equation 36: 0 for attacks alone, 1 for steady tones alone, and 0.5 on silence."""
    steady, attacks = float(harmonicness.sum()), float(attackness.sum())
    return steady / (steady + attacks) if steady + attacks else 0.5


def k_weights(size: int, rate: float) -> Floats:
    """One row that turns a `spectrogram` into K-weighted mean squares (ITU-R BS.1770).

    The two filters are the analogue ones behind the standard's coefficients. The result is
    doubled, since a mono excerpt stands for two channels.
    """
    hertz = np.arange(size // 2 + 1) * rate / size
    s, gain = 1j * hertz / 1681.97, 10 ** (4 / 20)
    shelf = (gain * s**2 + np.sqrt(gain) * s / 0.7072 + 1) / (s**2 + s / 0.7072 + 1)
    s = 1j * hertz / 38.135
    high_pass = s**2 / (s**2 + s / 0.5003 + 1)
    channels, mirrored_bins, hann_bandwidth = 2, 2, 1.5
    return floats(np.abs(shelf * high_pass)[None] ** 2 * channels * mirrored_bins / hann_bandwidth)


def loudness(squares: NDArray[np.float64], frame_rate: float) -> float:
    """Gated loudness in LUFS, from each excerpt's K-weighted mean squares. SILENCE at least."""
    span = round(0.4 * frame_rate)
    blocks = np.concatenate([np.convolve(w, np.ones(span) / span, "valid") for w in squares])
    blocks = blocks[blocks > 10 ** ((SILENCE + 0.691) / 10)]
    if not len(blocks):
        return SILENCE
    return float(10 * np.log10(blocks[blocks > blocks.mean() / 10].mean()) - 0.691)


def tempo(levels: Floats, frame_rate: float) -> float:
    """Beats a minute, from (bands, excerpts, frames) of compressed levels. 0 if nothing repeats.

    A tempo scores by the onsets' autocorrelation at one, two and four beats. A preference for
    120 decides between a tempo and its double (after Ellis 2007).
    """
    onsets = np.maximum(levels[..., 2:] - levels[..., :-2], 0).mean(axis=0)
    onsets -= onsets.mean(axis=1, keepdims=True)
    if onsets.std() < _FAINTEST_ONSETS * levels.mean():
        return 0.0
    frames = onsets.shape[1]
    correlation = np.sum([np.correlate(row, row, "full")[frames - 1 :] for row in onsets], axis=0)
    # Long lags meet over fewer frames. Making up for half of that keeps their noise down.
    correlation /= correlation[0] * np.sqrt(1 - np.arange(frames) / frames)
    lags = np.outer([1, 2, 4], 60 * frame_rate / _TEMPI)
    weights = np.array([[2], [1], [1]]) * np.clip(8 * (0.85 - lags / frames), 0, 1)
    strength = np.average(np.interp(lags, np.arange(frames), correlation), 0, weights)
    best = np.argmax(strength * np.exp(-0.5 * np.log2(_TEMPI / 120) ** 2))
    return float(_TEMPI[best]) if strength[best] > _FAINTEST_BEAT else 0.0


def typical_excerpt(levels: Floats) -> int:
    """Among the louder half of the excerpts, the one whose log spectrum is nearest their mean."""
    spectra = levels.mean(axis=-1).T
    heights = spectra.mean(axis=1)
    oddness = np.linalg.norm(spectra - spectra.mean(axis=0), axis=1)
    return int(np.argmin(np.where(heights >= np.median(heights), oddness, np.inf)))
