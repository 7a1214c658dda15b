"""Which class is the event, and labels that look like missing values."""

from pathlib import Path

import numpy as np
import pyreadstat
import pytest
import yaml

from tests.helpers import patients


def labelled(*labels):
    return patients().assign(outcome=np.resize(np.array(labels, object), 240))


def written_classes(path="configs/t.yaml"):
    return yaml.safe_load(Path(path).read_text())["dataset"].get("classes")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["good", "good", "bad"], ["good", "bad"]),
        ([1, 1, 0], ["0", "1"]),
        ([1, 1, -1], ["-1", "1"]),
        ([2, 2, 1], ["2", "1"]),
        ([1, 1, 2], ["1", "2"]),
        (["Y", "Y", "N"], ["N", "Y"]),
        (["Yes", "Yes", "no"], ["no", "Yes"]),
        ([True, True, False], ["False", "True"]),
        (["b", "a"], ["a", "b"]),
    ],
)
def test_init_writes_the_event_last_and_says_so(project, labels, classes):
    labelled(*labels).to_csv("t.csv", index=False)
    outcome = project.run("init", "t.csv", "--target", "outcome")
    assert written_classes() == classes
    assert f"The event is '{classes[1]}'" in outcome.stderr


@pytest.mark.parametrize(
    ("names", "classes"),
    [({0: "alive", 1: "dead"}, ["alive", "dead"]), ({0: "Yes", 1: "No"}, ["No", "Yes"])],
)
def test_value_labels_name_the_event(project, names, classes):
    table = labelled(1, 1, 0).astype({"outcome": int})
    pyreadstat.write_dta(table, "t.dta", variable_value_labels={"outcome": names})
    project.run("init", "t.dta", "--target", "outcome")
    assert written_classes() == classes
    project.run("check", "configs/t.yaml")


def test_study_writes_the_event_last_and_more_classes_keep_their_order(project):
    labelled("good", "good", "bad").to_csv("t.csv", index=False)
    labelled("b", "b", "a", "c").to_csv("u.csv", index=False)
    quick = "--set", "vary.model=[{kind: logistic}]", "--no-plots", "--jobs", 1
    assert (
        "The event is 'bad'" in project.run("study", "t.csv", "--target", "outcome", *quick).stderr
    )
    assert written_classes("configs/t-study.yaml") == ["good", "bad"]
    project.run("init", "u.csv", "--target", "outcome")
    assert written_classes("configs/u.yaml") is None


@pytest.mark.parametrize("dataset", [{}, {"categorical": ["outcome"]}])
@pytest.mark.parametrize("mark", ["null", "NA", "n/a"])
def test_a_label_read_as_missing_is_named(project, mark, dataset):
    project.fit(labelled("gain", "loss", mark, ""), dataset=dataset)
    warning = f"warning: Left out 60 rows of run.csv whose 'outcome' is '{mark}'"
    assert warning in project.last.stderr
    assert "note: Left out 60 rows of run.csv with no 'outcome'." in project.last.stderr
    for labels in [mark], ["gain", mark]:
        message = project.refusal(labelled(*labels), name="few", dataset=dataset)
        assert f"'{mark}' counts as missing" in message
        assert "`classes:`" in message


def test_either_remedy_ends_the_warning_and_test_rows_get_it_too(project):
    table = labelled("gain", "loss", "null")
    for dataset in {"classes": ["gain", "loss", "null"]}, {"missing": {"outcome": ["null"]}}:
        project.fit(table, dataset=dataset)
        assert "counts as missing" not in project.last.stderr
    table.to_csv("test.csv", index=False)
    project.fit(labelled("gain", "loss"), split={"test_path": "test.csv"})
    assert "warning: Left out 80 rows of test.csv whose 'outcome' is 'null'" in project.last.stderr
