import numpy as np
import pytest

from tonewheel.device.similarity.research import features

TIME = np.arange(10 * features.RATE) / features.RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
TONE = np.sin(2 * np.pi * 440 * TIME)


def pattern(signal):
    mel = features.mel_decibels(features.levelled([signal]))
    return features.fluctuation_pattern(features.twelve_bands(mel))


def swelling(signal, hertz):
    return signal * 10 ** np.sin(2 * np.pi * hertz * TIME)


@pytest.mark.parametrize("hertz", [2, 4, 7])
def test_a_pattern_peaks_at_the_speed_of_a_tremolo(hertz):
    peak = 1 + features.rhythm(pattern(swelling(NOISE, hertz))).argmax()
    assert peak * 0.336 == pytest.approx(hertz, abs=0.336)  # the step between two speeds


def test_gravity_follows_speed():
    slow, fast = (features.gravity(pattern(swelling(NOISE, hertz))) for hertz in (2, 7))
    assert slow < 3.5 < 6 < fast


def test_bass_hears_only_the_low_bands():
    low, high = (swelling(np.sin(2 * np.pi * pitch * TIME), 3) + NOISE / 10 for pitch in (90, 3000))
    assert features.bass(pattern(low)) > 1.5 * features.bass(pattern(high))


def test_a_tone_is_harmonic_and_clicks_are_attacks():
    clicks = np.arange(len(TIME)) % 6000 == 0
    tone, beat = (
        features.enriched_frames(features.levelled([s])).mean(axis=1) for s in (TONE, clicks)
    )
    assert tone[-2] > 5 * tone[-1]
    assert beat[-1] > 5 * beat[-2]


def test_partials_have_more_contrast_than_noise():
    partials = sum(np.sin(2 * np.pi * 200 * number * TIME) for number in range(1, 50))
    tonal, noisy = (features.enriched_frames(features.levelled([s]))[25] for s in (partials, NOISE))
    assert tonal.mean() > 2 * noisy.mean()


def test_silence_is_all_zeros():
    silence = np.zeros(100)
    np.testing.assert_allclose(features.enriched_frames(features.levelled([silence])), 0, atol=1e-6)
    assert not pattern(silence).any()
