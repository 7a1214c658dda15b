"""With an id, a split survives sorting the file and adding to it."""

import json

import numpy as np
import pytest

import nnclass
from tests.helpers import ADAM, patients

TABLE = patients(2020).assign(
    key=lambda rows: "P" + rows.index.astype(str), family=lambda rows: rows.index // 4
)
SPLITS = [{}, {"folds": 5}, {"group": "family"}, {"group": "family", "folds": 4, "repeats": 2}]


def fit(project, table, name, split, **sections):
    dataset = {"id": "key", "predictors": ["age", "dose", "site"]}
    return project.fit(table, name, dataset, split=split, **sections)


@pytest.mark.parametrize("split", SPLITS)
def test_sorting_the_file_changes_nothing(project, split):
    model = ADAM | {"early_stopping": True}
    first = fit(project, TABLE, "first", split, model=model)
    second = fit(project, TABLE.sample(frac=1, random_state=0), "second", split, model=model)
    assert set(first.read("predictions.csv").splitlines()) == set(
        second.read("predictions.csv").splitlines()
    )
    project.run("compare", first.folder, second.folder, "--max-increase", 1e-12)


@pytest.mark.parametrize("split", SPLITS)
def test_appending_moves_few_rows_and_compare_judges_on_the_rest(project, split):
    first, second = fit(project, TABLE[:2000], "first", split), fit(project, TABLE, "second", split)
    before, after = (each.table("predictions").query("set == 'test'") for each in (first, second))
    places = list(before.columns.intersection(["id", "repeat", "fold"]))
    assert len(before.merge(after, on=places)) >= 0.95 * len(before)
    outcome = project.run("compare", first.folder, second.folder, "--max-increase", 0.01)
    assert "only overlap" in outcome.stdout
    both = before.merge(after, on=places[:2])
    p_first, p_second = (
        np.where(both["actual_x"] == "yes", both[f"p_yes_{side}"], both[f"p_no_{side}"])
        for side in "xy"
    )
    entry = nnclass.compare([first, second]).entries[1]
    assert entry.shared_rows == both["id"].nunique()
    assert entry.difference == pytest.approx(np.log(p_first / p_second).mean())


def test_the_seed_moves_the_rows_and_classes_stay_balanced(project):
    first, second = (fit(project, TABLE, "run", {"seed": seed}).test for seed in (0, 1))
    assert len(set(first.ids.to_pylist()) & set(second.ids.to_pylist())) == pytest.approx(
        505 / 4, rel=0.25
    )
    assert np.array_equal(np.bincount(first.actual), np.bincount(second.actual))


def test_row_numbers_of_different_files_are_not_matched(project):
    first, second = (
        project.fit(TABLE[:2000].iloc[:, :4], "first"),
        project.fit(TABLE[20:].iloc[:, :4], "second"),
    )
    assert "different rows" in nnclass.compare([first, second]).entries[1].reason


def test_a_baseline_with_rows_passes_the_gate_after_rows_are_added(project):
    fit(project, TABLE[:2000], "run", {})
    project.run("baseline", "--out", "scores")
    project.run("baseline", "--out", "rows", "--with-rows")
    fit(project, TABLE, "run", {})
    assert (
        "--with-rows"
        in project.run("compare", "scores", "results", "--max-increase", 0.01, status=1).stderr
    )
    runs = json.loads(
        project.run("compare", "rows", "results", "--max-increase", 0.01, "--json").stdout
    )["runs"]
    assert runs[1]["shared_rows"] > 475
