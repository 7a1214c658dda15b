import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nnclass
from tests.helpers import CONFIGS, LOGISTIC, NETWORK, needs_kaggle, patients

TABLE = patients(400, "abc", seed=1).assign(patient=np.arange(400) // 4)
WEAK = LOGISTIC | {"l2": 30}


def compared(project, *runs):
    return json.loads(project.run("compare", *runs, "--json").stdout)["runs"]


def row_losses(name):
    rows = pd.read_csv(f"results/{name}/predictions.csv").query("set == 'test'")
    return rows.assign(loss=[-np.log(row[f"p_{row['actual']}"]) for _, row in rows.iterrows()])


def with_parts_in_training(name):
    """Each row's loss, less its gain from boldness times 1 - 1 / the calibration slope."""
    rows = row_losses(name)
    risks = rows.filter(like="p_")
    logits = np.log(risks) - np.log(risks).groupby([rows["repeat"], rows["fold"]]).transform("mean")
    logits = logits.sub((risks * logits).sum(axis=1), axis=0)
    gains = (logits * pd.get_dummies(rows["actual"], prefix="p")).sum(axis=1)
    slope = 1 + gains.sum() / (risks * logits**2).to_numpy().sum()
    return (rows["loss"] - gains * max(0, 1 - 1 / slope)).groupby(rows["id"]).mean()


def variance_with_shrinkage(means):
    """That of the mean of the rows' differences between the two runs of `pair`."""
    both = with_parts_in_training("good") - with_parts_in_training("weak")
    return np.clip(both.sem() ** 2, means.sem() ** 2, 4 * means.sem() ** 2)


def pair(project, **split):
    options = {"dataset": {"drop": ["patient"]}, "split": split}
    for name, model in ("weak", WEAK), ("good", LOGISTIC):
        project.fit(TABLE, name, model=model, **options)
    rows = row_losses("good")
    return compared(project, "results/weak", "results/good")[1], rows.assign(
        gap=rows["loss"] - row_losses("weak")["loss"]
    )


@needs_kaggle
def test_the_articles_models(project):
    names = "kaggle-logistic-pair", "kaggle-network"
    first, second = (nnclass.fit(CONFIGS / f"kaggle/{name}.yaml", plots=False) for name in names)
    baseline, run = compared(project, first.folder, second.folder)
    assert baseline["name"] == names[0]
    assert (
        run["difference"]
        == second.metrics["test"]["cross_entropy"] - first.metrics["test"]["cross_entropy"]
    )
    expected = stats.ttest_rel(
        *(row_losses(name)["loss"] for name in names[::-1])
    ).confidence_interval()
    assert (run["low"], run["high"]) == pytest.approx(expected, abs=1e-9)


def test_holdout_interval_and_verdicts(project):
    run, rows = pair(project)
    assert (run["low"], run["high"]) == pytest.approx(
        stats.ttest_1samp(rows["gap"], 0).confidence_interval()
    )
    assert run["verdict"] == "better"
    assert run["changes"]["model.l2"] == ["30.0", "0.0"]
    _, worse, itself = compared(project, "results/good", "results/weak", "results/good")
    assert (worse["verdict"], itself["verdict"]) == ("worse", "no clear difference")
    assert worse["high"] == pytest.approx(-run["low"])  # A copy is no second comparison.


def test_groups_are_the_units(project):
    run, rows = pair(project, group="patient")
    means = rows.groupby("group")["gap"].mean()
    assert (run["low"], run["high"]) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval()
    )


def test_folds_count_each_row_once_and_allow_for_the_luck_of_training(project):
    run, rows = pair(project, folds=5, repeats=2)
    good, weak = (
        pd.read_csv(f"results/{name}/predictions.csv", index_col="id") for name in ("good", "weak")
    )
    gaps = (good.filter(like="p_") - weak.filter(like="p_")).groupby(good["set"].to_numpy())
    held_out = gaps.get_group("test")
    changes = held_out - gaps.get_group("train").loc[held_out.index].to_numpy()
    folds = (rows["repeat"] * 5 + rows["fold"]).to_numpy()
    luck, spread = (each.groupby(folds).var().sum().sum() for each in (changes, held_out))
    assert 0.02 < 5 * luck / spread < 1
    means = rows.groupby("id")["gap"].mean()
    error = np.sqrt(variance_with_shrinkage(means) + means.sem() ** 2 * 5 * luck / spread)
    assert (run["low"], run["high"]) == pytest.approx(
        stats.t.interval(0.95, 399, means.mean(), error)
    )


def test_a_baseline_without_rows_gets_a_cautious_interval_from_its_folds_scores(project):
    def from_scores_alone():
        Path("small").mkdir(exist_ok=True)
        shutil.copy("results/weak/metrics.json", "small")
        return compared(project, "small", "results/good")[1]

    _, rows = pair(project, folds=5, repeats=2)
    means = rows.groupby(["repeat", "fold"])["gap"].mean()
    error = np.sqrt(means.var() * (1 / 10 + 3 / 5) + 4 / 400**2)
    run = from_scores_alone()
    assert (run["low"], run["high"]) == pytest.approx(
        stats.t.interval(0.95, 9, means.mean(), error)
    )
    assert "no rows are stored" in run["method"]
    pair(project, folds=2)
    run = from_scores_alone()
    assert run["verdict"] is None and "both runs' predictions" in run["reason"]


