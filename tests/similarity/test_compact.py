from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.similarity.signals import TIME, analysed, described, described_tune, noise, tune
from tests.support.needs import shared
from tonewheel.device.similarity.compact.descriptor import SIZES, unpack
from tonewheel.device.similarity.compact.features import Ripples
from tonewheel.device.similarity.compact.measure import COMPACT, fit_projection
from tonewheel.device.similarity.space import analyse
from tonewheel.device.tools.evaluate import read_labels
from tonewheel.device.tools.scoring import Truth
from tonewheel.native.kernels import VARIANTS, forced

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def tunes(count):
    return [described_tune(number) for number in range(count)]


def all_distances(space):
    return np.array([space.distances(row) for row in range(len(space))])


@pytest.mark.parametrize("count", [12, 48])
def test_a_tracks_nearest_has_its_style(count):
    nearest = COMPACT.space(tunes(count)).nearest(range(count), 1)[0][:, 0]
    assert (nearest % 6 == np.arange(count) % 6).all()


@pytest.mark.parametrize("numbers", [[0], [0, 0], [0, 1], [0, 0, 1], [0] * 200, [0, 1] * 100])
def test_the_smallest_and_dullest_libraries_have_unit_vectors(numbers):
    space = COMPACT.space([described_tune(number) for number in numbers])
    assert np.linalg.norm(space.vectors(), axis=1) == pytest.approx(1)
    assert (all_distances(space) >= 0).all()


def test_level_and_instruction_set_change_nothing():
    expected = unpack([described(tune(5))])[0]
    for variant in VARIANTS:
        with forced(variant):
            found = unpack([described(tune(5) / 20)])[0]
        assert np.abs(found - expected).max() < 0.1  # one step of the coarsest block


@settings(max_examples=25)
@given(
    st.sampled_from([1, 2, 1023, 4410, 70_000, 140_000]),
    st.sampled_from([0, 1e-44, 1e-25, 1, 1e30]),
    st.sampled_from([noise(), np.ones(len(TIME)), TIME == 0, np.cos(np.pi * np.arange(len(TIME)))]),
)
def test_any_finite_samples_give_finite_results(length, level, shape):
    analysis = analysed(level * shape[:length])
    assert np.isfinite(astuple(analysis.traits)).all()
    space = COMPACT.space([*tunes(3), analysis.descriptors["compact"].data])
    assert np.isfinite(all_distances(space)).all()


def test_odd_sounds_are_no_hubs_and_silence_comes_last():
    odd = [tune(5)[:4410], noise(), np.sin(2000 * TIME), np.ones(1), np.zeros(1000)]
    space = COMPACT.space(tunes(48) + [described(sound) for sound in odd])
    nearest = space.nearest(range(48), len(space))[0]
    assert np.bincount(nearest[:, :5].ravel(), minlength=len(space))[48:].max() <= 5
    assert (nearest[:, -1] == len(space) - 1).all()


def test_a_ripple_shows_at_its_density_and_rate():
    ripples = Ripples(
        regions=(0, 16),
        width=16,
        bands=32,
        cycles=8,
        densities=range(-1, 9),
        rates=range(33),
        size=64,
    )
    bands, frames = np.ogrid[:32, :64]
    levels = np.cos(2 * np.pi * (3 * bands / 16 + 10 * frames / 64)) * (bands >= 16)
    powers = ripples(np.float32(levels[:, None])).reshape(32, 2, 8)
    assert np.unravel_index(powers.argmax(), powers.shape) == (10, 1, 3)


def test_what_varies_within_a_track_or_an_artist_counts_less():
    random = np.random.default_rng(0)
    halves = np.zeros((600, 2, sum(SIZES)), np.float32)
    steady, within_artist, within_track = range(3)
    halves[..., steady] = random.standard_normal((150, 1)).repeat(4, axis=0)
    halves[..., within_artist] = random.standard_normal((600, 1))
    halves[..., within_track] = random.standard_normal((600, 2)) * 2**0.5

    def weights(artists):
        lengths = np.linalg.norm(fit_projection(halves, artists, 63)[1], axis=1)
        return lengths / lengths[steady]

    untagged, tagged = weights([""] * 600), weights([str(row // 4) for row in range(600)])
    assert untagged[within_track] < 0.5
    assert untagged[within_artist] == pytest.approx(1, abs=0.1)
    assert tagged[within_artist] < 0.8


def test_precision_on_real_music_from_sound_alone():
    labels, _ = read_labels(shared("emotify/labels.csv"))
    space = COMPACT.space([analyse(x.path, 0, None).descriptors["compact"].data for x in labels])
    truth = Truth([x.genre for x in labels], [x.artist for x in labels])
    score = truth.score(enumerate(all_distances(space)), k=5)
    assert score.precision.value >= 0.62
    assert score.orphans <= 0.015
