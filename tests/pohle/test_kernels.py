"""Each kernel against its formula in the thesis, in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance

from tests.support.variants import variant  # noqa: F401
from tonewheel.native.divergence import divergences, packed_gaussian
from tonewheel.native.features import peak_ratio

pytestmark = pytest.mark.usefixtures("variant")


def log_det(matrix):
    return np.linalg.slogdet(matrix).logabsdet


def kullback_leibler(m1, s1, m2, s2):
    i1, i2 = np.linalg.inv(s1), np.linalg.inv(s2)
    return np.trace(i2 @ s1 + i1 @ s2) + (m1 - m2) @ (i1 + i2) @ (m1 - m2) - 2 * len(m1)


def jensen_shannon(m1, s1, m2, s2):
    mean = (m1 + m2) / 2
    merged = (s1 + s2 + np.outer(m1, m1) + np.outer(m2, m2)) / 2 - np.outer(mean, mean)
    return np.sqrt(abs(log_det(merged) / 2 - log_det(s1) / 4 - log_det(s2) / 4))


def bhattacharyya(m1, s1, m2, s2):
    both = (s1 + s2) / 2
    apart = (m1 - m2) @ np.linalg.solve(both, m1 - m2) / 8
    apart += log_det(both) / 2 - log_det(s1) / 4 - log_det(s2) / 4
    return np.sqrt(1 - np.exp(-apart))


PATTERN_FORMULAS = {
    "euclidean": distance.euclidean,
    "cosine": distance.cosine,
    "jaccard": lambda f, g: 1 - np.minimum(f, g).sum() / np.maximum(f, g).sum(),
    "jensen_shannon_bins": lambda f, g: np.sqrt(2) * distance.jensenshannon(f, g),
}


def from_first(name, size, models, rows):
    """With a column in front, so that the models are unaligned and apart."""
    padded = np.pad(np.float32(models), [(0, 0), (1, 0)])
    return divergences(name, size, padded[0], padded, np.array(rows), start=1)


@pytest.mark.parametrize("formula", [kullback_leibler, jensen_shannon, bhattacharyya])
@given(size=st.integers(1, 40), rows=st.lists(st.integers(0, 4), max_size=19))
def test_gaussians(formula, size, rows):
    random = np.random.default_rng(size)
    gaussians = [
        (100 + random.normal(size=size) / 2, np.atleast_2d(np.cov(frames)))
        for frames in random.normal(size=(5, size, 4 * size + 4))
    ]
    models = [packed_gaussian(formula.__name__, *gaussian) for gaussian in gaussians]
    expected = np.array([formula(*gaussians[0], *gaussians[row]) for row in rows])
    found = from_first(formula.__name__, size, models, rows)
    # Squares, since a root magnifies the rounding of a Gaussian's distance to itself.
    np.testing.assert_allclose(found**2, expected**2, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("name", PATTERN_FORMULAS)
@given(size=st.integers(2, 70), rows=st.lists(st.integers(0, 4), max_size=9))
def test_patterns(name, size, rows):
    patterns = np.random.default_rng(size).random((5, size))
    patterns[::2, 0] = 0
    patterns /= patterns.sum(axis=1, keepdims=True)
    expected = [PATTERN_FORMULAS[name](patterns[0], patterns[row]) for row in rows]
    np.testing.assert_allclose(from_first(name, size, patterns, rows), expected, 1e-3, 1e-6)


@pytest.mark.parametrize(("name", "expected"), [("cosine", 1), ("jaccard", 0)])
def test_empty_patterns(name, expected):
    assert from_first(name, 5, np.zeros((2, 5)), [1]) == [expected]


def test_nothing_outside_the_models_is_read():
    with pytest.raises(IndexError):
        from_first("euclidean", 5, np.zeros((2, 5)), [2])
    with pytest.raises(ValueError, match="shape"):
        from_first("jensen_shannon", 5, np.zeros((2, 5)), [1])


@given(st.integers(1, 9), st.integers(0, 35))
def test_peak_ratio(count, frames):
    rows = np.random.default_rng(frames).random((count, frames))
    expected = (rows.max(axis=0) + 0.1) / (rows.min(axis=0) + 0.1)
    np.testing.assert_allclose(peak_ratio(rows, 0.1), expected, rtol=1e-5)
