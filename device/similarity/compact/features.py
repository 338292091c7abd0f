"""From a track's excerpts to its compact descriptor and traits.

A spectrogram is taken as a sum of ripples. Dense ones are partials and chords, broad ones are
formants, and each may stand still, swell or flutter.

Arrays here are (rows, excerpts, frames).
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.library.listing import Traits
from tonewheel.device.similarity import spectral
from tonewheel.device.similarity.compact.descriptor import BLOCKS, fingerprint, pack
from tonewheel.device.similarity.spectral import averages, cosine_transform, mel_bank, triangles
from tonewheel.native.features import FilterBank, log, modulation, moments, spectrogram
from tonewheel.native.kernels import Floats, floats

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_RATE, _SIZE, _HOP = 22_050, 1024, 512
_FRAME_RATE = _RATE / _HOP
_SAMPLES = 65 * spectral.HOP
"""Just over three seconds: 128 short frames, or 64 long ones."""
_FLOOR = 1e-8
"""80 dB below the track's mean power."""

_MEL = FilterBank(mel_bank(40, _SIZE, _RATE, 30, 10_000))
_OCTAVE_EDGES = np.array([40, 200, 400, 800, 1400, 2400, 4000, 6500, 10_000])
_OCTAVES = FilterBank(averages(_OCTAVE_EDGES * _SIZE / _RATE, _SIZE // 2 + 1))

_CEPSTRUM = FilterBank(cosine_transform(20, 40))
_QUARTERS = FilterBank(averages([0, 10, 20, 30, 40], 40))
_ABOVE = np.triu_indices(BLOCKS["means"], 1)
_RIDGE = 0.01

_SILENCE = -70.0
"""The absolute gate of ITU-R BS.1770, in LUFS."""
_MAX_UNHEARD = 40.0
"""A ratio of powers. Beyond it, `mono` takes the channels' difference."""
_TEMPI = np.geomspace(50, 200, 280)
_FAINTEST_ONSETS, _FAINTEST_BEAT = 0.005, 0.2


class _Spectra(NamedTuple):
    """The spectrograms of a signal with unit power, each as (rows, excerpts, frames)."""

    mel: Floats
    """40 log levels in 128 frames."""
    peakiness: Floats
    """Spectral contrast in 8 bands: the log of the arithmetic over the geometric mean."""
    k_weighted: Floats
    """One row of mean squares."""
    cents: Floats
    """128 loudnesses in 64 frames."""
    lines: Floats
    """Mean Harmonicness and Attackness, in the inner 60 of those frames."""


class Ripples:
    """Spectro-temporal modulation in any key, after Chi, Ru and Shamma (2005)."""

    def __init__(
        self,
        *,
        regions: Sequence[int],
        width: int,
        bands: int,
        cycles: int,
        densities: Sequence[float],
        rates: Sequence[float],
        size: int,
    ) -> None:
        """`regions` are the first bands of stretches that are `width` of all the `bands` wide.

        Ripples of 0 up to `cycles` in a region are pooled by filters with the corners `densities`.
        `rates` are the corners of filters along time, in cycles for each `size` frames.
        """
        taper = np.hanning(width + 2)[1:-1] / ((width + 1) / 2)
        waves = np.exp(2j * np.pi * np.outer(np.arange(cycles), np.arange(width)) / width)
        waves[1:] -= (waves[1:] @ taper)[:, None]  # only the first answers to the region's level
        bank = np.zeros((2, len(regions), cycles, bands), np.float32)
        for region, first in enumerate(regions):
            bank[:, region, :, first : first + width] = waves.real * taper, waves.imag * taper
        self._shape, self._size = bank.shape[:-1], size
        self._bank = FilterBank(bank.reshape(-1, bands))
        self._densities = triangles(densities, np.arange(cycles))
        by_rate = np.zeros((len(rates) - 1, size // 2 + 1), np.float32)
        by_rate[0, 0] = 1
        by_rate[1:, 1:] = triangles(rates, np.arange(1, size // 2 + 1))
        self._rates = FilterBank(by_rate)

    def __call__(self, levels: Floats) -> Floats:
        """Turn (bands, excerpts, frames) of log levels into (features, excerpts) of log powers."""
        excerpts = levels.shape[1]
        power = self._rates(modulation(self._bank(levels), self._size))
        both_phases = power.reshape(-1, *self._shape, excerpts).sum(axis=1)
        return log(floats(self._densities @ both_phases), 1e-6).reshape(-1, excerpts)


_PARTIALS = Ripples(
    regions=(0, 20, 40, 60, 80),
    width=48,
    bands=128,
    cycles=25,
    densities=(-1, 0, 1.5, 3, 5, 8, 12, 17, 23, 30),
    rates=(0, 1.5, 3.5, 7.5, 15, 27, 42),
    size=64,
)
_FORMANTS = Ripples(
    regions=(0, 8, 16, 24),
    width=16,
    bands=40,
    cycles=9,
    densities=(-1, 0, 1.2, 2.5, 4.5, 8, 12),
    rates=(0, 2, 4.5, 9, 15, 24, 39, 60, 90),
    size=128,
)


def describe(excerpts: "Excerpts") -> tuple[bytes, Traits]:
    spectra, rms = _spectra(excerpts.windows)
    # A root, unlike the logarithm, lets the loud bands count more than the gaps between them.
    roots = np.exp(0.15 * spectra.mel)
    loudness = _loudness(spectra.k_weighted[0].astype(float) * rms**2)
    found = Traits(
        tempo=_tempo(roots),
        h2a=_h2a_ratio(*spectra.lines),
        loudness=loudness + _unheard_db(excerpts) if loudness > _SILENCE else loudness,
        preview=float(excerpts.starts[_typical_excerpt(spectra.mel)]),
        silent=loudness <= _SILENCE,
    )

    frames = _timbre(spectra, roots)
    cent_levels = log(spectra.cents, 3e-3)
    textures = {
        "partials": _PARTIALS(cent_levels - cent_levels.mean()),
        "formants": _FORMANTS(spectra.mel - spectra.mel.mean()),
    }
    count = len(excerpts.windows)
    halves = [
        _gaussian(frames[:, half]) | {name: v[:, half].mean(axis=1) for name, v in textures.items()}
        for half in (slice((count + 1) // 2), slice(count // 2, count))
    ]
    identity = fingerprint(spectra.mel, cent_levels, excerpts.starts, excerpts.seconds)
    return pack(halves, found.silent, identity), found


def _spectra(windows: Sequence[Floats]) -> tuple[_Spectra, float]:
    """Return the windows' spectra, and the RMS that they had. A short window is looped."""
    signals = floats(
        [w[:_SAMPLES] if len(w) >= _SAMPLES else np.resize(w, _SAMPLES) for w in windows]
    )
    # In two steps, since a float file may hold values whose squares overflow.
    peak = max(float(signals.max()), -float(signals.min()), 1e-20)
    signals *= 1 / peak
    spread = max(float(np.sqrt(np.vdot(signals, signals) / signals.size)), 1e-6)
    signals *= 1 / spread
    # One excerpt at a time, so that its full spectrograms stay in the processor's cache.
    parts = zip(*map(_of_excerpt, signals), strict=True)
    return _Spectra(*(np.stack(part, axis=1) for part in parts)), peak * spread


def _of_excerpt(signal: Floats) -> tuple[Floats, ...]:
    power = spectrogram(signal[:-_HOP], _SIZE, _HOP)
    cents = spectral.cent_loudness(signal)
    return (
        log(_MEL(power), _FLOOR),
        log(_OCTAVES(power), _FLOOR) - _OCTAVES(log(power, _FLOOR)),
        _k_weights(_SIZE, _RATE) @ power,
        cents,
        floats([spectral.harmonicness(cents), spectral.attackness(cents)]).mean(axis=1),
    )


def _timbre(spectra: _Spectra, roots: Floats) -> Floats:
    """44 values for each frame in which Harmonicness and Attackness are known."""
    cepstra = _CEPSTRUM(roots)
    shares = spectra.lines / (spectra.cents.mean(axis=0)[:, 2:-2] + 1e-3)
    before, now, after = (np.s_[..., first : first + 120] for first in (4, 5, 6))
    return np.vstack(
        [
            cepstra[now],
            cepstra[:10][after] - cepstra[:10][before],
            log(np.maximum(spectra.peakiness[now], 0), 0.2),
            log(_QUARTERS(np.maximum(spectra.mel[now] - spectra.mel[before], 0)), 0.1),
            log(shares, 0.02).repeat(2, axis=-1),
        ]
    )


def _gaussian(frames: Floats) -> dict[str, Floats]:
    """Fit one Gaussian. The matrix logarithm turns its correlations into coordinates.

    Unlike that of the covariance, it needs no units from the library, so it is taken only once.
    """
    mean, covariance = moments(frames.reshape(len(frames), -1))
    spreads = np.sqrt(covariance.diagonal() + 1e-6)
    values, axes = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    logarithm = axes * np.log(np.maximum(values, 0) + _RIDGE) @ axes.T
    return {"means": mean, "spreads": np.log(spreads), "correlations": logarithm[_ABOVE]}


def _h2a_ratio(harmonicness: Floats, attackness: Floats) -> float:
    """Pohle's equation 36: 0 for attacks alone, 1 for steady tones alone, and 0.5 on silence."""
    steady, attacks = float(harmonicness.sum()), float(attackness.sum())
    return steady / (steady + attacks) if steady + attacks else 0.5


@cache
def _k_weights(size: int, rate: int) -> Floats:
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


def _loudness(squares: NDArray[np.float64]) -> float:
    """Gated loudness in LUFS, from each excerpt's K-weighted mean squares. At least `_SILENCE`."""
    span = round(0.4 * _FRAME_RATE)
    blocks = np.concatenate([np.convolve(w, np.ones(span) / span, "valid") for w in squares])
    blocks = blocks[blocks > 10 ** ((_SILENCE + 0.691) / 10)]
    if not len(blocks):
        return _SILENCE
    return float(10 * np.log10(blocks[blocks > blocks.mean() / 10].mean()) - 0.691)


def _unheard_db(excerpts: "Excerpts") -> float:
    """How much louder the track is than its mono excerpts, judged by its stereo snippets.

    Two channels have the power of their mean and of half their difference together.
    """
    from tonewheel.device.audio.excerpts import snippet_frames

    if excerpts.snippets is None or not excerpts.snippets.any():
        return 0.0
    left, right = excerpts.snippets.T
    size = snippet_frames(excerpts.snippet_rate)
    weights = _k_weights(size, excerpts.snippet_rate)[0]
    mid, side = (
        spectrogram(signal, size, size).sum(axis=1) * weights
        for signal in (left + right, left - right)
    )
    # As in `mono`, the difference stands in for channels in opposite phase.
    heard = side if mid.sum() < side.sum() / 40 else mid
    in_band = heard[: _RATE * size // (2 * excerpts.snippet_rate) + 1]
    ratio = float(mid.sum() + side.sum()) / max(float(in_band.sum()), 1e-30)
    return float(10 * np.log10(min(ratio, _MAX_UNHEARD))) if ratio > 1 else 0.0


def _tempo(levels: Floats) -> float:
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
    lags = np.outer([1, 2, 4], 60 * _FRAME_RATE / _TEMPI)
    weights = np.array([[2], [1], [1]]) * np.clip(8 * (0.85 - lags / frames), 0, 1)
    strength = np.average(np.interp(lags, np.arange(frames), correlation), 0, weights)
    best = np.argmax(strength * np.exp(-0.5 * np.log2(_TEMPI / 120) ** 2))
    return float(_TEMPI[best]) if strength[best] > _FAINTEST_BEAT else 0.0


def _typical_excerpt(levels: Floats) -> int:
    """Among the louder half of the excerpts, the one whose log spectrum is nearest their mean."""
    spectra = levels.mean(axis=-1).T
    heights = spectra.mean(axis=1)
    oddness = np.linalg.norm(spectra - spectra.mean(axis=0), axis=1)
    return int(np.argmin(np.where(heights >= np.median(heights), oddness, np.inf)))
