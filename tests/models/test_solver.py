"""The logistic solver on tables long and wide enough for its blocks, threads and shortcuts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from nnclass import NNClassifier
from nnclass.models.logistic.likelihood import Likelihood, shares_of
from nnclass.models.logistic.solver import _FirthLikelihood, maximise_firth


def drawn(rows, columns, classes, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    logits = x @ random.normal(size=(columns, classes)) / np.sqrt(columns)
    return x * random.lognormal(size=columns) + 3, (
        logits + random.gumbel(size=logits.shape)
    ).argmax(1)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_long_table_agrees_with_statsmodels_on_any_number_of_cores(classes):
    x, y = drawn(70_000, 12, classes)
    assert len(shares_of(70_000, 13, classes)) > 1
    alone, shared = (
        NNClassifier("logistic", n_jobs=jobs).fit(x, y).coefficients_ for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(alone, shared, check_exact=True)
    exact = sm.MNLogit(y, sm.add_constant(x)).fit(disp=False)
    np.testing.assert_allclose(alone["estimate"], exact.params.T.ravel(), rtol=1e-6, atol=1e-8)
    # With two classes the errors are R's, which are from one step before the maximum.
    tolerance = 1e-3 if classes == 2 else 1e-6
    np.testing.assert_allclose(alone["std_error"], exact.bse.T.ravel(), rtol=tolerance)


@given(st.integers(2, 5), st.booleans(), st.sampled_from([0.0, 2.0]), st.integers(0, 99))
def test_derivatives_match_finite_differences(classes, is_weighted, precision, seed):
    (x, y), random = drawn(60, 2, classes, seed), np.random.default_rng(seed)
    weights = random.uniform(0.5, 2, 60) if is_weighted else None
    likelihood = Likelihood(sm.add_constant(x / 5), y, classes, None, precision, weights)
    point = likelihood.at(random.normal(size=(3, classes - 1)))
    for at, nudge in enumerate(1e-5 * np.eye(point.gradient.size)):
        up, down = (likelihood.at(point.coefficients + s * nudge.reshape(-1, 3).T) for s in (1, -1))
        assert point.gradient[at] == pytest.approx((up.objective - down.objective) / 2e-5, abs=1e-5)
        np.testing.assert_allclose(
            point.information[at], (down.gradient - up.gradient) / 2e-5, atol=1e-5
        )


@pytest.mark.parametrize("classes", [2, 3])
def test_ridge_with_more_terms_than_rows_agrees_with_scikit_learn(classes):
    x, y = drawn(50, 600, classes)
    own = NNClassifier("logistic").fit(x, y)
    scaled = (x - x.mean(axis=0)) / x.std(axis=0)
    peer = LogisticRegression(tol=1e-10, max_iter=2000).fit(scaled, y)
    np.testing.assert_allclose(own.predict_proba(x), peer.predict_proba(scaled), atol=1e-5)
    assert own.coefficients_["std_error"].isna().all()


def test_firths_solver_needs_few_steps_with_nearly_as_many_terms_as_rows(monkeypatch):
    (x, y), visited, at = drawn(300, 200, 2), [], _FirthLikelihood.at
    monkeypatch.setattr(_FirthLikelihood, "at", lambda *given: visited.append(1) or at(*given))
    matrix = sm.add_constant((x - x.mean(axis=0)) / x.std(axis=0))
    risks = expit(matrix @ maximise_firth(Likelihood(matrix, y, 2)).coefficients[:, 0])
    leverages = np.square(np.linalg.qr(matrix * np.sqrt(risks * (1 - risks))[:, None])[0]).sum(1)
    np.testing.assert_allclose((y - risks + leverages * (0.5 - risks)) @ matrix, 0, atol=1e-6)
    assert len(visited) < 100


def test_separation_on_over_a_thousand_terms_gets_a_prior():
    fitted = NNClassifier("logistic").fit(*drawn(1100, 1001, 2))
    assert "Refitted by ridge: normal prior with sd 2.5" in fitted.notices_[0]


def test_separation_in_rows_that_a_thinned_start_passes_over_is_found():
    x, y = drawn(40_000, 3, 3)
    x[:, 2] = (np.arange(len(y)) % 8 == 3) & (y == 2)
    fitted = NNClassifier("logistic").fit(x, y)
    assert fitted.notices_[0].startswith("Separation on 'x2'")
    slopes = fitted.coefficients_["estimate"].to_numpy().reshape(2, 4)
    logits = np.column_stack([np.zeros(len(y)), sm.add_constant(x) @ slopes.T])
    np.testing.assert_allclose(fitted.predict_proba(x), softmax(logits, axis=1), atol=1e-9)


@pytest.mark.parametrize("outlier", [1e7, 1e9, 9999999999])
def test_an_outlier_on_the_right_side_leaves_the_other_rows_fit(outlier):
    for seed in range(15):
        random = np.random.default_rng(seed)
        x = random.normal(size=(200, 2))
        y = (x @ [2, 1] + random.logistic(size=200) > 0).astype(int)
        x[0, 0], y[0] = outlier, 1
        others = sm.Logit(y[1:], sm.add_constant(x[1:])).fit(disp=False)
        found = NNClassifier("logistic").fit(x, y).coefficients_
        np.testing.assert_allclose(found["estimate"], others.params, rtol=2e-3, atol=2e-3)
        np.testing.assert_allclose(found["std_error"], others.bse, rtol=1e-2)


def test_a_column_in_tiny_units_is_no_constant():
    x, y = drawn(200, 2, 2)
    x -= x.mean(axis=0)
    plain, tiny = (
        NNClassifier("logistic").fit(own, y).predict_proba(own) for own in (x, x * [1e-17, 1])
    )
    np.testing.assert_allclose(tiny, plain, atol=1e-9)


def test_a_multinomial_fit_clips_a_cell_that_is_past_its_precision():
    x, y = drawn(300, 3, 3)
    clean = NNClassifier("logistic").fit(x, y).predict_proba(x[1:])
    x[0, 0] = 1e10
    fitted = NNClassifier("logistic").fit(x, y)
    assert any("too far out for a multinomial fit" in each for each in fitted.notices_)
    np.testing.assert_allclose(fitted.predict_proba(x[1:]), clean, atol=0.06)
