"""Models that run together give what each gives alone, however many rows are asked for."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnclass import NNClassifier
from nnclass.data.io.tables import read_table
from nnclass.engine import records
from nnclass.engine.features import Feature, Features
from nnclass.engine.network import Network, TableShape
from tests.helpers import MODELS, patients

KNOTS, SCORES = np.array([-1.0, 0.1, 0.5, 3.0]), np.array([-2.0, 0.0, 0.3, 1.0])
NETWORK = Network((4, 1), "tanh", TableShape(rows=11, curves=1, slots=3))
FEATURES = [
    Feature(records.SCALED, 0, centre=1, spread=2, gain=3),
    Feature(records.SQUASHED, 0, spread=0.5, shift=0.1),
    Feature(records.INDICATOR, 1, level=2, centre=0.5),
    Feature(records.SCORED, 0, np.array([KNOTS, SCORES])),
    Feature(records.CURVE, 0, KNOTS),
    Feature(records.LEVEL, 1, level=3),
    Feature(records.EXACT, 0, KNOTS.astype(np.float32)),
]


@given(st.lists(st.floats(-1e6, 1e6) | st.sampled_from(KNOTS.tolist()), min_size=1, max_size=40))
def test_features_match_numpy(values):
    x, levels, features = (
        np.array(values),
        np.arange(len(values)) % 3,
        Features(FEATURES, NETWORK, 2),
    )
    features.read(np.array([x, levels]), rows := features.blank_rows(len(x)), slice(None))
    squashed = 2 * x / np.sqrt(1 + (2 * x / 3) ** 2) - 0.1
    dense = [(x - 1) * 1.5, squashed, (levels == 2) - 0.5, np.interp(x, KNOTS, SCORES)]
    np.testing.assert_allclose(rows.numbers.T, dense, rtol=1e-6, atol=1e-7)
    positions = rows.cells[:, 0] + rows.fractions[:, 0]
    np.testing.assert_allclose(positions, np.interp(x, KNOTS, range(4)), atol=1e-6)
    exact = dict(zip(KNOTS.astype(np.float32), range(7, 11), strict=True))
    expected = [levels + 4, [exact.get(each, -1) for each in x.astype(np.float32)]]
    np.testing.assert_array_equal(rows.cells[:, 1:].T, expected)
    assert rows.cells[:, 0].max() <= 2


@pytest.mark.parametrize(
    ("place", "change"),
    [
        (0, {"variable": 2}),
        (0, {"variable": -1}),
        (0, {"kind": records.LEVEL}),
        (3, {"knots": KNOTS}),
        (4, {"knots": KNOTS[:1]}),
        (5, {"level": 4}),
    ],
)
def test_features_that_compiled_code_would_misread_are_refused(place, change):
    spoiled = [each._replace(**change) if at == place else each for at, each in enumerate(FEATURES)]
    with pytest.raises(ValueError, match="do not fit"):
        Features(spoiled, NETWORK, 2)


def table_and_labels(rows, seed=0):
    table = patients(rows, "abc", seed)
    table["dose"] = table["dose"].mask(table["dose"] > 4)
    table["ward"] = table["site"] + (table["age"] // 4).astype(str)
    return table, table.pop("outcome")


@pytest.mark.filterwarnings("ignore:.*unseen level")
@pytest.mark.parametrize("name", ["auto", "nested trees", "default network", "splines"])
def test_rows_get_the_same_answer_alone_among_many_on_threads_and_from_a_copy(name):
    fitted, (new, _) = (
        NNClassifier(MODELS[name]).fit(*table_and_labels(400)),
        table_and_labels(9000, 1),
    )
    whole = fitted.predict_proba(new)
    parts = [slice(0, 1), slice(1, 4), slice(4, 69), slice(8700, 9000)] * 3
    with ThreadPoolExecutor(3) as pool:
        for part, found in zip(
            parts, pool.map(fitted.predict_proba, (new[p] for p in parts)), strict=True
        ):
            np.testing.assert_allclose(found, whole[part], atol=1e-12)
    copies = [pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)]
    del fitted
    for each in copies:
        np.testing.assert_allclose(each.predict_proba(new[:50]), whole[:50], atol=1e-12)


def test_a_blend_is_the_weighted_sum_of_its_members_run_one_by_one():
    members = [MODELS[name] for name in ("trees", "logistic", "embedded", "chain", "network")]
    members.append({"kind": "logistic", "l2": 0.01})
    table, labels = table_and_labels(300)
    pipeline = (
        NNClassifier({"kind": "ensemble", "members": members, "folds": 2})
        .fit(table, labels)
        .pipeline_
    )
    design, model = (
        pipeline.encoder.design(read_table(table, pipeline.reading), np.arange(300)),
        pipeline.model,
    )
    alone = np.array([[each.log_probabilities(design) for each in own] for own in model.members])
    np.testing.assert_allclose(
        np.exp(model.log_probabilities(design)), np.exp(alone).mean((0, 1)), atol=1e-12
    )
    blend = type(model)(model.members, [0.1, 0.2, 0.3, 0.1, 0.2, 0.3], "blend", np.zeros(3))
    odds = np.exp(np.tensordot(blend.weights, alone.clip(-30).mean(axis=1), 1))
    np.testing.assert_allclose(
        np.exp(blend.log_probabilities(design)), odds / odds.sum(1, keepdims=True), atol=1e-12
    )
