"""scikit-learn classifiers in a study."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import nnclass
from nnclass import NNClassError, NNClassifier
from tests.helpers import LOGISTIC, patients

FOLDER = Path("results/t-study")
GLM = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)


class WithoutTheFirstClass(LogisticRegression):
    def fit(self, X, y):
        return super().fit(X[y > 0], y[y > 0])


class Unnormalised(DummyClassifier):
    def predict_proba(self, X):
        return np.ones((len(X), 2))


def study(frame=None, overrides=None, **options):
    if frame is not None or not Path("t.csv").exists():
        (patients() if frame is None else frame).to_csv("t.csv", index=False)
    settings = {"vary.model": {"logistic": LOGISTIC}, "split.folds": 5} | (overrides or {})
    return nnclass.study("t.csv", "outcome", overrides=settings, plots=False, jobs=1, **options)


def entries(result):
    return {entry.name: entry for entry in result.comparison.entries}


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"dataset.weight": "w", "split.repeats": 2},
        {"split.folds": None, "split.train_fraction": 0.6},
        {"dataset.extra_train": "../extra.csv", "split.train_fraction": 0.6},
    ],
    ids=["folds", "weights", "holdout", "extra"],
)
def test_scikit_learns_logistic_regression_ties_with_ours(project, overrides):
    def weighted(frame):
        return frame.assign(w=np.random.default_rng(0).uniform(0.2, 3, len(frame)).round(2))

    weighted(patients(60, seed=1)).to_csv("extra.csv", index=False)
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["site"]), remainder="passthrough"
    )
    rivals = {
        "encoded": GLM,
        "by name": make_pipeline(columns, GLM),
        "searched": GridSearchCV(GLM, {"tol": [1e-10]}, cv=2),
    }
    raw = {"ours": NNClassifier("logistic", n_jobs=1)}
    found = entries(study(weighted(patients()), overrides, rivals=rivals, raw_rivals=raw))
    for name in *rivals, *raw:
        assert found[name].difference == pytest.approx(0, abs=1e-6), found[name].reason
    assert not hasattr(GLM, "coef_")


def test_rivals_are_stored_until_a_study_goes_without_them(project):
    rivals = {"forest": RandomForestClassifier(5), "rates": DummyClassifier()}
    first = study(rivals=rivals)
    assert entries(first)["rates"].difference > 0.1
    assert "2 comparisons" in entries(first)["rates"].method
    assert "RandomForestClassifier(n_estimators=5)" in (FOLDER / "compare.html").read_text()
    expected = first.comparison.as_json()
    assert json.loads(project.run("compare", FOLDER, "--json").stdout) == expected
    assert nnclass.load(FOLDER).comparison.as_json() == expected
    assert study(rivals=rivals).comparison.as_json() == expected
    from_csv = nnclass.compare([FOLDER / "logistic", FOLDER / "rival-forest.csv"]).entries[1]
    assert from_csv.difference == pytest.approx(entries(first)["forest"].difference)
    assert list(entries(nnclass.evaluate(FOLDER, "t.csv", plots=False))) == ["logistic"]

    shutil.copytree(FOLDER, "kept")
    study(patients(seed=1))
    assert list(entries(nnclass.load(FOLDER))) == ["logistic"] and not list(FOLDER.glob("rival*"))

    # As if a study had been stopped after its variants were refitted.
    shutil.copytree(FOLDER / "logistic", "kept/logistic", dirs_exist_ok=True)
    assert "has changed" in entries(nnclass.load("kept"))["forest"].reason
    shutil.copy("kept/rival-rates.npz", "kept/rival-forest.npz")
    assert "was changed" in project.run("compare", "kept", status=2).stderr


def test_a_rival_that_fails_costs_no_other(project):
    rivals = {
        "raises": MultinomialNB(),
        "odd": Unnormalised(),
        "slow": LogisticRegression(max_iter=1),
    }
    result = study(rivals=rivals)
    assert "In fold 1, it raised ValueError: Negative values" in result.failures["raises"]
    assert "not probabilities" in result.failures["odd"]
    assert nnclass.load(FOLDER).failures == result.failures
    assert entries(result)["slow"].verdict
    assert "did not converge in 5 of 5" in entries(result)["slow"].warnings[0]


def test_a_probability_of_zero_gets_a_finite_loss_and_a_warning(project):
    frame = patients(classes="abc")
    rivals = {"tree": DecisionTreeClassifier(), "partial": WithoutTheFirstClass()}
    found = entries(study(frame, rivals=rivals))
    assert 1 < found["tree"].cross_entropy < 4 and "exactly 0" in found["tree"].warnings[0]
    assert f"In {(frame['outcome'] == 'a').sum()} predictions" in found["partial"].warnings[0]
    stored = pd.read_csv(FOLDER / "rival-partial.csv").query("set == 'test'")
    np.testing.assert_allclose(stored["p_a"], 1 / 385)  # 0.5 / 192, in a row that then sums to 1.


def test_rivals_join_each_share_of_a_learning_curve(project):
    result = study(overrides={"vary.split.train_fraction": [0.5, 1]}, rivals={"glm": GLM})
    for share in 0.5, 1:
        assert entries(result)[f"glm,train_fraction={share}"].difference == pytest.approx(
            0, abs=1e-6
        )
    assert [point["line"] for point in result.comparison.learning_curve][2:] == ["glm", "glm"]


@pytest.mark.parametrize(
    "rivals, reason",
    [
        ({"Logistic": GLM}, "already has a model called"),
        ({"a/b": GLM}, "cannot name a rival"),
        ({3: GLM}, "cannot name a rival"),
        ([GLM], "needs a name"),
        ({"svm": LinearSVC()}, "no `predict_proba`"),
        ({"class": RandomForestClassifier}, "can be cloned"),
        ({"near": KNeighborsClassifier()}, "no `sample_weight`"),
    ],
)
def test_a_rival_that_cannot_take_part_is_refused_before_any_fit(project, rivals, reason):
    with pytest.raises(NNClassError, match=reason):
        study(overrides={"dataset.weight": "dose"}, rivals=rivals)
    assert not FOLDER.exists()
