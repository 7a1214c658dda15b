import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nnclass
from benchmarks import simulations
from tests.helpers import CONFIGS, LOGISTIC, NETWORK, needs_kaggle, patients

TABLE = patients(400, "abc", seed=1).assign(patient=np.arange(400) // 4)
WEAK = LOGISTIC | {"l2": 30}


def compared(project, *runs):
    return json.loads(project.run("compare", *runs, "--json").stdout)["runs"]


def row_losses(name):
    rows = pd.read_csv(f"results/{name}/predictions.csv").query("set == 'test'")
    return rows.assign(loss=[-np.log(row[f"p_{row['actual']}"]) for _, row in rows.iterrows()])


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
    assert worse["high"] == pytest.approx(
        stats.ttest_1samp(-rows["gap"], 0).confidence_interval(0.975).high
    )


def test_groups_are_the_units(project):
    run, rows = pair(project, group="patient")
    means = rows.groupby("group")["gap"].mean()
    assert (run["low"], run["high"]) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval()
    )


def test_folds_get_the_nadeau_bengio_correction_even_from_metrics_alone(project):
    run, rows = pair(project, folds=5, repeats=2)
    means = rows.groupby(["repeat", "fold"])["gap"].mean()
    expected = stats.t.interval(0.95, 9, means.mean(), np.sqrt(means.var() * (1 / 10 + 80 / 320)))
    assert (run["low"], run["high"]) == pytest.approx(expected)
    Path("small").mkdir()
    shutil.copy("results/weak/metrics.json", "small")
    run = compared(project, "small", "results/good")[1]
    assert (run["low"], run["high"]) == pytest.approx(expected)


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
    assert [outside[key] for key in ("difference", "low", "high")] == pytest.approx(
        [run[key] for key in ("difference", "low", "high")]
    )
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


@pytest.mark.parametrize("design", [{}, {"group_size": 4}, {"folds": 5}])
def test_equally_good_models_rarely_get_a_winner(design):
    assert simulations.winner_rate(300, 400, **design) <= 0.08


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


@pytest.mark.parametrize("scheme", ["latest", "periods", "sites"])
def test_nor_do_they_by_time_or_site(scheme):
    assert simulations.scheme_winner_rate(300, 400, scheme, spread=0.3) < 0.08
