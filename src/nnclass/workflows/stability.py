"""Refitting the whole procedure on bootstrap samples: its optimism, and how far risks move."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from nnclass.data.sample import Sample
from nnclass.data.splitting.ids import id_order
from nnclass.data.splitting.splitters import GroupSplitter, RowSplitter
from nnclass.errors import FitError, NNClassError
from nnclass.evaluation.optimism import Scores, optimism_records, point_scores
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.models.fitted import RecordKind, Records
from nnclass.notices import Kind, Notice
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.workflows.training import Learner

_FIRST_NUMBER = 1_000_000  # Past any fold's, so that seeds differ.
_REFITS_IN_A_TASK = 5
_FOLLOWED_ROWS, _FOLLOWED_REFITS, _STORED_REFITS = 400, 200, 25


@dataclass(frozen=True)
class _Refits:
    learner: Learner
    sample: Sample
    numbers: range
    followed: np.ndarray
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
        sample, apparent = sample.take(order), apparent.take(order)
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
    optimisms, risks, failures = [], list[np.ndarray](), []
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
    records: dict[RecordKind, Records] = {
        "optimism": optimism_records(point_scores(apparent), optimisms),
        "instability": _instability_records(apparent.take(followed), np.array(risks)),
    }
    return records, [Notice.of(Kind.OTHER, told)] * bool(failures)


def _refit(task: _Refits, workers: Workers) -> list[_Outcome | NNClassError]:
    learner, sample, outcomes = task.learner, task.sample, list[_Outcome | NNClassError]()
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
            )
        except NNClassError as error:
            outcomes.append(error)
            continue
        assert trained.test is not None
        on_all = replace(whole, log_probabilities=trained.pipeline.apply(trained.test.design))
        own_scores, all_scores = point_scores(on_all.take(drawn)), point_scores(on_all)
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
    changes, classes = np.abs(risks - apparent.probabilities).mean(axis=0), apparent.classes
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
