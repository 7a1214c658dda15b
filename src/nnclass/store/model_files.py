"""The `model` folder. Its three files carry one hash, so that another run's cannot slip in."""

import hashlib
import io

import numpy as np

from nnclass.data.stored import Node
from nnclass.evaluation.decisions import Rule
from nnclass.models.pipeline import Pipeline
from nnclass.models.storage import Pools, attach_arrays, pool_arrays
from nnclass.store import migrations
from nnclass.store.format import (
    ARRAYS,
    DECISION,
    EQUATION,
    FORMAT,
    MODEL,
    Files,
    StoredDecision,
    to_json,
)
from nnclass.store.integrity import CHECKSUM, sealed
lazy from nnclass.export.equation import equation_text

HASH = "model_hash"


def equation_file(pipeline: Pipeline, has_other_odds_ratios: bool = False) -> Files:
    """equation.txt, for a model that has one."""
    text = equation_text(pipeline, has_other_odds_ratios)
    return {} if text is None else {EQUATION: text.encode()}


def from_pipeline(pipeline: Pipeline) -> Files:
    tree, pools = pool_arrays(pipeline.dump())
    model_hash = hash_model(tree, pools)
    np.savez(sink := io.BytesIO(), **pools | {HASH: np.array(model_hash)})  # type: ignore[arg-type]
    return {MODEL: sealed({"format": FORMAT, HASH: model_hash} | tree), ARRAYS: sink.getvalue()}


def hash_model(tree: Node, pools: Pools) -> str:
    """Of a model's content, whatever its files say of themselves."""
    content = {key: node for key, node in tree.items() if key not in ("format", HASH, CHECKSUM)}
    digest = hashlib.sha256(to_json(content))
    for pool in pools.values():
        digest.update(pool.data)
    return digest.hexdigest()[:16]


def from_rule(rule: Rule, training_counts: np.ndarray, model_hash: str) -> Files:
    stored: StoredDecision = {
        "format": FORMAT,
        "model_hash": model_hash,
        **rule.as_json(),
        "training_counts": training_counts.tolist(),
    }
    return {DECISION: sealed(stored)}


def read_arrays(content: bytes) -> tuple[Pools, str | None]:
    """The pools, and the hash of the model that they belong to."""
    pools = dict(np.load(io.BytesIO(content)))
    return pools, str(pools.pop(HASH)) if HASH in pools else None


def to_pipeline(tree: Node, pools: Pools) -> Pipeline:
    is_before_format_3 = tree["format"] < 3
    if tree["format"] == 1:
        tree = migrations.pipeline_from_format_1(tree)
    if is_before_format_3:
        tree = migrations.pipeline_from_format_2(tree)
    return Pipeline.load(attach_arrays(tree, pools))
