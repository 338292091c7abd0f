import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.wheels import clustered, degrees_moved, mixing, smoothness, wheel_of
from tonewheel.device.wheel.build import build_wheel
from tonewheel.device.wheel.source import Source


def check_tree(wheel, rows):
    """Each track once, children that fill their parent, and siblings with different names."""
    assert sorted(wheel.ids) == sorted(rows)
    assert list(wheel.positions(wheel.ids)) == list(range(len(wheel)))
    for parent in [None, *wheel.walk()]:
        if children := wheel.children(parent):
            covered = np.concatenate([wheel.span(child) for child in children])
            assert sorted(covered) == sorted(wheel.span(parent))
            assert len({child.name for child in children} - {""}) == len(children)
        if parent:
            assert wheel.regions_at(parent.stop - 1)[parent.level] == parent
            assert (len(wheel.regions_at(parent.start)) > parent.level + 1) == bool(children)
    for level in range(wheel.depth + 1):
        assert sum(region.size for region in wheel.regions(level)) == len(wheel)


def breaks(labels):
    return int((labels != np.roll(labels, 1)).sum())


def test_the_figures_have_their_known_values():
    assert smoothness(np.repeat([0, 1, 2, 3], 30)) == pytest.approx(116 / 120)
    assert mixing(np.tile([0, 1, 2, 3], 12)) == pytest.approx(2)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 7, 31, 81])
def test_tiny_libraries(count):
    check_tree(wheel_of(clustered(count)[0]), range(count))


@pytest.mark.parametrize("count", [100, 2000])
@pytest.mark.parametrize("value", [0, 0.5])
def test_copies_of_one_track_are_one_region(count, value):
    vectors = np.full((count, 4), value, np.float32)
    wheel = wheel_of(vectors, previous=wheel_of(vectors, np.arange(count - 10)))
    check_tree(wheel, range(count))
    assert [region.size for region in wheel.walk()] == [count]


@pytest.mark.parametrize("count", [60, 600, 6000])
def test_each_style_is_one_region(count):
    vectors, styles = clustered(count, spread=0.6)
    wheel = wheel_of(vectors)
    check_tree(wheel, range(count))
    assert breaks(styles[wheel.ids]) == 6
    assert [len(set(styles[wheel.ids[wheel.span(r)]])) for r in wheel.regions()] == [1] * 6


def test_music_that_lies_on_a_circle_is_laid_around_it():
    angles = np.random.default_rng(0).permutation(500) * 2 * np.pi / 500
    wheel = wheel_of(np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32))
    steps = np.abs(np.angle(np.exp(1j * np.diff(angles[wheel.ids]))))
    assert steps.sum() < 1.1 * 2 * np.pi


def test_the_same_music_gives_the_same_wheel_under_any_ids():
    vectors, _ = clustered(300, spread=2)
    shuffled = np.random.default_rng(1).permutation(300)
    # A projection that is fitted on tracks in another order may point its axes the other way.
    flipped = vectors[shuffled] * np.resize(np.float32([1, -1, -1]), vectors.shape[1])
    assert list(shuffled[wheel_of(flipped).ids]) == list(wheel_of(vectors).ids)


def test_an_unchanged_library_keeps_its_wheel():
    vectors, _ = clustered(300, spread=2)
    before = wheel_of(vectors)
    after = wheel_of(vectors, previous=before)
    assert list(after.ids) == list(before.ids) and list(after.walk()) == list(before.walk())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("removed", [0, 50])
def test_a_tenth_added_or_replaced_moves_little(seed, removed):
    vectors, _ = clustered(550, styles=12, seed=seed, spread=1.5)
    before = wheel_of(vectors, np.arange(500))
    after = wheel_of(vectors, np.arange(removed, 550), before)
    assert after.drift == 50
    assert np.percentile(degrees_moved(before, after), 95) < 10


def test_new_tracks_join_their_style():
    vectors, styles = clustered(550, spread=0.6)
    after = wheel_of(vectors, previous=wheel_of(vectors, np.arange(500)))
    assert breaks(styles[after.ids]) == 6


def test_a_new_style_becomes_a_region_of_its_own():
    vectors, styles = clustered(700, styles=7, spread=0.6)
    after = wheel_of(vectors, previous=wheel_of(vectors, np.flatnonzero(styles != 6)))
    assert after.drift and breaks(styles[after.ids]) == 7
    assert after.regions_at(after.position(int(styles.argmax())))[0].size == (styles == 6).sum()


@pytest.mark.parametrize("seed", range(3))
def test_swapping_half_rebuilds_but_keeps_the_places(seed):
    vectors, _ = clustered(1500, styles=20, seed=seed, spread=1.5)
    before = wheel_of(vectors, np.arange(1000))
    after = wheel_of(vectors, np.arange(500, 1500), before)
    assert after.drift == 0
    assert np.median(degrees_moved(before, after)) < 15


def test_another_measure_is_turned_to_match():
    vectors, styles = clustered(400, spread=0.6)
    before = wheel_of(vectors)
    other = clustered(400, spread=0.6, width=48)[0]
    after = build_wheel(Source(np.arange(400), other, method="other"), before)
    assert list(after.ids) != list(before.ids) and breaks(styles[after.ids]) == 6
    assert np.median(degrees_moved(before, after)) < 20


@given(st.integers(0, 1000), st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=6))
def test_any_history_of_changes_leaves_a_proper_tree(seed, changes):
    random = np.random.default_rng(seed)
    vectors, styles = clustered(int(random.integers(1, 700)), styles=12, seed=seed, spread=0.5)
    present = styles < 9
    wheel = wheel_of(vectors, np.flatnonzero(present))
    for style, whole in changes:
        present ^= styles == style if whole else random.random(len(styles)) < 0.02 * style
        wheel = wheel_of(vectors, np.flatnonzero(present), wheel)
        check_tree(wheel, np.flatnonzero(present))


@pytest.mark.parametrize("seed", range(8))
def test_a_small_player_keeps_its_places_when_half_is_swapped(seed):
    vectors, _ = clustered(150, styles=20, seed=seed, spread=1.5)
    before = wheel_of(vectors, np.arange(100))
    assert np.median(degrees_moved(before, wheel_of(vectors, np.arange(50, 150), before))) < 20


def test_a_small_wheel_is_hardly_pushed_by_a_replaced_tenth():
    for seed in range(10):
        vectors, _ = clustered(165, styles=12, seed=seed, spread=1.5)
        before = wheel_of(vectors, np.arange(150))
        after = wheel_of(vectors, np.arange(15, 165), before)
        assert np.percentile(degrees_moved(before, after), 95) < 8


@pytest.mark.parametrize("count", [700, 2500, 6000])
def test_every_zoom_step_shows_clearly_more_regions(count):
    vectors, _ = clustered(count, styles=20, spread=1.5)
    wheel = wheel_of(vectors)
    check_tree(wheel, range(count))
    regions = np.array([len(wheel.regions(level)) for level in range(wheel.depth)])
    assert len(regions) > 1 and (regions[1:] >= 1.5 * regions[:-1]).all()
