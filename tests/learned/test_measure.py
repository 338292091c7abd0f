import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewheel.device.similarity import learned as regression
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.learned import LEARNED, NetworkOutput, likeliest, pack
from tonewheel.device.similarity.model import Space, unit
from tonewheel.device.similarity.store import Analyses


@pytest.fixture(scope="module")
def compact(scanned_once):
    with Analyses(scanned_once) as analyses:
        ids = analyses.described(COMPACT.name, COMPACT.version)
        return list(analyses.descriptors(COMPACT.name, COMPACT.version, ids))


@given(
    count=st.integers(1, 12),
    width=st.integers(2, 80),
    tags=st.integers(0, 8),
    scale=st.sampled_from([0, 1e-9, 1, 1e9]),
)
def test_any_small_library_gets_unit_vectors_and_estimates(compact, count, width, tags, scale):
    random = np.random.default_rng(0)
    descriptors = [
        pack(NetworkOutput(*scale * random.normal(size=(2, width)), random.random(tags))) + data
        for data in compact[:count]
    ]
    space = LEARNED.space(descriptors)
    model = regression.fit_regression(compact[:count], space.vectors(), space.tracks["tags"], tags)
    space = space.extended([([count], regression.estimate(model, compact[-1:]))])
    assert np.linalg.norm(space.vectors(), axis=1) == pytest.approx(1, abs=1e-4)
    assert np.isfinite(space.distances(count)).all()
    assert space.tracks["tags"].max() < tags


def test_tags_come_strongest_first():
    assert likeliest(np.float32([[1, 0.9, 3]])).tolist() == [[2, 0, *[-1] * 8]]


def test_estimates_do_not_crowd_where_only_a_few_axes_are_predictable(monkeypatch):
    """Made-up compact vectors, which stand in for their descriptors."""
    random = np.random.default_rng(0)
    inputs = unit(np.float32(random.normal(size=(600, 12))))
    strengths = np.geomspace(8, 1, 12)
    real = unit(
        np.float32(inputs * strengths + random.normal(size=(600, 12)) * (9 - strengths) / 4)
    )
    monkeypatch.setattr(COMPACT, "fit", lambda descriptors, artists: {})
    monkeypatch.setattr(COMPACT, "place", lambda model, rows: {"vectors": rows})
    monkeypatch.setattr(regression, "silence_penalties", len)
    model = regression.fit_regression(inputs[:480], real[:480], np.zeros((480, 0), np.int16), 0)
    estimates = regression.estimate(model, inputs[480:])["vectors"]
    space = Space.from_vectors("learned", range(480), real[:480])
    space = space.extended([(range(480, 600), {"vectors": estimates})])

    neighbours, _ = space.nearest(range(600), 5)
    # A fifth of the tracks are estimates. Unstretched, they'd be 43% of each other's neighbours.
    assert np.mean(neighbours[480:] >= 480) < 0.35
    assert np.mean(np.sum(unit(estimates) * real[480:], axis=1)) > 0.4
