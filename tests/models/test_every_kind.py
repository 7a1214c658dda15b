"""What every kind of model must do. A kind in the registry with no example here fails."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from pydantic import TypeAdapter

from nnclass.config.models import ModelSpec
from nnclass.data.design import Design, Variable
from nnclass.data.fields import RowFields
from nnclass.data.outcome import Outcome
from nnclass.data.sample import EncodedSample
from nnclass.data.splitters import RowSplitter
from nnclass.models.ensemble.model import ViewModel
from nnclass.models.loss import cross_entropy
from nnclass.models.recalibrated import recalibrate
from nnclass.models.registry import KINDS, dump_model, fit_model, load_model, outline_model
from nnclass.models.request import FitRequest
from nnclass.models.storage import attach_arrays, pool_arrays
from tests.helpers import EMBEDDED, LOGISTIC, NETWORK, patients

ROWS = 90
CONFIGURED = [kind for kind, parts in KINDS.items() if parts.fit]
GUIDELINE = NETWORK | {"hidden": "guideline"}

every_kind = pytest.mark.parametrize("kind", KINDS)
two_and_three_classes = pytest.mark.parametrize("classes", ["ab", "abc"])


def spec_of(kind, classes):
    stages = [{"class": "b", "model": GUIDELINE}, {"class": "c", "model": LOGISTIC}]
    examples = {
        "logistic": {"splines": True, "interactions": [["age", "site"]], "l2": 0.01},
        "additive": {"pairs": [["age", "site"]]},
        "network": EMBEDDED | {"early_stopping": {"folds": 2}},
        "trees": {"folds": 2},
        "chain": {"stages": stages[: len(classes) - 1]},
        "ensemble": {"members": [LOGISTIC, NETWORK], "folds": 2},
        "auto": {},
    }
    return TypeAdapter(ModelSpec).validate_python(examples[kind] | {"kind": kind})


def request_for(classes, weight_scale=1):
    table = patients(ROWS, classes)
    sites, site_codes = np.unique(table["site"], return_inverse=True)
    variables = [
        Variable("age", "age"),
        Variable("dose", "dose"),
        Variable("site", "site", sites.tolist()),
        Variable("constant", "constant"),  # So that there is a notice.
    ]
    arrays = [
        table["age"].to_numpy(float),
        table["dose"].to_numpy(),
        site_codes.astype(np.int32),
        np.ones(ROWS),
    ]
    labels = table["outcome"].map(classes.index).to_numpy(np.int32)
    weights = np.random.default_rng(0).uniform(0.5, 2, ROWS) * weight_scale
    rows = RowFields(Outcome(labels, weights), pa.array(range(ROWS)))
    train = EncodedSample(Design(variables, arrays, np.arange(ROWS)), rows)
    return FitRequest(train, list(classes), "robust", RowSplitter(), seed=(0,))


def recalibrated_example(request):
    model = fit_model(spec_of("logistic", request.classes), request).model
    log_p = model.log_probabilities(request.train.design)
    return recalibrate(model, log_p, request.train.rows, with_slope=True)


def view_example(request):
    chosen = [1, 0]
    train = replace(request.train, design=request.train.design.select(chosen))
    inner = fit_model(spec_of("trees", request.classes), replace(request, train=train))
    return ViewModel([], np.array(chosen), inner.model)


# The kinds that no config names.
WRAPPERS = {"recalibrated": recalibrated_example, "view": view_example}


def new_model(kind, request):
    if kind in WRAPPERS:
        return WRAPPERS[kind](request)
    return fit_model(spec_of(kind, request.classes), request).model


@cache
def fitted(kind, classes):
    return fit_model(spec_of(kind, classes), request_for(classes))


@cache
def model_of(kind, classes):
    if kind in WRAPPERS:
        return new_model(kind, request_for(classes))
    return fitted(kind, classes).model


def predictions(model, classes):
    return model.log_probabilities(request_for(classes).train.design)


@every_kind
@two_and_three_classes
def test_probabilities_are_finite_and_sum_to_one(kind, classes):
    log_p = predictions(model_of(kind, classes), classes)
    assert log_p.shape == (ROWS, len(classes))
    assert log_p.dtype == np.float64
    assert np.isfinite(log_p).all()
    np.testing.assert_allclose(np.exp(log_p).sum(axis=1), 1, atol=1e-12)


@every_kind
@two_and_three_classes
def test_it_beats_the_class_rates(kind, classes):
    outcome = request_for(classes).train.outcome
    rates = np.tile(outcome.class_sizes() / ROWS, (ROWS, 1))
    log_p = predictions(model_of(kind, classes), classes)
    assert cross_entropy(log_p, outcome) < cross_entropy(np.log(rates), outcome)


@every_kind
@two_and_three_classes
def test_the_stored_form_predicts_the_same(kind, classes):
    model = model_of(kind, classes)
    tree, pools = pool_arrays(dump_model(model))
    loaded = load_model(attach_arrays(json.loads(json.dumps(tree)), pools))
    np.testing.assert_array_equal(predictions(loaded, classes), predictions(model, classes))


@every_kind
@pytest.mark.parametrize("rows", [[5], [80, 3, 41, 3]])
def test_a_prediction_does_not_depend_on_the_other_rows(kind, rows):
    model = model_of(kind, "abc")
    few = request_for("abc").train.design.take(np.array(rows)).detached()
    expected = predictions(model, "abc")[rows]
    np.testing.assert_allclose(model.log_probabilities(few), expected, atol=1e-12)


@every_kind
@pytest.mark.parametrize("weight_scale", [1, 37.1], ids=["same weights", "rescaled weights"])
def test_the_same_seed_gives_the_same_fit(kind, weight_scale):
    again = new_model(kind, request_for("ab", weight_scale))
    np.testing.assert_array_equal(predictions(again, "ab"), predictions(model_of(kind, "ab"), "ab"))


@pytest.mark.parametrize("kind", CONFIGURED)
@two_and_three_classes
def test_the_outline_agrees_with_the_fit(kind, classes):
    outline = outline_model(spec_of(kind, classes), request_for(classes))
    fit = fitted(kind, classes)
    assert outline.description == fit.description
    assert outline.parameters == fit.parameters
    assert set(outline.notices) <= set(fit.notices)
    for outlined, actual in zip(outline.sizes, fit.sizes, strict=True):
        if actual.model.startswith("ridge logistic"):  # Only training shows its best prior.
            outlined = replace(outlined, model=actual.model)
        assert outlined == actual
