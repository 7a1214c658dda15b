"""The rows that two runs both held out, where they did not hold out the same ones."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.evaluation.predictions import Predictions

_LEAST_SHARE = 0.1
_LEAST_SHARE_IN_THE_SAME_FOLD = 0.8


def shared_rows(first: Predictions, second: Predictions) -> tuple[np.ndarray, np.ndarray] | None:
    """Their positions in each. None if too few, not told apart by id, or folded otherwise."""
    keys = _keys(first), _keys(second)
    if any(len(own.unique()) < len(own) for own in keys):
        return None
    places = pc.index_in(*keys).fill_null(-1).to_numpy()
    both = np.flatnonzero(places >= 0)
    if len(both) < max(2, _LEAST_SHARE * min(len(first), len(second))):
        return None
    if first.rows.fold is not None and second.rows.fold is not None:
        in_the_same_fold = first.rows.fold[both] == second.rows.fold[places[both]]
        if in_the_same_fold.mean() < _LEAST_SHARE_IN_THE_SAME_FOLD:
            return None
    return both, places[both]


def _keys(predictions: Predictions) -> pa.Array:
    repeat = predictions.rows.repeat
    repeats = pa.array(np.ones(len(predictions), int) if repeat is None else repeat).cast(
        pa.string()
    )
    labels = pa.array(predictions.classes).take(predictions.actual)
    return pc.binary_join_element_wise(predictions.ids, labels, repeats, "\t")
