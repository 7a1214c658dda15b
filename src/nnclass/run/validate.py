"""Fitting the final model and each fold's, and keeping of a fold only what is scored."""

from dataclasses import dataclass, replace

import numpy as np

from nnclass.config.unused import unused_in_sweep, unused_settings
from nnclass.data.column_settings import notices_on_keep
from nnclass.data.sample import Sample
from nnclass.data.splitting.outer import Fold, Split
from nnclass.evaluation import explanation
from nnclass.evaluation.predictions import Predictions
from nnclass.notices import Kind, Notice
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.run import overfitting
from nnclass.run.sweep import point_name
from nnclass.run.train import Learner, TrainedPipeline


@dataclass(frozen=True)
class HeldOutScore:
    """What is left of one model once it has been scored."""

    log_probabilities: np.ndarray
    training_counts: np.ndarray
    loss_increases: explanation.LossIncreases
    sweep_winner: str | None
    notices: list[Notice]
    curves: list[overfitting.HeldOutCurve]


@dataclass(frozen=True)
class Validation:
    final: TrainedPipeline
    scores: list[HeldOutScore]  # Of each fold, or of the final model on the test rows.
    predictions: Predictions


@dataclass(frozen=True)
class _FoldRequest:
    learner: Learner
    sample: Sample
    test: Sample | None
    fold: Fold | None  # None for the final model.
    number: int
    explain: bool
    progress: Progress


def validate(
    learner: Learner, split: Split, explain: bool, workers: Workers, progress: Progress
) -> Validation:
    fraction = 1 / (1 + len(split.folds))
    requests = [
        _FoldRequest(
            learner, split.train, split.test, fold, number, explain, progress.part(fraction)
        )
        for number, fold in enumerate([None, *split.folds])
    ]
    models, scores = zip(*workers.map(_fit_and_score, requests), strict=True)
    scored = [score for score in scores if score is not None]
    final = models[0]
    overfitted = _overfitted(final, scored, len({fold.repeat for fold in split.folds}) or 1)
    notices = overfitting.without_undertraining(final.notices, overfitted)
    notices += overfitted + _on_unused_settings(learner, final)
    scored = [
        replace(score, notices=overfitting.without_undertraining(score.notices, overfitted))
        for score in scored
    ]
    predictions = _held_out(learner.layout.classes, split, scored)
    return Validation(replace(final, notices=notices), scored, predictions)


def _on_unused_settings(learner: Learner, final: TrainedPipeline) -> list[Notice]:
    recipe = learner.recipe
    chosen = final.sweep.winner if final.sweep else recipe
    notices = unused_settings(chosen.model, chosen.scaling) + notices_on_keep(learner.roles)
    return notices + (unused_in_sweep(recipe.sweep.points) if recipe.sweep else [])


def _overfitted(final: TrainedPipeline, scores: list[HeldOutScore], repeats: int) -> list[Notice]:
    """Where a network oscillates, its last loss is luck and says nothing of overfitting."""
    oscillating = {notice.part for notice in final.notices if notice.kind == Kind.OSCILLATING}
    notices = overfitting.overfitting_notices([score.curves for score in scores], repeats)
    return [notice for notice in notices if notice.part not in oscillating]


def _fit_and_score(
    request: _FoldRequest, workers: Workers
) -> tuple[TrainedPipeline | None, HeldOutScore | None]:
    """Only the final model is returned."""
    sample = request.sample
    test = request.test
    fold = request.fold
    if fold:
        sample, test = sample.take(fold.kept), sample.take(fold.held)
    trained = request.learner.train(sample, test, workers, request.progress, fold=request.number)
    if test is None or trained.test is None:
        return trained, None
    random = np.random.default_rng([request.learner.recipe.seed, request.number])
    score = HeldOutScore(
        trained.pipeline.apply(trained.test.design, workers),
        sample.rows.class_sizes(len(request.learner.layout.classes)),
        explanation.loss_increases(trained.pipeline, test, random, workers)
        if request.explain
        else {},
        point_name(trained.sweep.winner) if trained.sweep else None,
        trained.notices,
        overfitting.held_out_curves(trained.fitted, len(trained.train), len(test)),
    )
    return None if fold else trained, score


def _held_out(classes: list[str], split: Split, scores: list[HeldOutScore]) -> Predictions:
    """The test rows, or the folds' rows in the table's order, one repeat after another."""
    if split.test is not None:
        return Predictions(classes, scores[0].log_probabilities, split.test.rows)
    sizes = [len(fold.held) for fold in split.folds]
    held = np.concatenate([fold.held for fold in split.folds])
    repeat = np.repeat(np.array([fold.repeat for fold in split.folds], np.int32), sizes)
    number = np.repeat(np.array([fold.number for fold in split.folds], np.int32), sizes)
    order = np.lexsort((held, repeat))
    rows = replace(split.train.rows.take(held[order]), repeat=repeat[order], fold=number[order])
    return Predictions(classes, np.vstack([each.log_probabilities for each in scores])[order], rows)
