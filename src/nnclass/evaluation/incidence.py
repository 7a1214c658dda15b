"""The rows of incidence.csv: how events add up over time, in groups of like predicted risk."""

import numpy as np

from nnclass.evaluation.predictions import Predictions
from nnclass.models.fitted import Records

_TIMES = 101
_ROWS_IN_A_GROUP = 50
_MOST_GROUPS = 4


def incidence_records(held_out: Predictions, horizon: float) -> Records:
    """For each kind of event. `held_out` has the censored rows too.

    The curves are weighted for censoring, which over all rows gives Aalen and Johansen's.
    """
    held_out = held_out.take(np.arange(len(held_out) // held_out.repeats))
    outcome = held_out.outcome
    assert outcome.durations is not None
    times = np.linspace(0, horizon, _TIMES)
    count = int(np.clip(len(outcome.counted_rows) // _ROWS_IN_A_GROUP, 1, _MOST_GROUPS))
    first_after = np.searchsorted(times, outcome.durations)  # The first time that is no earlier.
    times_at_risk = np.searchsorted(times, outcome.durations, side="right")
    records = []
    for label, name in enumerate(held_out.classes[1:], 1):
        risks = held_out.probabilities[:, label]
        groups = np.searchsorted(np.quantile(risks, np.arange(1, count) / count), risks)
        for number, group in enumerate(np.unique(groups[outcome.counted_rows]), 1):
            rows = np.flatnonzero(groups == group)
            weights = outcome.row_weights[rows]
            events = np.bincount(
                first_after[rows], weights * (outcome.labels[rows] == label), _TIMES
            )
            incidence = events.cumsum()[:_TIMES] / weights.sum()
            gone = np.bincount(times_at_risk[rows], minlength=_TIMES).cumsum()[:_TIMES]
            predicted = float(np.average(risks[rows], weights=weights))
            records += [
                {
                    "class": name,
                    "risk_group": number,
                    "mean_risk": round(predicted, 6),
                    "time": float(f"{times[at]:.12g}"),
                    "at_risk": len(rows) - int(gone[at]),
                    "incidence": round(float(incidence[at]), 6),
                }
                for at in range(_TIMES)
            ]
    return records
