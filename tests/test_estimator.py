import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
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
