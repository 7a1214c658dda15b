"""Each kind of model, once. Its code is imported when first needed, since numba is slow to load."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from nnclass.data.stored import Node
from nnclass.models.fitted import FittedModel, Model
lazy from nnclass.config.models import ModelSpec
lazy from nnclass.models.request import FitRequest


@dataclass(frozen=True)
class ModelKind:
    fit: str | None  # A function of the kind's spec and a FitRequest; None if no config names it.
    model: str | None  # The class that predicts, dumps and loads; None if it is another kind's.


# By the `kind` of a spec in config/models.py, which is also that of the stored model.
KINDS = {
    "logistic": ModelKind("logistic.fitting:fit_logistic", "logistic.model:LogisticModel"),
    "network": ModelKind("network.fitting:fit_network", "network.model:NetworkModel"),
    "trees": ModelKind("trees.fitting:fit_trees", "trees.model:TreesModel"),
    "chain": ModelKind("chain:fit_chain", "chain:ChainModel"),
    "ensemble": ModelKind("ensemble.fitting:fit_ensemble", "ensemble.model:EnsembleModel"),
    "auto": ModelKind("ensemble.auto:fit_auto", None),
    "recalibrated": ModelKind(None, "recalibrated:RecalibratedModel"),
    "view": ModelKind(None, "ensemble.view:ViewModel"),
}


def fit_model(spec: ModelSpec, request: FitRequest) -> FittedModel:
    return _resolve(KINDS[spec.kind].fit)(spec, request)


def dump_model(model: Model) -> Node:
    return {"kind": model.kind, **model.dump()}


def load_model(node: Node) -> Model:
    return _resolve(KINDS[node["kind"]].model).load(node)


def _resolve(name: str | None) -> Any:
    if name is None:
        raise KeyError("kind")
    return resolve_name(f"nnclass.models.{name}")
