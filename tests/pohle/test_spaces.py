from functools import cache

import numpy as np
import pytest

from tests.support.audio import song
from tests.support.needs import shared
from tonewheel.device.audio.excerpts import ExcerptPlan, Excerpts, read_excerpts
from tonewheel.device.similarity.research.combination import part_distances
from tonewheel.device.similarity.space import measure_named

STYLES = np.repeat(range(4), 4)
# Chance is 0.2. Building blocks hear the key, which changes from song to song.
AGREEMENT = {"g1c": 0.9, "g1cmod": 0.9, "g1cmod2": 0.9, "patches": 0.4}


@pytest.fixture(params=AGREEMENT)
def measure(request):
    return measure_named(request.param)


def describe(measure, samples):
    return measure.describe(Excerpts([np.float32(samples)], [0.0], len(samples) / 22_050))


@cache
def songs():
    return [song(style, seed, seconds=6).mean(axis=1) for seed, style in enumerate(STYLES)]


@cache
def described(measure):
    return tuple(describe(measure, samples) for samples in songs())


def matrix(space):
    return np.array([space.distances(row) for row in range(len(space))])


def test_neighbours_share_a_style_by_distance_and_by_vector(measure):
    space = measure.space(described(measure))
    distances, vectors = matrix(space), space.vectors()
    np.testing.assert_allclose(distances, distances.T, atol=1e-4)
    rows, nearest = space.nearest(range(len(space)), 2)
    np.testing.assert_allclose(nearest, np.sort(distances)[:, 1:3], atol=1e-5)
    for found in (rows, np.argsort(-vectors @ vectors.T)[:, 1:3]):
        assert (STYLES[found] == STYLES[:, None]).mean() > AGREEMENT[measure.name]


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("silent", [False, True])
def test_it_works_from_one_track_upward(measure, count, silent):
    tracks = [describe(measure, np.zeros(50))] * count if silent else described(measure)[:count]
    space = measure.space(tracks)
    assert (matrix(space) >= 0).all()
    assert np.linalg.norm(space.vectors(), axis=1) == pytest.approx(1)
    assert space.nearest([0], 5)[0].shape == (1, count - 1)


def test_odd_sounds_are_nobodys_neighbour_and_a_quieter_copy_is_nearest(measure):
    tone = np.sin(np.arange(50_000) / 8)
    odd = [np.zeros(50_000), np.ones(1), tone, tone[:4000], np.arange(50_000) == 9000]
    added = [describe(measure, samples) for samples in [songs()[5] / 30, *odd]]
    space = measure.space([*described(measure), *added])
    assert np.isfinite(matrix(space)).all()
    rows, _ = space.nearest(range(len(STYLES)), 2)
    assert rows.max() == rows[5, 0] == len(STYLES)


@pytest.mark.parametrize(("name", "axis"), [("g1c", None), ("g1cmod", 1), ("g1cmod2", 1)])
def test_parts_are_normalised_and_weighted_as_in_the_thesis(name, axis):
    measure = measure_named(name)
    clips = sorted(shared("emotify").glob("*/*.mp3"))[::16]
    space = measure.space(
        [measure.describe(read_excerpts(c, 0, None, ExcerptPlan(1, 30))) for c in clips]
    )
    profiles, rows = space.tracks["profiles"], np.arange(len(space))
    apart = np.array([part_distances(measure.parts, own, profiles, rows) for own in profiles])
    apart[rows, rows] = np.nan
    over = {"axis": axis or (0, 1), "keepdims": True}
    scores = (apart - np.nanmean(apart, **over)) / np.nanstd(apart, **over) @ [0.7, 0.1, 0.1, 0.1]
    expected, found = np.argsort(scores + scores.T)[:, :3], np.argsort(matrix(space))[:, 1:4]
    assert (expected == found).mean() > 0.95  # an outlier's deviation has a floor


def test_a_sample_stands_in_for_a_large_library(measure):
    empty = measure.empty_space(described(measure)[::2], [""] * 8)
    space = measure.placed(empty, range(16), described(measure))
    assert (STYLES[space.nearest(range(16), 1)[0][:, 0]] == STYLES).mean() > AGREEMENT[measure.name]
