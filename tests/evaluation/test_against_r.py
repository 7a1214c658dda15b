"""Expected values come from tests/r/expected.R."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import nnclass
from nnclass.data.builtin.cirrhosis import BUNDLED
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling
from tests.helpers import LOGISTIC, ROOT, shares

R = json.loads((ROOT / "tests/r/expected.json").read_text())
TRIAL = pd.read_csv(BUNDLED).dropna(subset="Drug")
TRIAL = TRIAL.assign(
    died=(TRIAL["Status"] == "D").astype(int),
    transplant=(TRIAL["Status"] == "CL").astype(int),
    split=np.where(TRIAL["id"] % 4 == 0, "test", "train"),
)
BINARY = "Drug Age Sex Edema Bilirubin Albumin Stage"


def fit(project, target, columns, **model):
    table = TRIAL[[*columns.split(), target, "split"]]
    return project.fit(
        table, dataset={"target": target}, split={"column": "split"}, model=LOGISTIC | model
    )


def test_glm(project):
    result = fit(project, "died", BINARY)
    table = result.table("coefficients")
    assert list(table["term"][:6]) == [
        "(Intercept)",
        "Drug=Placebo",
        "Age",
        "Sex=M",
        "Edema=S",
        "Edema=Y",
    ]
    for column, expected in R["glm"].items():
        np.testing.assert_allclose(table[column], expected, rtol=1e-6)
    for name, expected in R["glm_fit"].items():
        assert result.table("fit")[name].item() == pytest.approx(expected, rel=1e-9)


def test_multinom(project):
    result = fit(project, "Status", "Drug Sex Bilirubin Albumin")
    np.testing.assert_allclose(result.test.probabilities, R["multinom"], atol=1e-6)
    np.testing.assert_allclose(
        result.table("coefficients")["std_error"], R["multinom_std_error"], rtol=1e-5
    )


def test_firth(project):
    result = fit(project, "transplant", "Sex Ascites Bilirubin Albumin")
    assert "Separation on 'Ascites=Y'" in project.last.stderr
    for column in "estimate", "std_error":
        np.testing.assert_allclose(
            result.table("coefficients")[column], R["firth"][column], rtol=1e-5
        )


def test_splines_match_natural_splines_on_the_same_knots(project):
    result = fit(project, "died", "Sex Bilirubin Albumin", splines=["Bilirubin"])
    assert list(result.table("coefficients")["term"][2:5]) == [
        "Bilirubin",
        "Bilirubin'",
        "Bilirubin''",
    ]
    np.testing.assert_allclose(result.test.probabilities[:, 1], R["spline"], atol=1e-6)


def test_delong_and_calibration(project):
    scores = fit(project, "died", BINARY).metrics["test"]["per_class"]["1"]
    low, high = scores["auc_interval"]
    assert [low, scores["auc"], high] == pytest.approx(R["auc"], abs=1e-6)
    line = R["calibration_line"]
    alone = R["calibration_intercept"]
    for name, estimate, error in (
        ("calibration_intercept", alone["estimate"], alone["std_error"]),
        ("calibration_line_intercept", line["estimate"][0], line["std_error"][0]),
        ("calibration_slope", line["estimate"][1], line["std_error"][1]),
    ):
        assert scores[name] == pytest.approx(estimate, abs=1e-6)
        assert scores[f"{name}_interval"][1] == pytest.approx(estimate + 1.959964 * error, abs=1e-6)


def test_delong_with_ties():
    test = TRIAL[TRIAL["split"] == "test"]
    died = test["died"].to_numpy() == 1
    ranking = auc(test["Bilirubin"].round().to_numpy(), died, Sampling())
    low, high = ranking.interval(died, Sampling())
    assert [low, ranking.area, high] == pytest.approx(R["tied_auc"], abs=1e-9)


@pytest.mark.parametrize("target", ["died", "Status"])
def test_scores_match_scikit_learn(project, target):
    result = fit(project, target, "Sex Bilirubin Albumin")
    rows = result.table("predictions").query("set == 'test'")
    scores = result.metrics["test"]
    assert scores["cross_entropy"] == pytest.approx(log_loss(rows["actual"], shares(rows)))
    labels = np.searchsorted(result.classes, rows["actual"])
    assert scores["brier"] == pytest.approx(brier_score_loss(labels, shares(rows)))
    for name in result.classes:
        class_scores = scores["per_class"][name]
        truth = rows["actual"] == name
        called = rows["predicted"] == name
        assert class_scores["auc"] == pytest.approx(roc_auc_score(truth, rows[f"p_{name}"]))
        assert class_scores["sensitivity"] == pytest.approx(called[truth].mean())
        assert class_scores["specificity"] == pytest.approx(1 - called[~truth].mean())
        assert class_scores["ppv"] == (
            pytest.approx(truth[called].mean()) if called.any() else None
        )
        assert class_scores["npv"] == pytest.approx(1 - truth[~called].mean())


def test_paired_differences_of_other_scores(project):
    first = fit(project, "died", BINARY)
    second = fit(project, "died", "Sex Bilirubin Albumin", splines=["Bilirubin"])
    others = nnclass.compare([first, second]).entries[1].others
    # A t interval on pooled influences, where pROC's is normal and by class.
    assert [others["auc"]["low"], others["auc"]["high"]] == pytest.approx(
        R["auc_difference"], abs=0.001
    )
    before, after = (each.metrics["test"] for each in (first, second))
    assert others["brier"]["difference"] == pytest.approx(after["brier"] - before["brier"])
    for name in "auc", "calibration_slope", "calibration_intercept":
        gap = after["per_class"]["1"][name] - before["per_class"]["1"][name]
        assert others[name]["difference"] == pytest.approx(gap, abs=1e-6)
