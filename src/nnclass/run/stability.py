"""Refitting the whole procedure on bootstrap samples: its optimism, and how far risks move."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from nnclass.data.sample import Sample
from nnclass.data.splitting.ids import id_order
from nnclass.data.splitting.splitters import GroupSplitter, Partition, RowSplitter
from nnclass.errors import FitError, NNClassError
from nnclass.evaluation.optimism import (
    Scores,
    corrected_by_bootstrap,
    optimism_records,
    point_scores,
)
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.evaluation.score_types import BOOTSTRAP, CROSS_VALIDATION
from nnclass.models.fitted import RecordKind, Records
from nnclass.notices import Kind, Notice
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.run.train import Learner

_FIRST_NUMBER = 1_000_000  # Past any fold's, so that seeds differ.
_REFITS_IN_A_TASK = 5
_FOLDS = 10
_FEWEST_ROWS_IN_A_FOLD = 10
_REFITS_FOR_A_REPEAT = 50
_MOST_REPEATS = 5
_FOLLOWED_ROWS = 400
_FOLLOWED_REFITS = 200
_STORED_REFITS = 25


@dataclass(frozen=True)
class _Refits:
    learner: Learner
    sample: Sample
    numbers: range
    followed: np.ndarray
    progress: Progress


@dataclass(frozen=True)
class _Fold:
    learner: Learner
    sample: Sample
    partition: Partition
    number: int
    progress: Progress


@dataclass(frozen=True)
class _Outcome:
    optimism: Scores
    risks: np.ndarray  # Of the followed rows.


def stability(
    learner: Learner,
    sample: Sample,
    apparent: Predictions,
    refits: int,
    workers: Workers,
    progress: Progress,
) -> tuple[dict[RecordKind, Records], list[Notice]]:
    """`apparent` are the final model's predictions for `sample`, on which it was trained."""
    if learner.layout.id:
        order = id_order(sample.rows.ids, sample.labels)
        sample = sample.take(order)
        apparent = apparent.take(order)
    cross_validator = learner
    if isinstance(learner.splitter, RowSplitter):  # The copies of a row must stay on one side.
        learner = replace(learner, splitter=GroupSplitter())
    followed = np.sort(
        np.random.default_rng(learner.recipe.seed).permutation(len(sample))[:_FOLLOWED_ROWS]
    )
    parts = [
        range(refits)[start : start + _REFITS_IN_A_TASK]
        for start in range(0, refits, _REFITS_IN_A_TASK)
    ]
    tasks = [
        _Refits(learner, sample, part, followed, progress.part(len(part) / refits))
        for part in parts
    ]
    optimisms = []
    risks = list[np.ndarray]()
    failures = []
    for task, outcomes in zip(tasks, workers.map(_refit, tasks), strict=True):
        for outcome in outcomes:
            if isinstance(outcome, NNClassError):
                failures.append(outcome.problem)
                continue
            optimisms.append(outcome.optimism)
            if len(risks) < _FOLLOWED_REFITS:
                risks.append(outcome.risks)
        task.progress.reach(1.0)
    told = (
        f"{len(failures)} of {refits} bootstrap refits failed, such as: {next(iter(failures), '')}"
    )
    if 2 * len(failures) > refits:
        raise FitError(told, "Use a smaller model, or remove `stability`.")
    scores = point_scores(apparent)
    corrected = corrected_by_bootstrap(scores, optimisms) if learner.is_logistic else None
    method = BOOTSTRAP if corrected else CROSS_VALIDATION
    notices = [Notice.of(Kind.OTHER, told)] if failures else []
    try:
        corrected = corrected or _cross_validated(
            cross_validator, sample, refits, workers, progress
        )
    except NNClassError as error:
        corrected = dict.fromkeys(scores, math.nan)
        text = f"No score is corrected for optimism, as cross-validation failed: {error.problem}"
        notices.append(Notice.of(Kind.WITHHELD, text))
    records: dict[RecordKind, Records] = {
        "optimism": optimism_records(scores, corrected, method),
        "instability": _instability_records(apparent.take(followed), np.array(risks)),
    }
    return records, notices


