import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from nnclass import NNClassifier
from tests.helpers import MODELS, patients

TABLE = patients(classes="abc")
TABLE.loc[::7, ["dose", "site"]] = None
X, Y = TABLE.drop(columns="outcome"), TABLE["outcome"]


UNLIKE_COPIES = {
    "check_sample_weight_equivalence_on_dense_data": "Copies of a row fall into other folds."
}


@parametrize_with_checks([NNClassifier()], expected_failed_checks=lambda _: UNLIKE_COPIES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(
        FunctionTransformer(lambda rows: rows.assign(dose=np.log(rows["dose"]))), NNClassifier()
    )
    assert cross_val_score(pipeline, X, Y, cv=3, scoring="neg_log_loss").mean() > -0.95


@pytest.mark.parametrize("name", ["logistic", "chain", "auto"])
def test_it_gives_the_command_lines_probabilities(project, name):
    table = TABLE.assign(side=["train"] * 180 + ["test"] * 60)
    result = project.fit(table, model=MODELS[name], split={"column": "side"}, seed=5)
    estimator = pickle.loads(
        pickle.dumps(NNClassifier(MODELS[name], random_state=5).fit(X[:180], Y[:180]))
    )
    np.testing.assert_allclose(
        estimator.predict_proba(X[180:]), result.test.probabilities, atol=1e-12
    )


def test_category_dtype_makes_codes_into_levels():
    coded = X.assign(age=(X["age"] // 20).astype("category"))
    estimator = NNClassifier("logistic").fit(coded, Y)
    assert estimator.pipeline_.encoder.columns[0].levels == ["1", "2", "3"]


def awkward_numbers():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 4)), columns=["plain", "blank", "coded", "wild"])
    table.loc[::9, "blank"], table.loc[::11, "coded"], table.loc[7, "wild"] = np.nan, -999, 1e7
    more = {
        "twin": table["plain"],
        "row": np.arange(300),
        "same": 2.0,
        "count": random.poisson(3, 300),
    }
    more |= {
        "tick": np.where(random.random(300) < 0.3, 1, np.nan),
        "long": 10**16 + np.arange(300) % 3,
    }
    return table.assign(**more), table["plain"] + random.logistic(size=300) > 0


def test_awkward_numbers_get_their_notices_and_stay_as_they_were():
    table, labels = awkward_numbers()
    untouched = table.copy()
    fitted = NNClassifier("logistic").fit(table, labels)
    with pytest.warns(UserWarning) as warned:
        fitted.predict_proba(table.assign(count=table["count"] * 365))
    pd.testing.assert_frame_equal(table, untouched)
    assert re.match(r"'count' is about 3[67]0 times larger", str(warned[0].message))
    assert sum("Left out" in text for text in fitted.notices_) == 3


def test_a_grid_search_reaches_the_models_own_settings():
    stated = {"kind": "logistic", "splines": ["age"]}
    grid = {"model__l2": np.array([0.001, 100])}
    search = GridSearchCV(NNClassifier(stated), grid, cv=2, scoring="neg_log_loss").fit(X, Y)
    for l2, score in zip(grid["model__l2"], search.cv_results_["mean_test_score"], strict=True):
        direct = NNClassifier(stated | {"l2": l2})
        assert score == cross_val_score(direct, X, Y, cv=2, scoring="neg_log_loss").mean()
    assert search.best_estimator_.model == stated | {"l2": 0.001}
    assert stated == {"kind": "logistic", "splines": ["age"]}


def test_nested_settings_reach_any_depth_and_misspelt_ones_are_refused():
    pipeline = make_pipeline(NNClassifier(MODELS["chain"]))
    key = "nnclassifier__model__stages__1__model__hidden"
    assert pipeline.get_params()[key] == [3]
    assert clone(pipeline.set_params(**{key: (4, 2)})).get_params()[key] == [4, 2]
    assert MODELS["chain"]["stages"][1]["model"]["hidden"] == [3]

    network = NNClassifier().set_params(model__early_stopping__patience=3, model="network")
    assert network.model == {"kind": "network", "early_stopping": {"patience": 3}}
    assert network.set_params(model__early_stopping=None).model == {"kind": "network"}
    for value in [4], None:
        with pytest.raises(ValueError, match=r"unknown key 'model.hiden'(.|\n)*'hidden'"):
            NNClassifier("network").set_params(model__hiden=value).fit(X, Y)


def test_an_array_in_any_layout_gives_the_frames_fit_and_stays_as_it_was():
    table, labels = awkward_numbers()
    table = table.drop(columns="long")
    expected = NNClassifier("logistic").fit(table, labels).coefficients_["estimate"]
    for array in (
        np.array(table, order="C"),
        np.array(table, order="F"),
        np.repeat(table.to_numpy(), 2, 1)[:, ::2],
    ):
        array.flags.writeable = False
        found = NNClassifier("logistic").fit(array, labels).coefficients_["estimate"]
        np.testing.assert_array_equal(found, expected)
    assert not hasattr(NNClassifier("network").fit(table, labels), "coefficients_")
