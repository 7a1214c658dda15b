"""The members of `auto`. Their settings follow the table's size alone.

docs/methods.md says what each is for.
"""

from dataclasses import dataclass
from typing import Any

from nnclass.config.models import NetworkSpec, TreesSpec
from nnclass.models.ensemble.preparing import Sight
from nnclass.models.logistic.ridge_path import newton_work
from nnclass.models.network.tuning import adam_settings

_FEWEST_ROWS_TO_STOP_EARLY = 40
_TERMS_TO_SCREEN = 60
_MOST_LOGISTIC_WORK = 5e7


@dataclass(frozen=True)
class Member:
    spec: NetworkSpec | TreesSpec | None  # None for the ridge path.
    sight: Sight = "statistics"


def portfolio(rows: int, terms: int, classes: int, with_trees: bool) -> dict[str, Member]:
    """`rows` is what one copy trains on. Each `l2` is a fixed prior, so it fades as 1 / rows."""
    if rows < _FEWEST_ROWS_TO_STOP_EARLY:
        return {"logistic": Member(None, "encoded")}

    def network(patience: int, epochs: int, **settings: Any) -> NetworkSpec:
        return NetworkSpec.model_validate(adam_settings(rows, patience, epochs) | settings)

    gentle = {"bins": 4, "splits": 16, "curve_rate": 0.4, "level_rate": 0.3}
    steady = {
        "hidden": [64, 64],
        "weight_decay": 0.05,
        "l2": min(1e-3, 1 / rows),
        "embedding": gentle,
    }
    members = {}
    if with_trees:  # The slowest come first, which keeps the cores busy to the end.
        members["trees"] = Member(TreesSpec(), "levels")
        jittered = {"step_size": 0.15, "patience": 12, "leaves": 40, "leaf_rows": 3, "l2": 0.5}
        members["smooth trees"] = Member(
            TreesSpec.model_validate(jittered | {"column_fraction": 0.5, "random_cuts": True}),
            "codes",
        )
    members |= {
        "wide": Member(
            network(
                12,
                100,
                hidden=[256, 128] if rows < 20_000 else [128, 128],
                activation="relu",
                input_gain=4,
                step_size=0.005,
                dropout=0.2,
                weight_decay=0.2,
                averaging=0.995,
                embedding={"bins": 0, "level_rate": 0.15},
            )
        ),
        "sparse": Member(
            network(12, 200, activation="relu", input_gain=2, selection=0.7, **steady)
        ),
        "smooth": Member(network(12, 200, inputs="ranks", dropout=0.1, **steady)),
        "sharp": Member(
            network(
                6,
                40,
                hidden=[64 if classes > 10 else 32],
                activation="relu",
                input_gain=2,
                step_size=0.02,
                dropout=0.2,
                weight_decay=0.1,
                l2=min(3e-4, 1 / rows),
                embedding={"bins": 4, "splits": 24, "curve_rate": 2, "level_rate": 0.15},
            ),
            "codes",
        ),
        "additive": Member(
            network(
                4,
                40,
                hidden=[],
                l2=3 / rows,
                averaging=0.95,
                embedding={
                    "bins": 16,
                    "splits": 48,
                    "exact": 3,
                    "curve_rate": 1.2,
                    "exact_rate": 1.5,
                },
            )
        ),
    }
    if not with_trees:
        curves = {"bins": 12, "splits": 24, "level_rate": 0.15}
        members["curved"] = Member(
            network(
                8,
                60,
                hidden=[64, 32],
                input_gain=3,
                weight_decay=0.3,
                averaging=0.99,
                embedding=curves,
            )
        )
    if (
        terms >= _TERMS_TO_SCREEN
        and newton_work(rows, min(terms, 100), classes) <= _MOST_LOGISTIC_WORK
    ):
        members["screened logistic"] = Member(None)
    if newton_work(rows, terms, classes) <= _MOST_LOGISTIC_WORK:
        members["logistic"] = Member(None, "encoded")
    return members