def _cross_validated(
    learner: Learner, sample: Sample, refits: int, workers: Workers, progress: Progress
) -> Scores:
    """The scores in random folds of the training rows or groups, which hold for any model."""
    count = int(np.clip(len(sample) // _FEWEST_ROWS_IN_A_FOLD, 2, _FOLDS))
    repeats = min(math.ceil(refits / _REFITS_FOR_A_REPEAT), _MOST_REPEATS)
    splitter = RowSplitter() if sample.rows.groups is None else GroupSplitter()
    random = np.random.default_rng([learner.recipe.seed, _FIRST_NUMBER])
    partitions = [
        each for _ in range(repeats) for each in splitter.folds(sample.rows, count, random)
    ]

    tasks = [
        _Fold(learner, sample, partition, 2 * _FIRST_NUMBER + number, progress.part(0))
        for number, partition in enumerate(partitions)
    ]
    log_probabilities = np.vstack(list(workers.map(_predict_fold, tasks)))
    held = [rows for _, rows in partitions]
    folds = np.repeat(np.arange(1, len(held) + 1), [len(rows) for rows in held])
    rows = replace(sample.rows.take(np.concatenate(held)), fold=folds, repeat=np.ones_like(folds))
    return point_scores(Predictions(learner.layout.classes, log_probabilities, rows))


def _predict_fold(task: _Fold, workers: Workers) -> np.ndarray:
    train, test = map(task.sample.take, task.partition)
    trained = task.learner.train(
        train, test, workers, task.progress, fold=task.number, is_watched=False
    )
    assert trained.test is not None
    return trained.pipeline.apply(trained.test.design)


def _refit(task: _Refits, workers: Workers) -> list[_Outcome | NNClassError]:
    learner = task.learner
    sample = task.sample
    outcomes = list[_Outcome | NNClassError]()
    units = np.arange(len(sample)) if sample.rows.group_codes is None else sample.rows.group_codes
    units = pa.array(units).dictionary_encode().indices.to_numpy()
    whole = Predictions(learner.layout.classes, np.empty(0), sample.rows)
    named = replace(
        sample,
        rows=replace(sample.rows, groups=pa.array(units).cast(pa.string()).dictionary_encode()),
    )
    if learner.extra is not None:
        own = replace(
            learner.extra.rows,
            groups=learner.extra.rows.groups or learner.extra.rows.ids.dictionary_encode(),
        )
        learner = replace(learner, extra=replace(learner.extra, rows=own))
    for done, number in enumerate(task.numbers, 1):
        drawn = _draw(
            units,
            sample.labels,
            np.random.default_rng([learner.recipe.seed, _FIRST_NUMBER + number]),
        )
        try:
            trained = learner.train(
                named.take(drawn),
                sample,
                workers,
                task.progress.part(0),
                fold=_FIRST_NUMBER + number,
                is_watched=False,
            )
        except NNClassError as error:
            outcomes.append(error)
            continue
        assert trained.test is not None
        on_all = replace(whole, log_probabilities=trained.pipeline.apply(trained.test.design))
        optimism: Scores = {}
        if learner.is_logistic:
            own_scores = point_scores(on_all.take(drawn))
            all_scores = point_scores(on_all)
            optimism = {key: own_scores[key] - all_scores[key] for key in own_scores}
        outcomes.append(_Outcome(optimism, on_all.probabilities[task.followed].astype(np.float32)))
        task.progress.reach(done / len(task.numbers))
    return outcomes


def _draw(units: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows of units drawn with replacement, again if a class is missed."""
    count = units.max() + 1
    for _ in range(1000):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        drawn = np.arange(len(units)).repeat(times[units])
        if np.bincount(labels[drawn], minlength=labels.max() + 1).all():
            return drawn
    raise FitError("no bootstrap sample holds every class.", "Merge rare classes.")


def _instability_records(apparent: Predictions, risks: np.ndarray) -> Records:
    """`risks` are (refits, rows, classes)."""
    low, high = np.quantile(risks, [0.025, 0.975], axis=0)
    changes = np.abs(risks - apparent.probabilities).mean(axis=0)
    classes = apparent.classes
    return [
        {
            "id": name,
            "class": classes[label],
            "risk": float(apparent.probabilities[row, label]),
            "low": round(float(low[row, label]), 5),
            "high": round(float(high[row, label]), 5),
            "mean_change": round(float(changes[row, label]), 5),
            **{
                f"refit_{at}": round(float(each), 4)
                for at, each in enumerate(risks[:_STORED_REFITS, row, label], 1)
            },
        }
        for label in scored_labels(classes)
        for row, name in enumerate(apparent.ids.to_pylist())
    ]
