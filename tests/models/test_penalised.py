"""Logistic regression under `penalty`. Expected values come from tests/r/penalised.R."""

import numpy as np
import pandas as pd
import pytest

from nnclass import NNClassifier
from nnclass.data.builtin.cirrhosis import BUNDLED
from tests.helpers import LOGISTIC, ROOT, patients, shares

GLMNET = pd.read_csv(ROOT / "tests/r/penalised.csv")
AUTO = LOGISTIC | {"penalty": "auto"}


def narrow_table():
    table = pd.read_csv(BUNDLED).dropna(subset="Drug")
    columns = ["Age", "Sex", "Edema", "Albumin", "Bilirubin", "Prothrombin"]
    return table[columns], table["Status"].to_numpy(), {"interactions": [["Age", "Sex"]]}


def wide_table():
    rows = np.arange(1, 121)
    columns = np.arange(1, 301)
    waves = np.sin(np.outer(rows**2, columns) + columns**2)
    x = np.hstack([waves[:, :150] + waves[:, -1:], waves[:, 150:] > 0.985])
    signal = x[:, 0] - x[:, 1] + 2 * x[:, 150] + np.cos(rows)
    return x, np.array(list("abc"))[np.digitize(signal, [-0.5, 0.5])], {}


def fit(x, y, weights=None, **model):
    return NNClassifier(LOGISTIC | model, n_jobs=1).fit(x, y, sample_weight=weights)


def noise(rows, columns, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, columns)).round(3)
    return pd.DataFrame(x).add_prefix("x")


def sparse_table(rows=300):
    """Of 30 columns, only the first two bear on the outcome."""
    table = noise(rows, 30)
    logits = 2 * table["x0"] - 2 * table["x1"] + np.random.default_rng(1).logistic(size=rows)
    return table.assign(outcome=np.where(logits > 0, "yes", "no"))


@pytest.mark.parametrize(
    "case",
    list(GLMNET.itertuples()),
    ids=lambda case: f"{case.table}-{case.classes}-{case.mix}-{case.is_weighted}",
)
def test_a_stated_strength_gives_glmnets_coefficients(case):
    x, y, model = narrow_table() if case.table == "narrow" else wide_table()
    if case.classes == 2:
        y = y == max(y)
    weights = 1 + np.arange(1, len(y) + 1) % 4 if case.is_weighted else None
    by_mix = {0: {"penalty": "ridge"}, 1: {"penalty": "lasso"}}
    model |= by_mix.get(case.mix, {"penalty": "auto", "mix": case.mix})
    estimates = fit(x, y, weights, strength=case.strength, **model).coefficients_["estimate"]
    expected = np.array(case.estimates.split(), float)
    np.testing.assert_allclose(estimates, expected, rtol=0, atol=1e-4)
    np.testing.assert_array_equal(estimates == 0, expected == 0)


def test_a_lasso_finds_the_true_columns_and_says_what_it_did(project):
    result = project.fit(sparse_table(), model=LOGISTIC | {"penalty": "lasso"}, plots=True)
    table = result.table("coefficients").set_index("term")
    assert table["estimate"]["x0"] > 1
    assert table["estimate"]["x1"] < -1
    assert table[["std_error", "z", "p_value", "odds_ratio_low"]].isna().all(axis=None)
    assert not result.has("joint_tests.csv")
    is_zero = table["estimate"] == 0
    assert is_zero.sum() >= 15
    assert list(table["note"].str.contains("left it at 0")) == list(is_zero)

    (chosen,) = result.table("tuning").query("chosen").itertuples()
    assert result.table("fit")["strength"][0] == chosen.strength
    settings = f"lasso of strength {chosen.strength:g}"
    assert result.metrics["model"]["description"] == f"logistic, tuned {settings}"
    assert settings in result.read("equation.txt").decode()
    page = result.read("report.html").decode()
    assert f"{settings}; strength chosen by 5-fold cross-validation" in page
    assert f"{is_zero.sum()} of 30 terms at 0)" in page
    assert result.has("figures/tuning.png")


def test_stating_what_auto_chose_gives_the_same_model(project):
    table = patients(classes="abc")
    terms = {"splines": ["age"], "interactions": [["dose", "site"]]}
    tuned = project.fit(table, model=AUTO | terms)
    chosen = tuned.table("fit")[["strength", "mix"]].iloc[0].to_dict()
    stated = project.fit(table, "stated", model=AUTO | terms | chosen | {"shrink_rare": True})
    predictions = [shares(each.table("predictions")) for each in (tuned, stated)]
    np.testing.assert_allclose(*predictions, atol=1e-3)
    assert not stated.has("tuning.csv")


