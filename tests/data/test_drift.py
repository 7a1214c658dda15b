"""`predict` says when new rows are unlike the training rows, and is otherwise quiet."""

import re

import pytest

import nnclass
from tests.helpers import SHARED, needs_shared, patients

NEW = patients(60, seed=1)


def said(project, table):
    table.to_csv("new.csv", index=False)
    return project.run("predict", "results/run", "new.csv").stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"age": NEW["age"] * 365}, "'age' is about 3[4-8]0 times larger"),
        ({"dose": NEW["dose"] / 1000}, "'dose' is about [\\d,]+ times smaller"),
        ({"age": NEW["age"] * 2.2}, "'age' is (far )?outside the training range, about 30 to 79"),
        ({"age": NEW["age"].mask(NEW.index < 6, 500)}, "'age' is far outside .* in 6 of 60 rows"),
        (
            {"site": NEW["site"].replace("Oslo", "OSL")},
            "'site' has unseen levels in \\d\\d% of rows",
        ),
        ({"dose": NEW["dose"].mask(NEW.index < 30)}, "'dose' is blank in 50% of rows, against 0%"),
    ],
)
def test_the_column_is_named(project, change, words, monkeypatch):
    result = project.fit()
    with pytest.warns(UserWarning) as caught:
        nnclass.predict(result, NEW.assign(**change))
    monkeypatch.setattr("nnclass.data.io.delimited._BLOCK_CHARACTERS", 97)
    assert re.search(f"^warning: {words}", said(project, NEW.assign(**change)))
    assert re.match(words, str(caught[0].message))


def test_a_row_of_totals_and_an_absent_id(project):
    project.fit(patients().rename_axis("id").reset_index(), dataset={"id": "id"})
    assert "no column 'id'" in said(project, NEW)
    assert "may hold totals" in said(project, NEW.assign(id=[*range(59), "Total"]))


def test_one_row_in_other_units_and_the_estimator(project):
    project.fit()
    assert "warning: 'age'" in said(project, NEW[:1].assign(age=20_000))
    table = patients()
    model = nnclass.NNClassifier("logistic").fit(table[["age", "dose"]], table["outcome"])
    with pytest.warns(UserWarning, match="'age' is about"):
        model.predict(NEW[["age", "dose"]] * [365, 1])


@pytest.mark.filterwarnings("error")
def test_ordinary_rows_get_no_word(project):
    result = project.fit()
    for seed, rows in enumerate([1] * 40 + [3, 10, 30, 100, 3000] * 4):
        nnclass.predict(result, patients(rows, seed=seed + 1))
    assert not said(project, NEW.query("age > 65 and site == 'Oslo'"))


@needs_shared
def test_the_shared_tables_get_a_config_that_fits_and_their_test_rows_are_ordinary(project):
    drifted = []
    for path in (paths := sorted(SHARED.glob("*suite/*.csv.gz"))):
        project.run("init", path, "--target", "target")
        config = f"configs/{path.name.removesuffix('.csv.gz')}.yaml"
        model = {"kind": "network", "iterations": 1, "hidden": []}
        result = nnclass.fit(config, overrides={"model": model}, plots=False)
        assert "drop" not in [key for key, value in result.config["dataset"].items() if value]
        drifted += {path.name for notice in result.notice_details if notice.kind == "drift"}
    assert len(paths) == 33 and len(drifted) <= 2, drifted
