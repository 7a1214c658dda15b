"""From a network's spec to a fitted network: its shape, starting weights and restarts."""

from itertools import pairwise

import numpy as np

from nnclass import limits
from nnclass.config.models import NetworkSpec
from nnclass.data.sample import EncodedSample
from nnclass.engine.network import Network, NetworkInputs
from nnclass.engine.trainer import TablePlan
from nnclass.errors import listed
from nnclass.models.bagging import fit_bagged
from nnclass.models.fitted import (
    NETWORK_ROWS_PER_PARAMETER,
    FittedModel,
    PartSize,
    SizeGuideline,
)
from nnclass.models.network.descent import Descent, RowSets
from nnclass.models.network.embedding import learn_embedding
from nnclass.models.network.inputs import learn_inputs
from nnclass.models.network.model import NetworkModel
from nnclass.models.network.tuning import tuned
from nnclass.models.request import FitRequest
from nnclass.notices import Kind, Notice

_MOST_WATCHED_ROWS = 60_000


def fit_network(spec: NetworkSpec, request: FitRequest) -> FittedModel:
    if spec.optimizer == "auto":
        spec = tuned(spec, len(request.train), request.scaling)
    if spec.early_stopping and spec.early_stopping.folds and request.validation is None:
        return fit_bagged(spec, request, spec.early_stopping.folds)
    train, validation = _split_for_stopping(spec, request)
    model, lookup, constant = _shape(spec, request, train)
    parameters = sum((inputs + 1) * outputs for inputs, outputs in pairwise(model.sizes))
    description = f"({', '.join(map(str, model.sizes))}) network"
    if model.embedding and (table_rows := model.embedding.shape.rows):
        parameters += table_rows * model.sizes[1]
        description += " with embeddings"
    remedy = "Use fewer or smaller layers."
    limits.enforce(parameters, limits.NETWORK_PARAMETERS, "network parameters", remedy)
    regularised = bool(spec.l2 or spec.weight_decay or spec.dropout or spec.early_stopping)
    advice = (
        f"That is {len(train) / parameters:.1f} rows per parameter, and it wants "
        f"{NETWORK_ROWS_PER_PARAMETER}. Set `l2`, or use a smaller network."
    )
    guideline = (
        None if regularised else SizeGuideline(NETWORK_ROWS_PER_PARAMETER * parameters, advice)
    )
    fit = FittedModel.single(model, PartSize(description, len(train), parameters, guideline))
    names = listed(constant)
    if names:
        text = f"Left out as constant in these rows: {names}."
        fit.notices.append(Notice.of(Kind.TERMS_LEFT_OUT, text, names))
    if request.sizes_only:
        return fit

    def encoded(part: EncodedSample | None, step: int = 1) -> NetworkInputs | None:
        if part is None:
            return None
        return model.rows(part.take(np.arange(0, len(part), step)))

    # A fold's test curve is only to show overfitting, which early stopping prevents.
    test = None if spec.early_stopping and request.inference == "nothing" else request.watched
    # Nothing is chosen by the test curve, so a large test set is sampled.
    watched = encoded(test, step=1 + len(test or ()) // _MOST_WATCHED_ROWS)
    rows = RowSets(model.rows(train), encoded(validation), watched)
    best = None
    for restart in range(spec.restarts):
        random = request.random(restart)
        network = model.blank()
        _start_weights(spec, network, train.outcome.class_sizes(2), random)
        descent = Descent(spec, network, rows, request.progress.part(1 / spec.restarts))
        descent.run(random, lookup, request.workers.count)
        best = descent if best is None or descent.score < best.score else best
    assert best is not None
    model.weights = {name: view.copy() for name, view in best.network.arrays().items()}
    fit.records["loss"] = best.curve
    fit.notices += _notices_on_ending(spec, best)
    return fit


def _notices_on_ending(spec: NetworkSpec, descent: Descent) -> list[Notice]:
    """One if the loss had not settled when training ended."""
    if descent.oscillation:
        lowest, highest = descent.oscillation
        text = (
            "The network did not settle: in its last steps, its training loss went up and down "
            f"between {lowest:.4f} and {highest:.4f}. "
            f"Lower `step_size`, which is {spec.step_size:g}."
        )
        return [Notice.of(Kind.OSCILLATING, text)]
    if descent.last_fall:
        text = (
            f"The network stopped at iteration {descent.curve[-1]['iteration']:,} while its loss "
            f"was still falling, by {descent.last_fall:.1%} over the last quarter. Longer training "
            "may change the answer."
        )
        return [Notice.of(Kind.UNDERTRAINED, text)]
    return []


def _split_for_stopping(
    spec: NetworkSpec, request: FitRequest
) -> tuple[EncodedSample, EncodedSample | None]:
    sample = request.train
    if not spec.early_stopping or request.validation is not None:
        return sample, request.validation if spec.early_stopping else None
    count = max(1, round(spec.early_stopping.fraction * len(sample)))
    kept, held = request.splitter.hold_out(sample.rows, count, request.random())
    return sample.take(kept), sample.take(held)


def _shape(
    spec: NetworkSpec, request: FitRequest, train: EncodedSample
) -> tuple[NetworkModel, TablePlan, list[str]]:
    """A model with no weights yet, the plan for its table, and the terms that were constant."""
    design = train.design
    classes = len(request.classes)
    variables = design.by_name()
    embedding = None
    lookup = TablePlan()
    if spec.embedding:
        embedding, lookup = learn_embedding(spec.embedding, train, variables, classes)
    looked_up = embedding.level_variables if embedding else []
    rank = np.argsort(variables)
    offered = [at for at, term in enumerate(design.terms) if term.variable not in looked_up]
    offered.sort(key=lambda at: rank[design.terms[at].variable])
    terms = [at for at in offered if design.varies(at)]
    constant = [design.terms[at].name for at in sorted(set(offered) - set(terms))]

    outputs = 1 if classes == 2 else classes
    if spec.hidden == "guideline":
        budget = request.parameter_budget or len(train) / NETWORK_ROWS_PER_PARAMETER
        hidden = [int(np.clip((budget - outputs) // (len(terms) + 1 + outputs), 1, limits.UNITS))]
    else:
        hidden = list(spec.hidden)
    inputs = learn_inputs(train, terms, spec.inputs, request.scaling, spec.input_gain)
    return NetworkModel(hidden, outputs, spec.activation, inputs, embedding, {}), lookup, constant


def _start_weights(
    spec: NetworkSpec, network: Network, class_sizes: np.ndarray, random: np.random.Generator
) -> None:
    """The lookup table starts at zero."""
    arrays = network.arrays()
    lookup = network.table_shape
    for index, inputs in enumerate(network.sizes[:-1]):
        fan_in = max(1, inputs + (lookup.slots - lookup.curves) * (index == 0))
        bound = 1.0 if spec.init == "uniform" else fan_in**-0.5 * bool(spec.hidden)
        for name in f"weights{index}", f"biases{index}":
            arrays[name][:] = random.uniform(-bound, bound, arrays[name].shape)
    if spec.init == "fan_in":  # Start from the class frequencies.
        logs = np.log(class_sizes + 0.5)
        arrays[name][:] = logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()
