"""The files that follow from stored predictions and a decision rule, with no model needed."""

from dataclasses import asdict
from typing import Any

import numpy as np

from nnclass.config.loading import as_yaml
from nnclass.evaluation import paired, scores
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.evaluation.predictions import Predictions
from nnclass.results import csv_files, prediction_files
from nnclass.results.result import FORMAT, to_json
from nnclass.workflows.orders import Order


def score(order: Order, files: dict[str, bytes], run: dict[str, Any]) -> dict[str, bytes]:
    experiment, classes = order.experiment, run["facts"]["classes"]
    spec, stored = experiment.config.decision, files["predictions.npz"]
    sets = {name: prediction_files.from_npz(stored, name, classes) for name in ("train", "test")}
    train, test = sets.values()
    counts = np.bincount(train.actual, minlength=len(classes))
    rule = rule_for(spec, classes, counts, experiment.where("decision"))
    shares = {name: part.training_shares(counts) for name, part in sets.items()}
    assigned = {name: rule.assign(part.probabilities) for name, part in sets.items()}
    if spec and spec.weights == "balanced" and test.fold is not None:
        assigned["test"] = (test.probabilities / shares["test"]).argmax(axis=1)  # Each fold's own.

    metrics = {
        "format": FORMAT,
        **run["facts"],
        "decision": rule.as_json(),
        "train": scores.basic_scores(train, assigned["train"], rule, shares["train"]),
        "test": _test_scores(test, assigned["test"], rule, shares["test"], run["stage_order"]),
        "test_rows_hash": test.fingerprint(),
    }
    if test.fold is not None:
        metrics["folds"] = scores.fold_scores(test, assigned["test"])
        metrics["folds_hash"] = test.fold_fingerprint()
    written = {
        "metrics.json": to_json(metrics),
        "predictions.csv": prediction_files.to_csv(sets, assigned),
        "config.yaml": as_yaml(experiment.config, order.config_folder).encode(),
        "model/decision.json": to_json(
            {"format": FORMAT, **rule.as_json(), "training_counts": counts.tolist()}
        ),
    }
    for name in sets:
        rows = [[true, *row] for true, row in zip(classes, metrics[name]["confusion"], strict=True)]
        written[f"confusion_{name}.csv"] = csv_files.from_rows([["actual", *classes], *rows])
    return written


def _test_scores(
    test: Predictions,
    assigned: np.ndarray,
    rule: Rule,
    shares: np.ndarray,
    stages: list[int] | None,
) -> scores.Scores:
    found = scores.full_scores(test, assigned, rule, shares, test.units)
    gap = paired.between(test, test.losses + np.log(shares[np.arange(len(test)), test.actual]))
    found["against_baseline"] = (
        {**asdict(gap), "verdict": gap.verdict} if gap else {"verdict": None}
    )
    if stages:
        found["stages"] = scores.stage_scores(test, stages)
    if test.subgroups is not None:
        found["subgroups"] = scores.subgroup_scores(test, assigned, rule, shares)
    return found
