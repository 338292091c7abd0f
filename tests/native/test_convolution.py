"""The convolution by FFT against a plain one in double precision."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.native.test_features import noise, seeds
from tests.support.models import plain_convolution
from tonewheel.native.convolution import PooledConvolution, activate, pool

pytestmark = pytest.mark.usefixtures("variant")


@given(seeds, st.integers(1, 12), st.integers(1, 20), st.integers(0, 30), st.integers(1, 50))
@example(0, 38, 7, 58, 187)
@example(0, 67, 7, 29, 187)
@example(0, 1, 128, 95, 187)
@example(0, 1, 32, 95, 187)
def test_it_agrees_with_the_plain_sum(seed, height, length, spare_bands, frames):
    length |= height > 1
    filters, image = noise(seed, 3, height, length), noise(seed + 1, height + spare_bands, frames)
    found = PooledConvolution(filters, *image.shape)(image)
    assert_allclose(found, plain_convolution(filters, image).max(axis=1), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 9, 3), (1, 2, 4), (1, 0, 3), (1, 1, 0)])
def test_filters_that_do_not_fit_are_refused(shape):
    with pytest.raises(ValueError, match=r"fit|odd"):
        PooledConvolution(np.ones(shape), 8, 10)


@given(seeds, st.integers(0, 5), st.integers(1, 40))
def test_activating_and_pooling(seed, count, frames):
    sums, (bias, scale, shift) = noise(seed, count, frames), noise(seed + 1, 3, count, 1)
    expected = np.maximum(sums + bias, 0) * scale + shift
    assert_allclose(activate(sums, [bias, scale, shift]), expected, atol=1e-5)
    assert_allclose(pool(expected), [expected.max(axis=1), expected.mean(axis=1)], atol=1e-5)
