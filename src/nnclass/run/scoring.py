"""The files that follow from stored predictions and a decision rule, with no model needed."""

import numpy as np

from nnclass.config.schema import DecisionSpec
from nnclass.evaluation import paired, scores
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import HeldOutScores
from nnclass.evaluation.sites import site_records
from nnclass.models.loss import row_losses
from nnclass.store import csv_files, model_files, prediction_files
from nnclass.store import format as names
from nnclass.store.format import Files, FitRecord, Metrics


def score(files: Files, fit: FitRecord, spec: DecisionSpec | None, where: str) -> Files:
    classes = fit["facts"]["classes"]
    stored = files[names.PREDICTIONS_NPZ]
    sets = {name: prediction_files.from_npz(stored, name, classes) for name in ("train", "test")}
    train = sets["train"]
    test = sets["test"].beside(sets["train"])
    counts = train.rows.class_sizes(len(classes))
    rule = rule_for(spec, classes, counts, where)

    # Each held-out row is judged by what its own model was trained on.
    counts_by_model = prediction_files.training_counts(stored)
    model_of = np.zeros(len(test), int) if test.fold_codes is None else test.fold_codes
    baseline = np.log(counts_by_model / counts_by_model.sum(axis=1, keepdims=True))[model_of]
    assigned = {"train": rule.assign(train.probabilities), "test": np.empty(len(test), int)}
    for number, own_counts in enumerate(counts_by_model):
        own_rule = rule_for(spec, classes, own_counts, where)
        own = model_of == number
        assigned["test"][own] = own_rule.assign(test.probabilities[own])
    train_baseline = np.broadcast_to(np.log(counts / counts.sum()), train.probabilities.shape)

    metrics: Metrics = {
        "format": names.FORMAT,
        **fit["facts"],
        "decision": rule.as_json(),
        "train": scores.basic_scores(train, assigned["train"], rule, train_baseline),
        "test": _held_out_scores(test, assigned["test"], rule, baseline, fit["stage_order"]),
        "test_rows_hash": test.fingerprint(),
    }
    if test.sampling.folds is not None:
        metrics["ranked_within"] = "fold" if test.rows.sites is None else "site"
    if test.weights is not None:
        metrics["weights_hash"] = test.weights_fingerprint()
    if test.fold_codes is not None:
        metrics["folds"] = scores.fold_scores(test, assigned["test"])
        metrics["folds_hash"] = test.fold_fingerprint()
    written = {
        names.METRICS: names.to_json(metrics),
        names.PREDICTIONS_CSV: prediction_files.to_csv(sets, assigned),
        **model_files.from_rule(rule, counts),
    }
    if test.rows.sites is not None:
        written[names.records_file("sites")] = csv_files.from_records(site_records(test))
    for name, found in ("train", metrics["train"]), ("test", metrics["test"]):
        rows = [[true, *row] for true, row in zip(classes, found["confusion"], strict=True)]
        written[names.confusion_file(name)] = csv_files.from_rows([["actual", *classes], *rows])
    return written


def _held_out_scores(
    test: Predictions,
    assigned: np.ndarray,
    rule: Rule,
    baseline: np.ndarray,
    stages: list[int] | None,
) -> HeldOutScores:
    found: HeldOutScores = {
        **scores.full_scores(test, assigned, rule, baseline, test.sampling),
        "against_baseline": {"verdict": None},
    }
    gap = paired.between(test, test.losses - row_losses(baseline, test.actual))
    if gap:
        found["against_baseline"] = {
            "estimate": gap.estimate,
            "low": gap.low,
            "high": gap.high,
            "method": gap.method,
            "verdict": gap.verdict,
        }
    if stages:
        found["stages"] = scores.stage_scores(test, stages)
    if test.rows.subgroups is not None:
        found["subgroups"] = scores.subgroup_scores(test, assigned, rule, baseline)
    return found
