import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.inference.suspects import scores
from bperf_gui.inference.suspects.model import Variant
from bperf_gui.inference.suspects.partitions import without_small
from bperf_gui.inference.suspects.polynomials import rising_fit
from tests.inference.suspects.tables import labelled, partitions, ranked

LABELLED = (Variant.WEIGHTED, Variant.RATE, Variant.ANOMALOUS)
# F = .1, .4, .3, .7, so G = .3, .2, .6. Σc·G = 2.5, Σc² = 14, ΣG² = .49.
WORKED = {0: (1000, 100), 1: (1000, 400), 2: (1000, 300), 3: (1000, 700)}
WORKED_SCORE = 3 * (2.5 / 14) / math.sqrt(0.49 - 2.5**2 / 14)


def all_scores(table):
    return ranked(labelled(table), relative=False)["f"].scores


def test_slope_and_deviation_of_the_line_through_the_origin():
    fit = scores.fit_through_origin(np.array([1, 2, 3]), np.array([0.3, 0.2, 0.6]))
    assert fit == pytest.approx((2.5 / 14, math.sqrt(0.49 - 2.5**2 / 14)))


def test_rate_is_recalibrated_fitted_and_normalised():
    assert scores.rate_score(partitions(WORKED)) == pytest.approx(WORKED_SCORE)


def test_slowness_that_every_partition_shares_does_not_change_the_rate_score():
    raised = {count: (requests, slow + 200) for count, (requests, slow) in WORKED.items()}
    assert scores.rate_score(partitions(raised)) == pytest.approx(WORKED_SCORE)


@pytest.mark.parametrize("variant", Variant)
@pytest.mark.parametrize(("times", "plus"), [(7, 0), (1, 10)], ids=["c_max", "no F(0)"])
def test_neither_the_scale_of_the_counts_nor_calls_that_all_make_matter(variant, times, plus):
    table = {0: (500, 100), 1: (600, 400), 2: (1100, 300), 3: (1200, 700)}
    moved = {count * times + plus: row for count, row in table.items()}
    assert all_scores(table)[variant] > 0.5
    assert all_scores(moved)[variant] == pytest.approx(all_scores(table)[variant])


@pytest.mark.parametrize("others", [(1000, 1000, 1000, 1000), (5000, 400, 900, 701)])
def test_the_anomalous_estimator_needs_only_the_slow_requests(others):
    # Y - Y(0) = 300, 200, 600: a thousand times the G above.
    table = {count: (total, WORKED[count][1]) for count, total in enumerate(others)}
    assert scores.anomalous_score(partitions(table)) == pytest.approx(WORKED_SCORE)


@pytest.mark.parametrize("slow", [0, 50])
def test_the_label_free_form_fits_the_numbers_of_all_requests(slow):
    # N = 100 + 100c² rises, so h = N. h - h(0) = 100, 400, 900: Σc·h = 3600, Σh² = 980000.
    table = {count: (100 + 100 * count**2, slow) for count in range(4)}
    expected = 3 * (3600 / 14) / math.sqrt(980000 - 3600**2 / 14)
    assert all_scores(table)[Variant.LABEL_FREE] == pytest.approx(expected)


def test_falling_numbers_get_a_level_curve_and_no_label_free_score():
    assert rising_fit(np.arange(4.0)[None], np.array([[40.0, 30, 20, 10]]))[0] == pytest.approx([25] * 4)
    assert scores.label_free_score(partitions({0: (40, 9), 1: (30, 9), 2: (20, 9), 3: (10, 9)})) == 0


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=12))
def test_the_rising_fit_never_falls_and_beats_the_mean(numbers):
    y = np.array(numbers, float)
    (fitted,) = rising_fit(np.arange(len(y))[None] ** 1.5, y[None])
    assert (np.diff(fitted) > -1e-6).all()
    assert ((y - fitted) ** 2).sum() <= ((y - y.mean()) ** 2).sum() + 1e-6


def test_the_weighted_score_is_the_slope_over_its_standard_error():
    # The mean count is 1. Σ(c-1)·slow = -1 + 7 = 6 and Σ(c-1)² = 20. 12 of 40 are slow: variance 8.4 / 39.
    trend = scores.weighted_trend(partitions({0: (10, 1), 1: (20, 4), 2: (10, 7)}), "slowness")
    assert np.ravel(trend) == pytest.approx((0.3, 0.3 / math.sqrt(8.4 / 39 / 20)))


@pytest.mark.parametrize("variant", LABELLED)
def test_no_sample_is_least_suspicious(variant):
    assert all_scores({0: (50, 20), 1: (20, 0), 2: (20, 0)})[variant] == -math.inf


@pytest.mark.parametrize("variant", LABELLED)
def test_one_sample_scores_zero(variant):
    assert all_scores({0: (50, 0), 1: (20, 0), 2: (1, 1)})[variant] == 0


def test_one_point_scores_zero():
    assert all_scores({3: (50, 20)}) == dict.fromkeys(Variant, 0)


@pytest.mark.parametrize("variant", [Variant.RATE, Variant.ANOMALOUS])
def test_no_deviation_is_infinite_with_the_sign_of_the_slope(variant):
    assert all_scores({0: (200, 20), 1: (200, 100), 2: (200, 180)})[variant] == math.inf
    assert all_scores({0: (200, 180), 1: (200, 100), 2: (200, 20)})[variant] == -math.inf
    assert all_scores({0: (200, 50), 1: (200, 50), 2: (200, 50)})[variant] == 0


def test_an_exact_line_through_a_few_requests_is_measured_against_chance():
    # G = .2, .4. Each F has the variance .4 · .6 / 5, and each of the two G twice that.
    score = scores.rate_score(partitions({0: (5, 1), 1: (5, 2), 2: (5, 3)}))
    assert score == pytest.approx(0.4 / math.sqrt(4 * 0.24 / 5))


def test_a_function_called_once_or_never_gets_a_finite_score():
    score = scores.rate_score(partitions({0: (100, 10), 1: (100, 90)}))
    assert score == pytest.approx(0.8 / math.sqrt(2 * 0.25 / 100))


def test_small_partitions_join_their_neighbours():
    merged = without_small(partitions({0: (9, 1), 1: (2, 0), 2: (3, 1), 4: (6, 5), 8: (2, 2)}))
    assert merged[["count", "requests", "slow"]].tolist() == [(0, 9, 1), (1.6, 5, 1), (5, 8, 7)]


def test_three_slow_callers_make_no_point():
    assert scores.rate_score(partitions({0: (100, 20), 1: (2, 2), 2: (1, 1)})) == 0


@given(st.dictionaries(st.integers(1, 40), st.tuples(st.integers(1, 9), st.integers(0, 9)), min_size=1))
def test_every_table_gets_a_score(table):
    assert not any(map(math.isnan, all_scores(table).values()))
