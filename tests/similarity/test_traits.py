import numpy as np
import pytest

from tests.similarity.signals import EXCERPT, RATE, TIME, analysed, noise, tune
from tests.support.audio import write_audio
from tonewheel.device.similarity.space import analyse
from tonewheel.device.similarity.store import Traits


def traits(samples):
    return analysed(samples).traits


def clicks(tempo):
    return noise() * np.exp(-60 * (TIME % (60 / tempo)))


def sine(hertz):
    return np.sin(2 * np.pi * hertz * TIME)


@pytest.mark.parametrize("tempo", [56, 66, 85, 100, 120, 133, 150, 165])
def test_tempo_of_clicks(tempo):
    # A beat of 165 a minute lasts under 16 frames, and three of them place it to about 1%.
    assert traits(clicks(tempo)).tempo == pytest.approx(tempo, rel=0.015)


def test_steady_sounds_have_no_tempo():
    assert [traits(sound).tempo for sound in (noise(), sine(440), sine(97))] == [0, 0, 0]


@pytest.mark.parametrize(("hertz", "weighting"), [(997, 0), (100, -1.8), (5000, 3.3)])
def test_loudness_follows_the_standard(hertz, weighting):
    """By BS.1770, a 997 Hz sine at -23 dBFS in both channels reads -23 LUFS."""
    loudness = traits(10 ** (-23 / 20) * sine(hertz)).loudness
    assert loudness == pytest.approx(-23 + weighting, abs=0.2)


@pytest.mark.parametrize("rate", [44_100, 96_000])
@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ({997: 1}, {997: 1}, 0),
        ({997: 1}, {}, -3),
        ({997: 1}, {997: -1}, 0),
        ({997: 1}, {100: 1}, -0.8),
        ({997: 1, 100: 1}, {997: -1, 100: 1}, 2.2),
        ({997: 1, 15_000: 1}, {997: 1, 15_000: 1}, 5),
    ],
    ids=["centre", "one side", "opposite", "apart", "wide above the bass", "top octave"],
)
def test_loudness_counts_both_channels_at_every_pitch(tmp_path, rate, left, right, expected):
    phase = 2 * np.pi * np.arange(7 * rate) / rate
    channels = [
        sum((level * np.sin(hertz * phase) for hertz, level in tones.items()), 0 * phase)
        for tones in (left, right)
    ]
    path = write_audio(tmp_path / "a.wav", np.column_stack(channels) / 10, rate)
    assert analyse(path, 0, None).traits.loudness == pytest.approx(expected - 20, abs=0.3)


def test_quiet_passages_do_not_lower_the_loudness():
    half_hushed = sine(997) * np.where(TIME[2 * EXCERPT] > TIME, 1, 0.01)
    assert traits(half_hushed).loudness == pytest.approx(0, abs=0.2)


def test_h2a_runs_from_drums_to_tones_at_any_level():
    drums, both, tones = clicks(120), clicks(120) * 0.1 + sine(440), sine(440)
    low, middle, high = (traits(sound).h2a for sound in (drums, both, tones))
    assert low < 0.15 < middle < 0.95 < high <= 1
    assert traits(both / 100).h2a == pytest.approx(middle, abs=1e-3)


def test_the_preview_is_neither_the_quiet_part_nor_the_odd_one():
    typical = tune(5)[:EXCERPT]
    parts = [typical / 30, noise()[:EXCERPT], typical, typical / 30, typical]
    assert traits(np.concatenate(parts)).preview == 2 * EXCERPT / RATE


def test_silence():
    assert traits(np.zeros(len(TIME))) == Traits(0, 0.5, -70, 0, silent=True)
    assert traits(noise() / 32_768).silent  # dither
    assert not traits(tune(0) / 50).silent
