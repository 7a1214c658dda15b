import numpy as np
import pandas as pd
import pytest

import nnclass
from tests.helpers import LOGISTIC, MODELS, NETWORK, patients, shares

TABLE = patients(300, "abc").assign(
    w=np.random.default_rng(1).integers(1, 4, 300), part=["train"] * 220 + ["test"] * 80
)
GIVEN = {"column": "part"}


def predicted(result):
    return shares(nnclass.predict(result, TABLE))


@pytest.mark.parametrize("scaling", ["standard", "robust"])
@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize("model", [LOGISTIC, LOGISTIC | {"splines": True}, NETWORK])
def test_a_weight_is_as_many_copies(project, model, classes, scaling):
    table = TABLE[TABLE["outcome"].isin(list(classes))]
    table = table.assign(dose=table["dose"].mask(table.index % 17 == 0))
    options = {"split": GIVEN, "model": model, "scaling": scaling}
    weighted = project.fit(table, "weighted", {"weight": "w"}, **options)
    copies = table.loc[table.index.repeat(table["w"])].drop(columns="w")
    repeated = project.fit(copies, "repeated", **options)
    np.testing.assert_allclose(predicted(weighted), predicted(repeated), atol=2e-5)
    found, expected = weighted.metrics["test"], repeated.metrics["test"]
    for key in "cross_entropy", "baseline_cross_entropy", "brier", "misclassification":
        assert found[key] == pytest.approx(expected[key], abs=1e-5)
    for key in "auc", "calibration_slope", "calibration_intercept":
        assert found["per_class"]["b"][key] == pytest.approx(
            expected["per_class"]["b"][key], abs=1e-4
        )


@pytest.mark.parametrize("kind", MODELS)
def test_weights_count_but_their_scale_does_not(project, kind):
    weights = np.where(TABLE["outcome"] == "a", 5, 1) * TABLE["w"]
    runs = [
        project.fit(TABLE.assign(w=w), name, {"weight": "w"}, split=GIVEN, model=MODELS[kind])
        for name, w in (("one", weights), ("scaled", weights * 0.0137), ("flat", 1))
    ]
    one, scaled, flat = map(predicted, runs)
    np.testing.assert_allclose(one, scaled, atol=1e-6)
    assert one[:, 0].mean() > flat[:, 0].mean() + 0.1
    assert "w" not in runs[0].pipeline.predictors


@pytest.mark.parametrize(
    "weights, cause",
    [([1, -2], "negative"), ([1, None], "no weight"), ([0, 0], "zero"), ([1, "many"], "many")],
)
def test_bad_weights_are_refused(project, weights, cause):
    table = patients().assign(w=weights * 120)
    assert cause in project.refusal(table, dataset={"weight": "w"})


def test_a_row_of_weight_zero_is_as_good_as_absent(project):
    table = TABLE.assign(w=TABLE["w"] - 1)
    with_zeros = project.fit(table, "zeros", {"weight": "w"}, split=GIVEN)
    without = project.fit(table[table["w"] > 0], "none", {"weight": "w"}, split=GIVEN)
    pd.testing.assert_frame_equal(with_zeros.table("coefficients"), without.table("coefficients"))


def test_the_verdict_is_weighted(project):
    runs = [
        project.fit(TABLE, name, {"weight": "w"}, split=GIVEN, model=model)
        for name, model in (("logistic", LOGISTIC), ("network", NETWORK))
    ]
    entry = nnclass.compare(runs).entries[1]
    first, second = (run.metrics["test"]["cross_entropy"] for run in runs)
    assert (entry.low + entry.high) / 2 == pytest.approx(second - first)


def test_sample_weight(project):
    x, y = TABLE[["age", "dose", "site"]], TABLE["outcome"]
    copies = TABLE.index.repeat(TABLE["w"])
    weighted = nnclass.NNClassifier(LOGISTIC).fit(x, y, sample_weight=TABLE["w"])
    repeated = nnclass.NNClassifier(LOGISTIC).fit(x.loc[copies], y.loc[copies])
    np.testing.assert_allclose(weighted.predict_proba(x), repeated.predict_proba(x), atol=1e-6)
