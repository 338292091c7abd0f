import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tonewheel.native.nearest import Points, best_matches, quantise

pytestmark = pytest.mark.usefixtures("variant")
seeds = st.integers(0, 2**32)


def scattered(seed, count, width):
    """With repeated points, so that there are ties, and with codes at an odd address."""
    random = np.random.default_rng(seed)
    vectors = random.standard_normal((count, width), np.float32)[random.integers(count, size=count)]
    codes, scales = quantise(vectors)
    odd = np.append(np.int8(0), codes)[1:].reshape(codes.shape)
    hub_penalties = random.integers(2, size=count).astype(np.float32) / 4
    units = codes * scales[:, None].astype(float)
    expected = np.maximum(1 - units @ units.T, 0) + hub_penalties + hub_penalties[:, None]
    np.fill_diagonal(expected, 0)
    return Points(odd, scales, hub_penalties), expected


@given(seeds, st.integers(1, 70), st.integers(1, 130))
def test_distances(seed, count, width):
    points, expected = scattered(seed, count, width)
    found = np.array([points.distances(row) for row in range(count)])
    assert_allclose(found, expected, atol=1e-6)
    assert_array_equal(found, found.T)


@given(seeds, st.integers(1, 600), st.integers(0, 40))
@example(0, 513, 1000)
def test_nearest_is_a_stable_sort_of_the_distances(seed, count, k):
    points, _ = scattered(seed, count, 64)
    queries = [0, count // 2, count - 1]
    for query, rows, distances in zip(queries, *points.nearest(queries, k), strict=True):
        order = np.argsort(points.distances(query), kind="stable")
        assert_array_equal(rows, order[order != query][:k])
        assert_array_equal(distances, points.distances(query)[rows])


def test_the_largest_codes_do_not_saturate():
    codes, scales = quantise(np.float32([[1] * 128, [-1] * 128] * 8))
    distances = Points(codes, scales, np.zeros(16, np.float32)).distances(1)
    assert_allclose(distances, [2, 0] * 8, atol=1e-6)


@given(seeds, st.sampled_from([1e-20, 1, 1e20]))
def test_quantising_keeps_the_direction(seed, length):
    vectors = np.random.default_rng(seed).standard_normal((9, 64))
    codes, scales = quantise(np.float32(vectors * length))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert_allclose(codes * scales[:, None], units, atol=0.004)  # half a step of 1 / 127


def test_no_points_and_no_such_row():
    nothing = Points(*quantise(np.zeros((0, 8), np.float32)), np.zeros(0, np.float32))
    assert nothing.nearest([], 5)[0].shape == (0, 0)
    points, _ = scattered(0, 3, 8)
    for call in (lambda: points.distances(3), lambda: points.nearest([-1], 1)):
        with pytest.raises(IndexError):
            call()


@given(seeds, st.integers(0, 60), st.integers(1, 30))
def test_best_match(seed, length, overlap):
    a, b = np.random.default_rng(seed).integers(2**32, size=(2, length), dtype=np.uint32)
    errors = {}
    for lag in range(overlap - length, length - overlap + 1):
        x, y = a[max(0, -lag) : length - max(0, lag)], b[max(0, lag) : length - max(0, -lag)]
        differing, in_x, in_y = (np.bitwise_count(words).sum() for words in (x ^ y, x, y))
        errors[lag] = differing / (in_x + in_y)
    (_, error), (_, lag) = best_matches([b, a], [a, b], overlap)
    assert error == pytest.approx(min(errors.values(), default=1))
    assert error == pytest.approx(errors.get(lag, 1))


def test_a_delayed_copy_matches_and_silence_does_not():
    words = np.random.default_rng(0).integers(2**32, size=64)
    errors, lags = best_matches([words[7:], np.zeros(57)], [words[:-7], np.zeros(57)], 20)
    assert (errors.tolist(), lags.tolist()) == ([0, 1], [7, 0])
