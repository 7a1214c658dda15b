"""Expected values come from tests/r/validation.R, and from published examples."""

import json

import numpy as np
import pytest

from nnclass.models.logistic import sample_size
from tests.evaluation.test_against_r import TRIAL
from tests.helpers import ROOT

R = json.loads((ROOT / "tests/r/validation.json").read_text())
TABLE = TRIAL.assign(
    w=0.5 + TRIAL["id"] % 7, site=(TRIAL["id"] - 1) // 52, family=(TRIAL["id"] - 1) // 4
)
DATASET = {"target": "died", "predictors": ["Drug", "Age", "Sex", "Bilirubin", "Albumin", "Stage"]}


@pytest.mark.parametrize("design, split", [("weighted", {}), ("clustered", {"group": "family"})])
def test_svyglm(project, design, split):
    result = project.fit(TABLE, dataset=DATASET | {"weight": "w"}, split=split | {"folds": 2})
    stored = result.table("coefficients")
    for column in "estimate", "std_error":
        np.testing.assert_allclose(stored[column], R[design][column], rtol=1e-6)
    as_in_r = stored["note"] == ""
    p_values = np.array(R[design]["p_value"])
    assert as_in_r.sum() >= 4
    np.testing.assert_allclose(stored["p_value"][as_in_r], p_values[as_in_r], rtol=1e-6)
    assert (stored["p_value"] > p_values)[~as_in_r].all()


def test_within_sites(project):
    result = project.fit(TABLE, dataset=DATASET, split={"leave_out": "site"})
    for score, expected in R["within_sites"].items():
        assert result.metrics["test"]["per_class"]["1"][score] == pytest.approx(expected, abs=1e-6)


def test_rma(project):
    sites = project.fit(TABLE, dataset=DATASET, split={"leave_out": "site"}).table("sites")
    assert list(sites["rows"]) == [52] * 6 + [312]
    for score, expected in R["pooled"].items():
        columns = [score + end for end in ("", "_low", "_high", "_new_low", "_new_high")]
        np.testing.assert_allclose(sites[columns].iloc[-1], expected, atol=1e-4)


def test_validate(project):
    result = project.fit(TABLE, dataset=DATASET, split={"folds": 2}, stability=600)
    stored = result.table("optimism").set_index("score")
    # The standard deviations between refits, from which the Monte Carlo error follows.
    for score, spread in {"auc": 0.023, "calibration_slope": 0.13, "brier": 0.012}.items():
        apparent, optimism = R["optimism"][score]
        assert stored["apparent"][score] == pytest.approx(apparent, abs=1e-4)
        assert stored["optimism"][score] == pytest.approx(optimism, abs=3 * spread / 600**0.5)


def test_pmsampsize():
    """The example of its manual, after Riley and others, Statistics in Medicine 38 (2019)."""
    assert sample_size.criteria(24, 0.174, 0.288) == [623, 662, 221]
