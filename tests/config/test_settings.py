"""Every setting applies, is refused with the reason, or is said to have no effect."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import nnclass
from nnclass.config.loading import open_config
from tests.helpers import LOGISTIC, NETWORK, patients

TABLE = patients().assign(
    **{"Q3.1": np.arange(240) % 17 + 1.5},
    kind=np.resize([1, 99, 3, 4, 7], 240),
    w=np.resize([1, 2], 240),
    seen=pd.date_range("2023-01-01", periods=240).astype(str),
    patient=[f"p{row // 2}" for row in range(240)],
)
DATASET = {"kind": "table", "path": "run.csv", "target": "outcome"}


def child(text):
    Path("child.yaml").write_text(f"extends: run.yaml\n{text}\n")
    return "child.yaml"


def fitted(project, path, *settings):
    words = [word for setting in settings for word in ("--set", setting)]
    project.run("fit", path, "--no-plots", "--jobs", 1, *words)
    return nnclass.load(Path("results", Path(path).stem))


def refused(project, path, *settings):
    words = [word for setting in settings for word in ("--set", setting)]
    return project.run("check", path, *words, status=2).stderr


def test_a_named_variant_with_no_value_removes_the_key(project):
    path = project.config(
        TABLE, dataset={"weight": "w"}, vary={"dataset.weight": {"plain": None, "weighted": "w"}}
    )
    varied = fitted(project, path)
    assert {name: run.config["dataset"].get("weight") for name, run in varied.items()} == {
        "plain": None,
        "weighted": "w",
    }
    assert list(fitted(project, child("vary: {dataset.weight: {weighted: , other: kind}}"))) == [
        "plain",
        "other",
    ]


def test_null_in_a_list_removes_the_key(project):
    model = LOGISTIC | {"l2": 0.1}
    grid = {"model.l2": [None, 0.01], "decision.threshold": [None, 0.2]}
    varied = fitted(project, project.config(model=model, decision={"threshold": 0.4}, vary=grid))
    plain = varied["l2=null,threshold=null"].config
    assert plain["model"]["l2"] == 0
    assert "decision" not in plain
    assert list(
        fitted(project, "run.yaml", "vary.decision.threshold=", "vary.model.l2=[~, 1]")
    ) == [
        "l2=null",
        "l2=1",
    ]
    swept = fitted(project, project.config(name="s", model=model, sweep={"model.l2": [9, None]}))
    assert swept.table("sweep")["point"][0] == "l2=null"
    again = fitted(project, swept.folder / "config.yaml")
    assert again.read("predictions.csv") == swept.read("predictions.csv")


L2 = {"model.l2": [0, 1]}
MODELS = {"model": {"a": LOGISTIC, "b": {"kind": "trees"}}}


@pytest.mark.parametrize(
    ("sections", "text", "settings", "cause"),
    [
        ({"vary": L2, "sweep": dict(L2)}, "", [], "`model.l2` is swept"),
        ({"vary": L2}, "model: {l2: 0.5}", [], "`model.l2` is varied at run.yaml"),
        ({"vary": MODELS}, "model: {l2: 0.5}", [], "`model` is varied"),
        ({"sweep": L2}, "model: {l2: 0.5}", [], "`model.l2` is swept at run.yaml"),
        ({"sweep": L2}, "", ["model.l2=0.5"], "`model.l2` is swept"),
        ({"sweep": L2}, "", ["model={kind: logistic, l2: 3}"], "`model.l2` is swept"),
        ({"sweep": L2 | {"model": [LOGISTIC]}}, "", [], "would replace `model.l2`"),
        ({"vary": MODELS}, "", ["model.kind=logistic"], "differ in `model.kind`"),
        ({"vary": L2 | {"seed": None}}, "", [], "`seed` has no values"),
        ({"sweep": L2 | {"model.splines": None}}, "", [], "`model.splines` has no values"),
        ({}, "model: {splins: }", [], "Did you mean 'splines'"),
        ({}, "", ["model.splins="], "Did you mean 'splines'"),
        ({"vary": L2}, "", ["vary.model.l3="], "no key 'model.l3'"),
        ({}, "", ["dataset.missing=#N/A"], "as a comment"),
        ({}, "", ["extends=run.yaml"], "cannot be set"),
        ({"model": NETWORK | {"momentum": 0.9}}, "", [], "Add `optimizer: momentum`"),
    ],
)
def test_a_setting_that_would_be_lost_is_refused(project, sections, text, settings, cause):
    project.config(**sections)
    assert cause in refused(project, child(text), *settings)


def test_a_child_can_stop_varying_a_key_and_set_it(project):
    project.config(vary=L2)
    result = fitted(project, child("model: {l2: 0.5}\nvary: {model.l2: null}"))
    assert result.config["model"]["l2"] == 0.5


def test_a_dotted_column_can_be_varied_swept_and_set(project):
    key = "model.splines.Q3.1"
    path = project.config(TABLE, model=LOGISTIC | {"splines": {"Q3.1": 4}}, vary={key: [3, 5]})
    varied = fitted(project, path, "dataset.transform.Q3.1=log", "dataset.missing.Q3.1=[2.5]")
    config = varied["Q3.1=5"].config
    assert config["model"]["splines"] == {"Q3.1": 5}
    assert config["dataset"]["transform"] == {"Q3.1": "log"}
    assert config["dataset"]["missing"] == {"Q3.1": ["2.5"]}
    swept = fitted(project, project.config(TABLE, name="swept", sweep={key: [None, 3]}))
    again = fitted(project, swept.folder / "config.yaml", "dataset.missing.Q3.1=[0]")
    assert again.read("sweep.csv") == swept.read("sweep.csv")


NAMES = st.lists(st.sampled_from(["Q3", "1", "kind", "model", "vary"]), min_size=1, max_size=3).map(
    ".".join
)
COLUMNS = st.dictionaries(NAMES, st.sampled_from([["7"], ["8", "9"]]), max_size=3)


@given(present=COLUMNS, name=NAMES, value=st.sampled_from([["0"], ["1", "2"]]))
def test_any_column_can_be_named_by_a_dotted_key(present, name, value):
    config = {"dataset": DATASET | {"missing": present}}
    key = f"dataset.missing.{name}"
    assert open_config(config, {key: value}).config.dataset.missing == present | {name: value}
    varied = open_config(config | {"vary": {key: {"only": value}}}).experiments[0]
    assert varied.config.dataset.missing == present | {name: value}


@given(parent=COLUMNS, added=COLUMNS)
def test_mappings_of_columns_merge_whatever_their_names(tmp_path_factory, parent, added):
    path = tmp_path_factory.getbasetemp() / "parent.yaml"
    path.write_text(yaml.safe_dump({"dataset": DATASET | {"missing": parent}}))
    config = open_config({"extends": path, "dataset": {"missing": added}}).config
    assert config.dataset.missing == parent | added


def test_a_column_called_kind_merges(project):
    project.config(TABLE, dataset={"missing": {"age": [0]}})
    result = fitted(project, child("dataset: {missing: {kind: [99]}}"))
    assert result.config["dataset"]["missing"] == {"age": ["0"], "kind": ["99"]}


def test_a_parent_with_no_kind_keeps_its_keys(project):
    project.config(model={"l2": 0.5})
    assert fitted(project, child("model: {kind: logistic}")).config["model"]["l2"] == 0.5


def test_time_replaces_a_parents_other_way_to_split(project):
    project.config(TABLE, split={"leave_out": "site"})
    split = fitted(project, child("split: {time: seen}")).config["split"]
    assert (split["time"], split.get("leave_out")) == ("seen", None)


def test_removing_a_key_does_not_make_its_section(project):
    result = fitted(project, project.config(model=NETWORK), "model.early_stopping.patience=")
    assert "early_stopping" not in result.config["model"]


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        ({"predictors": ["age"], "dates": ["seen"]}, "`predictors` leaves out"),
        ({"weight": "w", "transform": {"w": "log"}}, "is the `dataset.weight`"),
        ({"id": "patient", "keep": ["patient"]}, "is the `id`"),
        ({"categorical": ["kind"], "keep": ["KIND"]}, "both name 'kind'"),
        ({"predictors": ["age", "dose"], "drop": ["Age"]}, "both name 'age'"),
        ({"transform": {"dose": "log", "Dose": "sqrt"}}, "names 'dose' twice"),
        ({"id": "outcome"}, "both the `target` and the `id`"),
    ],
)
def test_a_column_setting_that_cannot_apply_is_refused(project, dataset, cause):
    assert cause in project.refusal(TABLE, dataset=dataset)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (
            {"dataset": {"predictors": ["age"], "transform": {"dose": "log"}}},
            "warning: `transform` has no effect on 'dose', which `predictors` leaves out.",
        ),
        (
            {"dataset": {"drop": ["site"], "categorical": ["site"]}},
            "note: `categorical` has no effect on 'site', which `drop` leaves out.",
        ),
        ({"dataset": {"keep": ["site"]}}, "warning: `keep` has no effect on 'site'"),
        ({"sweep": {"scaling": ["robust", "none"]}}, "warning: Sweeping `scaling` has no effect"),
        ({"scaling": "standard"}, "note: `scaling` has no effect"),
        (
            {"model": NETWORK | {"optimizer": "gd", "momentum": 0.5}},
            "warning: `momentum` has no effect",
        ),
        ({"model": NETWORK | {"hidden": [], "dropout": 0.5}}, "note: `dropout` has no effect"),
    ],
)
def test_a_setting_that_variants_may_share_is_said_to_have_no_effect(project, sections, words):
    project.fit(**sections)
    assert words in project.last.stderr


def test_the_id_can_also_be_the_group(project):
    result = project.fit(TABLE, dataset={"id": "patient"}, split={"group": "patient"})
    assert result.table("predictions")["id"].str.startswith("p").all()


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ("model.splines=100000", "from 3 to 12 knots"),
        ("model.splines=1", "from 3 to 12 knots"),
        ("model.splines={age: [1, x, 3]}", "valid number"),
        ("model={kind: network, hidden: guidline}", "`guideline`"),
        ("model={kind: network, early_stopping: 5}", "`true`, `false`"),
        ("model.l2=1e308", "at most 1e+15"),
        ("model.splines={age: [-1e308, 0, 1e308]}", "a knot must lie within"),
        ("decision.weights=balance", "`balanced`"),
        ("dataset.transform=log", "{COLUMN: ...}"),
        ("model={kind: trees, leaf_rows: 1e12}", "less than"),
    ],
)
def test_a_schema_error_says_what_is_wanted(project, setting, remedy):
    assert remedy in refused(project, project.config(), setting)


@pytest.mark.parametrize(("labels", "first"), [([0.0, 1.0, 2.0], 1.0), ([False, True], True)])
def test_a_chain_names_a_class_as_python_does(labels, first):
    X = patients()[["age", "dose"]]
    stages = [{"class": label, "model": LOGISTIC} for label in (first, *labels[2:])]
    model = nnclass.NNClassifier({"kind": "chain", "stages": stages}).fit(X, np.resize(labels, 240))
    assert list(model.classes_) == labels
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), 1 / len(labels), atol=0.01)


@pytest.mark.parametrize(
    "categorical", [pd.Index(["kind", "w"]), np.array([1, 2]), [False, True, True], (1, -1)]
)
def test_categorical_takes_what_scikit_learn_does(categorical):
    model = nnclass.NNClassifier("logistic", categorical=categorical)
    terms = model.fit(TABLE[["age", "kind", "w"]], TABLE["outcome"]).coefficients_["term"]
    assert {"age", "kind=99", "w=2"} <= set(terms)
