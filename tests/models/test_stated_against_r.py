"""Expected values come from tests/r/stated.R."""

import json

import numpy as np
import pandas as pd
import pytest

from nnclass.data.builtin.cirrhosis import BUNDLED
from nnclass.models.logistic.terms import place_knots
from tests.evaluation.test_validation_against_r import TABLE
from tests.helpers import LOGISTIC, ROOT

R = json.loads((ROOT / "tests/r/stated.json").read_text())
LEVELS = {"Edema": ["S", "N", "Y"], "Sex": ["M", "F"]}


def fit(project, columns, split=None, **model):
    dataset = {"target": "died", "predictors": columns.split(), "levels": LEVELS}
    split = {"folds": 2} | (split or {})
    return project.fit(TABLE, dataset=dataset, split=split, model=LOGISTIC | model)


def test_reference_levels_and_interactions(project):
    pairs = [["Age", "Sex"], ["Edema", "Albumin"]]
    table = fit(project, "Age Sex Edema Albumin", interactions=pairs).table("coefficients")
    assert list(table["term"][-3:]) == ["Age:Sex=F", "Edema=N:Albumin", "Edema=Y:Albumin"]
    for column, expected in R["interacting"].items():
        np.testing.assert_allclose(table[column], expected, rtol=1e-6)


def test_vcovcl(project):
    table = fit(project, "Age Sex Edema Albumin", {"group": "family"}).table("coefficients")
    for column, expected in R["grouped"].items():
        np.testing.assert_allclose(table[column], expected, rtol=1e-6)


def test_lrm_with_its_anova_and_contrast(project):
    result = fit(
        project,
        "Bilirubin Sex Albumin Edema",
        splines={"Bilirubin": 4, "Albumin": [2.8, 3.5, 4.1]},
        interactions=[["Bilirubin", "Sex"]],
    )
    table = result.table("coefficients")
    assert list(table["term"][1:]) == [name.replace(" * ", ":") for name in R["curved"]][1:]
    np.testing.assert_allclose(table["estimate"], list(R["curved"].values()), rtol=1e-6)

    tests = result.table("joint_tests")
    assert list(tests["predictor"]) == [*["Bilirubin"] * 3, *["Sex"] * 2, *["Albumin"] * 2, "Edema"]
    expected = pd.DataFrame(R["tests"]).iloc[[0, 2, 1, 3, 4, 5, 6, 7], 1:]
    np.testing.assert_allclose(tests[["chi_square", "df"]], expected.iloc[:, :2], rtol=1e-6)
    np.testing.assert_allclose(tests["p_value"], expected.iloc[:, 2], atol=1e-6)

    row = result.table("contrasts").query("predictor == 'Bilirubin' and given == 'Sex=F'")
    np.testing.assert_allclose(row.filter(like="odds_ratio").iloc[0], R["contrast"], rtol=1e-6)


@pytest.mark.parametrize("case", R["knots"])
def test_rcspline_eval(case):
    values = np.array(case["values"].split(), float)
    assert place_knots(values, case["count"], None) == pytest.approx(case["knots"], abs=1e-9)


def test_mice(project):
    table = pd.read_csv(BUNDLED).assign(died=lambda rows: (rows["Status"] == "D").astype(int))
    predictors = ["Age", "Hepatomegaly", "Copper", "Albumin", "Platelets"]
    dataset = {"target": "died", "predictors": predictors, "impute": "multiple"}
    found = project.fit(table, dataset=dataset, split={"folds": 2}).table("coefficients")
    estimates, errors = np.array(list(R["mice"].values()))
    # With 20 imputations and 30% of the information lost, the Monte Carlo error is 0.12 errors.
    np.testing.assert_allclose((found["estimate"] - estimates) / errors, 0, atol=0.36)
    np.testing.assert_allclose(found["std_error"], errors, rtol=0.15)
