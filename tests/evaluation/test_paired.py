"""Paired intervals, against published quantiles and in simulations with a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import verdict_cases as cases
from benchmarks.verdicts import METHODS, winner_rates
from nnclass.evaluation import paired
from nnclass.evaluation.intervals import StandardError
from nnclass.evaluation.max_t import effective_comparisons


def quantile(count, correlation):
    correlations = np.full((count, count), correlation) + (1 - correlation) * np.eye(count)
    return stats.norm.isf(0.025 / effective_comparisons(correlations))


@pytest.mark.parametrize(("count", "expected"), [(2, 2.21), (3, 2.35), (4, 2.44), (9, 2.69)])
def test_max_t_gives_dunnetts_table(count, expected):
    assert quantile(count, 0.5) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("count", [2, 5, 60])
def test_max_t_runs_from_one_interval_to_sidaks(count):
    assert quantile(count, 1) == pytest.approx(1.96, abs=0.025)
    sidak = stats.norm.isf((1 - 0.95 ** (1 / count)) / 2)
    assert quantile(count, 0) == pytest.approx(sidak, abs=0.025)


@pytest.mark.parametrize("correlation", [0, 0.6, 0.95])
def test_uneven_intervals_still_hold_together(correlation):
    random = np.random.default_rng(0)
    mixing = np.linalg.cholesky(np.full((4, 4), correlation) + (1 - correlation) * np.eye(4))
    gaps = paired.together(
        [
            paired.Difference(0, StandardError(1, 1e6), "", "", influences)
            for influences in mixing @ random.normal(size=(4, 20_000))
        ]
    )
    low, high = gaps[0].low, gaps[0].high
    errors = mixing @ random.normal(size=(4, 100_000))
    assert ((errors > low) & (errors < high)).all(axis=0).mean() == pytest.approx(0.95, abs=0.003)
    assert 1.959 < high < -low


def rates(case, tables=200):
    return dict(zip(METHODS, winner_rates(case, tables)[0], strict=True))


@pytest.mark.parametrize(
    "name", ["Ridges on noise", "One more noise column", "Ridges, far too strong"]
)
def test_verdicts_are_safe_where_rows_alone_are_not(name):
    by_method = rates(cases.RANDOM_SPLITS[name])
    assert by_method.pop("Rows alone") > 0.1
    del by_method["Nadeau-Bengio"]
    assert max(by_method.values()) < 0.08


@pytest.mark.parametrize("name", ["Halves, holdout", "Halves, holdout, 100 groups"])
def test_equally_good_models_rarely_get_a_winner(name):
    assert rates(cases.RANDOM_SPLITS[name], 300)["nnclass"] < 0.08


@pytest.mark.parametrize("name", ["`time`", "`time`, 5 folds", "`leave_out`, 8 sites"])
def test_nor_do_they_by_time_or_site(name):
    assert rates(replace(cases.SCHEMES[name], spread=0.3, memory=0.5))["nnclass"] < 0.08


def test_a_real_gain_is_found_far_more_often_than_over_folds():
    case = cases.Case(cases.against_ridge(cases.known_pair), extra=cases.interaction(0.7))
    by_method = rates(case, 60)
    assert by_method["nnclass"] > 2 * by_method["Nadeau-Bengio"] > 0
