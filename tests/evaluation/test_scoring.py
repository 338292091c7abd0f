import numpy as np
import pytest
from scipy import stats

from tonewheel.device.tools.scoring import Truth, clustered_mean, friedman


def on_a_line(*places):
    return enumerate(np.abs(np.subtract.outer(places, places)))


def test_the_artist_filter_removes_the_easy_neighbours():
    truth = Truth(["pop", "pop", "rock", "rock", "rock"], ["a", "a", "b", "b", "c"])
    score = truth.score(on_a_line(0, 1, 3, 4, 6), k=1)
    assert score.unfiltered.value == 1
    assert score.by_query.tolist() == [0, 0, 0, 1, 1]
    assert score.precision.value == 0.4
    assert truth.chance == (2 * 1 + 3 * 2) / (5 * 4)
    assert score.orphans == 0.2
    assert score.hubness == pytest.approx(stats.skew([1, 1, 1, 2, 0]))


def test_a_hub_shows():
    star = np.full((6, 6), 2.0)
    star[0] = star[:, 0] = 1
    score = Truth(["x"] * 6, [""] * 6).score(enumerate(star), k=1)
    assert score.hubness == pytest.approx(stats.skew([5, 1, 0, 0, 0, 0]))
    assert score.orphans == pytest.approx(4 / 6)


def test_unknown_artists_are_not_one_artist_and_one_artist_has_no_filter():
    genres, places = ["pop", "pop", "rock"], (0, 1, 5)
    assert Truth(genres, [""] * 3).score(on_a_line(*places), 1).precision.value == 2 / 3
    alone = Truth(genres, ["a"] * 3).score(on_a_line(*places), k=10)
    assert alone.precision is None
    assert alone.unfiltered.value == 1 / 3


def test_an_interval_is_students_and_does_not_shrink_when_an_artist_repeats_itself():
    shares = np.random.default_rng(0).random(30)
    expected = stats.ttest_1samp(shares, 0).confidence_interval()
    for copies in (1, 10):
        found = clustered_mean(shares.repeat(copies), np.arange(30).repeat(copies))
        assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_friedman_agrees_with_scipy_under_ties():
    scores = np.random.default_rng(0).integers(6, size=(3, 50)) + np.array([[0], [0], [2]])
    found, expected = (
        friedman(dict(zip("abc", scores, strict=True))),
        stats.friedmanchisquare(*scores),
    )
    assert (found.statistic, found.p) == pytest.approx((expected.statistic, expected.pvalue))
    ranks = found.mean_ranks
    assert ranks["c"] - ranks["a"] > found.critical_difference > abs(ranks["b"] - ranks["a"])


def test_friedman_of_two_measures_is_the_sign_test():
    wins = np.array([1] * 15 + [-1] * 5 + [0] * 7)
    assert friedman({"a": wins, "b": 0 * wins}).statistic == pytest.approx((15 - 5) ** 2 / 20)
    assert friedman({"a": wins, "b": wins}).p == 1
