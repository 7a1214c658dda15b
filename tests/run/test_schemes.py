"""Validation by time, by site and by given folds, extra training rows, and bootstrap refits."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ADAM, LOGISTIC, MODELS, NETWORK, contents, patients, shares

DAYS = np.random.default_rng(2).integers(0, 60, 360)
TABLE = patients(360, "abc").assign(
    id=range(360), seen=(pd.Timestamp("2020-12-01") + pd.to_timedelta(DAYS, "D")).astype(str)
)
UNDATED, BY_ID = TABLE.drop(columns="seen"), {"id": "id"}
SWEPT = {
    "model": ADAM | {"early_stopping": True},
    "sweep": {"model.step_size": [0.003, 0.01, 0.03], "folds": 2},
}


def held_out(result):
    return result.table("predictions").query("set == 'test'").astype({"id": int}).set_index("id")


def test_the_latest_rows_are_the_test_rows(project):
    result = project.fit(TABLE, dataset=BY_ID, split={"time": "seen", "test_fraction": 0.2})
    is_test = TABLE["id"].isin(held_out(result).index)
    assert DAYS[is_test].min() > DAYS[~is_test].max()
    assert is_test.mean() == pytest.approx(0.2, abs=0.02)
    assert "seen" not in result.pipeline.predictors


@pytest.mark.parametrize("sections", [*({"model": model} for model in MODELS.values()), SWEPT])
def test_a_fold_knows_nothing_of_later_labels(project, sections):
    options = {"dataset": BY_ID, "split": {"time": "seen", "folds": 2}, **sections}
    before = held_out(project.fit(TABLE, "before", **options))
    first = before.index[before["fold"] == 1]
    changed = TABLE["outcome"].map({"a": "b", "b": "c", "c": "a"})
    table = TABLE.assign(outcome=changed.where(DAYS[first].min() <= DAYS, TABLE["outcome"]))
    after = held_out(project.fit(table, "after", **options))
    np.testing.assert_array_equal(shares(before.loc[first]), shares(after.loc[first]))
    assert not np.allclose(shares(before), shares(after))


def test_a_site_without_events_gets_a_reason(project):
    table = patients(400).assign(site=list("ABCD") * 100)
    table.loc[table["site"] == "D", "outcome"] = "no"
    result = project.fit(table, split={"leave_out": "site"}, plots=True)
    sites = result.table("sites").set_index("site")
    assert sites["reason"]["D"].startswith("no events")
    assert sites["auc_new_low"]["(pooled)"] < sites["auc_low"]["(pooled)"]
    assert "site" not in result.pipeline.predictors
    assert (result.folder / "figures/sites.png").exists()


def test_given_folds_are_followed(project):
    table = UNDATED.assign(own=TABLE["id"] % 3 + 1)
    result = project.fit(table, dataset=BY_ID, split={"fold_column": "own"})
    assert list(held_out(result)["fold"]) == list(table["own"])
    alone = table.assign(own=np.where(table["own"] == 2, "test", "train"))
    expected = held_out(project.fit(alone, "alone", BY_ID, split={"column": "own"}))
    np.testing.assert_allclose(shares(held_out(result).loc[expected.index]), shares(expected))


@pytest.mark.parametrize(
    "split, unit",
    [
        ({"time": "seen"}, "periods of the test rows"),
        ({"time": "seen", "folds": 3}, "over periods"),
        ({"leave_out": "site"}, "over sites"),
        ({"fold_column": "site"}, "given folds"),
    ],
)
def test_a_comparison_names_its_unit(project, split, unit):
    for name, model in ("logistic", LOGISTIC), ("network", NETWORK):
        project.fit(TABLE if "time" in split else UNDATED, name, BY_ID, split=split, model=model)
    said = project.run("compare", "results/logistic", "results/network").stdout
    assert unit in " ".join(said.split())


@pytest.mark.parametrize(
    "split, cause",
    [
        ({"time": "site"}, "site"),
        ({"time": "seen", "leave_out": "site"}, "leave_out"),
        ({"time": "seen", "folds": 3, "repeats": 2}, "repeats"),
        ({"leave_out": "site", "folds": 3}, "folds"),
        ({"leave_out": "nowhere"}, "nowhere"),
    ],
)
def test_what_cannot_be_done_is_refused(project, split, cause):
    assert cause in project.refusal(TABLE, dataset=BY_ID, split=split)


def test_extra_rows_are_trained_on_and_never_scored(project):
    own, extra = UNDATED[:200], UNDATED[200:]
    extra.to_csv("extra.csv", index=False)
    result = project.fit(own, dataset=BY_ID | {"extra_train": "extra.csv"}, split={"folds": 3})
    scored = held_out(result)
    assert sorted(scored.index) == list(range(200))
    is_test = UNDATED["id"].isin(scored.index[scored["fold"] == 1])
    joined = UNDATED.assign(part=np.where(is_test, "test", "train"))
    expected = held_out(project.fit(joined, "joined", BY_ID, split={"column": "part"}))
    np.testing.assert_allclose(shares(scored.loc[expected.index]), shares(expected), atol=1e-6)


@pytest.mark.parametrize("kind", ["chain", "trees"])
def test_extra_rows_weights_groups_and_refits_work_together(project, kind):
    table = UNDATED.assign(w=TABLE["id"] % 3 + 1, family=TABLE["id"] // 2)
    table[200:].to_csv("extra.csv", index=False)
    result = project.fit(
        table[:200],
        dataset=BY_ID | {"extra_train": "extra.csv", "weight": "w"},
        split={"group": "family"},
        model=MODELS[kind],
        stability=10,
        explain=True,
    )
    assert held_out(result).index.max() < 200
    assert result.table("optimism").set_index("score")["optimism"]["cross_entropy"] < 0


def test_refits_repeat_whatever_the_jobs(project):
    config = project.config(stability=20)
    for jobs in 1, 2:
        project.run("fit", config, "--jobs", jobs, "--out", f"on-{jobs}")
    one, two = contents("on-1/run"), contents("on-2/run")
    for name in "optimism.csv", "instability.csv", "figures/instability.png":
        assert one[name] == two[name]


def test_risks_move_less_with_more_rows(project):
    moves = [
        project.fit(patients(rows), stability=30).table("instability")["mean_change"].mean()
        for rows in (200, 3200)
    ]
    assert moves[0] / moves[1] == pytest.approx(4, rel=0.35)
