"""`kind: auto`: several members, bagged over folds and blended on out-of-fold predictions."""

import math
from dataclasses import replace

import numpy as np

from nnclass.config.models import AutoSpec
from nnclass.data.fields import RowFields
from nnclass.errors import counted
from nnclass.models.bagging import stopping_partitions
from nnclass.models.ensemble.blending import blend
from nnclass.models.ensemble.fitting import adopt_members
from nnclass.models.ensemble.model import EnsembleModel, floors_for
from nnclass.models.ensemble.portfolio import Member, portfolio
from nnclass.models.ensemble.preparing import PreparedFold, prepare_fold
from nnclass.models.ensemble.view import ViewModel
from nnclass.models.fitted import FittedModel, Model
from nnclass.models.logistic.ridge_path import fit_ridge_path
from nnclass.models.loss import cross_entropy
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.parallel import Workers

_ROWS_FOR_TEN_FOLDS = 1500
_ROWS_TO_TRUST_WEIGHTS = 2000
_LEAST_WEIGHT = 0.02  # A member with less is not worth storing and running.
# Each with its out-of-fold log-probabilities.
type Candidates = list[tuple[FittedModel, np.ndarray]]


def fit_auto(spec: AutoSpec, request: FitRequest) -> FittedModel:
    rows = request.train
    # More folds train each copy on more of a small table.
    count = int(np.clip(math.ceil(10 * math.sqrt(_ROWS_FOR_TEN_FOLDS / len(rows))), 5, 10))
    partitions = stopping_partitions(request, count)
    members = portfolio(
        len(partitions[0][0]), len(rows.design.terms), len(request.classes), spec.trees
    )
    used = partitions[:1] if request.sizes_only else partitions
    by_fold = [
        request.child(
            (0, number), 0, train=rows.take(kept), validation=rows.take(held), watched=None
        )
        for number, (kept, held) in enumerate(used)
    ]
    folds = list(request.workers.map(prepare_fold, [(each, spec.trees) for each in by_fold]))
    share = 1 / len(members) / len(folds)
    tasks = [
        (
            member,
            fold.request_for(member.sight, request.child((1 + place, number), share, watched=None)),
        )
        for place, member in enumerate(members.values())
        for number, fold in enumerate(folds)
    ]
    found = list(request.workers.map(_fit_member, tasks))
    scored = rows.rows.take(np.concatenate([held for _, held in used]))
    chosen = [
        _best(found[start : start + len(folds)], scored)
        for start in range(0, len(found), len(folds))
    ]
    fits = [own for own, _ in chosen]
    out_of_fold = np.array([log_p for _, log_p in chosen])

    weights = np.full(len(members), 1 / len(members))
    if not request.sizes_only:
        # The fewer the rows, the less they can say against a straight line.
        is_linear = np.array([member.spec is None for member in members.values()])
        expected = 1 + is_linear * _ROWS_TO_TRUST_WEIGHTS / len(rows) / max(1, is_linear.sum())
        caution = max(1, _ROWS_TO_TRUST_WEIGHTS / len(rows))
        weights = blend(out_of_fold, scored, 1, caution, expected / expected.sum())
        # Each copy stopped where its own fold looked best, which overstates how sure they can be.
        weights *= 1 - 1 / math.sqrt(len(rows))
        kept = weights * (weights >= _LEAST_WEIGHT * weights.sum())
        weights = kept * weights.sum() / kept.sum()
    copies = [
        _fold_model(
            fold,
            list(members.values()),
            [own[number].model for own in fits],
            weights,
            len(request.classes),
        )
        for number, fold in enumerate(folds)
    ]
    model = EnsembleModel([copies], [1.0], "average", floors_for(rows.rows, 2))
    description = (
        f"auto, a blend of {counted(len(members), 'member')}, {len(partitions)} copies each"
    )
    fit = FittedModel(model, description, None)
    losses = [
        None if request.sizes_only else cross_entropy(log_p, scored.outcome)
        for log_p in out_of_fold
    ]
    adopt_members(fit, dict(zip(members, fits, strict=True)), len(partitions), weights, losses)
    fit.notices = []  # About choices that the user did not make and cannot change.
    return fit


def _fit_member(task: tuple[Member, FitRequest], workers: Workers) -> Candidates:
    member = task[0]
    request = replace(task[1], workers=workers)
    assert request.validation is not None
    fits = [fit_model(member.spec, request)] if member.spec else fit_ridge_path(request)
    if request.sizes_only:
        return [(fits[0], np.zeros((len(request.validation), len(request.classes))))]
    return [(fit, fit.model.log_probabilities(request.validation.design)) for fit in fits]


def _best(by_fold: list[Candidates], scored: RowFields) -> tuple[list[FittedModel], np.ndarray]:
    """The one candidate that does best over all folds: its copies, and their predictions."""
    candidates = [
        ([fit for fit, _ in copies], np.vstack([log_p for _, log_p in copies]))
        for copies in zip(*by_fold, strict=True)
    ]
    return min(candidates, key=lambda candidate: cross_entropy(candidate[1], scored.outcome))


def _fold_model(
    fold: PreparedFold,
    members: list[Member],
    models: list[Model],
    weights: np.ndarray,
    classes: int,
) -> Model:
    views: list[list[Model]] = [
        [ViewModel([], np.array(fold.chosen[member.sight], np.int32), model)]
        for member, model, weight in zip(members, models, weights, strict=True)
        if weight
    ]
    blended = EnsembleModel(views, weights[weights > 0].tolist(), "blend", np.zeros(classes))
    return ViewModel(fold.statistics, None, blended)
