"""`evaluate`: its folder, the fields of the new rows, and the rows that a model has seen."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnclass
from tests.helpers import LOGISTIC, ROOT, contents, patients

BY_ID = {"id": "id"}


def cohort(seed, rows=240, first=1):
    return patients(rows, seed=seed).assign(id=range(first, first + rows))


def saved(table, name):
    Path(name).parent.mkdir(exist_ok=True)
    table.to_csv(name, index=False)
    return name


def evaluate(project, run, table, *words, status=0):
    return project.run("evaluate", run, table, *words, "--no-plots", status=status)


def trained_on(run, table):
    return nnclass.evaluate(run, table, plots=False).metrics["evaluated"]["rows_trained_on"]


def evaluations():
    return sorted(path.name for path in Path("results").glob("*-on-*"))


@pytest.mark.parametrize(
    ("first", "second"),
    [("feb/x.csv", "mar/x.csv"), ("x.2023.csv", "x.2024.csv"), ("x.csv", "x.csv")],
)
def test_another_table_gets_another_folder(project, first, second):
    project.fit()
    evaluate(project, "results/run", saved(cohort(1), first), "--recalibrate", "slope")
    (name,) = evaluations()
    before = contents(f"results/{name}")
    for _ in range(2):
        evaluate(project, "results/run", saved(cohort(2), second), "--recalibrate", "slope")
    assert len(evaluations()) == 2
    assert (
        "another table" in evaluate(project, "results/run", second, "--name", name, status=2).stderr
    )
    assert contents(f"results/{name}") == before


def test_another_model_gets_another_folder(project):
    for name, l2, threshold in ("one", 0, 0.5), ("two", 1, 0.5), ("three", 0, 0.2):
        vary = {"model": {"plain": LOGISTIC | {"l2": l2}}}
        project.fit(name=name, vary=vary, decision={"threshold": threshold})
        evaluate(project, f"results/{name}/plain", saved(cohort(1), "x.csv"))
    assert evaluations() == ["plain-on-x", "three-plain-on-x", "two-plain-on-x"]


def test_an_updated_model_outlives_refits(project):
    project.fit()
    update = "results/run", saved(cohort(1), "x.csv"), "--recalibrate", "slope", "--name", "updated"
    evaluate(project, *update)
    before = contents("results/updated")
    project.fit(model=LOGISTIC | {"l2": 1})
    assert "earlier model" in evaluate(project, *update, status=2).stderr
    assert (
        "holds an evaluation" in project.run("fit", project.config(name="updated"), status=2).stderr
    )
    assert contents("results/updated") == before


def test_a_row_is_known_by_its_id_and_its_values(project):
    extra = saved(cohort(1, 80, first=1000), "extra.csv")
    run = project.fit(cohort(0), dataset=BY_ID | {"extra_train": extra})
    assert "trained on 80 of these 80" in evaluate(project, run.folder, extra).stderr
    assert trained_on(run, cohort(0)[::-1]) == 180
    assert trained_on(run, cohort(2)) == 0
    assert trained_on(run, cohort(0).assign(age=cohort(0)["age"] + 1)) == 0
    updated = nnclass.evaluate(run, cohort(2), recalibrate="intercept", plots=False)
    assert [trained_on(updated, table) for table in (cohort(0), cohort(2), extra)] == [180, 240, 80]


def test_rows_with_few_values_that_agree_by_chance_are_not_counted(project):
    run = project.fit(cohort(0), dataset=BY_ID | {"predictors": ["site"]})
    assert (trained_on(run, cohort(1)), trained_on(run, cohort(0))) == (0, 180)


@pytest.mark.parametrize("stored", ["format1", "format2"])
def test_earlier_formats_know_their_rows_too(project, stored):
    run = nnclass.load(shutil.copytree(ROOT / "tests" / stored / "logistic", "old"))
    table = pd.read_csv(ROOT / "tests" / stored / "table.csv")
    others = table.assign(age=table["age"] + 1)
    updated = nnclass.evaluate(run, others, recalibrate="slope", plots=False)
    assert updated.metrics["evaluated"]["rows_trained_on"] < 0.1 * len(table)  # Blank ages.
    assert trained_on(run, table) == len(run.train) <= trained_on(updated, table)


def test_weights_groups_and_subgroups_of_the_new_rows(project):
    run = project.fit()
    new = cohort(1).assign(unit=np.arange(240) // 4)
    new["w"] = np.where(new["outcome"] == "no", 5, 1)
    options = "--weight", "w", "--group", "unit", "--subgroup", "site", "--recalibrate", "intercept"
    evaluate(project, run.folder, saved(new, "x.csv"), *options, "--name", "updated")
    updated = nnclass.load("results/updated")
    risks = nnclass.predict(updated, new)["p_yes"]
    rate = np.average(new["outcome"] == "yes", weights=new["w"])
    assert np.average(risks, weights=new["w"]) == pytest.approx(rate, abs=1e-6)
    scored = updated.table("predictions").query("set == 'test'")
    assert scored.groupby("group")["fold"].nunique().max() == 1
    assert set(updated.metrics["test"]["subgroups"]) == set(new["site"])
    config = updated.config
    named = config["dataset"]["weight"], config["split"]["group"], config["subgroup"]
    assert named == ("w", "unit", "site")
    refusal = evaluate(project, run.folder, "x.csv", "--weight", "ww", status=2).stderr
    assert "no column 'ww', which --weight names" in refusal


def test_each_variant_is_evaluated(project):
    varied = project.fit(vary={"model.l2": [0, 1]})
    evaluate(project, "results/run", saved(cohort(1), "x.csv"))
    evaluated = nnclass.load("results/run-on-x")
    for name, run in varied.items():
        alone = nnclass.evaluate(run, "x.csv", out="alone", plots=False)
        assert evaluated[name].metrics["test"] == alone.metrics["test"]
    assert evaluated.comparison.entries[1].verdict
    assert nnclass.evaluate(varied, "x.csv", plots=False).folder == evaluated.folder


def test_complete_cases_are_set_beside_complete_cases(project):
    def with_blanks(seed):
        table = cohort(seed, first=1000 * seed)
        table["seen"] = pd.date_range("2020-01-01", periods=240, freq="5D").strftime("%Y-%m-%d")
        for at, column in enumerate(["age", "site", "seen"]):
            table[column] = table[column].mask(table.index % 12 == at)
        return table

    dataset = BY_ID | {"impute": "complete", "dates": ["seen"]}
    split = {"test_path": saved(with_blanks(1), "x.csv")}
    run = project.fit(with_blanks(0), dataset=dataset, split=split)
    assert "Left out 60 rows with a blank" in evaluate(project, run.folder, "x.csv").stderr
    found = nnclass.load("results/run-on-x").metrics["test"]
    assert found["rows"] == 180
    assert found["cross_entropy"] == pytest.approx(run.metrics["test"]["cross_entropy"])
