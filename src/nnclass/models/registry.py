"""Each kind of model, once. A kind's code is imported on first use, to keep start-up short."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from nnclass.data.stored import Node
from nnclass.models.fitted import FittedModel, Model, Outline
lazy from nnclass.config.models import ModelSpec
lazy from nnclass.models.request import FitRequest


@dataclass(frozen=True)
class ModelKind:
    """Where a kind's parts are, each as `module:name` within this package.

    A kind that no config names has no functions, and one that is stored as another has no class.
    """

    outline: str | None = None  # (spec, FitRequest) -> Outline, with no training.
    fit: str | None = None  # (spec, FitRequest) -> FittedModel
    model: str | None = None  # The class that predicts, dumps and loads.


# By the `kind` of a spec in config/models.py, which is also that of the stored model.
KINDS = {
    "logistic": ModelKind(
        outline="logistic.fitting:outline_logistic",
        fit="logistic.fitting:fit_logistic",
        model="logistic.model:LogisticModel",
    ),
    "additive": ModelKind(
        outline="additive.fitting:outline_additive",
        fit="additive.fitting:fit_additive",
        model="additive.model:AdditiveModel",
    ),
    "network": ModelKind(
        outline="network.fitting:outline_network",
        fit="network.fitting:fit_network",
        model="network.model:NetworkModel",
    ),
    "trees": ModelKind(
        outline="trees.fitting:outline_trees",
        fit="trees.fitting:fit_trees",
        model="trees.model:TreesModel",
    ),
    "chain": ModelKind(
        outline="chain:outline_chain",
        fit="chain:fit_chain",
        model="chain:ChainModel",
    ),
    "ensemble": ModelKind(
        outline="ensemble.fitting:outline_ensemble",
        fit="ensemble.fitting:fit_ensemble",
        model="ensemble.model:EnsembleModel",
    ),
    "auto": ModelKind(outline="ensemble.auto:outline_auto", fit="ensemble.auto:fit_auto"),
    "recalibrated": ModelKind(model="recalibrated:RecalibratedModel"),
    "view": ModelKind(model="ensemble.model:ViewModel"),
}


def outline_model(spec: ModelSpec, request: FitRequest) -> Outline:
    """Describe the model that `fit_model` would fit, and raise what it would before training."""
    return _resolve(KINDS[spec.kind].outline)(spec, request)


def fit_model(spec: ModelSpec, request: FitRequest) -> FittedModel:
    """Train a model of the spec's kind on the request's rows."""
    return _resolve(KINDS[spec.kind].fit)(spec, request)


def dump_model(model: Model) -> Node:
    """Return a tree of plain values and arrays, from which `load_model` rebuilds the model."""
    return {"kind": model.kind, **model.dump()}


def load_model(node: Node) -> Model:
    """Rebuild a dumped model. Raises KeyError for a kind that is never stored."""
    return _resolve(KINDS[node["kind"]].model).load(node)


def _resolve(name: str | None) -> Any:
    if name is None:
        raise KeyError("kind")
    return resolve_name(f"nnclass.models.{name}")