def test_rare_indicators_are_shrunk_as_even_ones_are_whichever_way_they_are_coded():
    random = np.random.default_rng(0)
    x = (random.random((300, 3)) < [0.02, 0.2, 0.97]).astype(float)
    y = x @ [2, 1, -2] + random.logistic(size=300) > -2
    model = fit(x, y, penalty="ridge", strength=0.1, shrink_rare=True)
    # At the maximum, each score balances the pull on a term whose spread is 0.5.
    scores = (y - model.predict_proba(x)[:, 1]) @ x / len(x)
    np.testing.assert_allclose(scores, 0.1 * 0.5**2 * model.coefficients_["estimate"][1:], 1e-5)


@pytest.mark.parametrize(
    "rows, columns, classes, tables", [(30, 100, 2, 25), (60, 10, 3, 10), (200, 600, 10, 1)]
)
def test_noise_stays_near_the_class_rates(rows, columns, classes, tables):
    losses = []
    for seed in range(tables):
        x = noise(rows + 200, columns, seed)
        model = fit(x[:rows], np.arange(rows) % classes, penalty="auto")
        losses.append(-np.log(model.predict_proba(x[rows:])).mean())
    assert np.mean(losses) < 1.04 * np.log(classes)


def test_a_signal_in_the_difference_of_like_columns_is_found():
    x = noise(2000, 60)
    change = x["x1"]
    y = change + 2 * x["x2"] + np.random.default_rng(1).logistic(size=len(x)) > 0
    x["x1"] = x["x0"] + change / 100
    slopes = fit(x, y, penalty="auto").coefficients_["estimate"][1:3]
    np.testing.assert_allclose(slopes, [-100, 100], rtol=0.5)


def test_auto_takes_a_lasso_where_few_of_many_columns_matter(project):
    table = sparse_table().join(noise(300, 300, seed=2).add_prefix("more_"))
    assert project.fit(table, model=AUTO).table("fit")["mix"][0] == 1


def test_the_folds_keep_groups_together(project):
    """Each person's rows are near copies, so folds of rows would reward learning them by heart."""
    people = noise(60, 40).assign(outcome=["no", "yes"] * 30, person=range(60))
    table = people.loc[people.index.repeat(4)].reset_index(drop=True)
    table["x0"] += np.arange(240) % 4 / 100
    result = project.fit(table, model=AUTO, split={"group": "person"})
    assert result.table("tuning")["cross_entropy"].min() > 0.6


def test_the_folds_are_weighted():
    """The rows that count have a clear signal, and the others its opposite."""
    x = noise(400, 2)
    counts = np.arange(400) < 200
    y = (3 * x["x0"] + np.random.default_rng(1).logistic(size=400) > 0) == counts
    model = fit(x, y, np.where(counts, 1000, 1), penalty="auto")
    assert model.coefficients_["estimate"][1] == pytest.approx(3, abs=0.7)


def test_a_long_table_is_tuned_on_a_sample_that_keeps_its_rare_class(project):
    table = noise(80_000, 2)
    logits = table["x0"] - 5 + np.random.default_rng(1).logistic(size=len(table))
    result = project.fit(table.assign(outcome=logits > 0), model=AUTO)
    assert "within a sample of" in result.table("fit")["method"][0]
    np.testing.assert_allclose(result.table("coefficients")["estimate"], [-5, 1, 0], atol=0.15)


@pytest.mark.parametrize("labels", [[0, 1], [0] * 49 + [1]])
def test_a_class_that_cannot_be_held_out_leaves_the_class_rates(labels):
    model = fit(noise(len(labels), 2), labels, penalty="auto")
    assert any("too few rows or groups for choosing" in str(each) for each in model.notices_)
    np.testing.assert_allclose(model.predict_proba(noise(2, 2))[:, 1], np.mean(labels))


@pytest.mark.parametrize(
    "model, cause",
    [
        ({"penalty": "ridge", "l2": 0.1}, "`penalty` and `l2` both"),
        ({"strength": 0.1}, "`strength` needs a `penalty`"),
        ({"shrink_rare": False}, "`shrink_rare` needs a `penalty`"),
        ({"penalty": "auto", "strength": 0.1}, "`strength` needs a `mix`"),
        ({"penalty": "lasso", "mix": 0.5}, "a lasso has its own `mix`"),
    ],
)
def test_keys_that_disagree_are_refused(project, model, cause):
    assert cause in project.refusal(model=LOGISTIC | model)
