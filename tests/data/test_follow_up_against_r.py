"""Risks by a horizon, beside R's mets, riskRegression and survival. From tests/r/follow_up.R."""

import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import CumIncidenceRight

import nnclass
from nnclass.data.builtin.cirrhosis import BUNDLED
from nnclass.data.hazard import RiskSets
from nnclass.data.outcome import Outcome
from nnclass.evaluation.incidence import incidence_records
from tests.helpers import LOGISTIC, ROOT

FROM_R = json.loads((ROOT / "tests/r/follow_up.json").read_text())
HORIZON = 1826.25
BINREG = LOGISTIC | {"estimator": "binreg"}
CASES = "mayo", "mayo_competing", "breast", "breast_competing"


def mayo():
    return pd.read_csv(BUNDLED).rename(columns={"N_Days": "days"})


def fitted(case, model, untied=False):
    """The run and its event. With competing events, that is a chain's first stage."""
    if case.startswith("mayo"):
        table = mayo().assign(status=lambda rows: rows["Status"])
        is_test = table["id"] % 3 == 0
        train, test = table[~is_test], table[is_test]
        columns = {"predictors": ["Age", "Bilirubin", "Albumin"], "transform": {"Bilirubin": "log"}}
        censored = ["C"] if "competing" in case else ["C", "CL"]
        event, other = "D", "CL"
    else:
        train, test = (
            pd.read_csv(ROOT / f"data/breast/{name}.csv") for name in ("rotterdam", "gbsg")
        )
        transforms = {"nodes": "log", "pgr": "log1p"}
        columns = {"predictors": ["age", "nodes", "pgr", "hormon"], "transform": transforms}
        censored = ["alive"]
        event, other = "relapsed or died", None
        if "competing" in case:
            table = train.assign(status=train["first_event"])
            train, test = table.drop(table.index[2::3]), table[2::3]
            event, other = "relapsed", "died"
    if untied:
        train = train.assign(days=train["days"] + np.arange(1, len(train) + 1) / 1e4)
    if "competing" in case:
        stages = [{"class": event, "model": model}, {"class": other, "model": LOGISTIC}]
        model = {"kind": "chain", "stages": stages}
    follow_up = {"time": "days", "censored": censored, "horizon": HORIZON}
    dataset = {"target": "status", "follow_up": follow_up | {"censoring": "kaplan-meier"}}
    config = {"dataset": dataset | columns, "model": model}
    return nnclass.fit(config, data=train, test_data=test, name="run", plots=False), event


def coefficients(case, model, untied=False):
    result, event = fitted(case, model, untied)
    table = result.table("coefficients")
    return table[table["class"] == event]


@pytest.mark.parametrize("case", CASES)
def test_scores_are_those_of_score(project, case):
    result, event = fitted(case, LOGISTIC)
    expected = FROM_R[case]
    estimates = result.table("coefficients").query("`class` == @event")["estimate"]
    np.testing.assert_allclose(estimates, expected["glm"], rtol=1e-6)
    scores = result.metrics["test"]["per_class"][event]
    assert scores["auc"] == pytest.approx(expected["auc"], abs=1e-7)
    assert scores["brier"] == pytest.approx(expected["brier"], abs=1e-7)
    # Score allows for the weights' being estimated, and its interval is no wider for that.
    assert 0.98 < np.ptp(scores["auc_interval"]) / (2 * 1.96 * expected["auc_error"]) < 1.15


@pytest.mark.parametrize("case", CASES)
def test_coefficients_are_those_of_mets(project, case):
    expected = FROM_R[case]
    np.testing.assert_allclose(
        coefficients(case, BINREG)["estimate"], expected["binreg"], rtol=1e-6
    )
    for name, model in ("untied_binreg", BINREG), ("untied_logit_ipcw", LOGISTIC):
        found = coefficients(case, model, untied=True)
        np.testing.assert_allclose(found["estimate"], expected[name]["estimate"], rtol=1e-6)
        np.testing.assert_allclose(found["std_error"], expected[name]["std_error"], rtol=0.03)


def test_the_weights_give_aalen_and_johansens_incidence(project):
    follow_up = {"time": "N_Days", "censored": "censored", "horizon": HORIZON}
    dataset = {"kind": "cirrhosis", "follow_up": follow_up | {"censoring": "kaplan-meier"}}
    config = {"dataset": dataset, "split": {"folds": 3}, "model": LOGISTIC | {"l2": 0.1}}
    result = nnclass.fit(config, name="run", plots=False)
    assert result.classes == ["event-free", "transplant", "died"]
    assert "N_Years" not in result.pipeline.predictors
    everyone = result.with_censored("test")
    everyone.log_probabilities[:] = np.log(1 / 3)  # So that all are in one risk group.
    curve = pd.DataFrame(incidence_records(everyone, HORIZON)).query("`class` == 'died'")
    np.testing.assert_allclose(
        curve["incidence"].iloc[[40, 100]], FROM_R["aalen_johansen"], atol=1e-6
    )
    table = mayo()
    assert list(curve["at_risk"]) == [(table["days"] >= time).sum() for time in curve["time"]]
    other = CumIncidenceRight(table["days"], table["Status"].map({"C": 0, "CL": 1, "D": 2}))
    transplants = other.cinc[0][other.times <= HORIZON][-1]
    assert result.test.outcome.mean(result.test.actual == 1) == pytest.approx(transplants)


def test_the_mayo_patients_mean_risk_of_death_by_default(project):
    follow_up = {"time": "N_Days", "censored": "C", "horizon": HORIZON}
    config = {"dataset": {"kind": "cirrhosis", "follow_up": follow_up}, "split": {"folds": 5}}
    result = nnclass.fit(
        config | {"model": LOGISTIC | {"penalty": "auto"}}, name="run", plots=False
    )
    risks = result.table("predictions").query("set == 'test'")["p_died"]
    assert len(risks) == 418 and risks.mean() == pytest.approx(0.292, abs=0.01)


def test_the_model_of_censoring_is_coxs(monkeypatch):
    monkeypatch.setattr("nnclass.data.hazard._PRIOR_PRECISION", 0)
    monkeypatch.setattr("nnclass.data.hazard._NO_GAIN", 1e-12)
    table = mayo()
    is_censored = (table["Status"] == "C") & (table["days"] < HORIZON)
    outcome = Outcome(
        np.zeros(418, int), None, table["days"].to_numpy(), 1.0 - is_censored.to_numpy()
    )
    sets = RiskSets.of(outcome).within((table["Sex"] == "M").to_numpy(int))
    terms = np.array([table["Albumin"], np.log(table["Bilirubin"])])
    np.testing.assert_allclose(sets.cox(terms, np.zeros(2)), FROM_R["cox"], rtol=1e-6)
