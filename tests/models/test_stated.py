"""Levels, knots, interactions and blanks, as a model's author states them."""

import numpy as np
import pandas as pd
import pytest

import nnclass
from benchmarks import imputation
from tests.helpers import CHAIN, LOGISTIC, MODELS, patients, shares

GIVEN = {"column": "part"}


def with_blanks(rows=400, classes="abc"):
    table = patients(rows, classes).assign(part=np.where(np.arange(rows) % 4, "train", "test"))
    for column, every in ("dose", 5), ("site", 7):
        table[column] = table[column].mask(table.index % every == 1)
    return table


@pytest.mark.parametrize(
    "dataset, model, cause",
    [
        ({"levels": {"site": ["Oslo", "Leeds"]}}, {}, "'Genève' is not among its `levels`"),
        ({"levels": {"site": ["Oslo", "Oslo"]}}, {}, "each given once"),
        ({"levels": {"sight": ["a", "b"]}}, {}, "'site'"),
        ({"levels": {"outcome": ["yes", "no"]}}, {}, "`classes`"),
        ({}, {"interactions": ["age", "site"]}, "[[age, sex]]"),
        ({}, {"interactions": [["age", "site"], ["site", "age"]]}, "twice"),
        ({}, {"interactions": [["age", "sight"]]}, "'sight'"),
        ({}, {"splines": {"age": [60, 50, 40]}}, "rising"),
        ({}, {"splines": {"age": [40, 50]}}, "three or more"),
    ],
)
def test_a_misstated_model_is_refused(project, dataset, model, cause):
    assert cause in project.refusal(dataset=dataset, model=LOGISTIC | model)


def test_numbers_can_be_levels_in_any_order(project):
    table = patients().assign(stage=[1, 2, 3] * 80)
    result = project.fit(table, dataset={"levels": {"stage": [4, 3, 1, 2]}})
    assert list(result.table("coefficients")["term"][-2:]) == ["stage=1", "stage=2"]
    assert "The reference is '3'" in " ".join(result.notices)


def test_a_column_of_mostly_zeros_gets_its_spline(project):
    table = patients(600)
    table["dose"] *= table.index % 10 == 0
    result = project.fit(table, model=LOGISTIC | {"splines": ["dose"]})
    assert "dose''" in list(result.table("coefficients")["term"])


def test_a_spline_that_cannot_be_fitted_says_so(project):
    project.fit(patients().assign(dose=[1, 2, 3] * 80), model=LOGISTIC | {"splines": ["dose"]})
    assert "warning: No spline could be fitted to 'dose'" in project.last.stderr


@pytest.mark.parametrize("weighted", [False, True])
def test_under_separation_the_mean_risk_is_the_event_rate(project, weighted):
    table = patients(300).assign(w=[1, 3, 2] * 100 if weighted else 1)
    table["outcome"] = np.where((table["age"] > 70) & (table["site"] != "Leeds"), "yes", "no")
    result = project.fit(table, dataset={"weight": "w"}, split={"folds": 2})
    assert "Firth" in result.table("fit")["method"].item()
    errors = result.train.probabilities[:, 1] - result.train.actual
    assert np.average(errors, weights=table["w"]) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("impute", ["median", "complete", "multiple"])
@pytest.mark.parametrize("kind", ["splines", "default network", "nested trees", "auto"])
def test_held_out_labels_change_no_probability(project, impute, kind):
    table, options = with_blanks(), {"split": GIVEN, "model": MODELS[kind]}
    before = project.fit(table, "before", {"impute": impute}, **options)
    table.loc[table["part"] == "test", "outcome"] = list("abca") * 25
    after = project.fit(table, "after", {"impute": impute}, **options)
    np.testing.assert_array_equal(before.test.probabilities, after.test.probabilities)
    stored = nnclass.predict(nnclass.load(after.folder), table.drop(columns="outcome"))
    tested = after.table("predictions").query("set == 'test'")
    np.testing.assert_allclose(
        shares(stored)[tested["id"].astype(int) - 1], shares(tested), atol=1e-6
    )
    assert np.isfinite(shares(stored)).all()


def test_complete_cases_are_the_table_without_its_incomplete_rows(project):
    table = with_blanks()
    found = project.fit(table, "all", {"impute": "complete"}, split=GIVEN)
    expected = project.fit(table.dropna(), "some", split=GIVEN)
    pd.testing.assert_frame_equal(found.table("coefficients"), expected.table("coefficients"))
    steps = found.table("rows").set_index("step")["rows"]
    assert (steps["Read"], steps["Analysed"]) == (400, len(table.dropna()))
    folded = project.fit(
        table.drop(columns="part"), dataset={"impute": "complete"}, split={"folds": 3}
    )
    assert len(folded.test) == steps["Analysed"]


def test_a_new_blank_follows_the_other_columns(project):
    table = patients(600)
    table["twin"] = table["age"] + np.random.default_rng(1).normal(size=600)
    result = project.fit(table, dataset={"impute": "multiple"})
    with pytest.warns(UserWarning, match="'age'"):
        filled = nnclass.predict(result, table.assign(age=np.nan))
    assert np.abs(shares(filled) - shares(nnclass.predict(result, table))).mean() < 0.04


def test_imputation_works_with_chains_sweeps_weights_and_any_order_of_rows(project):
    table = with_blanks().drop(columns="part").assign(id=range(400), w=[1, 2] * 200)
    options = {
        "dataset": {"impute": "multiple", "weight": "w", "id": "id"},
        "model": CHAIN,
        "sweep": {"model.stages.0.model.l2": [0, 0.1], "folds": 2},
        "explain": True,
    }
    first = project.fit(table, "first", **options)
    second = project.fit(table[::-1], "second", **options)
    assert "Rubin" in first.table("fit")["method"].item()
    pd.testing.assert_frame_equal(first.table("coefficients"), second.table("coefficients"))


@pytest.mark.parametrize("impute", ["median", "multiple"])
def test_blanks_do_not_bias_odds_ratios(impute):
    found = imputation.coefficients(impute, 20_000, 0)
    np.testing.assert_allclose(found["estimate"], imputation.TRUTH, atol=0.08)
