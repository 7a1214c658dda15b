import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit

import nnclass
from tests.helpers import MODELS, ROOT, patients, shares

SCORES = "cross_entropy", "baseline_cross_entropy", "brier", "misclassification"


def assert_same_scores(found, expected):
    found, expected = found.metrics["test"], expected.metrics["test"]
    assert found["confusion"] == expected["confusion"]
    for key in (*SCORES, "cross_entropy_interval"):
        assert found[key] == pytest.approx(expected[key], abs=1e-6)
    for name, own in expected["per_class"].items():
        assert found["per_class"][name]["auc"] == pytest.approx(own["auc"], abs=1e-6)


def own_test_rows(result, table):
    ids = result.table("predictions").query("set == 'test'")["id"].astype(int)
    table.iloc[ids - 1].to_csv("new.csv", index=False)
    return "new.csv"


@pytest.mark.parametrize("kind", MODELS)
def test_a_runs_own_test_rows_give_its_scores(project, kind):
    table = patients(classes="abc").assign(id=range(1, 241), w=[1, 2, 5] * 80)
    run = project.fit(table, dataset={"id": "id", "weight": "w"}, model=MODELS[kind])
    project.run("evaluate", run.folder, own_test_rows(run, table), "--no-plots")
    evaluated = nnclass.load("results/run-on-new")
    assert_same_scores(evaluated, run)
    assert evaluated.metrics["evaluated"]["rows_trained_on"] == 0


@pytest.mark.parametrize("kind", ["logistic", "network", "chain", "ensemble", "auto"])
def test_so_do_those_of_format_1(project, kind):
    run = nnclass.load(shutil.copytree(ROOT / "tests/format1" / kind, kind))
    table = pd.read_csv(ROOT / "tests/format1/table.csv")
    if "folds" in run.metrics:  # Its stored model saw every row, and has only training scores.
        found = nnclass.evaluate(run, table).metrics["test"]
        assert [found[key] for key in SCORES] == pytest.approx(
            [run.metrics["train"][key] for key in SCORES]
        )
    else:
        assert_same_scores(nnclass.evaluate(run, own_test_rows(run, table)), run)


def test_rows_that_were_trained_on_are_named(project):
    table = patients().assign(id=[f"p{at}" for at in range(240)])
    run = project.fit(table, dataset={"id": "id"})
    said = project.run("evaluate", run.folder, "run.csv", "--no-plots").output
    first = run.table("predictions").query("set == 'train'")["id"].iloc[0]
    assert "trained on 180 of these 240 rows" in " ".join(said.split())
    assert f"'{first}'" in said


def test_a_shifted_predictor_stands_out(project):
    run, new = project.fit(patients(1000)), patients(1000, seed=1)
    evaluated = nnclass.evaluate(run, new.assign(age=new["age"] + 14))
    shift = evaluated.table("shift").set_index("term")["standardised_difference"]
    assert shift["age"] == pytest.approx(1, abs=0.15)
    assert shift.drop("age").abs().max() < 0.2
    assert "Then and now" in (evaluated.folder / "report.html").read_text()


@pytest.mark.parametrize("update", ["intercept", "slope"])
def test_recalibration_is_a_glm_scored_out_of_fold(project, update):
    run, new = project.fit(), patients(500, seed=1)
    new = new.assign(age=new["age"] - 12)
    updated = nnclass.evaluate(run, new, recalibrate=update, plots=False)
    logits, y = logit(nnclass.predict(run, new)["p_yes"].to_numpy()), new["outcome"] == "yes"
    x, offset = (sm.add_constant(logits), 0 * logits) if update == "slope" else (logits**0, logits)

    def glm(rows):
        fit = sm.GLM(y[rows], x[rows], sm.families.Binomial(), offset=offset[rows]).fit()
        return fit.predict(x.reshape(500, -1), offset=offset)

    found = nnclass.predict(nnclass.load(updated.folder), new)["p_yes"]
    np.testing.assert_allclose(found, glm(y == y), atol=1e-6)
    scored = updated.table("predictions").query("set == 'test'")
    held = (scored["fold"] == 1).to_numpy()
    np.testing.assert_allclose(scored["p_yes"][held], glm(~held)[held], atol=1e-6)


def test_recalibration_restores_the_rates_of_three_classes(project):
    run, new = project.fit(patients(classes="abc")), patients(900, "abc", seed=1)
    new = new[(new["outcome"] != "a") | (new.index % 4 == 0)]
    updated = nnclass.evaluate(run, new, recalibrate="slope", plots=False)
    rates = new["outcome"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(shares(nnclass.predict(updated, new)).mean(axis=0), rates, atol=1e-6)


def test_compare_and_the_gate_accept_evaluations(project):
    patients(400, seed=1).to_csv("new.csv", index=False)
    for root, predictors in ("good", ["age", "dose", "site"]), ("bad", ["site"]):
        run = project.fit(name=root, dataset={"predictors": predictors})
        project.run("evaluate", run.folder, "new.csv", "--out", root, "--name", "x", "--no-plots")
    project.run("compare", "bad", "good", "--max-increase", 0.01)
    assert "worse" in project.run("compare", "good", "bad", "--max-increase", 0.01, status=1).output


@pytest.mark.parametrize(
    "change, words, cause",
    [
        (lambda table: table.drop(columns="outcome"), [], "outcome"),
        (lambda table: table.drop(columns="age"), [], "age"),
        (lambda table: table.replace("yes", "maybe"), [], "maybe"),
        (lambda table: table, ["--name", "run"], "fitted model"),
        (lambda table: table.query("outcome == 'no'"), ["--recalibrate", "slope"], "too few"),
    ],
)
def test_refusals_lose_nothing(project, change, words, cause):
    run = project.fit()
    change(patients(seed=1)).to_csv("new.csv", index=False)
    assert cause in project.run("evaluate", run.folder, "new.csv", *words, status=2).stderr
    assert [path.parent.name for path in Path().glob("results/*/metrics.json")] == ["run"]
    assert "evaluated" not in nnclass.load(run.folder).metrics
