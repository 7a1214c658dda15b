"""A pipeline as JSON and arrays. The names here and the classes' fields are the stored format."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from nnclass.data.design import Design
from nnclass.models.pipeline import Pipeline

# Loading builds only these, and imports only those that it meets.
_KINDS = {
    "pipeline": "nnclass.models.pipeline.Pipeline",
    "layout": "nnclass.data.layout.Layout",
    "dialect": "nnclass.data.columns.Dialect",
    "encoder": "nnclass.data.encoder.Encoder",
    "column": "nnclass.data.encoder.ColumnRule",
    "logistic": "nnclass.models.logistic.LogisticModel",
    "network": "nnclass.models.network.NetworkModel",
    "inputs": "nnclass.models.inputs.Inputs",
    "embedding": "nnclass.models.embedding.Embedding",
    "chain": "nnclass.models.chain.ChainModel",
    "ensemble": "nnclass.models.ensemble.EnsembleModel",
}
_KIND_OF = {path: kind for kind, path in _KINDS.items()}


def flatten(pipeline: Pipeline) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The tree for JSON, and one flat array of each number type that the tree points into."""
    pools: dict[str, list[np.ndarray]] = {}
    used: dict[str, int] = {}

    def walk(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            pool, start = value.dtype.name, used.get(value.dtype.name, 0)
            pools.setdefault(pool, []).append(value.ravel())
            used[pool] = start + value.size
            return {"kind": "array", "in": pool, "start": start, "shape": list(value.shape)}
        if is_dataclass(value):
            kind = _KIND_OF[f"{type(value).__module__}.{type(value).__name__}"]
            return {"kind": kind} | {f.name: walk(getattr(value, f.name)) for f in fields(value)}
        if isinstance(value, dict):
            return {"kind": "mapping", "items": {key: walk(item) for key, item in value.items()}}
        return [walk(item) for item in value] if isinstance(value, list) else value

    return walk(pipeline), {pool: np.concatenate(parts) for pool, parts in pools.items()}


def restore(tree: dict[str, Any], arrays: dict[str, np.ndarray]) -> Pipeline:
    def walk(value: Any) -> Any:
        if not isinstance(value, dict):
            return [walk(item) for item in value] if isinstance(value, list) else value
        if value["kind"] == "array":
            flat = arrays[value["in"]][value["start"] :]
            return flat[: np.prod(value["shape"], dtype=int)].reshape(value["shape"])
        if value["kind"] == "mapping":
            return {key: walk(item) for key, item in value["items"].items()}
        module, _, name = _KINDS[value["kind"]].rpartition(".")
        parts = {key: walk(item) for key, item in value.items() if key not in ("kind", "format")}
        return getattr(import_module(module), name)(**parts)

    pipeline: Pipeline = walk(tree)
    # One made-up row shows now, while the file can be named, whether the parts fit together.
    variables = pipeline.encoder.variables
    zeros = [np.zeros(1, float if each.levels is None else np.int32) for each in variables]
    if not np.isfinite(pipeline.apply(Design(variables, zeros, np.arange(1)))).all():
        raise ValueError("the model gives no probabilities")
    return pipeline
