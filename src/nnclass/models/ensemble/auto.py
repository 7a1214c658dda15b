"""`kind: auto`: a fixed portfolio, bagged over folds and blended on out-of-fold predictions.

Settings depend on the table's size alone. docs/methods.md says what each member is for.
"""

from typing import Any

import numpy as np

from nnclass.config.models import AutoSpec, LogisticSpec, NetworkSpec
from nnclass.models.ensemble.fitting import fit_members, repeated_folds
from nnclass.models.fitted import (
    FittedModel,
)
from nnclass.models.request import FitRequest

FOLDS = 5
_FEWEST_ROWS_FOR_NETWORKS = 40  # Below this, early stopping and blending would fit noise.
_ROWS_FOR_ONE_REPEAT = 1_000
_ROWS_FOR_ONE_HOLDOUT = 100_000
_MOST_LOGISTIC_WORK = 1e8  # Rows times squared parameters: the cost of a Newton step.


def fit_auto(spec: AutoSpec, request: FitRequest) -> FittedModel:
    rows = request.train
    if len(rows) <= _ROWS_FOR_ONE_HOLDOUT:
        partitions = repeated_folds(request, FOLDS, 2 if len(rows) < _ROWS_FOR_ONE_REPEAT else 1)
    else:
        count = min(len(rows) // 10, 50_000)
        partitions = [request.splitter.hold_out(rows.rows, count, request.random())]
    members = portfolio(len(partitions[0][0]), len(rows.design.terms), len(request.classes))
    fit = fit_members(members, partitions, "blend", request)
    fit.description = f"auto, a {fit.description}"
    fit.notices = []  # About choices that the user did not make and cannot change.
    return fit


def portfolio(rows: int, terms: int, classes: int) -> dict[str, LogisticSpec | NetworkSpec]:
    """`rows` is what one copy trains on. Each `l2` is a fixed prior, so it fades as 1 / rows."""
    batch = int(np.clip(rows // 12, 16, 128 if rows < 10_000 else 256 if rows < 80_000 else 512))
    width = 64 if classes > 10 or rows >= 50_000 else 32
    slow_epochs = max(1, 12 * batch // rows)  # Epochs of few steps count for less.

    def network(patience: int = 6, **settings: Any) -> NetworkSpec:
        shared = {
            "optimizer": "adam",
            "activation": "silu",
            "inputs": "squashed",
            "step_size": 0.01,
            "batch_size": batch,
            "epochs": int(np.clip(2e7 // rows, 5, 40)) * slow_epochs,
            "averaging": 0.98,
            "early_stopping": {"patience": patience * slow_epochs},
        }
        return NetworkSpec.model_validate(shared | settings)

    members: dict[str, LogisticSpec | NetworkSpec] = {
        "smooth": network(
            hidden=[2 * width, 2 * width],
            inputs="ranks",
            dropout=0.1,
            weight_decay=0.1,
            embedding={"bins": 0, "level_rate": 0.5},
        ),
        "faceted": network(
            hidden=[2 * width, 2 * width],
            activation="relu",
            input_gain=3,
            dropout=0.1,
            weight_decay=0.1,
            embedding={"bins": 0, "level_rate": 0.15},
        ),
        "curved": network(
            hidden=[width, width],
            input_gain=3,
            weight_decay=0.3,
            averaging=0.99,
            embedding={"bins": 12, "splits": 24, "level_rate": 0.15},
        ),
        "sharp": network(
            hidden=[width],
            activation="relu",
            input_gain=2,
            step_size=0.02,
            dropout=0.2,
            weight_decay=0.1,
            l2=min(3e-4, 1 / rows),
            embedding={"bins": 4, "splits": 24, "curve_rate": 2, "level_rate": 0.15},
        ),
        "additive": network(
            patience=4,
            hidden=[],
            l2=3 / rows,
            averaging=0.95,
            embedding={"bins": 16, "splits": 48, "exact": 3, "curve_rate": 1.2, "exact_rate": 1.5},
        ),
    }
    if rows < _FEWEST_ROWS_FOR_NETWORKS:
        members = {}
    if not members or rows * ((terms + 1) * (classes - 1)) ** 2 <= _MOST_LOGISTIC_WORK:
        members["logistic"] = LogisticSpec(l2=4 / rows)
    return members
