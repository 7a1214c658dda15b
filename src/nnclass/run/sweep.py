"""Choosing among a sweep's points by cross-validation within the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnclass.config.models import ModelSpec
from nnclass.config.recipe import SweepPlan, SweepPoint
from nnclass.config.yaml_tree import flow_text
from nnclass.data.encoders.base import Roles
from nnclass.data.encoders.encoder import TableEncoder
from nnclass.data.sample import EncodedSample, Sample
from nnclass.data.splitting.splitters import Splitter
from nnclass.errors import FitError
from nnclass.models.fitted import Records
from nnclass.models.loss import cross_entropy
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.notices import Notice, serious
from nnclass.parallel import Workers


@dataclass(frozen=True)
class SweepChoice:
    winner: SweepPoint
    ranking: Records
    notices_by_fold: list[list[Notice]]  # The serious ones, of any point.


@dataclass(frozen=True)
class _Trial:
    loss: float | None
    failure: str | None
    notices: list[Notice]


def point_name(point: SweepPoint) -> str:
    settings = point.settings.items()
    return ", ".join(f"{key.removeprefix('model.')}={flow_text(value)}" for key, value in settings)


def choose_point(
    plan: SweepPlan, sample: Sample, roles: Roles, splitter: Splitter, final: FitRequest
) -> SweepChoice:
    """`final` is the request that the winner will be fitted with."""
    random = np.random.default_rng([plan.seed, *final.seed[1:]])
    partitions = splitter.folds(sample.rows, plan.folds, random)
    attempts = []
    for number, partition in enumerate(partitions):
        kept, held = map(sample.take, partition)
        encoder, inside = TableEncoder.learn(kept, roles)
        inside = encoder.learn_imputer(inside, random) if roles.imputes else inside
        outside = encoder.encode(held)
        for point in plan.points:
            # Every point has the same seed, so that they differ by less luck.
            request = final.child(
                (0, number),
                1,
                train=inside,
                scaling=point.scaling,
                splitter=splitter.within(kept.rows),
                watched=None,
                inference="nothing",
            )
            attempts.append((point.model, request, outside))
    trials = list(final.workers.map(_try_point, attempts))
    count = len(plan.points)
    weights = sample.rows.weights
    sizes = [len(held) if weights is None else weights[held].sum() for _, held in partitions]
    records = [_record(point, trials[at::count], sizes) for at, point in enumerate(plan.points)]
    ranked = sorted(
        range(count), key=lambda at: ("error" in records[at], records[at]["cross_entropy"] or 0)
    )
    if "error" in (best := records[ranked[0]]):
        problem = f"every sweep point failed. {best['error']}"
        raise FitError(problem, "Sweep other values.", plan.where)
    return SweepChoice(
        plan.points[ranked[0]],
        [{"rank": rank, **records[at]} for rank, at in enumerate(ranked, 1)],
        [
            [notice for trial in trials[start : start + count] for notice in trial.notices]
            for start in range(0, len(trials), count)
        ],
    )


def _try_point(attempt: tuple[ModelSpec, FitRequest, EncodedSample], workers: Workers) -> _Trial:
    spec, request, held_out = attempt
    try:
        fitted = fit_model(spec, replace(request, workers=workers))
    except FitError as error:
        return _Trial(None, error.problem, [])
    loss = cross_entropy(
        fitted.model.log_probabilities(held_out.design), held_out.labels, held_out.weights
    )
    return _Trial(loss, None, serious(fitted.notices))


def _record(point: SweepPoint, trials: list[_Trial], sizes: list[float]) -> dict[str, Any]:
    settings = {key: flow_text(value) for key, value in point.settings.items()}
    record = {"point": point_name(point), **settings, "cross_entropy": None, "std_error": None}
    failures = [trial.failure for trial in trials if trial.failure]
    if failures:
        return record | {"error": failures[0]}
    losses = np.array([trial.loss for trial in trials], float)
    return record | {
        "cross_entropy": np.average(losses, weights=sizes),
        "std_error": losses.std() / max(1, len(losses) - 1) ** 0.5,
    }
