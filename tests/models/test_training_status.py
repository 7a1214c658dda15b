"""Trees on scarce levels, and what is said of a network when its training ends."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnclass
from tests.helpers import LOGISTIC, patients, shares

TREES = {"kind": "trees"}
KEPT = Path(__file__).parent.parent / "unseen_month"


def visits(first, days):
    table = patients(days)
    dates = pd.date_range(first, periods=days)
    return table.assign(
        seen=dates.astype(str), outcome=table["outcome"].mask(dates.month == 5, "yes")
    )


@pytest.mark.parametrize(
    "model",
    [TREES, {"kind": "auto"}, {"kind": "chain", "stages": [{"class": "no", "model": TREES}]}],
)
def test_trees_predict_months_and_weekdays_that_training_lacked(project, model):
    table = visits("2023-04-01", 240)
    table = table[pd.to_datetime(table["seen"]).dt.day_of_week > 0]
    # A rule that trees learn best, so that `auto` keeps them.
    table = table.assign(outcome=np.where((table["age"] > 50) & (table["dose"] > 0.7), "yes", "no"))
    result = project.fit(table, dataset={"dates": ["seen"]}, model=model)
    visits("2024-01-01", 366).to_csv("new.csv", index=False)
    project.run("predict", result.folder, "new.csv", "--out", "p.csv")
    np.testing.assert_allclose(shares(pd.read_csv("p.csv")).sum(axis=1), np.ones(366), atol=1e-5)


def test_trees_go_forward_into_a_new_year(project):
    options = {"dataset": {"dates": ["seen"]}, "split": {"time": "seen", "folds": 2}}
    assert project.fit(visits("2023-04-01", 360), model=TREES, **options).test.losses.mean() < 0.8


def test_a_model_stored_without_january_predicts_as_it_was_fitted(project):
    """Release 0.2.0 wrote the model and the predictions, and could not load the model."""
    visits("2023-03-01", 300).to_csv("t.csv", index=False)
    project.run("predict", KEPT, "t.csv", "--out", "p.csv")
    expected = pd.read_csv(KEPT / "expected.csv")
    predicted = pd.read_csv("p.csv").set_index("id").loc[expected["id"]]
    np.testing.assert_allclose(shares(predicted), shares(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "levels", "weight"), [(300, 12, None), (300, 12, "w"), (900, 60, None)]
)
def test_trees_split_on_many_levels_of_few_rows(project, rows, levels, weight):
    random = np.random.default_rng(0)
    site = np.arange(rows) % levels
    risk = np.where(random.permutation(levels)[site] % 2, 0.9, 0.1)
    table = pd.DataFrame(
        {
            "site": [f"s{each}" for each in site],
            "w": random.uniform(100, 300, rows),
            "outcome": random.random(rows) < risk,
        }
    )
    options = {"dataset": {"weight": weight}, "model": TREES, "split": {"folds": 4}}
    assert project.fit(table, **options).test.losses.mean() < 0.5
    noise = table.assign(outcome=random.random(rows) < 0.5)
    assert project.fit(noise, **options).test.losses.mean() < 0.72


@pytest.mark.parametrize("setting", [{"row_fraction": 0.005}, {"leaf_rows": 100}])
def test_trees_that_could_never_split_are_refused(project, setting):
    message = project.refusal(model=TREES | setting, status=1)
    assert "to make a split" in message
    assert f"`{next(iter(setting))}`" in message


def status(project, model):
    path = project.config(model={"kind": "network", "hidden": [4]} | model, scaling="standard")
    try:
        result = nnclass.fit(path, plots=False, jobs=1)
    except nnclass.NNClassError as error:
        assert "diverged" in str(error)
        return {"diverged"}
    return {notice.kind for notice in result.notice_details if notice.severity == "serious"}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({"hidden": [], "step_size": 1}, set()),
        ({"step_size": 20}, {"oscillating"}),
        ({"step_size": 80}, {"diverged"}),
        ({"step_size": 20, "early_stopping": True}, {"oscillating"}),
        ({"step_size": 60, "optimizer": "momentum"}, {"diverged"}),
        ({"step_size": 60, "optimizer": "adam"}, {"diverged"}),
        ({"step_size": 20, "optimizer": "adam", "batch_size": 20}, {"diverged"}),
        ({"step_size": 0.003, "optimizer": "adam", "batch_size": 20}, {"undertrained"}),
    ],
)
def test_a_run_has_one_status_whatever_its_length(project, model, expected):
    for iterations in 200, 201, 202, 1000:
        assert status(project, model | {"iterations": iterations}) == expected, iterations


def test_an_oscillating_run_says_so(project):
    model = {"kind": "network", "hidden": [4], "step_size": 20, "iterations": 200}
    project.fit(model=model, scaling="standard")
    assert "warning: The network did not settle" in project.last.stderr


LONG = {"kind": "network", "hidden": [6], "step_size": 1, "iterations": 2000}
NOISY = patients().join(pd.DataFrame(np.random.default_rng(1).normal(size=(240, 8))))


@pytest.mark.parametrize("split", [{}, {"folds": 3}])
@pytest.mark.parametrize(
    "model",
    [
        LONG,
        {"kind": "chain", "stages": [{"class": "no", "model": LONG}]},
        {"kind": "ensemble", "members": [LONG, LOGISTIC], "folds": 2},
    ],
)
def test_an_overfitted_network_is_called_so(project, model, split):
    project.fit(NOISY, model=model, split=split, scaling="standard")
    assert project.last.stderr.count("The network is overfitted") == 1
    assert "still falling" not in project.last.stderr


def test_the_best_step_is_named_and_the_verdict_marked(project):
    project.fit(NOISY, name="logistic")
    curve = project.fit(NOISY, model=LONG, scaling="standard").table("loss")
    assert (
        f"lowest near iteration {curve['iteration'][curve['test'].idxmin()]:,} "
        in project.last.stderr
    )
    assert curve["iteration"].max() == 2000
    assert "(overfitted)" in project.run("compare", "results/logistic", "results/run").stdout