def test_a_gain_has_one_interval_in_a_config_and_among_variants_picked_from_it(project):
    config = {
        "dataset": {"target": "outcome", "drop": ["patient"]},
        "split": {"folds": 3},
        "model": LOGISTIC,
        "vary": {"model.l2": [30, 3, 0.3, 0]},
    }
    varied = nnclass.fit(config, data=TABLE, name="varied", plots=False)
    first, second, third, last = (result.folder for result in varied.values())
    among_all = varied.comparison.entries[3]
    picked = nnclass.compare([first, last]).entries[1]
    assert (picked.low, picked.high, picked.others) == (
        among_all.low,
        among_all.high,
        among_all.others,
    )
    printed = " ".join(project.run("compare", first, last).stdout.split())
    assert "for 3 comparisons at once, as among all variants" in printed
    assert "speak of the models that the folds fitted" in printed
    assert "widened" not in nnclass.compare([second, last]).entries[1].method

    shutil.rmtree(third)
    alone = nnclass.compare([first, last]).entries[1]
    assert (
        alone.error
        == among_all.error
        == pytest.approx((alone.high - alone.difference) / stats.t.ppf(0.975, 399))
    )
    bonferroni = alone.difference + alone.error * stats.t.ppf(1 - 0.025 / 3, 399)
    assert alone.high < among_all.high < bonferroni
    assert alone.others["brier"]["high"] < among_all.others["brier"]["high"]


def test_a_csv_without_a_usable_final_model_gets_a_cautious_interval(project):
    run, rows = pair(project, folds=4)
    whole = pd.read_csv("results/good/predictions.csv")
    train = whole.query("set == 'train'")
    test = whole.query("set == 'test'")

    def interval(*parts):
        pd.concat(parts).to_csv("other.csv", index=False)
        entry = nnclass.compare(["results/weak", "other.csv"]).entries[1]
        return entry.low, entry.high

    reordered = (each[each.columns[::-1]] for each in (train[::-1], test))
    assert interval(*reordered) == pytest.approx((run["low"], run["high"]))
    error = np.sqrt(variance_with_shrinkage(rows["gap"]) + rows["gap"].sem() ** 2 + 4 / 400**2)
    cautious = stats.t.interval(0.95, 399, rows["gap"].mean(), error)
    for unusable in train[:0], train[1:], train.assign(p_a=None), test.assign(set="train"):
        assert interval(unusable, test) == pytest.approx(cautious, rel=1e-4)


def test_other_rows_or_folds_get_a_reason_and_no_verdict(project):
    for name, split in (
        ("a", {}),
        ("c", {"folds": 3}),
        ("d", {"folds": 3, "seed": 3}),
    ):
        project.fit(name=name, split=split)
    project.fit(patients(seed=1), "b")
    for first, second, reason in ("a", "b", "different rows"), ("c", "d", "different folds"):
        run = compared(project, f"results/{first}", f"results/{second}")[1]
        assert (run["verdict"], run["difference"]) == (None, None)
        assert reason in run["reason"]


@pytest.mark.parametrize("split", [{}, {"folds": 4}])
def test_another_tools_csv_stands_in_for_a_run(project, split):
    run, rows = pair(project, **split)
    rows[["p_c", "id", "actual", "p_a", "p_b"]].sample(frac=1, random_state=0).to_csv(
        "other.csv", index=False
    )
    outside = compared(project, "results/weak", "other.csv", "--out", "figures")[1]
    assert outside["difference"] == pytest.approx(run["difference"])
    if split:
        assert outside["low"] < run["low"] and "could not be measured" in outside["method"]
    else:
        assert (outside["low"], outside["high"]) == pytest.approx((run["low"], run["high"]))
    rows.assign(p_a=rows["p_a"] * 100).to_csv("other.csv", index=False)
    assert "sum to 1" in project.run("compare", "results/weak", "other.csv", status=2).stderr


def test_out_writes_figures_and_a_page(project):
    runs = [
        project.fit(TABLE, name, model=model).folder
        for name, model in (("a", LOGISTIC), ("b", NETWORK))
    ]
    project.run("compare", *runs, "--out", "seen")
    expected = {
        "compare.html",
        "intervals.png",
        "logits.png",
        "loss.png",
        "ternary.png",
        "curves.png",
    }
    assert {path.name for path in Path("seen").iterdir()} == expected
    project.run("compare", runs[0], runs[0], "--out", "seen")
    assert {path.name for path in Path("seen").iterdir()} == expected - {"loss.png"}
    assert "results folder" in project.run("compare", *runs, "--out", runs[1], status=2).stderr


def test_the_gate(project):
    for name in "one", "two":
        result = project.fit(name=name)
        Path("reference", name).mkdir(parents=True)
        shutil.copy(result.folder / "metrics.json", Path("reference", name))
    gate = "compare", "reference", "results", "--max-increase", "0.01"
    project.fit(name="new")
    project.run(*gate, "--out", "seen")
    project.fit(name="two", model=WEAK)
    assert "two: test cross-entropy rose" in project.run(*gate, status=1).stderr
    project.fit(name="two", split={"seed": 9})
    assert "different rows" in project.run(*gate, status=1).stderr
    shutil.rmtree("results/two")
    assert "missing" in project.run(*gate, status=1).stderr


def test_rows_that_only_look_alike_are_not_paired(project):
    for seed in 1, 2:
        patients(60, seed=seed).assign(outcome=["no", "yes"] * 30).to_csv(
            f"t{seed}.csv", index=False
        )
        project.fit(name=f"run{seed}", split={"test_path": f"t{seed}.csv"})
    assert "different rows" in compared(project, "results/run1", "results/run2")[1]["reason"]
    project.fit(TABLE, dataset={"id": "patient"}).table("predictions")[::-1].to_csv(
        "other.csv", index=False
    )
    assert "ids repeat" in compared(project, "results/run", "other.csv")[1]["reason"]
